//! What a window needs from its owner.

use std::time::Duration;

use halyard_btl::{HostId, PeerId};
use halyard_host::heap::PeerHeaps;
use halyard_pml::{ContextId, Pml};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::SpareSlot;
use crate::error::Error;

/// The progress engine, which owns the PML and decides when a wait spins, yields or sleeps.
///
/// Its progress must include [`Dispatcher::serve`](crate::Dispatcher::serve).
pub trait Driver {
    /// Runs `action`, which does not block. Other threads' waits check their conditions again afterwards.
    fn with<T>(action: impl FnOnce(&mut Pml) -> T) -> T;

    /// Makes progress until `ready` has a result. Only the PML or another thread can wake it.
    fn wait<T>(ready: impl FnMut(&mut Pml) -> Option<T>) -> T;

    /// Makes progress until `is_ready`, or for `limit` at most. False if the time ran out.
    fn wait_timeout(limit: Duration, is_ready: impl FnMut() -> bool) -> bool;

    /// Makes progress after `attempts` failed attempts at a lock, and takes longer as they grow.
    ///
    /// Releasing a lock is one atomic, which wakes nobody. So a waiter has to try again by itself.
    fn back_off(attempts: u32);

    /// Makes progress once. True if anything moved.
    fn progress() -> bool;

    /// Makes progress once, for a call that programs repeat in a loop.
    fn poll();

    /// Whether this host's processes outnumber its cores, so that a target there is unlikely to be running.
    fn is_oversubscribed() -> bool;
}

/// The processes that make a window together.
pub trait Team {
    /// What [`gather`](Self::gather) can fail with.
    type Error: From<Error>;

    /// The caller's rank.
    fn rank(&self) -> usize;

    /// The process at `rank`.
    fn peer(&self, rank: usize) -> PeerId;

    /// The caller's host.
    fn host(&self) -> HostId;

    /// Whether the caller's transports reach its host through shared memory.
    fn shares_memory(&self) -> bool;

    /// The other processes' heaps that the caller has mapped.
    fn peer_heaps(&self) -> &PeerHeaps;

    /// Where the caller keeps the segment of the window that it freed last.
    fn spare(&self) -> &SpareSlot;

    /// How many windows the caller has open.
    fn open_windows(&self) -> usize;

    /// A context for the window's own messages.
    fn context(&self) -> ContextId;

    /// An allgather: every member's value, by rank.
    fn gather<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>, Self::Error>;
}
