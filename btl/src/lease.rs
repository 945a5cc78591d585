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

impl Entry {
    /// A bound on its length. Entries are searched by this, so that a long one does not widen the search for others.
    fn reach(&self) -> usize {
        (self.end - self.start).next_power_of_two()
    }
}

/// The counted registrations of one module.
#[derive(Default)]
pub struct Leases {
    entries: Slab<Entry>,
    /// The entries that outlive their users, by [reach](Entry::reach) and then by start address.
    kept: BTreeMap<usize, BTreeMap<(usize, usize), Access>>,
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
            self.kept.entry(self.entries[entry].reach()).or_default().insert((start, entry), access);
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
            let (reach, start) = (self.entries[entry].reach(), self.entries[entry].start);
            self.kept.entry(reach).or_default().remove(&(start, entry));
            self.deregister_if_unused(btl, entry);
        }
    }

    /// The counters.
    pub fn registrations(&self) -> Registrations {
        Registrations { made: self.made, live: self.entries.len() as u64 }
    }

    /// The kept entries that start by `last` and could reach `first`.
    fn kept_near(&self, first: usize, last: usize) -> impl Iterator<Item = (usize, Access)> {
        self.kept.iter().flat_map(move |(&reach, kept)| {
            let range = (first.saturating_sub(reach), 0)..=(last, usize::MAX);
            kept.range(range).rev().map(|(&(_, entry), &access)| (entry, access))
        })
    }

    fn deregister_if_unused(&mut self, btl: &mut dyn Btl, entry: usize) {
        let it = &self.entries[entry];
        if it.users == 0
            && !self.kept.get(&it.reach()).is_some_and(|kept| kept.contains_key(&(it.start, entry)))
        {
            btl.deregister(self.entries.remove(entry).region);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Directory, HostId, Loopback, ProcessName, Secret};

    #[test]
    fn a_long_registration_does_not_widen_the_search_for_short_ones() {
        let me = ProcessName { job: 1, rank: 0 };
        let directory = Directory::new(me, 1, HostId(0), Secret([0; 32]), |_| Err(Error::new("none")));
        let (mut btl, mut leases, mut memory) =
            (Loopback::new(&directory), Leases::default(), vec![0; 1 << 20]);
        let (long, short) = memory.split_at_mut(1 << 19);
        let (inside_long, end) = (&raw mut long[1 << 18], short.as_ptr_range().end.addr());
        for block in short.chunks_mut(64).chain([long]) {
            // SAFETY: the memory outlives the leases' use.
            let lease = unsafe {
                leases.acquire(&mut btl, block.as_mut_ptr(), block.len(), Access::all(), Retention::NoDereg)
            };
            leases.release(&mut btl, lease.unwrap());
        }
        assert!(leases.kept_near(end, end).count() <= 2);
        leases.forget(&mut btl, inside_long, 1);
        assert_eq!(leases.registrations().live, leases.registrations().made - 1);
    }
}
