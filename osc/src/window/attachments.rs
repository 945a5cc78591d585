//! The memory of a dynamic window: this member's own, and what it knows of the others'.

use std::collections::BTreeMap;

use halyard_pml::Pml;
use hashbrown::HashMap;

use crate::region::{Region, Registration};

/// Attached regions, by address.
#[derive(Default)]
pub(crate) struct Table(pub BTreeMap<u64, Region>);

impl Table {
    /// The region that holds `address`.
    pub fn holding(&self, address: u64) -> Option<&Region> {
        self.0.range(..=address).next_back().map(|(_, region)| region).filter(|it| address < it.end())
    }

    /// Applies an entry of a log. One of no bytes detaches.
    pub fn replay(&mut self, entry: Region) {
        _ = if entry.len == 0 { self.0.remove(&entry.address) } else { self.0.insert(entry.address, entry) };
    }
}

/// An origin's cached copy of a target's table.
#[derive(Default)]
pub(crate) struct Replica {
    pub table: Table,
    /// The version of the log that it was made from, and how many entries it has replayed.
    pub read: (u64, u64),
    /// False while it is being brought up to date.
    pub is_current: bool,
}

#[derive(Default)]
pub(crate) struct Attachments {
    pub table: Table,
    /// By address.
    pub registrations: HashMap<u64, Registration>,
    /// The buffers for the log, by capacity. An old one is kept, since an origin may still be reading it.
    pub logs: BTreeMap<usize, (Box<[Region]>, Registration)>,
    /// The capacity of the log in use, and how many entries it has.
    pub capacity: usize,
    pub len: usize,
    /// How many regions of no bytes each address has. They only need to be detachable.
    pub empty: HashMap<u64, usize>,
    /// By the target's rank.
    pub replicas: HashMap<usize, Replica>,
}

impl Attachments {
    pub fn deregister(&mut self, pml: &mut Pml) {
        let Self { registrations, logs, .. } = std::mem::take(self);
        registrations.into_values().for_each(|registration| registration.deregister(pml));
        logs.into_values().for_each(|(_log, registration)| registration.deregister(pml));
    }
}
