//! The arenas of other processes' heaps. One mapping of an arena serves all of its blocks.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use zerocopy::IntoBytes;

use super::allocator::Mappable;
use super::segment::Segment;
use super::table::ArenaTable;
use crate::copy;
use crate::lock::locked;
use crate::shared_memory::{SharedHandle, SharedMemory};
use crate::system::soft_limit;

/// How long a transfer waits for an owner that has to hand an arena over itself. It has other ways to copy.
const PATIENCE: Duration = Duration::from_millis(2);

/// The arenas that this process has mapped. One is unmapped with its last [`PeerBlock`].
#[derive(Default)]
pub struct PeerHeaps(Mutex<BTreeMap<Vec<u8>, Weak<Segment>>>);

/// A block of another process's heap. It stays mapped while this lives.
pub struct PeerBlock {
    arena: Arc<Segment>,
    offset: usize,
}

impl PeerBlock {
    /// Its first byte.
    pub fn as_ptr(&self) -> *mut u8 {
        self.arena.as_ptr().wrapping_add(self.offset)
    }
}

impl PeerHeaps {
    /// None yet.
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Maps one block. `None` if it is not mappable, or the system refuses.
    pub fn block(&self, block: &Mappable) -> Option<PeerBlock> {
        if *block == Mappable::default() {
            return None;
        }
        Some(PeerBlock { arena: self.map(&block.handle)?, offset: block.offset })
    }

    fn map(&self, arena: &SharedHandle) -> Option<Arc<Segment>> {
        let mapped = &mut *locked(&self.0);
        // A handle cannot come to name other memory while this process maps what it named.
        if let Some(segment) = mapped.get(arena.as_bytes()).and_then(Weak::upgrade) {
            return Some(segment);
        }
        let segment = Arc::new(Segment::attach(arena).ok()?);
        mapped.retain(|_, other| other.strong_count() > 0);
        mapped.insert(arena.as_bytes().into(), Arc::downgrade(&segment));
        Some(segment)
    }
}

/// The arenas of one peer that transfers have used, by their slot in its table.
///
/// Unlike a window, a transfer is soon over. So an arena stays mapped until its slot has another, or this is dropped.
/// That keeps no page which the owner has freed.
#[derive(Default)]
pub struct PeerArenas(BTreeMap<usize, PeerArena>);

#[derive(Default)]
struct PeerArena {
    handle: SharedHandle,
    memory: Option<SharedMemory>,
    /// The transfers that have found it unmapped.
    misses: u64,
}

impl PeerArenas {
    /// Where this process has the peer's `len` bytes at `address`, if it can map them.
    ///
    /// # Safety
    /// `table` must be the peer's, and the peer must not free the bytes meanwhile.
    pub unsafe fn map(&mut self, table: &ArenaTable, address: usize, len: usize) -> Option<*mut u8> {
        // SAFETY: the caller's promise.
        let (slot, Mappable { handle, offset }) = unsafe { table.find(address, len) }?;
        let arena = self.0.entry(slot).or_default();
        if arena.handle != handle {
            *arena = PeerArena { handle, memory: None, misses: 0 };
        }
        if arena.memory.is_none() {
            arena.misses += 1;
            // A refusal may pass, so ever fewer misses try again. Under `ulimit -v` the program may need the addresses.
            if arena.misses.is_power_of_two() && soft_limit(libc::RLIMIT_AS) == libc::RLIM_INFINITY {
                arena.memory = SharedMemory::attach_within(&handle, PATIENCE);
            }
        }
        Some(arena.memory.as_ref()?.as_ptr().wrapping_add(offset))
    }
}

/// Copies `len` bytes `to` a peer's arena.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn write_mapped(from: *const u8, to: *mut u8, len: usize) {
    /// A fault on a load maps the pages of this many bytes, where one on a store maps a single page.
    const FAULT_AROUND: usize = 64 << 10;
    // SAFETY: the caller's promise.
    unsafe {
        (0..len)
            .step_by(FAULT_AROUND)
            .for_each(|at| _ = to.add(at).cast::<MaybeUninit<u8>>().read_volatile());
        copy::shared(from, to, len);
    }
}
