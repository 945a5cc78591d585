//! Registered memory, and the descriptions of one-sided operations on it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Token;

bitflags::bitflags! {
    /// What may be done to a registered region. The owner may always use it as the source of a put.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u32 {
        /// The owner may use it as the destination of a get.
        const LOCAL_WRITE = 1;
        /// Peers may get from it.
        const REMOTE_READ = 1 << 1;
        /// Peers may put to it.
        const REMOTE_WRITE = 1 << 2;
        /// Peers may use atomics on it.
        const REMOTE_ATOMIC = 1 << 3;
        /// Peers' operations on it complete even while the owner does not poll.
        const UNATTENDED = 1 << 4;
    }
}

/// A module's own name for a region it registered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LocalKey(pub u64);

/// A registered range of this process's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    /// Names the region in this process's puts and gets.
    pub local: LocalKey,
    /// Names the region to peers, in [`RemoteMemory::key`].
    pub key: u64,
}

/// A place in a peer's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct RemoteMemory {
    /// The virtual address in the peer.
    pub address: u64,
    /// The [`Region::key`] of a region that holds it.
    pub key: u64,
}

impl RemoteMemory {
    /// The place `bytes` further on in the same region.
    #[must_use]
    pub fn offset(self, bytes: usize) -> Self {
        Self { address: self.address.wrapping_add(bytes as u64), ..self }
    }
}

/// One put or get.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// The source of a put, or the destination of a get.
    pub local: *mut u8,
    /// A region that holds `local`. Ignored by modules that need no registration.
    pub local_key: LocalKey,
    /// The other end.
    pub remote: RemoteMemory,
    /// Bytes to move, at most [`Limits::max_rdma`](crate::Limits::max_rdma).
    pub len: usize,
    /// Comes back through [`Sink::completed`](crate::Sink::completed) if the operation is posted.
    pub token: Token,
}

/// What an atomic does to its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    /// Adds, wrapping.
    Add(u64),
    /// Stores `new` if the word holds `expected`.
    CompareSwap {
        /// The value that allows the swap.
        expected: u64,
        /// The value to store.
        new: u64,
    },
}

impl AtomicOp {
    /// Does the operation with the processor, and returns the word's earlier value.
    pub fn apply(self, word: &AtomicU64) -> u64 {
        match self {
            Self::Add(value) => word.fetch_add(value, SeqCst),
            Self::CompareSwap { expected, new } => {
                word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
            }
        }
    }
}

/// One atomic operation on an aligned 64-bit word of a peer.
#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    /// What to do.
    pub op: AtomicOp,
    /// The word.
    pub remote: RemoteMemory,
    /// Receives the word's earlier value by completion. It needs no registration.
    pub previous: *mut u64,
    /// Comes back through [`Sink::completed`](crate::Sink::completed) if the operation is posted.
    pub token: Token,
}

// SAFETY: these only describe memory; whoever starts the operation vouches for it on any thread.
unsafe impl Send for Transfer {}
// SAFETY: as for `Transfer`.
unsafe impl Send for Atomic {}
