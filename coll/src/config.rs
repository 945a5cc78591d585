//! What holds for all communicators of a process.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use halyard_host::lock::locked;
use halyard_host::tuning::Tuning;

use crate::Form;
use crate::shm::Segment;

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
pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    /// The segment of the communicator that was freed last. The next one with the same ranks takes it over.
    spare: Mutex<Option<Segment>>,
}

impl std::fmt::Debug for Budget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} of {} segments", self.used, self.limit)
    }
}

impl Budget {
    /// Allows `limit` segments at a time.
    pub const fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0), spare: Mutex::new(None) }
    }

    pub(crate) fn replace_spare(&self, segment: Option<Segment>) -> Option<Segment> {
        std::mem::replace(&mut locked(&self.spare), segment)
    }
}

/// One segment's share of a budget.
pub(crate) struct Permit(pub &'static Budget);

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
