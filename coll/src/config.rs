//! What holds for all communicators of a process.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use halyard_host::tuning::Tuning;

use crate::Form;

/// The process's settings. By default, collectives use only messages.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// Whether every collective first compares the ranks' calls. All ranks must agree on this.
    pub strict: bool,
    /// Whether all requests use segments, and not only those that [want](crate::wants_segment) one. All ranks must
    /// agree on this.
    pub shm_requests: bool,
    /// Whether the ranks of this host outnumber its cores.
    pub is_oversubscribed: bool,
    /// The choices that depend on the processor.
    pub tuning: Tuning,
    /// `None` if no collective segment is to be tried. All ranks must agree on whether it is `None`.
    pub segments: Option<&'static Budget>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            strict: false,
            shm_requests: false,
            is_oversubscribed: false,
            tuning: Tuning::ALL[0],
            segments: None,
        }
    }
}

/// How many more collective segments a process may map.
#[derive(Debug)]
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    /// Allows `limit` segments at a time.
    pub const fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }
}

/// One segment's share of a budget.
pub(crate) struct Permit(&'static Budget);

impl Permit {
    /// Requests get only the first half, since a program may hold any number of persistent ones.
    pub fn take(config: &Config, form: Form) -> Option<Self> {
        let budget = config.segments?;
        let limit = if form == Form::Blocking { budget.limit } else { budget.limit / 2 };
        budget.used.fetch_update(Relaxed, Relaxed, |used| (used < limit).then_some(used + 1)).ok()?;
        Some(Self(budget))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.used.fetch_sub(1, Relaxed);
    }
}
