//! Values that a program caches on communicators, datatypes and windows.
//!
//! Callbacks run with no lock held, since they call MPI. `owner` is the object's handle, which is only
//! passed on to them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use crate::{ObjectKind, Result, ensure, error, locked};

/// Numbers for the program's keys. Neither ABI has a predefined key among them.
const NUMBERS: std::ops::Range<i32> = 0x1000..0x2000_0000;

/// Given the owner, the key and the value, returns the value for a duplicate, if it is to have one.
pub type CopyFn = Box<dyn Fn(u32, i32, usize) -> Result<Option<usize>> + Send + Sync>;
/// Is given the owner, the key and the value that is about to go.
pub type DeleteFn = Box<dyn Fn(u32, i32, usize) -> Result + Send + Sync>;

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

impl Keyval {
    /// Makes a key for objects of `kind` and returns its number.
    pub fn create(kind: ObjectKind, copy: CopyFn, delete: DeleteFn) -> Result<i32> {
        let number = NEXT_NUMBER.fetch_add(1, Relaxed);
        ensure!(NUMBERS.contains(&number), Other, "all {} attribute keys have been used", NUMBERS.len());
        let keyval = Arc::new(Self { number, kind, copy, delete });
        let registration = Registration { keyval: Arc::downgrade(&keyval), until_freed: Some(keyval) };
        locked(&KEYVALS).insert(number, registration);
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

/// The attributes of one object, oldest first.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Arc<Attribute>>>);

struct Attribute {
    key: Arc<Keyval>,
    value: usize,
    /// Its delete callback has begun, so neither that callback nor another thread may delete it again.
    is_leaving: AtomicBool,
}

impl Attribute {
    fn new(key: Arc<Keyval>, value: usize) -> Arc<Self> {
        Arc::new(Self { key, value, is_leaving: AtomicBool::new(false) })
    }

    fn stays(&self) -> bool {
        !self.is_leaving.load(Relaxed)
    }
}

impl Attributes {
    /// The value under `key`.
    pub fn get(&self, key: &Keyval) -> Option<usize> {
        locked(&self.0).iter().rfind(|it| it.key.number == key.number).map(|it| it.value)
    }

    /// Stores `value` under `key`, after deleting what was there.
    pub fn set(&self, owner: u32, key: Arc<Keyval>, value: usize) -> Result {
        loop {
            self.delete(owner, &key)?;
            let mut all = locked(&self.0);
            // Another thread may have stored one meanwhile.
            if !all.iter().any(|it| it.key.number == key.number && it.stays()) {
                all.push(Attribute::new(key, value));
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
        let found = all.iter().rfind(|it| number.is_none_or(|number| it.key.number == number) && it.stays());
        let Some(attribute) = found.cloned() else { return Ok(false) };
        attribute.is_leaving.store(true, Relaxed);
        drop(all);
        let outcome = (attribute.key.delete)(owner, attribute.key.number, attribute.value);
        match outcome {
            Ok(()) => locked(&self.0).retain(|it| !Arc::ptr_eq(it, &attribute)),
            Err(_) => attribute.is_leaving.store(false, Relaxed),
        }
        outcome.map(|()| true)
    }

    /// Gives `duplicate` the values that the copy callbacks choose, up to the first that fails.
    pub fn copy_to(&self, owner: u32, duplicate: &Self) -> Result {
        let originals = locked(&self.0).clone();
        for original in originals {
            // An earlier callback may have deleted it, and freed what its value points at.
            if original.stays()
                && let Some(copy) = (original.key.copy)(owner, original.key.number, original.value)?
            {
                locked(&duplicate.0).push(Attribute::new(original.key.clone(), copy));
            }
        }
        Ok(())
    }
}
