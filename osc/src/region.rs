//! Registered memory, and the addresses and keys by which other processes name it.

use halyard_btl::{Access, PeerId, RemoteMemory};
use halyard_pml::{Lease, Pml};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::error::{Error, ErrorKind, Result};

/// The most BTL modules that one window can span.
pub(crate) const MAX_MODULES: usize = 3;

/// A range of a member's memory, with its remote key for each BTL module.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Region {
    pub address: u64,
    pub len: u64,
    keys: [Key; MAX_MODULES],
}

#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Key {
    module: u64,
    value: u64,
}

/// Identifies the module that reaches `peer`. It is made from the name, so all processes agree on it.
pub(crate) fn module_of(pml: &mut Pml, peer: PeerId) -> u64 {
    pml.module_name(peer).unwrap_or_default().bytes().fold(0, |name, byte| name << 8 | u64::from(byte))
}

impl Region {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.len)
    }

    /// `address` and the key for the module that reaches `owner`, whose region this is.
    pub fn remote(&self, pml: &mut Pml, owner: PeerId, address: u64) -> RemoteMemory {
        let module = module_of(pml, owner);
        let key = self.keys.iter().find(|key| key.module == module);
        RemoteMemory { address, key: key.map_or(0, |key| key.value) }
    }
}

/// The one of the sorted `regions` that holds `address`.
pub(crate) fn holding(regions: &[Region], address: u64) -> Option<&Region> {
    regions.get(regions.partition_point(|region| region.end() <= address)).filter(|it| it.address <= address)
}

/// Whether the regions that `holding` finds together cover a range.
pub(crate) fn cover<'a>(
    mut holding: impl FnMut(u64) -> Option<&'a Region>,
    mut address: u64,
    len: usize,
) -> bool {
    let Some(end) = address.checked_add(len as u64) else { return false };
    while address < end {
        let Some(region) = holding(address) else { return false };
        address = region.end();
    }
    true
}

/// A range of this process that peers may access, until [`deregister`](Self::deregister).
#[derive(Default)]
pub(crate) struct Registration {
    pub region: Region,
    leases: Vec<Lease>,
}

impl Registration {
    /// Registers the range with the module that reaches each of `routes`.
    ///
    /// # Safety
    /// The range must stay mapped and writable until it is deregistered.
    pub unsafe fn new(pml: &mut Pml, routes: &[PeerId], base: *mut u8, len: usize) -> Result<Self> {
        let region =
            Region { address: base.expose_provenance() as u64, len: len as u64, ..Region::default() };
        let mut registration = Self { region, leases: Vec::new() };
        if len == 0 {
            return Ok(registration);
        }
        // SAFETY: the caller vouches for the range.
        unsafe { pml.pin(base, len) };
        for (index, &peer) in routes.iter().enumerate() {
            // SAFETY: as above.
            match unsafe { pml.expose(peer, base, len, Access::all()) } {
                Ok(lease) => {
                    let key = Key { module: module_of(pml, peer), value: lease.remote(base).key };
                    registration.region.keys[index] = key;
                    registration.leases.push(lease);
                }
                Err(cause) => {
                    registration.deregister(pml);
                    let kind = if pml.has_failed(peer) { ErrorKind::Lost(peer) } else { ErrorKind::NoMemory };
                    return Err(Error::new(kind, format_args!("cannot open {len} bytes to peers: {cause}")));
                }
            }
        }
        Ok(registration)
    }

    pub fn deregister(self, pml: &mut Pml) {
        self.leases.into_iter().for_each(|lease| pml.unexpose(lease));
        pml.unpin(self.region.address as *mut u8, self.region.len as usize);
    }
}
