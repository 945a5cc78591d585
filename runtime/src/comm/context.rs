//! Context ids.
//!
//! Every member works out a new communicator's id alone, as a 61-bit hash of things that all agree on. So
//! duplication takes no message, threads never race for an id, and no id comes back after it is freed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use super::Comm;
use crate::{ContextId, Result, ensure, locked};

/// The kinds of traffic of one communicator, which never match each other: the low bits of a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plane {
    /// The program's own messages.
    User = 0,
    /// Collectives.
    Collective = 1,
    /// The runtime's point-to-point messages.
    Internal = 2,
    /// Partitioned transfers.
    Partitioned = 3,
    /// Recovery from faults.
    Recovery = 4,
}

const PLANE_BITS: u64 = 0b111;

impl Plane {
    /// Whether `context` is in this plane.
    pub fn holds(self, context: ContextId) -> bool {
        context.0 & PLANE_BITS == self as u64
    }
}

/// A hash on its way to become a context id. It is the same in every build and on every host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lineage(pub u64);

impl Lineage {
    /// Mixes in `word`, with the finaliser of SplitMix64.
    pub fn with(self, word: u64) -> Self {
        let mix = |mut bits: u64| {
            bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            bits ^ (bits >> 31)
        };
        Self(mix(mix(self.0.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ word))
    }

    /// Mixes in `text`.
    pub fn with_text(self, text: &str) -> Self {
        text.bytes().map(u64::from).fold(self.with(text.len() as u64), Self::with)
    }

    /// The id, in the user's plane.
    pub fn context(self) -> ContextId {
        ContextId(self.0 & !PLANE_BITS)
    }
}

static LIVE: Mutex<BTreeMap<u64, Weak<Comm>>> = Mutex::new(BTreeMap::new());

/// The live communicator that `context` belongs to, in any plane.
pub fn find(context: ContextId) -> Option<Arc<Comm>> {
    locked(&LIVE).get(&(context.0 & !PLANE_BITS))?.upgrade()
}

/// Every live communicator.
pub(crate) fn all() -> Vec<Arc<Comm>> {
    locked(&LIVE).values().filter_map(Weak::upgrade).collect()
}

pub(super) fn register(context: ContextId, make: impl FnOnce() -> Comm) -> Result<Arc<Comm>> {
    let mut live = locked(&LIVE);
    ensure!(!live.contains_key(&context.0), Intern, "context id {:#x} is in use; run again", context.0);
    let comm = Arc::new(make());
    live.insert(context.0, Arc::downgrade(&comm));
    Ok(comm)
}

pub(super) fn unregister(context: ContextId) {
    locked(&LIVE).remove(&context.0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_by_parent_count_and_colour_get_distinct_ids() {
        let parents = (0..40).map(|parent| Lineage(parent << 3));
        let counted = parents.flat_map(|parent| (0..50).map(move |count| parent.with(count)));
        let ids = counted.flat_map(|child| (0..50).map(move |colour| child.with(colour).context()));
        assert_eq!(ids.collect::<hashbrown::HashSet<_>>().len(), 40 * 50 * 50);
    }
}
