//! What the PML holds, and how a request ends.

use std::collections::VecDeque;
use std::sync::Arc;

use halyard_btl::{Card, Directory, Leases, Limits, Module, PeerId};
use hashbrown::{HashMap, HashSet};
use slab::Slab;

use crate::arrival::Message;
use crate::backlog::Work;
use crate::failure::KeepAlive;
use crate::matching::{Posted, Unexpected};
use crate::multi_receive::Gather;
use crate::pressure::Pressure;
use crate::quiescence::Quiescence;
use crate::registration::Pins;
use crate::request::{Interest, Requests, State};
use crate::waker::Wakers;
use crate::{Completion, ContextId, Envelope, Error, Flags, Frames, Lease, RequestId};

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
    pub(crate) lanes: Vec<Lane>,
    pub(crate) core: Core,
    pub(crate) directory: Arc<Directory>,
    pub(crate) pins: Pins,
    pub(crate) keep_alive: KeepAlive,
    pub(crate) activity: u64,
}

/// A module, with what the PML keeps about it.
pub(crate) struct Lane {
    pub module: Module,
    pub limits: Limits,
    pub leases: Leases,
}

/// Everything that a module's events change. It calls no module, so modules can call it while polled.
pub(crate) struct Core {
    pub peers: Vec<Peer>,
    pub requests: Requests,
    pub posted: Posted<RequestId>,
    pub unexpected: Unexpected<Message>,
    pub claimed: Slab<(Envelope, Message)>,
    pub gathers: HashMap<RequestId, Gather>,
    pub pressure: Pressure,
    pub quiescence: Quiescence,
    pub wakers: Wakers,
    /// The peers that have a backlog.
    pub busy: Vec<PeerId>,
    /// Leases to give back once the modules can be called again.
    pub spent: Vec<Lease>,
    /// Whether `busy` or `spent` may hold anything.
    pub has_work: bool,
    /// Whether this poll has matched the last posted receive.
    pub satisfied: bool,
    pub causes: HashMap<PeerId, String>,
    pub failures: Vec<PeerId>,
    pub revoked: HashSet<ContextId>,
    pub revocations: Vec<(PeerId, ContextId)>,
    /// Whether `failures` or `revoked` holds anything.
    pub is_troubled: bool,
    pub has_news: bool,
    /// The puts, gets and atomics so far.
    pub pieces: u64,
}

#[derive(Default)]
pub(crate) struct Peer {
    /// Bytes that may go by the shortest path before a send looks around again. Zero whenever anything
    /// but the plain case applies, so that one comparison guards that path.
    pub allowance: usize,
    /// The largest payload of one frame.
    pub max_send: usize,
    pub lane: Option<u8>,
    pub frames: Frames,
    pub backlog: VecDeque<Work>,
    /// The receive that this peer's `MORE` frames fill.
    pub inflow: Option<RequestId>,
    /// The peer asked this process to hold data back.
    pub throttled: bool,
    /// A module has been asked to reach this peer.
    pub tried: bool,
    pub failed: bool,
}

impl Pml {
    /// A PML over `modules`. Each peer is reached through the first one that takes it.
    pub fn new(directory: Arc<Directory>, modules: Vec<Module>, config: Config) -> Self {
        let core = Core {
            peers: Vec::new(),
            requests: Requests::default(),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            claimed: Slab::new(),
            gathers: HashMap::new(),
            pressure: Pressure::new(config.unexpected_budget),
            quiescence: Quiescence::new(directory.my_id(), directory.job_size()),
            wakers: Wakers::default(),
            busy: Vec::new(),
            spent: Vec::new(),
            has_work: false,
            satisfied: false,
            causes: HashMap::new(),
            failures: Vec::new(),
            revoked: HashSet::new(),
            revocations: Vec::new(),
            is_troubled: false,
            has_news: false,
            pieces: 0,
        };
        let (pins, keep_alive) = (Pins::default(), KeepAlive::default());
        let mut pml = Self { lanes: Vec::new(), core, directory, pins, keep_alive, activity: 0 };
        pml.add_modules(modules);
        pml
    }

    /// Adds modules for the peers that none so far reaches. Those need this process's new [card](Self::card).
    pub fn add_modules(&mut self, modules: Vec<Module>) {
        let lane = |module: Module| Lane { limits: module.limits(), module, leases: Leases::default() };
        self.lanes.extend(modules.into_iter().map(lane));
        self.directory.learn(self.card());
    }

    /// What peers need to reach this process.
    pub fn card(&self) -> Card {
        let addresses = self.lanes.iter().map(|lane| (lane.module.name().into(), lane.module.address()));
        self.directory.own_card(addresses.collect())
    }

    /// The name and limits of each module.
    pub fn modules(&self) -> impl Iterator<Item = (&'static str, Limits)> {
        self.lanes.iter().map(|lane| (lane.module.name(), lane.limits))
    }

    /// The limits of the module that reaches `peer`, if one does.
    pub fn limits(&mut self, peer: PeerId) -> Option<Limits> {
        self.route(peer).map(|lane| self.lanes[lane].limits)
    }

    /// The name of the module that reaches `peer`, if one does.
    pub fn module_name(&mut self, peer: PeerId) -> Option<&'static str> {
        self.route(peer).map(|lane| self.lanes[lane].module.name())
    }

    /// Whether `request` names a request that has been neither taken nor released.
    #[inline]
    pub fn is_live(&self, request: RequestId) -> bool {
        self.core
            .requests
            .get(request)
            .is_some_and(|request| request.state != State::Free && request.interest != Interest::Nobody)
    }

    /// Whether any send or receive in `context` has yet to end.
    #[doc(hidden)]
    pub fn is_busy_in(&self, context: ContextId) -> bool {
        self.core.requests.pending().any(|(_, request)| request.matched.envelope.context == context)
    }

    /// Whether `request` has ended.
    #[inline]
    pub fn is_complete(&self, request: RequestId) -> bool {
        self.core.requests[request].state == State::Complete
    }

    /// The result of `request` if it has ended. The request lives on.
    #[inline]
    pub fn peek(&self, request: RequestId) -> Option<Completion> {
        self.is_complete(request).then(|| self.core.requests[request].completion())
    }

    /// The result of `request` if it has ended, in which case it is freed.
    #[inline(always)]
    pub fn take(&mut self, request: RequestId) -> Option<Completion> {
        let completion = self.peek(request)?;
        self.core.requests.remove(request);
        Some(completion)
    }

    /// As [`take`](Self::take), for a request that succeeded and had no gaps in its buffer. Any number may be
    /// given.
    #[doc(hidden)]
    #[inline(always)]
    pub fn take_plain(&mut self, id: RequestId) -> Option<Completion> {
        let request = self.core.requests.get(id).filter(|request| request.state == State::Complete)?;
        let completion = request.completion();
        let is_plain = completion.error.is_none() && !completion.flags.contains(Flags::CANCELLED);
        (is_plain && request.buffer.as_contiguous().is_some()).then(|| {
            self.core.requests.remove_plain(id);
            completion
        })
    }

    /// Gives up the result of `request`. The operation goes on, and is freed when it ends.
    pub fn release(&mut self, request: RequestId) {
        self.core.release(request);
    }

    /// The lane to `peer`, found now if this is the first use. `None` for a peer that is failed or,
    /// for the time being, unknown.
    #[inline]
    pub(crate) fn route(&mut self, peer: PeerId) -> Option<usize> {
        match self.core.peer(peer) {
            Peer { failed: true, .. } => None,
            Peer { lane: Some(lane), .. } => Some(usize::from(*lane)),
            _ => self.find_route(peer),
        }
    }

    #[cold]
    fn find_route(&mut self, peer: PeerId) -> Option<usize> {
        let card = self.directory.card(peer).map_err(|error| self.core.lose(peer, &error)).ok()??;
        let Some(lane) = self.lanes.iter_mut().position(|lane| lane.module.add_peer(peer, &card)) else {
            let ours: Vec<_> = self.modules().map(|(name, _)| name).collect();
            let theirs: Vec<_> = card.addresses.iter().map(|(name, _)| name.as_str()).collect();
            let (ours, theirs) = (ours.join(","), theirs.join(","));
            self.core.lose(
                peer,
                &format_args!("no BTL reaches it ({ours} here, {theirs} there); widen HALYARD_BTL"),
            );
            return None;
        };
        let entry = self.core.peer(peer);
        (entry.lane, entry.max_send) = (Some(lane as u8), self.lanes[lane].limits.max_send);
        Some(lane)
    }
}

impl Core {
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

    /// Ends a request that holds neither a lease nor staged bytes.
    #[inline(always)]
    pub fn complete(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        request.state = State::Complete;
        if request.interest != Interest::Caller {
            self.pass_on(id);
        }
    }

    #[cold]
    fn pass_on(&mut self, id: RequestId) {
        let request = &self.requests[id];
        if request.interest == Interest::Waker {
            self.wakers.woken.push_back(request.waker)
        } else {
            self.discard(id)
        }
    }

    /// Ends any request.
    pub fn finish(&mut self, id: RequestId, error: Option<Error>) {
        let request = &mut self.requests[id];
        request.error = request.error.or(error);
        if let Some(lease) = request.flow.lease.take() {
            self.spent.push(lease);
            self.has_work = true;
        }
        match request.flow.staging.as_ref().and_then(|staging| staging.heir) {
            Some(heir) => self.inherit(id, heir),
            None => self.complete(id),
        }
    }

    pub fn release(&mut self, id: RequestId) {
        self.release_deliveries(id);
        self.requests[id].interest = Interest::Nobody;
        if self.requests[id].state == State::Complete {
            self.discard(id);
        }
    }

    #[cold]
    pub fn discard(&mut self, id: RequestId) {
        self.requests[id].flow.staging = None;
        self.requests.remove(id);
    }
}
