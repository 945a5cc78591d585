//! What the bulk transfer sends, and all that it asks of the world around it.

use std::num::NonZeroU64;
use std::time::Instant;

use super::chooser::Pages;
use super::claim::Claim;
use crate::{AtomicOp, Outcome, PeerId, RemoteMemory, Transfer};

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

/// What the side that has a transfer's source is to do: the target of a get, or the origin of a put.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Claim parts of a get of `len` bytes. Write them to `destination`, or else send them as `Data`.
    Claim { len: u32, destination: Option<NonZeroU64> },
    /// Send bytes `start..end`, for which one copy was refused: as `Put` packets if there is a `put_at`, or as `Data`.
    Send { start: u32, end: u32, put_at: Option<u64> },
}

/// What origin and target send each other.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Packet {
    /// Asks the target to take part in a get.
    Get { id: TransferId, source: u64, request: Request },
    /// Carries the bytes of a get from `offset` on.
    Data { id: TransferId, offset: u32 },
    /// Carries part of a put.
    Put { id: TransferId, address: u64 },
    /// Asks the target to apply `op` to a word.
    Atomic { id: TransferId, address: u64, op: AtomicOp },
    /// The target has put so many bytes in place. For an atomic, `previous` is the word's old value.
    Ack { id: TransferId, bytes: u32, previous: u64 },
    /// The target's memory at this address has carried enough to pay for a huge page.
    Promote { block: u64 },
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

    /// Counts a large transfer towards huge pages for its buffers, and says what they have. The local one counts
    /// only if the transfer `is_shared`, since the target then copies too.
    ///
    /// # Safety
    /// The transfer's ranges must be valid.
    unsafe fn note_transfer(&mut self, target: EndpointId, transfer: &Transfer, is_shared: bool) -> Pages;

    /// Tries to give a `block` of this process's memory a huge page.
    fn promote(&mut self, block: u64);

    /// The claim on one of this process's gets.
    fn own_claim(&self, index: u32) -> &Claim;

    /// The claim on one of the gets of `origin`.
    fn claim_of(&mut self, origin: EndpointId, index: u32) -> Option<&Claim>;

    /// Who answers the packets that a transfer depends on: the `target`, or its progress thread if the region has one.
    fn server(&mut self, target: EndpointId, region: RemoteMemory) -> EndpointId;

    /// Wakes `peer` if it sleeps.
    fn wake(&mut self, peer: EndpointId);

    fn now(&self) -> Instant;
}
