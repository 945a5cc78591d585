//! What the PML holds. The files above this one add its behaviour.

mod keep_alive;
mod message;
mod peer;
mod pressure;

use std::collections::VecDeque;
use std::sync::Arc;

use halyard_btl::{Directory, PeerId};
use hashbrown::{HashMap, HashSet};
pub(crate) use keep_alive::{CHECK_INTERVAL, KeepAlive};
pub(crate) use message::{Body, MESSAGE_OVERHEAD, Message};
pub use peer::Frames;
pub(crate) use peer::{Direction, Peer, Work};
pub(crate) use pressure::{Idle, LONG_STALL, Pressure, Quiescence};
use slab::Slab;

use crate::lease::Pins;
use crate::matching::{Posted, Unexpected};
use crate::request::Requests;
use crate::transport::Transport;
use crate::{ContextId, Envelope, Lease, Pattern, RequestId, Waker};

/// The choices of a [`Pml`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Bytes of unexpected messages to hold before senders are made to wait.
    pub unexpected_budget: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { unexpected_budget: 64 << 20 }
    }
}

/// One process's point-to-point layer.
pub struct Pml {
    pub(crate) transports: Vec<Transport>,
    pub(crate) core: Core,
    pub(crate) directory: Arc<Directory>,
    pub(crate) pins: Pins,
    pub(crate) keep_alive: KeepAlive,
    /// How many polls have moved something.
    pub(crate) activity: u64,
}

/// Everything that a module's events change. It calls no module, so modules can call it while polled.
pub(crate) struct Core {
    pub peers: Vec<Peer>,
    pub requests: Requests,
    pub posted: Posted<RequestId>,
    pub unexpected: Unexpected<Message>,
    /// The messages that a matched probe has taken.
    pub claimed: Slab<(Envelope, Message)>,
    pub multi_receives: HashMap<RequestId, MultiReceive>,
    pub pressure: Pressure,
    pub quiescence: Quiescence,
    pub wakers: Wakers,
    /// The peers that have a backlog.
    pub busy: Vec<PeerId>,
    /// Leases to give back once the modules can be called again.
    pub spent_leases: Vec<Lease>,
    /// Whether `busy` or `spent_leases` may hold anything.
    pub has_work: bool,
    /// What the last probe looked for in vain.
    pub probed: Option<Pattern>,
    /// Whether this poll has matched the last posted receive, or with none posted has brought what was probed for.
    pub satisfied: bool,
    /// Why each peer was lost, or its last transfer failed.
    pub causes: HashMap<PeerId, String>,
    pub failures: Vec<PeerId>,
    pub revoked: HashSet<ContextId>,
    /// The `REVOKE` frames that the caller has yet to take.
    pub revocations: Vec<(PeerId, ContextId)>,
    /// Whether `failures` or `revoked` holds anything.
    pub has_faults: bool,
    /// Whether a peer was lost, a revocation came or a keep-alive round ran, since the caller last asked.
    pub has_event: bool,
    /// The puts, gets and atomics so far.
    pub pieces: u64,
}

/// How far a multi-receive has used its buffer.
pub(crate) struct MultiReceive {
    pub base: usize,
    pub used: usize,
    pub min_left: usize,
    /// The offset and receive of each message that has matched and is not yet reported.
    pub parts: VecDeque<(usize, RequestId)>,
}

#[derive(Default)]
pub(crate) struct Wakers {
    pub woken: VecDeque<Waker>,
    pub on_arrival: HashMap<ContextId, Waker>,
}

impl Wakers {
    #[inline]
    pub fn note_arrival(&mut self, context: ContextId) {
        if !self.on_arrival.is_empty() {
            self.woken.extend(self.on_arrival.remove(&context));
        }
    }
}

impl Core {
    pub fn new(directory: &Directory, config: Config) -> Self {
        Self {
            peers: Vec::new(),
            requests: Requests::default(),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            claimed: Slab::new(),
            multi_receives: HashMap::new(),
            pressure: Pressure::new(config.unexpected_budget),
            quiescence: Quiescence::new(directory.my_id(), directory.job_size()),
            wakers: Wakers::default(),
            busy: Vec::new(),
            spent_leases: Vec::new(),
            has_work: false,
            probed: None,
            satisfied: false,
            causes: HashMap::new(),
            failures: Vec::new(),
            revoked: HashSet::new(),
            revocations: Vec::new(),
            has_faults: false,
            has_event: false,
            pieces: 0,
        }
    }

    #[inline]
    pub fn peer(&mut self, peer: PeerId) -> &mut Peer {
        if self.peers.len() <= peer.index() {
            return self.add_peers_up_to(peer);
        }
        &mut self.peers[peer.index()]
    }

    #[cold]
    fn add_peers_up_to(&mut self, peer: PeerId) -> &mut Peer {
        self.peers.resize_with(peer.index() + 1, Peer::default);
        &mut self.peers[peer.index()]
    }

    #[inline]
    pub fn has_failed(&self, peer: PeerId) -> bool {
        self.peers.get(peer.index()).is_some_and(|peer| peer.failed)
    }
}
