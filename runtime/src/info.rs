//! Info objects: keys and values, in the order of their first setting.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard};

use crate::locked;

/// `MPI_MAX_INFO_VAL`.
pub(crate) const MAX_VALUE: usize = 1024;
/// The kinds of memory that buffers may be in: no accelerator's.
pub(crate) const MEMORY_KINDS: &str = "mpi,system";

/// A set of hints.
#[derive(Clone, Debug, Default)]
pub struct Info {
    /// Each key and value, after a serial number that rises from one to the next.
    entries: VecDeque<(u64, String, String)>,
    serials: BTreeMap<String, u64>,
}

impl Info {
    fn position(&self, key: &str) -> Option<usize> {
        self.entries.binary_search_by_key(self.serials.get(key)?, |&(serial, ..)| serial).ok()
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.position(key).map(|at| self.entries[at].2.as_str())
    }

    /// The key at `position`.
    pub fn key(&self, position: usize) -> Option<&str> {
        self.entries.get(position).map(|(_, key, _)| key.as_str())
    }

    /// The value of `key`, if it is `true` or `false`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().parse().ok()
    }

    /// Adds `key`, or replaces its value.
    pub fn set(&mut self, key: &str, value: impl ToString) {
        if let Some(at) = self.position(key) {
            self.entries[at].2 = value.to_string();
        } else {
            let serial = self.entries.back().map_or(0, |(last, ..)| last + 1);
            self.serials.insert(key.into(), serial);
            self.entries.push_back((serial, key.into(), value.to_string()));
        }
    }

    /// Removes `key` and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        let (.., value) = self.entries.remove(self.position(key)?)?;
        self.serials.remove(key);
        Some(value)
    }

    /// The keys and values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.entries.iter().map(|(_, key, value)| (key.as_str(), value.as_str()))
    }
}

impl PartialEq for Info {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Info {}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut info = Self::default();
        pairs.into_iter().for_each(|(key, value)| info.set(key.as_ref(), value));
        info
    }
}

/// The object behind an `MPI_Info` handle.
#[derive(Debug, Default)]
pub struct SharedInfo(Mutex<Info>);

impl SharedInfo {
    /// The hints, to read or change.
    pub fn lock(&self) -> MutexGuard<'_, Info> {
        locked(&self.0)
    }
}

impl From<Info> for SharedInfo {
    fn from(info: Info) -> Self {
        Self(Mutex::new(info))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_the_order_of_their_first_setting_as_others_come_and_go() {
        let mut info = Info::from_iter([("d", 1), ("c", 2), ("b", 3), ("a", 4), ("d", 5)]);
        assert_eq!(["c", "a", "a"].map(|key| info.remove(key)), [Some("2".into()), Some("4".into()), None]);
        info.set("c", 6);
        assert_eq!(info, Info::from_iter([("d", 5), ("b", 3), ("c", 6)]));
        assert_eq!((info.get("c"), info.key(1), info.key(3)), (Some("6"), Some("b"), None));
    }
}
