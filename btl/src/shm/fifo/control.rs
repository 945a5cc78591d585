//! The frames that shared-memory modules send each other, beside those of their users.

use crate::MAX_HEADER;
use crate::shm::bulk::Packet;

/// Both ends run one version on one host, so this travels as it lies in memory.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Control {
    /// The sender's later frames are in the ring of this index.
    EnterRing(u8),
    /// The last frame in a ring. Later ones are in the shared FIFO again.
    LeaveRing,
    /// The sender is busy and found no free ring.
    WantRing,
    /// Asks a quiet sender to leave its ring.
    Evict,
    /// The sender closes its endpoint.
    Goodbye,
    Bulk(Packet),
}

const _: () = assert!(size_of::<Control>() <= MAX_HEADER);
