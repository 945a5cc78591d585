//! The calling end of handshakes. All of a peer's addresses are tried at once, and the first to
//! prove that the peer is behind it wins.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use zerocopy::IntoBytes;

use super::frame::Frame;
use super::handshake::{Challenge, Hello, Verdict};
use super::socket::{Poller, Role, Socket, explain};
use crate::{Error, PeerId, ProcessName, Secret};

/// A peer that is besieged by strangers may hang up on a friend, so each address gets several tries.
const TRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// How long to wait for the peer's own call after both sides called, before calling again.
const CROSSED_PAUSE: Duration = Duration::from_secs(1);

/// How to call one peer.
#[derive(Clone)]
pub struct Route {
    pub name: ProcessName,
    pub secret: Secret,
    pub addresses: Vec<SocketAddr>,
}

/// How a call ended.
pub enum Dialed {
    Welcomed(Socket),
    Goodbye,
    Failed(Error),
}

/// Where the attempt on one address stands.
enum Stage {
    Paused(Instant),
    Connecting(Socket),
    Greeted(Socket, Hello),
    Proved(Socket),
    Failed(String),
    Outrun,
}

struct Attempt {
    stage: Stage,
    heard: Vec<u8>,
    tries: u32,
}

struct Call {
    route: Route,
    attempts: Vec<Attempt>,
}

/// The calls in progress. They have no deadline, because a peer may compute for long before it
/// answers; the kernel ends those to hosts that are gone.
pub struct Dialer {
    me: ProcessName,
    poller: Poller,
    timeout: Duration,
    calls: HashMap<PeerId, Call>,
}

impl Dialer {
    pub fn new(me: ProcessName, poller: Poller, timeout: Duration) -> Self {
        Self { me, poller, timeout, calls: HashMap::new() }
    }

    /// Starts a call, which may fail at once.
    pub fn call(&mut self, peer: PeerId, route: Route) -> Option<Dialed> {
        let (now, count) = (Instant::now(), route.addresses.len());
        let attempts = (0..count).map(|_| Attempt { stage: Stage::Paused(now), heard: Vec::new(), tries: 0 });
        self.calls.insert(peer, Call { route, attempts: attempts.collect() });
        (0..count).find_map(|index| self.advance(peer, index))
    }

    /// True if `peer` has been sent a proof, and so may already count on this call.
    pub fn is_committed(&self, peer: PeerId) -> bool {
        let proved =
            |call: &Call| call.attempts.iter().any(|attempt| matches!(attempt.stage, Stage::Proved(_)));
        self.calls.get(&peer).is_some_and(proved)
    }

    /// Ends the call to `peer`, with a goodbye in case the peer has taken it.
    pub fn hang_up(&mut self, peer: PeerId) {
        for attempt in self.calls.remove(&peer).into_iter().flat_map(|call| call.attempts) {
            if let Stage::Proved(socket) = attempt.stage {
                let mut goodbye = Vec::new();
                Frame::Goodbye.write(&mut goodbye);
                let _ = socket.say(&goodbye);
            }
        }
    }

    /// True if a hello is still to be said. The peer waits only so long for it.
    #[inline]
    pub fn owes_a_hello(&self) -> bool {
        !self.calls.is_empty() && self.stages().any(|(.., stage)| matches!(stage, Stage::Connecting(_)))
    }

    /// The paused attempts, each with the time at which to [`advance`](Self::advance) it.
    pub fn pauses(&self) -> impl Iterator<Item = (Instant, PeerId, usize)> {
        self.stages().filter_map(|(peer, index, stage)| match stage {
            Stage::Paused(until) => Some((*until, peer, index)),
            _ => None,
        })
    }

    fn stages(&self) -> impl Iterator<Item = (PeerId, usize, &Stage)> {
        self.calls.iter().flat_map(|(peer, call)| {
            call.attempts.iter().enumerate().map(|(index, attempt)| (*peer, index, &attempt.stage))
        })
    }

    /// Takes one attempt as far as it can go now.
    pub fn advance(&mut self, peer: PeerId, index: usize) -> Option<Dialed> {
        let mut call = self.calls.remove(&peer)?;
        let dialed = self.step(peer, &mut call, index).unwrap_or_else(|error| {
            let attempt = &mut call.attempts[index];
            attempt.heard.clear();
            attempt.tries += 1;
            attempt.stage = match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                    match attempt.tries {
                        TRIES => Stage::Failed("hung up without proving that it is the peer".into()),
                        tries => Stage::Paused(Instant::now() + FIRST_PAUSE * (1 << tries)),
                    }
                }
                _ => Stage::Failed(explain(&error)),
            };
            call.failure().map(Dialed::Failed)
        });
        if dialed.is_none() {
            self.calls.insert(peer, call);
        }
        dialed
    }

    fn step(&self, peer: PeerId, call: &mut Call, index: usize) -> io::Result<Option<Dialed>> {
        let Call { route, attempts } = call;
        let role = Role::Attempt(peer, index);
        let Attempt { stage, heard, .. } = &mut attempts[index];
        let greet = |socket: Socket| -> io::Result<Stage> {
            let hello =
                Hello::new(self.me, route.name, Secret::random().map_err(io::Error::other)?.0, &route.secret);
            let said = socket.say(hello.as_bytes())?;
            socket.watch(role, !said);
            Ok(if said { Stage::Greeted(socket, hello) } else { Stage::Connecting(socket) })
        };
        let impostor = || io::Error::other("another program answered");
        attempts[index].stage = match std::mem::replace(stage, Stage::Outrun) {
            Stage::Paused(until) if until <= Instant::now() => {
                greet(Socket::dial(route.addresses[index], &self.poller, role, self.timeout)?)?
            }
            Stage::Connecting(socket) => greet(socket)?,
            Stage::Greeted(socket, hello) => match socket.hear::<Challenge>(heard)? {
                None => Stage::Greeted(socket, hello),
                Some(challenge) => {
                    socket.say(&hello.prove(&challenge, &route.secret).ok_or_else(impostor)?)?;
                    attempts.iter_mut().for_each(|other| other.stage = Stage::Outrun);
                    Stage::Proved(socket)
                }
            },
            Stage::Proved(socket) => match socket.hear(heard)?.map(Verdict::parse) {
                None => Stage::Proved(socket),
                Some(None) => return Err(impostor()),
                Some(Some(Verdict::Welcome)) => return Ok(Some(Dialed::Welcomed(socket))),
                Some(Some(Verdict::Goodbye)) => return Ok(Some(Dialed::Goodbye)),
                Some(Some(Verdict::Crossed)) => Stage::Paused(Instant::now() + CROSSED_PAUSE),
                Some(Some(Verdict::Lost)) => {
                    return Err(io::Error::other("it has given this process up for lost"));
                }
                Some(Some(Verdict::Exhausted)) => {
                    return Err(io::Error::other(
                        "it is out of descriptors; raise its limit with `ulimit -n`",
                    ));
                }
            },
            unchanged => unchanged,
        };
        Ok(None)
    }
}

impl Call {
    /// What went wrong at each address, once none is left to try.
    fn failure(&self) -> Option<Error> {
        let mut causes = Vec::new();
        for (address, attempt) in self.route.addresses.iter().zip(&self.attempts) {
            match &attempt.stage {
                Stage::Failed(cause) => causes.push(format!("{address}: {cause}")),
                Stage::Outrun => {}
                _ => return None,
            }
        }
        Some(Error::new(format!("cannot connect over TCP ({})", causes.join("; "))))
    }
}
