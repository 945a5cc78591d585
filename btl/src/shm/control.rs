//! The frames that shared-memory modules send each other.

use crate::{AtomicOp, MAX_HEADER};

/// A posted one-sided operation, as its origin names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct JobId {
    pub index: u32,
    pub generation: u32,
}

/// Asks the owner of `source` to take part in a get.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Help {
    pub job: JobId,
    pub source: u64,
    /// Where the kernel may write the bytes, or zero if they are to go through the ring.
    pub destination: u64,
    pub len: u32,
    /// Bytes from here to `owed_end` are claimed for the owner, as the kernel would not copy them.
    pub owed_start: u32,
    pub owed_end: u32,
}

/// Both ends run one version on one host, so this travels as it lies in memory.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Control {
    /// The sender's later frames are in this ring.
    Moved {
        ring: u8,
    },
    /// The last frame in a ring: later ones are in the inbox again.
    Left,
    /// The sender is busy and found no free ring.
    WantRing,
    /// Asks a quiet sender to leave its ring.
    Evict,
    Goodbye,
    Help(Help),
    /// Carries part of a get.
    Chunk {
        job: JobId,
        offset: u32,
    },
    /// Carries part of a put.
    Write {
        job: JobId,
        address: u64,
    },
    Atomic {
        job: JobId,
        address: u64,
        op: AtomicOp,
    },
    /// This many bytes of a job are in place. An atomic's answer is in `previous`.
    Finished {
        job: JobId,
        bytes: u32,
        previous: u64,
    },
}

const _: () = assert!(size_of::<Control>() <= MAX_HEADER);
