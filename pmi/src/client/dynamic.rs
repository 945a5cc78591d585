//! Spawning processes and publishing names.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use halyard_host::descriptor::lift;

use super::connection::Connection;
use super::pmi1::{Pmi1, reason};
use super::socket::wait_for;
use super::{Client, Names, Protocol, environment};
use crate::spawn::{self, ADOPT, ADOPTED_SOCKET, SpawnCommand};
use crate::wire::{self, Message};
use crate::{Error, Result};

const PARENT_KEY: &str = "parent";
/// How long a finalizing process waits for a launcher of its own to report that the spawned processes have ended.
const LAUNCHER_EXIT_MS: i32 = 2000;

pub(super) struct Spawner {
    pub launcher: Arc<Pmi1>,
    /// Whether this process started it.
    pub is_own: bool,
}

impl Client {
    /// Starts `commands` as one new job, whose ranks find `for_children` in [`Client::parent_data`].
    /// Halyard's launcher answers once they have all entered `MPI_Init`, or one has ended; Hydra at once.
    pub fn spawn(&self, commands: &[SpawnCommand], for_children: &[u8]) -> Result<()> {
        if commands.is_empty() {
            return Err(Error::new("there is no program to spawn"));
        }
        let launcher = self.spawner()?;
        let is_ours = launcher.identity.placement.is_some();
        if !is_ours && launcher.identity.job_name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            return Err(Error::new(
                "srun cannot spawn processes over PMI-1; start the job with Halyard's mpiexec",
            ));
        }
        let mut commands: Vec<_> = commands.iter().map(relative_to_here).collect();
        if !is_ours {
            commands.iter_mut().for_each(apply_path_hint);
        }
        let request = spawn::messages(&commands, &launcher.pieces(0, PARENT_KEY, for_children), is_ours)?;
        let reply = launcher.connection.call(&request, "spawn_result")?;
        if reply.succeeded() { Ok(()) } else { Err(Error::new(reason(&reply))) }
    }

    /// What the process that spawned this job left for it, or `None` if it was not spawned.
    pub fn parent_data(&self) -> Result<Option<Vec<u8>>> {
        // A job that a spawned process starts by other means inherits the variable.
        let has_pmi1 = self.spawner.lock().unwrap().as_ref().is_some_and(|spawner| !spawner.is_own);
        let is_spawned = has_pmi1 && environment::number("PMI_SPAWNED") == Some(1);
        is_spawned.then(|| self.get(0, PARENT_KEY)).transpose()
    }

    /// Lets every process under this launcher look `port` up as `service`.
    pub fn publish(&self, service: &str, port: &str) -> Result<()> {
        self.with_names(|names| names.publish(service, port))
    }

    /// The port published as `service`.
    pub fn lookup(&self, service: &str) -> Result<String> {
        self.with_names(|names| names.lookup(service))
    }

    /// Withdraws `service`.
    pub fn unpublish(&self, service: &str) -> Result<()> {
        self.with_names(|names| names.unpublish(service))
    }

    fn with_names<T>(&self, action: impl FnOnce(&dyn Names) -> Result<T>) -> Result<T> {
        match self.protocol.names() {
            Some(names) => action(names),
            None => action(&*self.spawner()?),
        }
    }

    fn spawner(&self) -> Result<Arc<Pmi1>> {
        let mut spawner = self.spawner.lock().unwrap();
        match &*spawner {
            Some(spawner) => Ok(spawner.launcher.clone()),
            None => Ok(spawner.insert(start_own_launcher()?).launcher.clone()),
        }
    }

    pub(super) fn dismiss_own_launcher(&self) {
        let spawner = self.spawner.lock().unwrap().take_if(|spawner| spawner.is_own);
        if let Some(Spawner { launcher, .. }) = spawner
            && launcher.finalize().is_ok()
        {
            let socket = launcher.connection.socket.descriptor();
            // SAFETY: takes no pointer.
            unsafe { libc::shutdown(socket, libc::SHUT_WR) };
            wait_for(socket, libc::POLLRDHUP, LAUNCHER_EXIT_MS);
        }
    }
}

impl Pmi1 {
    fn ask_about(&self, verb: &str, service: &str, port: Option<&str>) -> Result<Message> {
        let mut request =
            Message::new(&format!("{verb}_name")).with("service", wire::escape(service.as_bytes()));
        if let Some(port) = port {
            request = request.with("port", wire::escape(port.as_bytes()));
        }
        let reply = self.connection.call(&[request], &format!("{verb}_result"))?;
        if !reply.succeeded() {
            return Err(Error::new(format!("cannot {verb} the service {service:?}: {}", reason(&reply))));
        }
        Ok(reply)
    }
}

impl Names for Pmi1 {
    fn publish(&self, service: &str, port: &str) -> Result<()> {
        self.ask_about("publish", service, Some(port)).map(drop)
    }

    fn lookup(&self, service: &str) -> Result<String> {
        let reply = self.ask_about("lookup", service, None)?;
        let port = reply
            .get("port")
            .ok_or_else(|| Error::new(format!("the service {service:?} is not published")))?;
        Ok(String::from_utf8_lossy(&wire::unescape(port)).into_owned())
    }

    fn unpublish(&self, service: &str) -> Result<()> {
        self.ask_about("unpublish", service, None).map(drop)
    }
}

/// Makes the paths in `command` mean what they mean to this process, wherever the launcher runs.
fn relative_to_here(command: &SpawnCommand) -> SpawnCommand {
    let mut command = command.clone();
    let Ok(here) = std::env::current_dir() else { return command };
    for key in ["wdir", "path", "hostfile"] {
        match command.hints.iter_mut().find(|(name, _)| name == key) {
            Some((_, path)) => *path = here.join(&*path).into(),
            None if key != "hostfile" => command.hints.push((key.into(), here.clone().into())),
            None => {}
        }
    }
    command
}

/// Hydra puts the `path` hint in front of any program, even an absolute one, so it must not see it.
fn apply_path_hint(command: &mut SpawnCommand) {
    let nearby = command.hint("path").map(|directory| Path::new(directory).join(&command.program));
    if let Some(program) = nearby.filter(|program| program.is_file()) {
        command.program = program.into();
    }
    command.hints.retain(|(key, _)| key != "path");
}

fn start_own_launcher() -> Result<Spawner> {
    let program = installed_program().unwrap_or_else(|| "halyard".into());
    let start = || -> std::io::Result<_> {
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = lift(theirs)?;
        let socket = theirs.as_raw_fd();
        let mut command = Command::new(&program);
        command.arg(ADOPT).stdin(Stdio::null()).process_group(0);
        // SAFETY: between fork and exec, this makes only system calls that take no pointer.
        unsafe {
            command.pre_exec(move || {
                libc::dup2(socket, ADOPTED_SOCKET);
                // The launcher must not keep the program's pipes and files open.
                libc::syscall(libc::SYS_close_range, ADOPTED_SOCKET + 1, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
                Ok(())
            })
        };
        // It leaves an orphan to do the work, and exits. The program may have reaped it already.
        let _ = command.spawn()?.wait();
        Ok(ours)
    };
    let socket = start().map_err(|error| {
        Error::new(format!(
            "cannot start {} as a launcher: {error}; put it on PATH, or use Halyard's mpiexec",
            program.display()
        ))
    })?;
    Ok(Spawner { launcher: Arc::new(Pmi1::greet(Connection::new(socket)?, 0, 1)?), is_own: true })
}

/// `bin/halyard` in the tree that this library was loaded from.
fn installed_program() -> Option<PathBuf> {
    Some(halyard_host::library::folder()?.parent()?.join("bin/halyard")).filter(|program| program.exists())
}
