//! The bulk transfer: put, get and atomic between an *origin*, which posts them, and a *target*, which owns the memory.
//!
//! The two share a large get. Each [claims](claim) bytes from its own end, so the get runs on two cores while the
//! target polls, and ends even if the target never does.
//!
//! ```text
//! origin                                          target
//!   |-------------------- Get ---------------------->|
//!   |                                                | claims from the front
//!   |<------------ Data, Data, Data ... -------------| copy-in/copy-out: two copies, through the FIFO
//!   |<-------------------- Ack ----------------------| or, cooperative: it has written them in one copy
//!   | claims from the back, and reads in one copy    |
//!   |---------------- RequestData ------------------>| only if that copy is refused
//!   |<------------ Data, Data, Data ... -------------|
//! ```
//!
//! One copy is a `memcpy` if the other side's buffer can be mapped, and otherwise CMA.
//!
//! A put is one copy by the origin, or else a row of `Put` packets that each get an `Ack`. An atomic is a packet and
//! its `Ack`.
//!
//! Nothing here makes a system call or knows a ring. All of that is behind [`Io`], so tests can run any schedule.

pub mod claim;
mod io;
mod origin;
mod target;
#[cfg(all(test, not(loom)))]
mod tests;

use std::sync::atomic::AtomicU64;

use halyard_host::copy;

pub use self::io::{CHUNK, Direction, EndpointId, Io, Packet};
pub use self::origin::{MAX_TRANSFERS, Origin, Strategy, UNATTENDED_KEY};
pub use self::target::BURST;
use self::target::{Request, Target};
use crate::{Error, PeerId, Sink};

/// One module's transfers, in both roles.
pub struct Bulk {
    pub origin: Origin,
    target: Target,
}

impl Bulk {
    pub fn new(strategy: Strategy) -> Self {
        Self { origin: Origin::new(strategy), target: Target::default() }
    }

    /// Whether there is nothing to [advance](Self::advance).
    pub fn is_idle(&self) -> bool {
        self.origin.is_idle() && !self.is_serving()
    }

    /// Whether this process has bytes to move for a peer's get.
    #[inline]
    pub fn is_serving(&self) -> bool {
        !self.target.is_idle()
    }

    /// Acts on a packet and its payload.
    ///
    /// # Safety
    /// They must come from the bulk transfer of `from`, whose user vouches for the addresses.
    pub unsafe fn receive(
        &mut self,
        from: EndpointId,
        packet: Packet,
        payload: *const [u8],
        io: &mut impl Io,
        sink: &mut dyn Sink,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            match packet {
                Packet::Get { id, len, source, destination } => {
                    self.target.accept(from, id, source, Request::Claim { len, destination });
                }
                Packet::RequestData { id, source, start, end } => {
                    self.target.accept(from, id, source, Request::Send(start..end))
                }
                Packet::Data { id, offset } => self.origin.receive(id, offset, payload, sink),
                Packet::Put { id, address } => {
                    copy::shared(payload.cast(), address as *mut u8, payload.len());
                    io.send_eventually(from, Packet::Ack { id, bytes: payload.len() as u32, previous: 0 });
                }
                Packet::Atomic { id, address, op } => {
                    let previous = op.apply(AtomicU64::from_ptr(address as *mut u64));
                    io.send_eventually(from, Packet::Ack { id, bytes: 8, previous });
                }
                Packet::Ack { id, bytes, previous } => self.origin.acknowledge(id, bytes, previous, sink),
            }
        }
    }

    /// Does a share of the work in each role. True if any byte moved.
    pub fn advance(&mut self, io: &mut impl Io, sink: &mut dyn Sink) -> bool {
        self.target.advance(&mut self.origin, io) | self.origin.advance(io, sink)
    }

    /// Ends every transfer with a lost peer.
    pub fn abandon(&mut self, peer: PeerId, cause: &Error, sink: &mut dyn Sink) {
        self.target.abandon(peer);
        self.origin.abandon(peer, cause, sink);
    }
}
