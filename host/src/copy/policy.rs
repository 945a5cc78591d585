//! Chooses between cached and non-temporal stores, for copies to memory that another core has read.
//!
//! A cached store first takes its line from that core. Between AMD cores that share no cache, this is up to five times
//! slower than a non-temporal store, and between those that do it is faster. A hypervisor may move a core at any time,
//! so now and then a copy goes half each way, and is timed.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Instant;

use super::{LINE, SHORT, with};
use crate::tuning::{CopyLoop, Tuning};

/// The copies from one trial to the next, which makes their cost a percent or two.
const PERIOD: u32 = 128;
/// The choice changes after it has lost this many trials in a row.
const LOSSES: u8 = 3;
/// Non-temporal stores must take less than this share of the time, since the reader then has to go to memory.
const HANDICAP: f32 = 0.6;

/// One writer's choice.
#[derive(Clone, Copy, Debug)]
pub struct CopyPolicy {
    cached: CopyLoop,
    has_trials: bool,
    is_non_temporal: bool,
    until_trial: u32,
    losses: u8,
}

impl CopyPolicy {
    /// The policy under `tuning`, which may allow only cached stores.
    pub fn new(Tuning { copy_loop, non_temporal, .. }: Tuning) -> Self {
        Self {
            cached: copy_loop,
            has_trials: non_temporal,
            is_non_temporal: false,
            until_trial: 0,
            losses: 0,
        }
    }

    /// Copies `len` bytes.
    ///
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`].
    pub unsafe fn copy(&mut self, from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise, and each call below stays within `len`.
        let copy = |copy_loop, at, len| unsafe { with(copy_loop, from.add(at), to.add(at), len) };
        if !self.has_trials || len <= SHORT {
            copy(self.cached, 0, len);
        } else if self.until_trial > 0 {
            self.until_trial -= 1;
            copy(if self.is_non_temporal { CopyLoop::NonTemporal } else { self.cached }, 0, len);
        } else {
            let half = len / 2 / LINE * LINE;
            let cached = seconds(|| copy(self.cached, 0, half));
            let streamed = seconds(|| copy(CopyLoop::NonTemporal, half, len - half));
            self.record(streamed < cached * HANDICAP);
        }
    }

    fn record(&mut self, non_temporal_won: bool) {
        self.losses = if non_temporal_won == self.is_non_temporal { 0 } else { self.losses + 1 };
        if matches!(self.losses, 0 | LOSSES) {
            (self.is_non_temporal, self.until_trial, self.losses) = (non_temporal_won, PERIOD, 0);
        }
    }
}

/// The time until the stores of `copy` have left the core.
fn seconds(copy: impl FnOnce()) -> f32 {
    fence(SeqCst);
    let start = Instant::now();
    copy();
    fence(SeqCst);
    start.elapsed().as_secs_f32()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_choice_and_a_trial_copy_exactly_the_range() {
        for is_non_temporal in [false, true] {
            let mut policy = CopyPolicy { is_non_temporal, ..CopyPolicy::new(Tuning::ZEN) };
            // SAFETY: `check` gives valid ranges.
            crate::copy::tests::check(|from, to, len| unsafe { policy.copy(from, to, len) });
        }
    }

    #[test]
    fn only_several_trials_in_a_row_change_the_choice() {
        let mut policy = CopyPolicy::new(Tuning::ZEN);
        let choices = [true, true, false, true, true, true, false, true].map(|non_temporal_won| {
            policy.record(non_temporal_won);
            policy.is_non_temporal
        });
        assert_eq!(choices, [false, false, false, false, false, true, true, true]);
    }
}
