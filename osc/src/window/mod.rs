//! A window's state. The modules above this one hold the protocols that change it.
//!
//! | Module | State |
//! |---|---|
//! | `epochs` | Which epochs are open |
//! | `queues` | The RDMA operations in flight to each target |
//! | `bounce` | Registered buffers for data that is not registered itself |
//! | `channel` | The active messages in flight to each target |
//! | `bundle` | The small puts and gets that wait for each target |
//! | `attachments` | The memory of a dynamic window |

pub(crate) mod attachments;
pub(crate) mod bounce;
pub(crate) mod bundle;
pub(crate) mod channel;
pub(crate) mod epochs;
pub(crate) mod queues;

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};

use halyard_btl::PeerId;
use halyard_host::heap::{PeerBlock, Segment};
pub(crate) use halyard_host::lock::locked;
use halyard_pml::ContextId;
use hashbrown::HashMap;
pub use queues::Batch;

use self::attachments::Attachments;
use self::bounce::BounceBuffer;
use self::channel::Channel;
use self::epochs::{AtomicAccess, Epochs};
use self::queues::Queues;
use crate::driver::Driver;
use crate::layout::Layout;
use crate::region::{Region, Registration};

/// How a window was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Over the program's memory.
    Create,
    /// With memory of its own.
    Allocate,
    /// With memory that every member can load from and store to.
    Shared,
    /// With no memory until some is attached.
    Dynamic,
}

/// One member's view of a window. Threads may share it. It ends with [`close`](Self::close).
pub struct Window<D> {
    pub(crate) targets: Box<[Target]>,
    pub(crate) rank: usize,
    pub(crate) flavor: Flavor,
    pub(crate) layout: Layout,
    pub(crate) context: ContextId,
    /// Whether every target is mapped, so that nothing is ever in flight.
    pub(crate) is_all_mapped: bool,
    pub(crate) uses_active_messages: bool,
    pub(crate) epochs: Epochs,
    pub(crate) queues: Mutex<Queues>,
    pub(crate) bounce: Mutex<BounceBuffer>,
    /// By the other member's rank.
    pub(crate) channels: Mutex<HashMap<usize, Channel>>,
    pub(crate) bundles: Mutex<HashMap<usize, bundle::Bundle>>,
    /// Counts the first few small puts and gets since the last flush, which join no bundle.
    pub(crate) small_transfers: AtomicU32,
    pub(crate) attachments: Mutex<Attachments>,
    /// One peer for each BTL module that this member's memory must be registered with.
    pub(crate) routes: Vec<PeerId>,
    pub(crate) registrations: Mutex<Vec<Registration>>,
    pub(crate) polling: Polling,
    /// These keep the targets' memory and metadata mapped.
    pub(crate) mappings: (Arc<Segment>, Vec<PeerBlock>),
    pub(crate) _driver: PhantomData<D>,
}

// SAFETY: the pointers are to memory that the window keeps mapped, and all else is atomic or locked.
unsafe impl<D> Send for Window<D> {}
// SAFETY: as above.
unsafe impl<D> Sync for Window<D> {}

/// A member, as the target of this one's operations. What a load or store needs is in its first cache line.
#[repr(C, align(64))]
pub(crate) struct Target {
    /// How many bytes at `base` loads and stores may use: none unless it is mapped and alive.
    pub direct_len: AtomicUsize,
    pub base: *mut u8,
    /// The displacement unit.
    pub unit: usize,
    /// Its metadata block, if that is mapped.
    pub metadata: Option<NonNull<u8>>,
    /// This member's access epoch to it, unless that is a fence's.
    pub access: AtomicAccess,
    pub is_mapped: bool,
    pub has_failed: AtomicBool,
    /// Whether a thread has its [`TargetGuard`].
    pub is_guarded: AtomicBool,
    /// When it was last checked for failure, in milliseconds.
    pub checked_at: AtomicU32,
    pub peer: PeerId,
    /// Its memory. A dynamic window does not use this.
    pub memory: Arc<[Region; 1]>,
    pub metadata_region: Region,
}

impl Target {
    pub fn size(&self) -> usize {
        self.memory[0].len as usize
    }

    /// Whether it is mapped and alive, so that its operations are complete as soon as they return.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.direct_len.load(Relaxed) != 0
    }

    /// Whether it is in this member's node group.
    pub fn is_on_node(&self) -> bool {
        self.metadata.is_some()
    }
}

/// When calls that need not wait make progress and check for failures. Times are in milliseconds.
#[derive(Default)]
pub(crate) struct Polling {
    /// The calls until the next poll.
    pub countdown: AtomicU32,
    /// What `countdown` started from.
    pub interval: AtomicU32,
    pub polled_at: AtomicU32,
    pub checked_all_at: AtomicU32,
    /// How many of the PML's failed peers the window has taken note of.
    pub known_failures: AtomicUsize,
}

/// One member's part of a window.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Where it is in this process, if it is mapped.
    pub base: Option<*mut u8>,
    /// Its size in bytes.
    pub size: usize,
    /// The bytes in one unit of displacement.
    pub unit: usize,
}

/// Keeps this process's other threads from starting a protocol of several steps with the same target.
pub(crate) struct TargetGuard<'a, D: Driver> {
    window: &'a Window<D>,
    pub rank: usize,
}

impl<D: Driver> Drop for TargetGuard<'_, D> {
    fn drop(&mut self) {
        // Through the driver, so that it wakes a thread that waits for the guard.
        D::with(|_| self.window.targets[self.rank].is_guarded.store(false, Relaxed));
    }
}

impl<D: Driver> Window<D> {
    /// How many members it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.targets.len()
    }

    /// How it was made.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// The part of `rank`.
    pub fn part(&self, rank: usize) -> Part {
        let target = &self.targets[rank];
        Part { base: target.is_mapped.then_some(target.base), size: target.size(), unit: target.unit }
    }

    /// What identifies it to its [`Dispatcher`](crate::Dispatcher).
    pub fn context(&self) -> ContextId {
        self.context
    }

    /// Waits until no other thread has the guard of `rank`. The driver's lock orders the accesses to the flag.
    pub(crate) fn guard(&self, rank: usize) -> TargetGuard<'_, D> {
        let flag = &self.targets[rank].is_guarded;
        D::wait(|_| (!flag.load(Relaxed)).then(|| flag.store(true, Relaxed)));
        TargetGuard { window: self, rank }
    }

    pub(crate) fn channel<T>(&self, rank: usize, work: impl FnOnce(&mut Channel) -> T) -> T {
        work(locked(&self.channels).entry(rank).or_default())
    }
}
