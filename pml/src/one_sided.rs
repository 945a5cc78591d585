//! Put, get and atomics, with the backlog, splitting and registration that modules leave to their user.

use halyard_btl::{Access, AtomicOp, PeerId, RemoteMemory, Retention};

use crate::request::{Flow, State};
use crate::state::{Direction, Work};
use crate::{Buffer, Envelope, Error, Pml, RequestId};

impl Pml {
    /// Writes `len` bytes at `local` to a peer's [exposed](Self::expose) memory. `None` means that they
    /// are there already.
    ///
    /// # Safety
    /// Both ranges must stay valid until the request is complete. With no-dereg the local one must stay
    /// mapped until it is [forgotten](Self::forget).
    pub unsafe fn put(
        &mut self,
        peer: PeerId,
        local: *mut u8,
        len: usize,
        remote: RemoteMemory,
        retention: Retention,
    ) -> Option<RequestId> {
        // SAFETY: the caller vouches for the memory.
        self.transfer(peer, unsafe { Buffer::bytes(local, len) }, remote, retention, Direction::Put)
    }

    /// Reads `len` bytes of a peer's exposed memory to `local`. `None` means that they are here already.
    ///
    /// # Safety
    /// As for [`put`](Self::put).
    pub unsafe fn get(
        &mut self,
        peer: PeerId,
        local: *mut u8,
        len: usize,
        remote: RemoteMemory,
        retention: Retention,
    ) -> Option<RequestId> {
        // SAFETY: the caller vouches for the memory.
        self.transfer(peer, unsafe { Buffer::bytes(local, len) }, remote, retention, Direction::Get)
    }

    /// Changes an aligned word of a peer's exposed memory, and stores its earlier value at `previous`.
    /// `None` means that this is done already.
    ///
    /// # Safety
    /// Both words must stay valid until the request is complete.
    pub unsafe fn atomic(
        &mut self,
        peer: PeerId,
        op: AtomicOp,
        remote: RemoteMemory,
        previous: *mut u64,
    ) -> Option<RequestId> {
        // SAFETY: the caller vouches for the memory.
        let buffer = unsafe { Buffer::bytes(previous.cast(), size_of::<u64>()) };
        self.one_sided(peer, buffer, remote, None, |id| Work::Atomic(id, op))
    }

    fn transfer(
        &mut self,
        peer: PeerId,
        buffer: Buffer,
        remote: RemoteMemory,
        retention: Retention,
        direction: Direction,
    ) -> Option<RequestId> {
        let access = match direction {
            Direction::Put => Access::empty(),
            Direction::Get => Access::LOCAL_WRITE,
        };
        self.one_sided(peer, buffer, remote, Some((access, retention)), |id| Work::Transfer(id, direction))
    }

    fn one_sided(
        &mut self,
        peer: PeerId,
        buffer: Buffer,
        remote: RemoteMemory,
        registration: Option<(Access, Retention)>,
        work: impl FnOnce(RequestId) -> Work,
    ) -> Option<RequestId> {
        if buffer.is_empty() {
            return None;
        }
        let route = self.route(peer);
        let (id, request) = self.core.requests.insert(State::Moving, Some(peer), Envelope::default(), buffer);
        request.flow = Flow { total: request.buffer.len(), remote, ..Flow::default() };
        if let (Some(route), Some((access, retention))) = (route, registration) {
            request.retention = retention;
            if !self.lease_buffer(route, id, access) {
                self.core.finish(id, Some(Error::Transport(peer)));
                return Some(id);
            }
        }
        self.core.enqueue(peer, work(id));
        // It overtakes the backlog: sends may be waiting for the peer to poll, and this does not need that.
        self.core.peer(peer).backlog.rotate_right(1);
        self.drain_backlogs();
        self.unless_done(id)
    }
}
