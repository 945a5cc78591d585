//! What a window needs from its owner.

use halyard_btl::{HostId, PeerId};
use halyard_pml::{ContextId, Pml};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Error, PeerHeaps};

/// The way to the PML. Its progress includes [`Dispatcher::serve`](crate::Dispatcher::serve).
pub trait Driver {
    /// Runs `action`, which does not block.
    fn with<T>(action: impl FnOnce(&mut Pml) -> T) -> T;

    /// Makes progress until `ready` answers. It may sleep until the PML has news.
    fn wait<T>(ready: impl FnMut(&mut Pml) -> Option<T>) -> T;

    /// Makes progress once. True if anything moved.
    fn progress() -> bool;

    /// Makes progress once, and lets others run if they lack a core.
    fn poll();

    /// Notes that a lock is still taken after `round` tries, in case the job has to be explained.
    fn retry_lock(_round: u32) {}

    /// Whether this host's processes outnumber its cores.
    fn is_crowded() -> bool;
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

    /// The neighbours' memory that the caller has mapped.
    fn peer_heaps(&self) -> &PeerHeaps;

    /// How many windows the caller has open.
    fn open_windows(&self) -> usize;

    /// A context for the window's own messages.
    fn context(&self) -> ContextId;

    /// Every member's value, by rank.
    fn gather<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>, Self::Error>;
}
