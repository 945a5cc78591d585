//! Values that a program caches on communicators, datatypes and windows.
//!
//! Callbacks run with no lock held, since they call MPI. `owner` is the object's handle, which is only
//! passed on to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use crate::{ObjectKind, Result, ensure, error, locked};

/// Numbers for the program's keys. No ABI has a predefined key among them.
const NUMBERS: std::ops::Range<i32> = 0x1000..0x2000_0000;

/// The value of an attribute, as each language sees it (MPI 4.1, section 19.3.7).
#[derive(Clone)]
pub struct Value {
    /// An address.
    pub in_c: usize,
    /// The integer that Fortran or MPI stored, or else the address that C did.
    pub in_fortran: i64,
    /// What that address points at, if Fortran stored the value.
    _integer: Option<Arc<dyn Send + Sync>>,
}

impl Value {
    /// What C stores.
    pub fn pointer(address: usize) -> Self {
        Self { in_c: address, in_fortran: address as i64, _integer: None }
    }

    /// What Fortran stores.
    pub fn integer<N: Copy + Into<i64> + Send + Sync + 'static>(integer: N) -> Self {
        let kept = Arc::new(integer);
        Self {
            in_c: Arc::as_ptr(&kept).expose_provenance(),
            in_fortran: integer.into(),
            _integer: Some(kept),
        }
    }

    /// An `integer` that MPI keeps at `place`.
    pub fn predefined<N>(place: *const N, integer: impl Into<i64>) -> Self {
        Self { in_c: place.expose_provenance(), in_fortran: integer.into(), _integer: None }
    }
}

/// Given the owner, the key and the value, returns the value for a duplicate, if it is to have one.
pub type CopyFn = Box<dyn Fn(u32, i32, &Value) -> Result<Option<Value>> + Send + Sync>;
/// Is given the owner, the key and the value that is about to go.
pub type DeleteFn = Box<dyn Fn(u32, i32, &Value) -> Result + Send + Sync>;

/// An attribute key. Its number works until the program has freed it and no attribute uses it.
pub struct Keyval {
    number: i32,
    kind: ObjectKind,
    copy: CopyFn,
    delete: DeleteFn,
}

struct Registration {
    keyval: Weak<Keyval>,
    until_freed: Option<Arc<Keyval>>,
}

static KEYVALS: Mutex<BTreeMap<i32, Registration>> = Mutex::new(BTreeMap::new());
static NEXT_NUMBER: AtomicI32 = AtomicI32::new(NUMBERS.start);

/// Numbers go round, so that a freed key stays invalid for long.
fn unused_number(next: i32, is_used: impl Fn(i32) -> bool) -> Option<i32> {
    (next..NUMBERS.end).chain(NUMBERS.start..next).find(|&number| !is_used(number))
}

impl Keyval {
    /// Makes a key for objects of `kind` and returns its number.
    pub fn create(kind: ObjectKind, copy: CopyFn, delete: DeleteFn) -> Result<i32> {
        let mut keyvals = locked(&KEYVALS);
        let number = unused_number(NEXT_NUMBER.load(Relaxed), |number| keyvals.contains_key(&number))
            .ok_or_else(|| error!(Other, "all {} attribute keys are in use", NUMBERS.len()))?;
        NEXT_NUMBER.store(number + 1, Relaxed);
        let keyval = Arc::new(Self { number, kind, copy, delete });
        let registration = Registration { keyval: Arc::downgrade(&keyval), until_freed: Some(keyval) };
        keyvals.insert(number, registration);
        Ok(number)
    }

    /// The key `number`, which must be made for `kind`.
    pub fn find(number: i32, kind: ObjectKind) -> Result<Arc<Self>> {
        let keyval = locked(&KEYVALS).get(&number).and_then(|it| it.keyval.upgrade());
        let keyval = keyval.ok_or_else(|| error!(Keyval, "key {number} is predefined, freed or invalid"))?;
        ensure!(keyval.kind == kind, Keyval, "key {number} was made for {}, not {kind}", keyval.kind);
        Ok(keyval)
    }

    /// Gives up the program's hold on the key.
    pub fn free(self: Arc<Self>) -> Result {
        let held = locked(&KEYVALS).get_mut(&self.number).and_then(|it| it.until_freed.take());
        ensure!(held.is_some(), Keyval, "key {} was freed before", self.number);
        Ok(())
    }
}

impl Drop for Keyval {
    fn drop(&mut self) {
        locked(&KEYVALS).remove(&self.number);
    }
}

/// The attributes of one object.
#[derive(Default)]
pub struct Attributes(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// By a serial number that rises with each.
    by_age: BTreeMap<u64, Arc<Attribute>>,
    /// The key and serial number of each. A key has several while the older ones are leaving.
    by_key: BTreeSet<(i32, u64)>,
}

impl Table {
    fn push(&mut self, key: Arc<Keyval>, value: Value) {
        let serial = self.by_age.last_key_value().map_or(0, |(last, _)| last + 1);
        self.by_key.insert((key.number, serial));
        self.by_age.insert(serial, Arc::new(Attribute { key, value, is_leaving: AtomicBool::new(false) }));
    }

    /// Those under the key `number` with their serial numbers, newest first.
    fn under(&self, number: i32) -> impl Iterator<Item = (&u64, &Arc<Attribute>)> {
        let serials = self.by_key.range((number, 0)..=(number, u64::MAX)).rev();
        serials.map(|(_, serial)| (serial, &self.by_age[serial]))
    }
}

struct Attribute {
    key: Arc<Keyval>,
    value: Value,
    /// Its delete callback has begun, so neither that callback nor another thread may delete it again.
    is_leaving: AtomicBool,
}

impl Attribute {
    fn stays(&self) -> bool {
        !self.is_leaving.load(Relaxed)
    }
}

impl Attributes {
    /// The value under `key`.
    pub fn get(&self, key: &Keyval) -> Option<Value> {
        locked(&self.0).under(key.number).next().map(|(_, it)| it.value.clone())
    }

    /// Stores `value` under `key`, after deleting what was there.
    pub fn set(&self, owner: u32, key: Arc<Keyval>, value: Value) -> Result {
        loop {
            self.delete(owner, &key)?;
            let mut all = locked(&self.0);
            // Another thread may have stored one meanwhile.
            if !all.under(key.number).any(|(_, it)| it.stays()) {
                all.push(key, value);
                return Ok(());
            }
        }
    }

    /// Deletes the value under `key`, if there is one. It stays if the callback fails.
    pub fn delete(&self, owner: u32, key: &Keyval) -> Result {
        self.delete_newest(owner, Some(key.number)).map(drop)
    }

    /// Deletes every value, newest first, up to the first callback that fails.
    pub fn clear(&self, owner: u32) -> Result {
        while self.delete_newest(owner, None)? {}
        Ok(())
    }

    /// Deletes the newest value under the key `number`, or under any. False if there is none.
    fn delete_newest(&self, owner: u32, number: Option<i32>) -> Result<bool> {
        let all = locked(&self.0);
        let found = match number {
            Some(number) => all.under(number).find(|(_, it)| it.stays()),
            None => all.by_age.iter().rfind(|(_, it)| it.stays()),
        };
        let Some((serial, attribute)) = found.map(|(&serial, it)| (serial, it.clone())) else {
            return Ok(false);
        };
        attribute.is_leaving.store(true, Relaxed);
        drop(all);
        let outcome = (attribute.key.delete)(owner, attribute.key.number, &attribute.value);
        match outcome {
            Ok(()) => {
                let mut all = locked(&self.0);
                all.by_age.remove(&serial);
                all.by_key.remove(&(attribute.key.number, serial));
            }
            Err(_) => attribute.is_leaving.store(false, Relaxed),
        }
        outcome.map(|()| true)
    }

    /// Gives `duplicate` the values that the copy callbacks choose, up to the first that fails.
    pub fn copy_to(&self, owner: u32, duplicate: &Self) -> Result {
        let originals: Vec<_> = locked(&self.0).by_age.values().cloned().collect();
        for original in originals {
            // An earlier callback may have deleted it, and freed what its value points at.
            if original.stays()
                && let Some(copy) = (original.key.copy)(owner, original.key.number, &original.value)?
            {
                locked(&duplicate.0).push(original.key.clone(), copy);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_round_and_pass_over_those_in_use() {
        let is_used = |number| number == NUMBERS.end - 1 || number == NUMBERS.start;
        assert_eq!(unused_number(NUMBERS.end - 1, is_used), Some(NUMBERS.start + 1));
    }
}
