//! The memory that peers may touch. Every address, length and key from the wire is checked here.

use slab::Slab;

use crate::{Access, LocalKey, Region, RemoteMemory};

struct Grant {
    start: usize,
    len: usize,
    access: Access,
    key: u64,
}

/// The registered regions. A key is a place in the table and a serial number, so a stale one fits nothing.
#[derive(Default)]
pub struct Regions {
    grants: Slab<Grant>,
    serial: u32,
    unattended: usize,
}

impl Regions {
    pub fn add(&mut self, base: *mut u8, len: usize, access: Access) -> Region {
        self.serial = self.serial.checked_add(1).unwrap_or(1);
        let key = u64::from(self.serial) << 32 | self.grants.vacant_key() as u64;
        self.grants.insert(Grant { start: base.expose_provenance(), len, access, key });
        self.unattended += usize::from(access.contains(Access::UNATTENDED));
        Region { local: LocalKey(key), key }
    }

    pub fn remove(&mut self, key: u64) {
        if self.grant(key).is_some() {
            let grant = self.grants.remove(key as u32 as usize);
            self.unattended -= usize::from(grant.access.contains(Access::UNATTENDED));
        }
    }

    /// True if a region must be served while the owner does not poll.
    #[inline]
    pub fn any_unattended(&self) -> bool {
        self.unattended > 0
    }

    /// The start of the `len` bytes at `remote`, if its key grants `right` to all of them.
    pub fn resolve(&self, remote: RemoteMemory, len: usize, right: Access) -> Option<*mut u8> {
        let grant = self.grant(remote.key).filter(|grant| grant.access.contains(right))?;
        let address = usize::try_from(remote.address).ok()?;
        let end = address.checked_sub(grant.start)?.checked_add(len)?;
        (end <= grant.len).then(|| std::ptr::with_exposed_provenance_mut(address))
    }

    fn grant(&self, key: u64) -> Option<&Grant> {
        self.grants.get(key as u32 as usize).filter(|grant| grant.key == key)
    }
}
