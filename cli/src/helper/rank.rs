//! One rank's process, and the descriptors that lead to it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;

use crate::executable;
use crate::link::{Assignment, Channel, Program};
use crate::os::process::Setup;
use crate::os::{self, signal};

/// Replies to `get`, by request. Ranks that were ordered together share them, so that a value crosses the link
/// once, and is forgotten with the last of them.
pub type KnownValues = Rc<RefCell<HashMap<Vec<u8>, Vec<u8>>>>;

pub struct Rank {
    pub pid: u32,
    pub is_running: bool,
    /// Not a child: its end shows only as the end of its PMI socket.
    pub is_adopted: bool,
    /// The signals sent to end it.
    pub ended_with: Vec<i32>,
    pub pmi: Option<Channel>,
    /// The key of the `get` that awaits its reply.
    pub asked_for: Option<Vec<u8>>,
    pub known_values: KnownValues,
    /// By [`crate::link::Stream`]. These stay open while something that the rank started holds them.
    pub outputs: [Option<File>; 2],
}

/// Why a rank could not be started.
pub struct Refusal {
    pub reason: String,
    pub status: u32,
}

/// The variables that tell a rank where it is. Scripts that were written for Open MPI read its names.
fn place_in_job(program: &Program, assignment: Assignment) -> [(&'static str, u32); 8] {
    [
        ("PMI_RANK", assignment.rank),
        ("PMI_SIZE", program.world_size),
        ("OMPI_COMM_WORLD_RANK", assignment.rank),
        ("OMPI_COMM_WORLD_SIZE", program.world_size),
        ("OMPI_COMM_WORLD_LOCAL_RANK", assignment.local_rank),
        ("OMPI_COMM_WORLD_LOCAL_SIZE", program.local_size),
        ("OMPI_COMM_WORLD_NODE_RANK", assignment.node_rank),
        ("OMPI_UNIVERSE_SIZE", program.universe_size),
    ]
}

impl Rank {
    /// Starts the rank with its PMI socket as descriptor `pmi_fd`. Also returns its input, if it reads any.
    pub fn start(
        program: &Program,
        assignment: Assignment,
        pmi_fd: RawFd,
        setup: Setup,
    ) -> Result<(Rank, Option<File>), Refusal> {
        let name = program.arguments.first().map_or(OsStr::new(""), |name| name);
        let refuse =
            |status, why: &str| Refusal { reason: format!("cannot run {}: {why}", name.display()), status };
        if !Path::new(&program.directory).is_dir() {
            return Err(refuse(1, &format!("there is no directory {}", program.directory.display())));
        }
        let Some(path) =
            executable::find(name, &program.variables, &program.directory, &program.fallback_directory)
        else {
            return Err(refuse(
                127,
                &format!("no such program in {} or on PATH", program.directory.display()),
            ));
        };
        let mut command = Command::new(path);
        command.arg0(name).args(&program.arguments[1..]).current_dir(&program.directory);
        command.env_remove("PMI_SPAWNED").envs(program.variables.iter().cloned());
        command.envs(place_in_job(program, assignment).map(|(name, number)| (name, number.to_string())));
        command.stdin(if assignment.reads_input { Stdio::piped() } else { Stdio::null() });
        Rank::spawn(command, pmi_fd, setup, program.is_watched).map_err(|error| {
            let hint = match error.raw_os_error() {
                Some(libc::EMFILE | libc::ENFILE) => {
                    "; each rank takes three descriptors, so raise `ulimit -Hn`"
                }
                Some(libc::EAGAIN) => "; start fewer ranks, or raise `ulimit -u`",
                Some(libc::ENOENT) => "; the interpreter that it names is missing",
                _ => "",
            };
            refuse(126, &(os::describe(&error) + hint))
        })
    }

    fn spawn(
        mut command: Command,
        pmi_fd: RawFd,
        setup: Setup,
        is_watched: bool,
    ) -> io::Result<(Rank, Option<File>)> {
        let (ours, theirs) = UnixStream::pair()?;
        Setup { socket: Some((theirs.as_raw_fd(), pmi_fd)), ..setup }.apply(&mut command);
        let (terminal, output) = is_watched.then(os::terminal_pipe).and_then(Result::ok).unzip();
        command.stdout(output.map_or(Stdio::piped(), Stdio::from)).stderr(Stdio::piped());
        command.env("PMI_FD", pmi_fd.to_string());
        let child = command.spawn()?;
        let open = |pipe: Option<OwnedFd>| {
            pipe.map(|pipe| os::set_nonblocking(&pipe).map(|()| File::from(pipe))).transpose()
        };
        let rank = Rank::new(child.id(), ours.into())?;
        let outputs = [open(terminal.or(child.stdout.map(Into::into)))?, open(child.stderr.map(Into::into))?];
        Ok((Rank { outputs, ..rank }, open(child.stdin.map(Into::into))?))
    }

    pub fn adopt(pid: u32, pmi: OwnedFd) -> io::Result<Rank> {
        Ok(Rank { is_adopted: true, ..Rank::new(pid, pmi)? })
    }

    fn new(pid: u32, pmi: OwnedFd) -> io::Result<Rank> {
        let pmi = Some(Channel::new(pmi, None)?);
        let outputs = [None, None];
        Ok(Rank {
            pid,
            is_running: true,
            is_adopted: false,
            ended_with: Vec::new(),
            pmi,
            asked_for: None,
            known_values: KnownValues::default(),
            outputs,
        })
    }

    /// Signals the rank's whole process group, as a terminal would, since the rank may be a wrapper script.
    pub fn signal(&self, number: i32) {
        if self.is_running && (self.is_adopted || !signal::send_to_group(self.pid, number)) {
            signal::send(self.pid, number);
        }
    }

    pub fn is_stopped(&self) -> bool {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap_or_default();
        self.is_running && stat.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['T', 't']))
    }

    pub fn end(&mut self, number: i32) {
        self.ended_with.push(number);
        self.signal(number);
        // A stopped process acts on no signal but SIGKILL until it runs again.
        self.signal(libc::SIGCONT);
    }
}
