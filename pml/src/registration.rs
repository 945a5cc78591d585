//! Registering memory with the modules. A registration ends with its transfer, unless the memory is pinned.

use halyard_btl::{Access, Error, PeerId, Registrations, Retention};

use crate::transport::Transport;
use crate::{Lease, Pml, RequestId};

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
        let route =
            self.route(peer).ok_or_else(|| Error::new(self.cause(peer).unwrap_or("the peer is unknown")))?;
        let Transport { module, leases, .. } = &mut self.transports[route];
        // SAFETY: the caller vouches for the range.
        let lease = unsafe { leases.acquire(&mut **module, base, len, access, Retention::Dereg) }?;
        Ok(Lease { route, lease })
    }

    /// Gives a lease back.
    pub fn unexpose(&mut self, lease: Lease) {
        let Transport { module, leases, .. } = &mut self.transports[lease.route];
        leases.release(&mut **module, lease.lease);
    }

    /// Keeps the registration that any transfer within this range makes, until the last matching
    /// [`unpin`](Self::unpin).
    ///
    /// # Safety
    /// The range must stay mapped until then.
    pub unsafe fn pin(&mut self, base: *mut u8, len: usize) {
        self.pins.add(base as usize, len);
    }

    /// Undoes one [`pin`](Self::pin) of the same range.
    pub fn unpin(&mut self, base: *mut u8, len: usize) {
        if self.pins.remove(base as usize, len) {
            self.forget(base, len);
        }
    }

    /// Registers a writable range in advance, for sends and receives, until it is [forgotten](Self::forget).
    ///
    /// # Safety
    /// The range must stay mapped until then.
    pub unsafe fn register(&mut self, base: *mut u8, len: usize) -> Result<(), Error> {
        let access = Access::LOCAL_WRITE | Access::REMOTE_READ | Access::REMOTE_WRITE;
        for Transport { module, leases, .. } in self.transports.iter_mut().filter(|it| it.registers()) {
            // SAFETY: the caller vouches for the range.
            let lease = unsafe { leases.acquire(&mut **module, base, len, access, Retention::NoDereg) }?;
            leases.release(&mut **module, lease);
        }
        Ok(())
    }

    /// Drops every kept registration that overlaps the range.
    pub fn forget(&mut self, base: *mut u8, len: usize) {
        for Transport { module, leases, .. } in &mut self.transports {
            leases.forget(&mut **module, base, len);
        }
    }

    /// The counters of all modules together.
    pub fn registrations(&self) -> Registrations {
        let each = self.transports.iter().map(|it| it.leases.registrations());
        each.fold(Registrations::default(), |sum, one| Registrations {
            made: sum.made + one.made,
            live: sum.live + one.live,
        })
    }

    /// Registers a request's buffer for put and get. False if it has gaps or cannot be registered.
    pub(crate) fn lease_buffer(&mut self, route: usize, id: RequestId, access: Access) -> bool {
        let request = &mut self.core.requests[id];
        let (Some(base), len) = (request.buffer.as_contiguous(), request.flow.total) else { return false };
        if !self.transports[route].registers() || request.flow.lease.is_some() {
            return true;
        }
        let Transport { module, leases, .. } = &mut self.transports[route];
        // SAFETY: whoever started the request, or pinned the range, vouches for it.
        let mut acquire =
            |base, len, retention| unsafe { leases.acquire(&mut **module, base, len, access, retention) };
        let pinned = self.pins.holding(base as usize, len);
        let pinned = pinned.and_then(|(start, len)| acquire(start as *mut u8, len, Retention::NoDereg).ok());
        let retention = if request.flow.staging.is_some() { Retention::Dereg } else { request.retention };
        match pinned.map_or_else(|| acquire(base, len, retention), Ok) {
            Ok(lease) => request.flow.lease = Some(Lease { route, lease }),
            Err(cause) => request.peer.into_iter().for_each(|peer| self.core.note_cause(peer, &cause)),
        }
        self.core.requests[id].flow.lease.is_some()
    }
}
