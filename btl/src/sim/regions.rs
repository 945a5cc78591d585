//! Registered memory, checked as an RDMA adapter would check it.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use hashbrown::HashMap;

use crate::{Access, Atomic, AtomicOp, LocalKey, Region, Token, Transfer};

/// Makes a region's two keys differ, so that a caller who confuses them is caught.
const REMOTE_KEY: u64 = 1 << 40;

#[derive(Default)]
pub(super) struct Regions {
    live: HashMap<u64, (Range<u64>, Access)>,
    issued: u64,
}

impl Regions {
    pub fn add(&mut self, base: *mut u8, len: usize, access: Access) -> Region {
        self.issued += 1;
        self.live.insert(self.issued, (base as u64..base as u64 + len as u64, access));
        Region { local: LocalKey(self.issued), key: self.issued ^ REMOTE_KEY }
    }

    /// False if the region was not registered.
    pub fn remove(&mut self, region: Region) -> bool {
        self.live.remove(&region.local.0).is_some()
    }

    fn allow(&self, key: u64, address: u64, len: usize, needed: Access) -> bool {
        self.live.get(&key).is_some_and(|(range, access)| {
            let inside = range.start <= address && address.saturating_add(len as u64) <= range.end;
            inside && access.contains(needed)
        })
    }
}

#[derive(Clone, Copy)]
pub(super) enum OneSided {
    Put(Transfer),
    Get(Transfer),
    Atomic(Atomic),
}

impl OneSided {
    pub fn token(&self) -> Token {
        match self {
            Self::Put(transfer) | Self::Get(transfer) => transfer.token,
            Self::Atomic(atomic) => atomic.token,
        }
    }

    /// Whether both ends lie in live regions that allow the operation.
    pub fn is_allowed(&self, local: &Regions, remote: &Regions) -> bool {
        let (transfer, here, there) = match self {
            Self::Put(transfer) => (transfer, Access::empty(), Access::REMOTE_WRITE),
            Self::Get(transfer) => (transfer, Access::LOCAL_WRITE, Access::REMOTE_READ),
            Self::Atomic(Atomic { remote: word, .. }) => {
                return remote.allow(word.key ^ REMOTE_KEY, word.address, 8, Access::REMOTE_ATOMIC);
            }
        };
        let Transfer { local_key, remote: place, len, .. } = *transfer;
        len == 0
            || local.allow(local_key.0, transfer.local as u64, len, here)
                && remote.allow(place.key ^ REMOTE_KEY, place.address, len, there)
    }

    /// # Safety
    /// The memory at both ends must be valid, and an atomic's word aligned.
    pub unsafe fn perform(&self) {
        // SAFETY: the caller vouches for both ends, and all ranks share one address space.
        unsafe {
            match *self {
                Self::Put(put) => put.local.copy_to(put.remote.address as *mut u8, put.len),
                Self::Get(get) => get.local.copy_from(get.remote.address as *const u8, get.len),
                Self::Atomic(atomic) => {
                    let word = AtomicU64::from_ptr(atomic.remote.address as *mut u64);
                    atomic.previous.write_unaligned(match atomic.op {
                        AtomicOp::Add(amount) => word.fetch_add(amount, SeqCst),
                        AtomicOp::CompareSwap { expected, new } => {
                            word.compare_exchange(expected, new, SeqCst, SeqCst).unwrap_or_else(|found| found)
                        }
                    });
                }
            }
        }
    }
}
