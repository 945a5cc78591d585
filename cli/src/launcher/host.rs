//! A host of the job: starting its helper, and knowing whether that is still there.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use crate::link::{Channel, GREETING, Machine, Order, Report};
use crate::os::process::Setup;
use crate::os::{self, Poll};

/// The most that a login script may print before the helper's greeting.
const MAX_LOGIN_OUTPUT: usize = 64 << 10;

pub struct Host {
    pub name: String,
    pub is_local: bool,
    /// Known once the helper is ready.
    pub machine: Option<Machine>,
    /// Whether its ranks outnumbered its cores when the last of them were started.
    pub is_oversubscribed: bool,
    /// How many processes it has been given so far, of all worlds.
    pub placed: u32,
    /// Output that the helper has yet to hear was taken.
    pub unacknowledged: u32,
    /// Whether anything there may still write to standard output.
    pub may_print: bool,
    /// `None` once closed.
    link: Option<Channel>,
    /// The helper, or the remote shell that leads to it.
    child: Child,
    has_greeted: bool,
    patience: Duration,
    last_heard: Instant,
    next_heartbeat: Instant,
}

/// Whether `name` means this host, whose helper needs no remote shell.
pub fn is_local(name: &str) -> bool {
    let own = os::host_name();
    let short = own.split('.').next().unwrap_or_default();
    ["localhost", "127.0.0.1", "::1", &own, short].iter().any(|local| local.eq_ignore_ascii_case(name))
}

impl Host {
    /// Starts the helper. A remote one may stay silent for `patience` before it counts as lost.
    pub fn connect(name: &str, remote_shell: Option<&[OsString]>, patience: Duration) -> Result<Host> {
        let is_local = is_local(name);
        let program = std::env::current_exe().context("cannot find Halyard's own program")?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut link = Channel::new(ours.into(), None)?;
        let mut command;
        if is_local {
            command = Command::new(&program);
            command.arg(crate::HELPER);
        } else {
            let ssh = ["ssh", "-x", "-T", "-o", "BatchMode=yes"].map(OsString::from);
            let words = remote_shell.unwrap_or(&ssh);
            command = Command::new(&words[0]);
            // ssh hands its arguments to a shell and `ip netns exec` does not. A bare word suits both, and
            // the one line that needs quoting then goes to a shell whose rules are known.
            command.args(&words[1..]).args([name, "/bin/sh"]);
            let path = shlex::bytes::try_quote(program.as_os_str().as_bytes())?;
            link.send_bytes(&[b"exec ", &*path, b" ", crate::HELPER.as_bytes(), b"\n"].concat());
        }
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        // It ends when the link closes, which may be after this process has left late output to another.
        Setup { outlives_parent: true, ..Setup::default() }.apply(&mut command);
        let child = command.spawn().map_err(|error| {
            anyhow!(
                "cannot reach host {name}: cannot run {}: {}",
                command.get_program().display(),
                os::describe(&error)
            )
        })?;
        let now = Instant::now();
        Ok(Host {
            name: if is_local { os::host_name() } else { name.to_owned() },
            is_local,
            machine: None,
            is_oversubscribed: false,
            placed: 0,
            unacknowledged: 0,
            may_print: true,
            link: Some(link),
            child,
            has_greeted: false,
            patience,
            last_heard: now,
            next_heartbeat: now,
        })
    }

    pub fn is_open(&self) -> bool {
        self.link.is_some()
    }

    /// Dropped unless the helper is ready: until then a shell may be reading the link.
    pub fn order(&mut self, order: &Order) {
        if let Some(link) = self.link.as_mut().filter(|_| self.has_greeted) {
            link.send(order);
        }
    }

    /// Sends a heartbeat if one is due, and says what to wait for.
    pub fn watch<T: Copy>(&mut self, poll: &mut Poll<T>, token: T) {
        if !self.is_local && self.is_open() {
            if self.next_heartbeat <= Instant::now() {
                self.send_heartbeat();
            }
            poll.until(Some(self.next_heartbeat));
        }
        if let Some(link) = &mut self.link {
            link.watch(poll, token);
        }
    }

    fn send_heartbeat(&mut self) {
        if !self.is_local {
            self.order(&Order::Alive { patience_ms: self.patience.as_millis() as u64 });
            self.next_heartbeat = Instant::now() + (self.patience / 10).max(Duration::from_millis(10));
        }
    }

    /// Tells the helper to wait for a launcher that is about to be stopped.
    pub fn suspend(&mut self) {
        self.order(&Order::Signal { signal: libc::SIGSTOP });
        self.order(&Order::Alive { patience_ms: 0 });
        self.link.iter_mut().for_each(Channel::flush);
    }

    pub fn resume(&mut self) {
        self.order(&Order::Signal { signal: libc::SIGCONT });
        self.last_heard = Instant::now();
    }

    /// The reports that have arrived. An error says why no more will.
    pub fn receive(&mut self) -> Result<Vec<Report>> {
        let Some(link) = &mut self.link else { return Ok(Vec::new()) };
        match link.fill() {
            None if self.has_greeted => bail!("its helper ended"),
            None => bail!(
                "the remote shell ended before Halyard started there; check that logging in to {} needs no \
                 password, and that Halyard is installed there at the same path",
                self.name
            ),
            Some(1..) if self.has_greeted => self.last_heard = Instant::now(),
            Some(_) => {}
        }
        if self.has_greeted {
            return link.frames();
        }
        self.has_greeted = skip_greeting(&mut link.unread)?;
        let reports = if self.has_greeted { link.frames() } else { Ok(Vec::new()) };
        // The helper must know how long to wait for the launcher before it has any rank to leave behind.
        self.send_heartbeat();
        reports
    }

    pub fn check_silence(&self) -> Result<()> {
        if self.is_open() && !self.is_local && self.last_heard.elapsed() > self.patience {
            bail!("no answer for {} s (HALYARD_HOST_TIMEOUT)", self.patience.as_secs_f64());
        }
        Ok(())
    }

    /// Closing the link makes the helper end whatever it still runs.
    pub fn close(&mut self) {
        self.link = None;
        if !self.is_local {
            os::signal::send_to_group(self.child.id(), libc::SIGKILL);
        }
    }

    /// Collects the child of a link that reached its end.
    pub fn reap(&mut self) {
        let _ = self.child.wait();
    }
}

/// Removes everything up to the end of the greeting, if that has arrived.
fn skip_greeting(unread: &mut Vec<u8>) -> Result<bool> {
    let start = unread
        .windows(GREETING.len())
        .position(|text| text == GREETING.as_bytes())
        .map(|at| at + GREETING.len());
    let Some((start, len)) =
        start.and_then(|start| Some((start, unread[start..].iter().position(|&byte| byte == b'\n')?)))
    else {
        if unread.len() > MAX_LOGIN_OUTPUT {
            bail!("logging in printed more than {MAX_LOGIN_OUTPUT} bytes");
        }
        return Ok(false);
    };
    let version = String::from_utf8_lossy(&unread[start..start + len]);
    if version != crate::VERSION {
        bail!("it has Halyard {version:?}, and this is {}", crate::VERSION);
    }
    unread.drain(..=start + len);
    Ok(true)
}
