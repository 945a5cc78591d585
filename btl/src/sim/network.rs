//! The state that all simulated ranks share, and a test's handle on it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use halyard_host::lock::locked;

use hashbrown::HashMap;

use super::regions::{OneSided, Regions};
use super::{Random, Sim, SimConfig};
use crate::{Card, Directory, Endpoint, HostId, PeerId, ProcessName, Secret};

/// What one rank has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Accepted sends.
    pub sends: u64,
    /// Sends that arrived here.
    pub arrivals: u64,
    /// Payload bytes sent, put or got.
    pub bytes: u64,
    /// Accepted puts.
    pub puts: u64,
    /// Accepted gets.
    pub gets: u64,
    /// Accepted atomics.
    pub atomics: u64,
    /// Operations answered retry on a connected endpoint.
    pub refusals: u64,
    /// Keep-alive checks.
    pub checks: u64,
    /// Connections that this rank started.
    pub connections: u64,
    /// Registrations made.
    pub registrations: u64,
    /// Registrations ended.
    pub deregistrations: u64,
    /// Operations that broke a limit or named memory they had no right to.
    pub faults: u64,
}

pub(super) enum Event {
    Connected,
    Message { header_len: usize, bytes: Vec<u8> },
    OneSided(OneSided),
    Goodbye,
    Death,
}

/// One rank's side of a pair.
#[derive(Default)]
pub(super) struct Link {
    pub endpoint: Endpoint,
    /// Sends to the peer that it has not polled yet.
    pub undelivered: usize,
    /// When the last message from the peer is due.
    last_message: u64,
    /// When the last event of any kind about the peer is due.
    last_event: u64,
    death_announced: bool,
}

#[derive(Default)]
pub(super) struct Node {
    pub clock: u64,
    pub dead: bool,
    pub refuses_registrations: bool,
    pub links: HashMap<PeerId, Link>,
    /// Keyed by due time, then by order of posting.
    pub events: BTreeMap<(u64, u64), (PeerId, Event)>,
    pub regions: Regions,
    pub counters: Counters,
}

impl Node {
    pub fn link(&mut self, peer: PeerId) -> &mut Link {
        self.links.entry(peer).or_default()
    }
}

pub(super) struct World {
    pub config: SimConfig,
    pub random: Random,
    pub nodes: Vec<Node>,
    posted: u64,
}

impl World {
    /// Queues an event about `peer` for `rank`, after a random delay.
    pub fn post(&mut self, rank: PeerId, peer: PeerId, event: Event) {
        let node = &mut self.nodes[rank.index()];
        if node.dead {
            return;
        }
        let mut due = node.clock + self.random.below(self.config.max_delay + 1);
        let link = node.link(peer);
        match event {
            Event::Connected | Event::OneSided(_) => {}
            Event::Message { .. } | Event::Goodbye => {
                due = due.max(link.last_message);
                link.last_message = due;
            }
            Event::Death => due = due.max(link.last_event),
        }
        link.last_event = link.last_event.max(due);
        self.posted += 1;
        node.events.insert((due, self.posted), (peer, event));
    }

    /// True if `peer` is dead, in which case `rank` will hear of it once.
    pub fn notice_death(&mut self, rank: PeerId, peer: PeerId) -> bool {
        let dead = self.nodes[peer.index()].dead;
        if dead && !std::mem::replace(&mut self.nodes[rank.index()].link(peer).death_announced, true) {
            self.post(rank, peer, Event::Death);
        }
        dead
    }
}

/// A simulated job. Clones share it.
#[derive(Clone)]
pub struct Network(Arc<Mutex<World>>);

impl Network {
    /// A network of `size` ranks.
    pub fn new(size: u32, config: SimConfig) -> Self {
        let nodes = (0..size).map(|_| Node::default()).collect();
        Self(Arc::new(Mutex::new(World { config, random: Random::new(config.seed), nodes, posted: 0 })))
    }

    /// The module of `rank`. It reaches every rank, itself included.
    pub fn module(&self, rank: u32) -> Sim {
        Sim::new(self.clone(), PeerId(rank))
    }

    /// A directory for `rank` in which every rank has a host of its own and runs this module.
    pub fn directory(&self, rank: u32) -> Arc<Directory> {
        let card = |rank| Card {
            name: ProcessName { job: 1, rank },
            host: HostId(rank.into()),
            secret: Secret([0; 32]),
            addresses: vec![(Sim::NAME.into(), Vec::new())],
        };
        let (own, size) = (card(rank), self.world().nodes.len() as u32);
        Directory::new(own.name, size, own.host, own.secret, move |rank| Ok(card(rank)))
    }

    /// Ends `rank` without a goodbye. What it sent still arrives; its memory is never touched again.
    pub fn kill(&self, rank: u32) {
        let mut world = self.world();
        let node = &mut world.nodes[rank as usize];
        node.dead = true;
        node.events.clear();
        if world.config.silent_deaths {
            return;
        }
        for other in 0..world.nodes.len() {
            if world.nodes[other].links.contains_key(&PeerId(rank)) {
                world.notice_death(PeerId(other as u32), PeerId(rank));
            }
        }
    }

    /// Fails every registration of `rank` from now on, as a limit on locked memory would.
    pub fn refuse_registrations(&self, rank: u32) {
        self.world().nodes[rank as usize].refuses_registrations = true;
    }

    /// The number of connections, messages, transfers and notices that are still on their way.
    pub fn in_flight(&self) -> usize {
        self.world().nodes.iter().map(|node| node.events.len()).sum()
    }

    /// What `rank` has done so far.
    pub fn counters(&self, rank: u32) -> Counters {
        self.world().nodes[rank as usize].counters
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        locked(&self.0)
    }
}
