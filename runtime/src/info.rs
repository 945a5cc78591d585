//! Info objects: keys and values, in the order of their first setting.

use std::sync::{Mutex, MutexGuard};

use crate::locked;

/// `MPI_MAX_INFO_VAL`.
pub(crate) const MAX_VALUE: usize = 1024;
/// The kinds of memory that buffers may be in: no accelerator's.
pub(crate) const MEMORY_KINDS: &str = "mpi,system";

/// A set of hints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(String, String)>);

impl Info {
    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The value of `key`, if it is `true` or `false`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().parse().ok()
    }

    /// Adds `key`, or replaces its value.
    pub fn set(&mut self, key: &str, value: impl ToString) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value.to_string(),
            None => self.0.push((key.into(), value.to_string())),
        }
    }

    /// Removes `key` and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        let position = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(position).1)
    }

    /// The keys and values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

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
