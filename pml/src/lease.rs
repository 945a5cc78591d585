//! Records of registered and of pinned memory.

use std::collections::BTreeMap;

use halyard_btl::{LocalKey, Region, RemoteMemory};

/// A registration with the module that reaches some peer. Give it back with [`Pml::unexpose`](crate::Pml::unexpose).
#[derive(Debug)]
#[must_use]
pub struct Lease {
    pub(crate) route: usize,
    pub(crate) lease: halyard_btl::Lease,
}

impl Lease {
    /// How peers behind the same module name the byte at `address`.
    pub fn remote(&self, address: *const u8) -> RemoteMemory {
        RemoteMemory { address: address as u64, key: self.region().key }
    }

    pub(crate) fn local_key(&self) -> LocalKey {
        self.region().local
    }

    fn region(&self) -> Region {
        self.lease.region()
    }
}

/// The ranges whose owners keep them mapped, with a count for each.
#[derive(Default)]
pub(crate) struct Pins {
    ranges: BTreeMap<(usize, usize), usize>,
    longest: usize,
}

impl Pins {
    pub fn add(&mut self, start: usize, len: usize) {
        *self.ranges.entry((start, len)).or_default() += 1;
        self.longest = self.longest.max(len);
    }

    /// Undoes one `add`. True if it was the last of that range.
    pub fn remove(&mut self, start: usize, len: usize) -> bool {
        let Some(count) = self.ranges.get_mut(&(start, len)) else { return false };
        *count -= 1;
        *count == 0 && self.ranges.remove(&(start, len)).is_some()
    }

    /// The start and length of a pinned range that holds this one.
    pub fn holding(&self, start: usize, len: usize) -> Option<(usize, usize)> {
        let near = self.ranges.range((start.saturating_sub(self.longest), 0)..=(start, usize::MAX));
        near.map(|(&range, _)| range).find(|&(base, size)| start + len <= base + size)
    }
}
