//! Which epochs are open.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use halyard_pml::RequestId;

use crate::error::Result;

/// The state of an access epoch to one target. Those with the bit [`OPEN`] allow operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Access {
    Closed = 0,
    /// A fence has passed, which begins an epoch only if an operation follows.
    FencePassed = 1,
    /// After `MPI_Win_start`: the first operation waits for the target's post.
    Started = 2,
    /// After `MPI_Win_lock_all`: the first operation takes a shared lock, so unused targets cost nothing.
    LockDeferred = 3,
    /// A thread is doing one of those two things.
    Opening = 4,
    Fenced = OPEN,
    Posted = OPEN | 1,
    Shared = OPEN | LOCKED,
    Exclusive = OPEN | LOCKED | 1,
    /// A passive-target epoch that holds no lock, as with `MPI_MODE_NOCHECK`.
    NoCheck = OPEN | LOCKED | 2,
}

const OPEN: u8 = 0x80;
const LOCKED: u8 = 0x40;

impl Access {
    pub fn is_open(self) -> bool {
        self as u8 & OPEN != 0
    }

    /// Whether it is an open passive-target epoch.
    #[inline]
    pub fn is_locked(self) -> bool {
        self as u8 & LOCKED != 0
    }
}

/// An [`Access`] that threads share. It starts closed.
#[derive(Default)]
pub(crate) struct AtomicAccess(AtomicU8);

impl AtomicAccess {
    #[inline]
    pub fn get(&self) -> Access {
        // SAFETY: it starts at zero, and only `set` and `replace` store to it.
        unsafe { std::mem::transmute::<u8, Access>(self.0.load(Acquire)) }
    }

    #[inline]
    pub fn set(&self, access: Access) {
        self.0.store(access as u8, Release);
    }

    /// True if it was `expected`, and is now `new`.
    pub fn replace(&self, expected: Access, new: Access) -> bool {
        self.0.compare_exchange(expected as u8, new as u8, Acquire, Relaxed).is_ok()
    }
}

/// The state that is not kept for each target.
#[derive(Default)]
pub(crate) struct Epochs {
    /// The epoch of `MPI_Win_fence`, which covers every target.
    pub fence: AtomicAccess,
    /// How many targets are locked one by one; or [`ALL_LOCKED`], or [`STARTED`].
    pub access: AtomicUsize,
    /// The targets of `MPI_Win_start`.
    pub started: Mutex<Vec<usize>>,
    pub exposure: Mutex<Option<Exposure>>,
}

pub(crate) const ALL_LOCKED: usize = 1 << 62;
pub(crate) const STARTED: usize = 1 << 63;

impl Epochs {
    /// Whether a fence or the target's own epoch allows an operation. It takes one branch.
    #[inline(always)]
    pub fn allows(&self, target: &AtomicAccess) -> bool {
        (target.0.load(Acquire) | self.fence.0.load(Acquire)) & OPEN != 0
    }
}

/// The exposure epoch of `MPI_Win_post`.
pub(crate) struct Exposure {
    /// The origins that have yet to complete, each with the receive for its notification.
    pub awaited: Vec<(usize, RequestId)>,
    /// The first error among those that have.
    pub result: Result,
}
