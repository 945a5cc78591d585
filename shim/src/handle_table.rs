//! The objects of one kind, by handle. A look-up is one load and one comparison, and takes no lock.
//!
//! ```text
//!  31          26 25        20 19     0
//! | kind         | generation | index  |    a handle that the program made
//! ```
//!
//! A slot holds the upper 12 bits of its handle beside the object's address, so a handle of another kind or
//! an earlier generation finds nothing. The predefined handles of every ABI have indices of their own below
//! [`FIRST_USER_INDEX`].

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use halyard_runtime::{Result, ensure, locked};
use hashbrown::HashMap;

const INDEX_BITS: u32 = 20;
const SLOTS: usize = 1 << INDEX_BITS;
const GENERATIONS: u32 = 0x3f << INDEX_BITS;
const ADDRESS_BITS: u32 = 52;
const FIRST_USER_INDEX: usize = 0x2100;
/// Freed slots wait until there are this many, so that a stale handle stays detectable for long.
const QUARANTINE: usize = 256;

/// The objects of type `T` that have a handle. All zero when empty, so it takes memory only as it fills.
pub struct HandleTable<T> {
    slots: Slots,
    objects: PhantomData<Arc<T>>,
}

/// The part that does not depend on the type, and so is compiled once.
struct Slots {
    slots: [AtomicU64; SLOTS],
    ledger: Mutex<Option<Box<Ledger>>>,
}

#[derive(Default)]
struct Ledger {
    by_address: HashMap<usize, Issued>,
    freed: VecDeque<u32>,
    fresh: usize,
}

struct Issued {
    handle: u32,
    /// How many times the program has been given the handle and not freed it.
    copies: u64,
}

#[inline]
fn index(handle: u32) -> usize {
    handle as usize % SLOTS
}

pub(crate) fn is_predefined(handle: u32) -> bool {
    index(handle) < FIRST_USER_INDEX
}

impl<T> HandleTable<T> {
    /// An empty table, for a `static`.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        let slots = Slots { slots: [const { AtomicU64::new(0) }; SLOTS], ledger: Mutex::new(None) };
        Self { slots, objects: PhantomData }
    }

    /// The object behind `handle`. It lives in an `Arc`, at least until the handle is released.
    #[inline]
    pub(crate) fn get(&self, handle: u64) -> Option<NonNull<T>> {
        let slot = self.slots.slots[index(handle as u32)].load(Ordering::Acquire);
        let address = (slot & ((1 << ADDRESS_BITS) - 1)) as usize;
        if slot >> ADDRESS_BITS != handle >> INDEX_BITS {
            return None;
        }
        NonNull::new(std::ptr::with_exposed_provenance_mut(address))
    }

    /// A handle for `object`: the one it has, or else `predefined`, or else a new one of the kind `kind_bits`.
    pub(crate) fn issue(&self, object: Arc<T>, kind_bits: u32, predefined: Option<u32>) -> Result<u32> {
        let (handle, is_new) =
            self.slots.issue(Arc::as_ptr(&object).expose_provenance(), kind_bits, predefined)?;
        if is_new {
            // The slot owns this reference until `release`.
            std::mem::forget(object);
        }
        Ok(handle)
    }

    /// The handle of `object`, if it has one.
    pub(crate) fn handle_of(&self, object: &T) -> Option<u32> {
        let address = std::ptr::from_ref(object).addr();
        Some(locked(&self.slots.ledger).as_ref()?.by_address.get(&address)?.handle)
    }

    /// Whether the program holds the handle of `object` only once.
    pub(crate) fn is_last_copy(&self, object: &T) -> bool {
        let address = std::ptr::from_ref(object).addr();
        locked(&self.slots.ledger)
            .as_ref()
            .and_then(|it| it.by_address.get(&address))
            .is_some_and(|it| it.copies == 1)
    }

    /// Takes back one copy of `handle`. After the last, the handle is stale.
    pub(crate) fn release(&self, handle: u32) {
        if let Some(object) = self.get(handle.into())
            && self.slots.release(object.addr().get())
        {
            // SAFETY: this is the reference that `issue` gave to the slot, which is now empty.
            drop(unsafe { Arc::from_raw(object.as_ptr()) });
        }
    }
}

impl Slots {
    fn issue(&self, address: usize, kind_bits: u32, predefined: Option<u32>) -> Result<(u32, bool)> {
        assert!(address >> ADDRESS_BITS == 0, "an object's address has more than {ADDRESS_BITS} bits");
        let mut ledger = locked(&self.ledger);
        let ledger = ledger.get_or_insert_default();
        if let Some(issued) = ledger.by_address.get_mut(&address) {
            issued.copies += u64::from(!is_predefined(issued.handle));
            return Ok((issued.handle, false));
        }
        let handle = predefined.map_or_else(|| ledger.next_handle(kind_bits), Ok)?;
        let slot = u64::from(handle >> INDEX_BITS) << ADDRESS_BITS | address as u64;
        // Two threads may have come to install the same predefined object.
        let is_free = self.slots[index(handle)].load(Ordering::Relaxed) == 0;
        if is_free {
            self.slots[index(handle)].store(slot, Ordering::Release);
            ledger.by_address.insert(address, Issued { handle, copies: 1 });
        }
        Ok((handle, is_free))
    }

    /// Whether that was the last copy.
    fn release(&self, address: usize) -> bool {
        let mut ledger = locked(&self.ledger);
        let ledger = ledger.get_or_insert_default();
        let Some(issued) = ledger.by_address.get_mut(&address) else { return false };
        issued.copies -= 1;
        let Issued { handle, copies: 0 } = *issued else { return false };
        ledger.by_address.remove(&address);
        if ledger.by_address.len() < ledger.by_address.capacity() / 8 {
            ledger.by_address.shrink_to(QUARANTINE.max(2 * ledger.by_address.len()));
        }
        self.slots[index(handle)].store(0, Ordering::Release);
        if !is_predefined(handle) {
            ledger.freed.push_back(handle);
        }
        true
    }
}

impl Ledger {
    fn next_handle(&mut self, kind_bits: u32) -> Result<u32> {
        let is_full = FIRST_USER_INDEX + self.fresh == SLOTS;
        if (is_full || self.freed.len() > QUARANTINE)
            && let Some(old) = self.freed.pop_front()
        {
            return Ok(old & !GENERATIONS | old.wrapping_add(1 << INDEX_BITS) & GENERATIONS);
        }
        ensure!(!is_full, NoMem, "{} objects of this kind exist, which is the limit; free some", self.fresh);
        self.fresh += 1;
        Ok(kind_bits << 26 | (FIRST_USER_INDEX + self.fresh - 1) as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Abi, Mpich, OpenMpi, Standard};

    #[test]
    fn a_freed_handle_stays_stale_while_its_slot_is_used_again() {
        static TABLE: HandleTable<u8> = HandleTable::new();
        let stale = TABLE.issue(Arc::new(0), 1, None).unwrap();
        TABLE.release(stale);
        let mut reuses = 0;
        for _ in 0..10_000 {
            let handle = TABLE.issue(Arc::new(1), 1, None).unwrap();
            reuses += usize::from(index(handle) == index(stale));
            assert!(TABLE.get(handle.into()).is_some() && TABLE.get(stale.into()).is_none());
            TABLE.release(handle);
        }
        assert!(reuses > 0);
    }

    #[test]
    fn an_object_keeps_one_handle_until_every_copy_is_freed() {
        static TABLE: HandleTable<u8> = HandleTable::new();
        let object = Arc::new(7);
        let handle = TABLE.issue(object.clone(), 1, None).unwrap();
        assert_eq!(TABLE.issue(object.clone(), 1, None).unwrap(), handle);
        TABLE.release(handle);
        assert_eq!(TABLE.handle_of(&object), Some(handle));
        TABLE.release(handle);
        assert_eq!((TABLE.handle_of(&object), Arc::strong_count(&object)), (None, 1));
    }

    #[test]
    fn no_two_predefined_datatypes_share_a_slot() {
        for datatypes in [Mpich::DATATYPES, Standard::DATATYPES, OpenMpi::DATATYPES] {
            for (_, a) in datatypes {
                assert!(is_predefined(*a));
                assert!(datatypes.iter().all(|(_, b)| a == b || index(*a) != index(*b)));
            }
        }
    }
}
