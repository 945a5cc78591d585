//! What the bulk transfer sends, and all that it asks of the world around it.

use std::num::NonZeroU64;
use std::ops::Range;
use std::time::Instant;

use super::claim::Claim;
use crate::{AtomicOp, Outcome, PeerId, Transfer};

/// The bytes that go through the FIFO in one frame.
pub const CHUNK: u32 = 32 << 10;

/// A peer's own module, or that of its progress thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndpointId(u32);

impl EndpointId {
    #[inline]
    pub fn of(peer: PeerId) -> Self {
        Self(peer.0 << 1)
    }

    pub fn progress_thread(self) -> Self {
        Self(self.0 | 1)
    }

    #[inline]
    pub fn peer(self) -> PeerId {
        PeerId(self.0 >> 1)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A transfer, as its origin names it. An index is used again, and the generation tells its uses apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct TransferId {
    pub index: u32,
    pub generation: u32,
}

/// What origin and target send each other.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Packet {
    /// Asks the target to claim parts of a get, and to write them to `destination` or else send them as `Data`.
    Get {
        id: TransferId,
        len: u32,
        source: u64,
        destination: Option<NonZeroU64>,
    },
    /// Asks the target to send bytes `start..end` of a get, which the origin has claimed and cannot copy.
    RequestData {
        id: TransferId,
        source: u64,
        start: u32,
        end: u32,
    },
    /// Carries the bytes of a get from `offset` on.
    Data {
        id: TransferId,
        offset: u32,
    },
    /// Carries part of a put.
    Put {
        id: TransferId,
        address: u64,
    },
    Atomic {
        id: TransferId,
        address: u64,
        op: AtomicOp,
    },
    /// The target has put so many bytes in place. For an atomic, `previous` is the word's old value.
    Ack {
        id: TransferId,
        bytes: u32,
        previous: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Direction {
    Read,
    Write,
}

/// The FIFO, the peers' memory and the clock. `None` and [`Outcome::Failed`] mean that the peer is lost.
pub trait Io {
    /// Sends a packet and `len` bytes from the address `payload`, if there is room.
    ///
    /// # Safety
    /// The bytes must be readable.
    unsafe fn send_with(&mut self, to: EndpointId, packet: Packet, payload: u64, len: u32) -> Outcome;

    /// Sends a packet without payload, if there is room.
    fn send(&mut self, to: EndpointId, packet: Packet) -> Outcome {
        // SAFETY: there is no byte to read.
        unsafe { self.send_with(to, packet, 1, 0) }
    }

    /// Sends a `range` of the bytes at `source`, in chunks of `step`, while there is room. Returns where it stopped.
    ///
    /// # Safety
    /// The bytes must be readable.
    unsafe fn send_chunks(
        &mut self,
        to: EndpointId,
        source: u64,
        range: Range<u32>,
        step: u32,
        packet: impl Fn(u32) -> Packet,
    ) -> Option<u32> {
        for at in range.clone().step_by(step as usize) {
            // SAFETY: the chunk lies within the range.
            match unsafe { self.send_with(to, packet(at), source + u64::from(at), step.min(range.end - at)) }
            {
                Outcome::Done => {}
                Outcome::Retry => return Some(at),
                _ => return None,
            }
        }
        Some(range.end)
    }

    /// Sends a packet without payload, now or once there is room.
    fn send_eventually(&mut self, to: EndpointId, packet: Packet);

    /// How many packets with `len` bytes are likely to fit now, up to `most`.
    fn room(&mut self, to: EndpointId, len: u32, most: u32) -> Option<u32>;

    /// The best length of chunks for a get of `len` bytes, in whole pages. In an exchange, `to` is a target too.
    fn chunk_len(&mut self, to: EndpointId, len: u32, is_exchange: bool) -> u32;

    /// Makes one copy between `local` and the `peer`'s `remote` address. False if the bytes must take the FIFO.
    ///
    /// # Safety
    /// Both ranges must be valid.
    unsafe fn copy(&mut self, way: Direction, peer: EndpointId, local: u64, remote: u64, len: usize) -> bool;

    /// Whether this side of a get maps the source, and the target may map the destination. [Copies](Self::copy) then
    /// need no system call.
    ///
    /// # Safety
    /// The get's ranges must be valid.
    unsafe fn is_mapped(&mut self, target: EndpointId, get: &Transfer) -> bool;

    /// The claim on one of this process's gets.
    fn own_claim(&self, index: u32) -> &Claim;

    /// The claim on one of the gets of `origin`.
    fn claim_of(&mut self, origin: EndpointId, index: u32) -> Option<&Claim>;

    /// The `peer`'s progress thread, if it has one.
    fn progress_thread_of(&mut self, peer: EndpointId) -> Option<EndpointId>;

    /// Wakes `peer` if it sleeps.
    fn wake(&mut self, peer: EndpointId);

    fn now(&self) -> Instant;
}
