//! Registration leases: the user controls deregistration.
//!
//! Nothing is cached unless the caller vouches for the memory's lifetime, so no allocator needs watching.

use std::collections::BTreeMap;

use slab::Slab;

use crate::{Access, Btl, Error, Region};

/// What happens to a registration when its last transfer ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retention {
    /// It is released.
    #[default]
    Dereg,
    /// It stays for later transfers. The memory must then stay mapped until it is forgotten.
    NoDereg,
}

/// One use of a registration. Give it back with [`Leases::release`].
#[derive(Debug)]
#[must_use]
pub struct Lease {
    entry: usize,
    region: Region,
}

impl Lease {
    /// The keys of the registration.
    pub fn region(&self) -> Region {
        self.region
    }
}

/// How often memory was registered and deregistered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registrations {
    /// Registrations made.
    pub made: u64,
    /// Registrations that stand now.
    pub live: u64,
}

struct Entry {
    start: usize,
    end: usize,
    region: Region,
    users: usize,
}

/// The counted registrations of one module.
#[derive(Default)]
pub struct Leases {
    entries: Slab<Entry>,
    /// The entries that outlive their users, by start address.
    kept: BTreeMap<(usize, usize), Access>,
    /// Bounds how far below an address a kept entry that holds it can start.
    longest_kept: usize,
    made: u64,
}

impl Leases {
    /// Leases a kept registration that covers the range, or makes a new one.
    ///
    /// # Safety
    /// As for [`Btl::register`], until the lease is released or, with no-dereg, the range is forgotten.
    pub unsafe fn acquire(
        &mut self,
        btl: &mut dyn Btl,
        base: *mut u8,
        len: usize,
        access: Access,
        retention: Retention,
    ) -> Result<Lease, Error> {
        let (start, end) = (base as usize, base as usize + len);
        let covering = self
            .kept_near(start, start)
            .find(|&(entry, granted)| granted.contains(access) && self.entries[entry].end >= end);
        if let Some((entry, _)) = covering {
            self.entries[entry].users += 1;
            return Ok(Lease { entry, region: self.entries[entry].region });
        }
        // SAFETY: the caller vouches for the range.
        let region = unsafe { btl.register(base, len, access) }?;
        self.made += 1;
        let entry = self.entries.insert(Entry { start, end, region, users: 1 });
        if retention == Retention::NoDereg {
            self.kept.insert((start, entry), access);
            self.longest_kept = self.longest_kept.max(len);
        }
        Ok(Lease { entry, region })
    }

    /// Ends one use.
    pub fn release(&mut self, btl: &mut dyn Btl, lease: Lease) {
        self.entries[lease.entry].users -= 1;
        self.deregister_if_unused(btl, lease.entry);
    }

    /// Stops keeping every registration that overlaps the range. Those in use end with their last user.
    pub fn forget(&mut self, btl: &mut dyn Btl, base: *mut u8, len: usize) {
        let start = base as usize;
        let near = self.kept_near(start, start.saturating_add(len.saturating_sub(1)));
        let overlapping: Vec<_> = near.filter(|&(entry, _)| self.entries[entry].end > start).collect();
        for (entry, _) in overlapping {
            self.kept.remove(&(self.entries[entry].start, entry));
            self.deregister_if_unused(btl, entry);
        }
    }

    /// The counters.
    pub fn registrations(&self) -> Registrations {
        Registrations { made: self.made, live: self.entries.len() as u64 }
    }

    /// The kept entries that start by `last` and could reach `first`, nearest first.
    fn kept_near(&self, first: usize, last: usize) -> impl Iterator<Item = (usize, Access)> {
        let range = (first.saturating_sub(self.longest_kept), 0)..=(last, usize::MAX);
        self.kept.range(range).rev().map(|(&(_, entry), &access)| (entry, access))
    }

    fn deregister_if_unused(&mut self, btl: &mut dyn Btl, entry: usize) {
        let Entry { start, users, .. } = self.entries[entry];
        if users == 0 && !self.kept.contains_key(&(start, entry)) {
            btl.deregister(self.entries.remove(entry).region);
        }
    }
}
