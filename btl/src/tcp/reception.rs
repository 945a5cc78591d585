//! The answering end of handshakes. Strangers cost a bounded number of descriptors for a bounded time.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use halyard_host::descriptor::Identity;
use slab::Slab;
use zerocopy::IntoBytes;

use halyard_host::secret::seals_match;

use super::handshake::{Hello, Proof};
use super::interfaces::MAX_ADDRESSES;
use super::socket::{Poller, Role, Socket, explain, is_exhaustion};
use crate::{Directory, Error, ProcessName, Secret};

/// The most callers that may be waited for to say hello. One more displaces the oldest.
pub const MAX_STRANGERS: usize = 64;
/// How long a listener rests when no descriptor can be found for its next caller.
const EXHAUSTED_PAUSE: Duration = Duration::from_millis(20);

struct Caller {
    socket: Socket,
    since: Instant,
    heard: Vec<u8>,
    /// Set by a genuine hello. Such a caller has no deadline, as it may compute before its next step.
    claim: Option<(ProcessName, Proof)>,
}

/// The listening sockets, and the callers that have not proved themselves yet.
pub struct Reception {
    directory: Arc<Directory>,
    poller: Poller,
    timeout: Duration,
    listeners: Vec<(Socket, SocketAddr)>,
    callers: Slab<Caller>,
    /// Given up when descriptors run out, so that the next caller can at least be told why it is refused.
    reserve: Option<OwnedFd>,
    accept_again: Option<Instant>,
}

impl Reception {
    /// Listens on those of `ips` that can be bound, of which there must be one.
    pub fn open(
        directory: Arc<Directory>,
        poller: Poller,
        ips: &[IpAddr],
        timeout: Duration,
    ) -> Result<Self, Error> {
        let (mut listeners, mut causes) = (Vec::new(), Vec::new());
        let mut exhausted = false;
        for ip in ips {
            match Socket::listen(*ip, &poller, timeout) {
                Ok(listener) => listeners.push(listener),
                Err(error) => {
                    exhausted |= is_exhaustion(&error);
                    causes.push(format!("{ip}: {}", explain(&error)));
                }
            }
        }
        if listeners.is_empty() || exhausted {
            return Err(Error::new(format!("cannot listen for TCP connections ({})", causes.join("; "))));
        }
        let reserve = poller.placeholder().ok();
        Ok(Self { directory, poller, timeout, listeners, callers: Slab::new(), reserve, accept_again: None })
    }

    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.listeners.iter().map(|(_, address)| *address)
    }

    pub fn witness(&self) -> Identity {
        self.listeners[0].0.identity()
    }

    /// Takes in waiting callers: a limited number, so that a flood of them cannot hold up the job.
    pub fn accept(&mut self) {
        self.accept_again = None;
        for listener in 0..self.listeners.len() {
            if let Some(pause) = self.accept_from(listener) {
                self.accept_again = Some(Instant::now() + pause);
            }
        }
    }

    /// Says when to try again if callers may be left.
    fn accept_from(&mut self, listener: usize) -> Option<Duration> {
        for _ in 0..MAX_STRANGERS {
            match self.listeners[listener].0.accept(Role::Caller(self.callers.vacant_key())) {
                Ok(socket) => {
                    let caller = Caller { socket, since: Instant::now(), heard: Vec::new(), claim: None };
                    let index = self.callers.insert(caller);
                    // Its hello has usually arrived, and its proof cannot have.
                    self.advance(index);
                    self.keep_at_most(MAX_STRANGERS, None);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) if is_exhaustion(&error) && !self.listeners[listener].0.has_input() => {
                    return None;
                }
                Err(error)
                    if is_exhaustion(&error) && (self.drop_oldest(None) || self.reserve.take().is_some()) => {
                }
                Err(_) => return Some(EXHAUSTED_PAUSE),
            }
        }
        Some(Duration::ZERO)
    }

    /// Takes one caller as far as it can go now, and hands it over once it has proved its name.
    pub fn advance(&mut self, index: usize) -> Option<(ProcessName, Socket)> {
        let caller = self.callers.get_mut(index)?;
        match caller.step(&self.directory) {
            Ok(Step::Waiting) => None,
            Ok(Step::Claimed(name)) => {
                // More hellos than one process can race with are replays.
                self.keep_at_most(MAX_ADDRESSES, Some(name));
                None
            }
            Ok(Step::Proved(name)) => Some((name, self.callers.remove(index).socket)),
            Ok(Step::Stranger) | Err(_) => {
                self.callers.remove(index);
                None
            }
        }
    }

    /// Checks that the process can afford to keep the socket that was just handed over.
    pub fn restock(&mut self) -> io::Result<()> {
        while self.reserve.is_none() {
            match self.poller.placeholder() {
                Ok(reserve) => self.reserve = Some(reserve),
                Err(_) if self.drop_oldest(None) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// When [`tidy`](Self::tidy) has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.claiming(None).map(|(_, caller)| caller.since + self.timeout).chain(self.accept_again).min()
    }

    /// Drops callers that have been silent for too long, and resumes accepting.
    pub fn tidy(&mut self, now: Instant) {
        self.callers.retain(|_, caller| caller.claim.is_some() || now < caller.since + self.timeout);
        if self.accept_again.is_some_and(|time| time <= now) {
            self.accept();
        }
    }

    /// The callers that claim `name`, or with `None` those that have claimed nothing.
    fn claiming(&self, name: Option<ProcessName>) -> impl Iterator<Item = (usize, &Caller)> {
        self.callers.iter().filter(move |(_, caller)| caller.claim.map(|(name, _)| name) == name)
    }

    fn keep_at_most(&mut self, most: usize, name: Option<ProcessName>) {
        if self.callers.len() > most && self.claiming(name).count() > most {
            self.drop_oldest(name);
        }
    }

    fn drop_oldest(&mut self, name: Option<ProcessName>) -> bool {
        let oldest = self.claiming(name).min_by_key(|(_, caller)| caller.since).map(|(index, _)| index);
        oldest.map(|index| self.callers.remove(index)).is_some()
    }
}

enum Step {
    Waiting,
    Claimed(ProcessName),
    Proved(ProcessName),
    Stranger,
}

impl Caller {
    fn step(&mut self, directory: &Directory) -> io::Result<Step> {
        if let Some((name, expected)) = self.claim {
            let Some(proof) = self.socket.hear(&mut self.heard)? else { return Ok(Step::Waiting) };
            return Ok(if seals_match(&proof, &expected) { Step::Proved(name) } else { Step::Stranger });
        }
        let Some(hello) = self.socket.hear::<Hello>(&mut self.heard)? else { return Ok(Step::Waiting) };
        let nonce = Secret::random().map_err(io::Error::other)?.0;
        let Some((challenge, proof)) = hello.challenge(directory.me(), nonce, directory.secret()) else {
            return Ok(Step::Stranger);
        };
        self.socket.say(challenge.as_bytes())?;
        self.claim = Some((hello.from, proof));
        Ok(Step::Claimed(hello.from))
    }
}
