//! The bulk transfer: put, get and atomic between an *origin*, which posts them, and a *target*, which owns the memory.
//!
//! The two share a large get. Each [claims](claim) bytes from its own end, so the get runs on two cores while the
//! target polls, and ends even if the target never does.
//!
//! ```text
//! origin                                          target
//!   |----------------- Get: Claim ------------------>|
//!   |                                                | claims from the front
//!   |<------------ Data, Data, Data ... -------------| copy-in/copy-out: two copies, through the FIFO
//!   |<-------------------- Ack ----------------------| or, cooperative: it has written them in one copy
//!   | claims from the back, and reads in one copy    |
//!   |----------------- Get: Send ------------------->| only if that copy is refused
//!   |<------------ Data, Data, Data ... -------------|
//! ```
//!
//! One copy is a `memcpy` if the other side's buffer can be mapped, and otherwise CMA.
//!
//! A put is one copy by the origin, or else a row of `Put` packets that each get an `Ack`. An atomic is a packet and
//! its `Ack`.
//!
//! Nothing here makes a system call or knows a ring. All of that is behind [`Io`], so tests can run any schedule.

mod chooser;
pub mod claim;
mod io;
mod origin;
mod outbound;
#[cfg(all(test, not(loom)))]
mod tests;

use std::sync::atomic::AtomicU64;

use halyard_host::copy;

pub use self::chooser::Pages;
use self::io::Request;
pub use self::io::{CHUNK, Direction, EndpointId, Io, Packet};
pub use self::origin::{MAX_TRANSFERS, Origin, Strategy};
use self::origin::{SHARED_FROM, State, copy_whole};
pub use self::outbound::BURST;
use self::outbound::Outbound;
use crate::{Error, Outcome, PeerId, Sink, Transfer};

/// One module's transfers, in both roles.
pub struct Bulk {
    pub origin: Origin,
    outbound: Outbound,
}

impl Bulk {
    /// Without a `strategy`, the faster one is [chosen](chooser).
    pub fn new(strategy: Option<Strategy>) -> Self {
        Self { origin: Origin::new(strategy), outbound: Outbound::default() }
    }

    /// Whether there is nothing to [advance](Self::advance).
    pub fn is_idle(&self) -> bool {
        self.origin.is_idle() && !self.is_sending()
    }

    /// Whether this process has bytes to move out of its memory.
    #[inline]
    pub fn is_sending(&self) -> bool {
        !self.outbound.is_idle()
    }

    /// # Safety
    /// As for [`Btl::put`](crate::Btl::put).
    pub unsafe fn put(&mut self, target: EndpointId, put: Transfer, io: &mut impl Io) -> Outcome {
        // SAFETY: the caller's promise, which lasts until every byte is acknowledged.
        unsafe {
            if put.len >= SHARED_FROM {
                io.note_transfer(target, &put, false);
            }
            if copy_whole(Direction::Write, target, put, io) {
                return Outcome::Done;
            }
            let Some(id) = self.origin.post(target, put, State::Put) else { return Outcome::Retry };
            let request = Request::Send { start: 0, end: put.len as u32, put_at: Some(put.remote.address) };
            self.outbound.accept(io.server(target, put.remote), id, put.local as u64, request);
        }
        Outcome::Posted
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
                Packet::Get { id, source, request } => self.outbound.accept(from, id, source, request),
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
                Packet::Promote { block } => io.promote(block),
            }
        }
    }

    /// Does a share of the work in each role. True if any byte moved.
    pub fn advance(&mut self, io: &mut impl Io, sink: &mut dyn Sink) -> bool {
        let moved =
            !self.is_idle() && self.outbound.advance(&mut self.origin, io) | self.origin.advance(io, sink);
        if self.is_idle() {
            self.origin.chooser.finish(|| io.now());
        }
        moved
    }

    /// Ends every transfer with a lost peer.
    pub fn abandon(&mut self, peer: PeerId, cause: &Error, sink: &mut dyn Sink) {
        self.outbound.abandon(peer);
        self.origin.abandon(peer, cause, sink);
    }
}
