//! One rank's module on a simulated network.

use std::time::Duration;

use super::Network;
use super::network::{Event, World};
use super::regions::OneSided;
use crate::{
    Access, Atomic, Btl, Capabilities, Card, EndpointState, Error, Fill, Gate, Limits, MAX_HEADER, Outcome,
    PeerId, Region, Sink, Sleep, Transfer,
};

/// One rank's module, from [`Network::module`].
pub struct Sim {
    network: Network,
    me: PeerId,
}

impl Sim {
    pub(super) const NAME: &str = "sim";

    pub(super) fn new(network: Network, me: PeerId) -> Self {
        Self { network, me }
    }

    /// The answer to an operation that may not start. `legal` says whether it keeps to the limits.
    fn refuse(&self, world: &mut World, peer: PeerId, legal: bool) -> Option<Outcome> {
        let node = &mut world.nodes[self.me.index()];
        if !legal || node.dead {
            node.counters.faults += u64::from(!legal);
            return Some(Outcome::Failed);
        }
        let gate = node.link(peer).endpoint.gate();
        if gate == Gate::Shut {
            return Some(Outcome::Failed);
        }
        if world.notice_death(self.me, peer) || gate == Gate::Wait {
            return Some(Outcome::Retry);
        }
        if gate == Gate::Connect {
            world.nodes[self.me.index()].counters.connections += 1;
            world.post(self.me, peer, Event::Connected);
            return Some(Outcome::Retry);
        }
        let refused = world.random.below(100) < world.config.refusal_percent;
        world.nodes[self.me.index()].counters.refusals += u64::from(refused);
        refused.then_some(Outcome::Retry)
    }

    fn start(&mut self, peer: PeerId, operation: OneSided) -> Outcome {
        let world = &mut *self.network.world();
        let Limits { capabilities, max_rdma, .. } = world.config.limits;
        let legal = match operation {
            OneSided::Put(put) => capabilities.contains(Capabilities::PUT) && put.len <= max_rdma,
            OneSided::Get(get) => capabilities.contains(Capabilities::GET) && get.len <= max_rdma,
            OneSided::Atomic(atomic) => {
                capabilities.contains(Capabilities::ATOMIC) && atomic.remote.address.is_multiple_of(8)
            }
        };
        if let Some(outcome) = self.refuse(world, peer, legal) {
            return outcome;
        }
        let counters = &mut world.nodes[self.me.index()].counters;
        let (counter, len) = match operation {
            OneSided::Put(put) => (&mut counters.puts, put.len),
            OneSided::Get(get) => (&mut counters.gets, get.len),
            OneSided::Atomic(_) => (&mut counters.atomics, 0),
        };
        *counter += 1;
        counters.bytes += len as u64;
        world.post(self.me, peer, Event::OneSided(operation));
        Outcome::Posted
    }

    /// Moves the bytes only now, so that memory released too early shows.
    fn finish(&self, world: &mut World, peer: PeerId, operation: OneSided) -> Result<(), Error> {
        if world.notice_death(self.me, peer) {
            return Err(killed(peer));
        }
        let checked = world.config.limits.capabilities.contains(Capabilities::NEEDS_REGISTRATION);
        let (local, remote) = (&world.nodes[self.me.index()].regions, &world.nodes[peer.index()].regions);
        if checked && !operation.is_allowed(local, remote) {
            world.nodes[self.me.index()].counters.faults += 1;
            return Err(Error::new("a one-sided operation named memory that is not registered for it"));
        }
        // SAFETY: whoever started the operation vouched for both ends until it completes.
        unsafe { operation.perform() };
        Ok(())
    }
}

fn killed(peer: PeerId) -> Error {
    Error::new(format!("the simulation killed rank {}", peer.0))
}

impl Btl for Sim {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn limits(&self) -> Limits {
        self.network.world().config.limits
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn add_peer(&mut self, peer: PeerId, card: &Card) -> bool {
        let mut world = self.network.world();
        let reachable = card.address(Self::NAME).is_some() && peer.index() < world.nodes.len();
        if reachable {
            world.nodes[self.me.index()].link(peer);
            if !world.config.silent_deaths {
                world.notice_death(self.me, peer);
            }
        }
        reachable
    }

    fn state(&self, peer: PeerId) -> EndpointState {
        let world = self.network.world();
        world.nodes[self.me.index()].links.get(&peer).map(|link| link.endpoint.state()).unwrap_or_default()
    }

    fn check(&mut self, peer: PeerId) {
        let mut world = self.network.world();
        world.nodes[self.me.index()].counters.checks += 1;
        world.notice_death(self.me, peer);
    }

    fn close(&mut self, peer: PeerId) {
        let mut world = self.network.world();
        let node = &mut world.nodes[self.me.index()];
        node.link(peer).endpoint.close();
        if !node.dead {
            world.post(peer, self.me, Event::Goodbye);
        }
    }

    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        let world = &mut *self.network.world();
        let legal = (1..=MAX_HEADER).contains(&header.len()) && len <= world.config.limits.max_send;
        if let Some(outcome) = self.refuse(world, peer, legal) {
            return outcome;
        }
        let node = &mut world.nodes[self.me.index()];
        if node.link(peer).undelivered >= world.config.window {
            node.counters.refusals += 1;
            return Outcome::Retry;
        }
        node.link(peer).undelivered += 1;
        node.counters.sends += 1;
        node.counters.bytes += len as u64;
        let mut bytes = vec![0; header.len() + len];
        bytes[..header.len()].copy_from_slice(header);
        fill(bytes[header.len()..].as_mut_ptr());
        world.post(peer, self.me, Event::Message { header_len: header.len(), bytes });
        Outcome::Done
    }

    unsafe fn register(&mut self, base: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        let node = &mut self.network.world().nodes[self.me.index()];
        if node.refuses_registrations {
            return Err(Error::new("the simulation refuses to register memory"));
        }
        node.counters.registrations += 1;
        Ok(node.regions.add(base, len, access))
    }

    fn deregister(&mut self, region: Region) {
        let node = &mut self.network.world().nodes[self.me.index()];
        node.counters.deregistrations += 1;
        node.counters.faults += u64::from(!node.regions.remove(region));
    }

    unsafe fn put(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        self.start(peer, OneSided::Put(transfer))
    }

    unsafe fn get(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        self.start(peer, OneSided::Get(transfer))
    }

    unsafe fn atomic(&mut self, peer: PeerId, atomic: Atomic) -> Outcome {
        self.start(peer, OneSided::Atomic(atomic))
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let world = &mut *self.network.world();
        let me = self.me.index();
        world.nodes[me].clock += 1;
        let now = world.nodes[me].clock;
        let mut moved = false;
        while let Some(due) = world.nodes[me].events.first_entry().filter(|event| event.key().0 < now) {
            let (peer, event) = due.remove();
            let node = &mut world.nodes[me];
            moved = true;
            match event {
                Event::Connected => node.link(peer).endpoint.connected(),
                Event::Message { header_len, bytes } => {
                    node.link(peer).endpoint.connected();
                    node.counters.arrivals += 1;
                    world.nodes[peer.index()].link(self.me).undelivered -= 1;
                    sink.received(peer, &bytes[..header_len], &bytes[header_len..]);
                }
                Event::OneSided(operation) => {
                    sink.completed(operation.token(), self.finish(world, peer, operation));
                }
                Event::Goodbye => node.link(peer).endpoint.close(),
                Event::Death => {
                    if node.link(peer).endpoint.fail() {
                        sink.failed(peer, killed(peer));
                    }
                }
            }
        }
        moved
    }

    /// Time passes only in polls, so nobody may sleep.
    fn arm(&mut self) -> Sleep {
        Sleep { descriptor: None, limit: Some(Duration::ZERO) }
    }
}
