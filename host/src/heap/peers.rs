//! The arenas of other processes' heaps. Each is mapped once, however many of its blocks are in use.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use zerocopy::IntoBytes;

use super::allocator::Mappable;
use super::segment::Segment;
use crate::lock::locked;
use crate::shared_memory::SharedHandle;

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
