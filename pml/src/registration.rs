//! Who decides how long memory stays registered: the transfer, or a pin that vouches for the memory.

use std::collections::BTreeMap;

use halyard_btl::{
    Access, Capabilities, Error, LocalKey, PeerId, Region, Registrations, RemoteMemory, Retention,
};

use crate::request::Request;
use crate::state::Lane;
use crate::{Pml, RequestId};

/// A registration with the module that reaches some peer. Give it back with [`Pml::unexpose`].
#[derive(Debug)]
#[must_use]
pub struct Lease {
    lane: usize,
    lease: halyard_btl::Lease,
}

impl Lease {
    /// How peers behind the same module name the byte at `address`.
    pub fn remote(&self, address: *const u8) -> RemoteMemory {
        RemoteMemory { address: address as u64, key: self.region().key }
    }

    pub(crate) fn local_key(&self) -> LocalKey {
        self.region().local
    }

    fn region(&self) -> Region {
        self.lease.region()
    }
}

impl Request {
    /// How the peer names this request's buffer.
    pub(crate) fn exposed(&self) -> Option<RemoteMemory> {
        let base = self.buffer.as_contiguous()?;
        let unregistered = RemoteMemory { address: base as u64, key: 0 };
        Some(self.flow.lease.as_ref().map_or(unregistered, |lease| lease.remote(base)))
    }
}

/// The ranges whose owners keep them mapped, with a count for each.
#[derive(Default)]
pub(crate) struct Pins {
    ranges: BTreeMap<(usize, usize), usize>,
    longest: usize,
}

impl Pins {
    /// The start and length of a pinned range that holds this one.
    fn holding(&self, start: usize, len: usize) -> Option<(usize, usize)> {
        let near = self.ranges.range((start.saturating_sub(self.longest), 0)..=(start, usize::MAX));
        near.map(|(&range, _)| range).find(|&(base, size)| start + len <= base + size)
    }
}

impl Pml {
    /// Registers memory for `peer`'s puts, gets and atomics.
    ///
    /// # Safety
    /// The range must stay mapped, and tolerate what `access` allows, until the lease is given back.
    pub unsafe fn expose(
        &mut self,
        peer: PeerId,
        base: *mut u8,
        len: usize,
        access: Access,
    ) -> Result<Lease, Error> {
        let lane =
            self.route(peer).ok_or_else(|| Error::new(self.cause(peer).unwrap_or("the peer is unknown")))?;
        let Lane { module, leases, .. } = &mut self.lanes[lane];
        // SAFETY: the caller vouches for the range.
        let lease = unsafe { leases.acquire(&mut **module, base, len, access, Retention::Dereg) }?;
        Ok(Lease { lane, lease })
    }

    /// Gives a lease back.
    pub fn unexpose(&mut self, lease: Lease) {
        let Lane { module, leases, .. } = &mut self.lanes[lease.lane];
        leases.release(&mut **module, lease.lease);
    }

    /// Keeps the registration that any transfer within this range makes, until the last matching
    /// [`unpin`](Self::unpin).
    ///
    /// # Safety
    /// The range must stay mapped until then.
    pub unsafe fn pin(&mut self, base: *mut u8, len: usize) {
        *self.pins.ranges.entry((base as usize, len)).or_default() += 1;
        self.pins.longest = self.pins.longest.max(len);
    }

    /// Undoes one [`pin`](Self::pin) of the same range.
    pub fn unpin(&mut self, base: *mut u8, len: usize) {
        let Some(count) = self.pins.ranges.get_mut(&(base as usize, len)) else { return };
        *count -= 1;
        if *count == 0 {
            self.pins.ranges.remove(&(base as usize, len));
            self.forget(base, len);
        }
    }

    /// Registers a writable range in advance, for sends and receives, until it is [forgotten](Self::forget).
    ///
    /// # Safety
    /// The range must stay mapped until then.
    pub unsafe fn register(&mut self, base: *mut u8, len: usize) -> Result<(), Error> {
        let access = Access::LOCAL_WRITE | Access::REMOTE_READ | Access::REMOTE_WRITE;
        for Lane { module, leases, .. } in self.lanes.iter_mut().filter(|lane| lane.registers()) {
            // SAFETY: the caller vouches for the range.
            let lease = unsafe { leases.acquire(&mut **module, base, len, access, Retention::NoDereg) }?;
            leases.release(&mut **module, lease);
        }
        Ok(())
    }

    /// Drops every kept registration that overlaps the range.
    pub fn forget(&mut self, base: *mut u8, len: usize) {
        for Lane { module, leases, .. } in &mut self.lanes {
            leases.forget(&mut **module, base, len);
        }
    }

    /// The counters of all modules together.
    pub fn registrations(&self) -> Registrations {
        let each = self.lanes.iter().map(|lane| lane.leases.registrations());
        each.fold(Registrations::default(), |sum, one| Registrations {
            made: sum.made + one.made,
            live: sum.live + one.live,
        })
    }

    /// Makes a request's buffer fit for put and get. False if it has gaps or cannot be registered.
    pub(crate) fn lease_buffer(&mut self, lane: usize, id: RequestId, access: Access) -> bool {
        let request = &mut self.core.requests[id];
        let (Some(base), len) = (request.buffer.as_contiguous(), request.flow.total) else { return false };
        if !self.lanes[lane].registers() || request.flow.lease.is_some() {
            return true;
        }
        let Lane { module, leases, .. } = &mut self.lanes[lane];
        // SAFETY: whoever started the request, or pinned the range, vouches for it.
        let mut acquire =
            |base, len, retention| unsafe { leases.acquire(&mut **module, base, len, access, retention) };
        let pinned = self.pins.holding(base as usize, len);
        let pinned = pinned.and_then(|(start, len)| acquire(start as *mut u8, len, Retention::NoDereg).ok());
        let retention = if request.flow.staging.is_some() { Retention::Dereg } else { request.retention };
        match pinned.map_or_else(|| acquire(base, len, retention), Ok) {
            Ok(lease) => request.flow.lease = Some(Lease { lane, lease }),
            Err(cause) => request.peer.into_iter().for_each(|peer| self.core.note_cause(peer, &cause)),
        }
        self.core.requests[id].flow.lease.is_some()
    }
}

impl Lane {
    fn registers(&self) -> bool {
        self.limits.capabilities.contains(Capabilities::NEEDS_REGISTRATION)
    }
}
