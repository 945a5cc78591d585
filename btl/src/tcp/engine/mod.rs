//! The module's whole state. The owner's calls and the progress thread take turns on it.

mod connections;
mod postponed;
mod progress;

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use halyard_host::descriptor::Identity;

use self::postponed::Postponed;
use super::burst::Burst;
use super::dialer::{Dialer, Route};
use super::link::Link;
use super::outbox::Pool;
use super::reception::Reception;
use super::regions::Regions;
use super::socket::{Poller, Role, explain};
use crate::{Access, Directory, Endpoint, EndpointState, Error, Gate, Outcome, PeerId, Region};

/// An outbox of this size is written even in a burst, and takes no more while its socket is full.
const BATCH: usize = 64 << 10;

#[derive(Default)]
struct Peer {
    endpoint: Endpoint,
    route: Option<Box<Route>>,
    link: Option<Box<Link>>,
}

/// All connections of one process.
pub struct Engine {
    directory: Arc<Directory>,
    timeout: Duration,
    poller: Poller,
    reception: Reception,
    dialer: Dialer,
    peers: Vec<Peer>,
    /// The peers that have a link.
    linked: Vec<PeerId>,
    /// With fewer links, more ranks may still call than the kernel keeps waiting.
    links_needed: usize,
    /// The peers whose outboxes wait for the end of the burst.
    held: Vec<PeerId>,
    /// How many outboxes wait for room in their sockets.
    blocked: usize,
    burst: Burst,
    pool: Pool,
    regions: Regions,
    postponed: Postponed,
    pace: progress::Pace,
    /// When a handshake next needs attention without an event.
    deadline: Option<Instant>,
    is_armed: bool,
    is_flushing: bool,
}

impl Engine {
    pub fn new(
        directory: Arc<Directory>,
        ips: &[IpAddr],
        timeout: Duration,
        accept_queue_len: usize,
    ) -> Result<Self, Error> {
        let poller =
            Poller::new().map_err(|error| Error::new(format!("cannot start TCP: {}", explain(&error))))?;
        Ok(Self {
            reception: Reception::open(directory.clone(), poller.clone(), ips, timeout)?,
            dialer: Dialer::new(directory.me(), poller.clone(), timeout),
            links_needed: (directory.job_size() as usize - 1).saturating_sub(accept_queue_len),
            directory,
            timeout,
            poller,
            peers: Vec::new(),
            linked: Vec::new(),
            held: Vec::new(),
            blocked: 0,
            burst: Burst::new(),
            pool: Pool::default(),
            regions: Regions::default(),
            postponed: Postponed::default(),
            pace: progress::Pace::new(),
            deadline: None,
            is_armed: false,
            is_flushing: false,
        })
    }

    pub fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.reception.addresses()
    }

    pub fn state(&self, peer: PeerId) -> EndpointState {
        self.peers.get(peer.index()).map(|peer| peer.endpoint.state()).unwrap_or_default()
    }

    /// One of the sockets, by which to tell whether the program has closed the module's descriptors.
    pub fn witness(&self) -> Identity {
        self.reception.witness()
    }

    #[inline]
    fn peer(&mut self, peer: PeerId) -> &mut Peer {
        if peer.index() >= self.peers.len() {
            self.peers.resize_with(peer.index() + 1, Peer::default);
        }
        &mut self.peers[peer.index()]
    }

    /// Passes the gate, lets `operation` add to the outbox, and writes unless a burst is under way.
    #[inline]
    pub fn start(
        &mut self,
        peer: PeerId,
        operation: impl FnOnce(&mut Link, &mut Pool) -> Outcome,
    ) -> Outcome {
        if self.peer(peer).link.as_ref().is_some_and(|link| link.is_due_a_read()) {
            self.read_between_polls(peer);
        }
        match self.peer(peer).endpoint.gate() {
            Gate::Open => {}
            Gate::Connect => {
                self.dial(peer);
                return Outcome::Retry;
            }
            Gate::Wait => return Outcome::Retry,
            // The owner is to hear why a peer is lost before an operation fails for it.
            Gate::Shut if self.postponed.holds_loss_of(peer) => return Outcome::Retry,
            Gate::Shut => return Outcome::Failed,
        }
        let link = self.peers[peer.index()].link.as_mut().expect("a connected peer has a link");
        if link.outbox.copied() >= BATCH || link.write_error.is_some() {
            return Outcome::Retry;
        }
        let outcome = operation(link, &mut self.pool);
        if link.is_blocked || !matches!(outcome, Outcome::Done | Outcome::Posted) {
            return outcome;
        }
        let may_hold = self.burst.may_hold(&mut link.run, link.is_held, Instant::now);
        if !may_hold || !(1..BATCH).contains(&link.outbox.len()) {
            self.write(peer);
            self.burst.wrote(Instant::now());
        } else if !std::mem::replace(&mut link.is_held, true) {
            self.held.push(peer);
        }
        self.pace.expect_an_answer();
        outcome
    }

    /// Writes what the socket of `peer` takes, and has the rest wait for room.
    fn write(&mut self, peer: PeerId) {
        let Some(link) = &mut self.peers[peer.index()].link else { return };
        if let Err(error) = link.outbox.write(&link.socket, &mut self.pool) {
            link.stop_writing(error);
        }
        if link.is_blocked == link.outbox.is_empty() {
            link.is_blocked = !link.is_blocked;
            link.socket.watch(Role::Link(peer), link.is_blocked);
            self.blocked = if link.is_blocked { self.blocked + 1 } else { self.blocked - 1 };
        }
    }

    /// Writes the outboxes that waited for the end of the burst.
    pub fn release_held(&mut self) {
        for index in 0..self.held.len() {
            let peer = self.held[index];
            if let Some(link) = &mut self.peers[peer.index()].link {
                link.is_held = false;
                if !link.is_blocked {
                    self.write(peer);
                }
            }
        }
        self.held.clear();
    }

    pub fn flush(&mut self) -> bool {
        self.release_held();
        self.is_flushing = false;
        for peer in self.linked.clone() {
            let link = self.peers[peer.index()].link.as_ref().expect("a linked peer has a link");
            if !(link.outbox.is_empty() && link.socket.is_delivered()) {
                self.is_flushing = true;
                self.check(peer);
            }
        }
        !self.is_flushing
    }

    /// Connects to an idle peer too, since only a connection shows that a peer has ended.
    pub fn check(&mut self, peer: PeerId) {
        let timeout = self.timeout;
        let Peer { endpoint, route, link } = self.peer(peer);
        if link.as_ref().is_some_and(|link| link.socket.is_cut_off(timeout) && !link.socket.has_input()) {
            self.postponing(|engine, sink| engine.end_link(peer, ErrorKind::TimedOut.into(), sink));
        } else if route.is_some() && endpoint.gate() == Gate::Connect {
            self.dial(peer);
        }
    }

    pub fn close(&mut self, peer: PeerId) {
        self.peer(peer).endpoint.close();
        self.dialer.hang_up(peer);
        if let Some(link) = &mut self.peers[peer.index()].link {
            link.say_goodbye(&mut self.pool);
            self.write(peer);
        }
    }

    pub fn register(&mut self, base: *mut u8, len: usize, access: Access) -> Region {
        self.regions.add(base, len, access)
    }

    /// A transfer cannot stop halfway, so one that still uses the region takes its connection with it.
    pub fn deregister(&mut self, region: Region) {
        self.regions.remove(region.key);
        let uses = |engine: &Self, peer: PeerId| {
            engine.peers[peer.index()].link.as_ref().is_some_and(|link| link.uses(region.key))
        };
        while let Some(&peer) = self.linked.iter().find(|peer| uses(self, **peer)) {
            let error = io::Error::other("memory was released while the peer was using it");
            self.postponing(|engine, sink| engine.end_link(peer, error, sink));
        }
    }

    /// Runs `action` with a sink whose events the next poll reports.
    fn postponing<T>(&mut self, action: impl FnOnce(&mut Self, &mut Postponed) -> T) -> T {
        let mut postponed = std::mem::take(&mut self.postponed);
        let result = action(self, &mut postponed);
        self.postponed = postponed;
        result
    }
}
