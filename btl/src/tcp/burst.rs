//! Decides which sends wait for their successors. A write costs microseconds whatever its size, so
//! sends that follow each other closely share one. The first few to each peer never wait.
//!
//! A burst normally ends with a poll, which writes what waited. If the caller goes off to compute
//! instead, the progress thread does, a little late, and bursts of that length are not held again.

use std::time::{Duration, Instant};

/// A longer pause after a write ends a burst.
const GAP: Duration = Duration::from_micros(10);
const MIN_DIRECT: u32 = 2;
const MAX_DIRECT: u32 = 256;
/// A burst of this many sends to one peer, ended by a poll, is a reason to hold more again.
const LONG_RUN: u32 = 8;

/// One connection's share of a burst.
#[derive(Default)]
pub struct Run {
    burst: u64,
    sends: u32,
}

/// The burst in progress, over all connections.
pub struct Burst {
    number: u64,
    longest_run: u32,
    last_write: Option<Instant>,
    /// How many sends to each peer are written at once.
    direct: u32,
}

impl Burst {
    pub fn new() -> Self {
        Self { number: 0, longest_run: 0, last_write: None, direct: MIN_DIRECT }
    }

    /// Counts a send, and says whether it may wait. Behind one that waits, it always may.
    #[inline]
    pub fn may_hold(&mut self, run: &mut Run, behind_another: bool, now: impl FnOnce() -> Instant) -> bool {
        if !behind_another && self.last_write.is_some_and(|write| now() - write > GAP) {
            self.end();
        }
        let sends = if run.burst == self.number { run.sends.saturating_add(1) } else { 1 };
        *run = Run { burst: self.number, sends };
        self.longest_run = self.longest_run.max(sends);
        behind_another || sends > self.direct
    }

    /// Records the end of a write.
    #[inline]
    pub fn wrote(&mut self, now: Instant) {
        self.last_write = Some(now);
    }

    /// The caller polled.
    #[inline]
    pub fn polled(&mut self, now: Instant, held_any: bool) {
        if self.longest_run >= LONG_RUN
            && (held_any || self.last_write.is_some_and(|write| now - write <= GAP))
        {
            self.direct = (self.direct / 2).max(MIN_DIRECT);
        }
        self.end();
    }

    /// The caller left sends waiting. A burst too long to send one by one teaches nothing.
    pub fn abandoned(&mut self) {
        if self.longest_run <= MAX_DIRECT {
            self.direct = self.direct.max(self.longest_run);
        }
        self.end();
    }

    fn end(&mut self) {
        self.number += 1;
        self.longest_run = 0;
        self.last_write = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `count` sends, `pause` apart, are written at once.
    fn direct_sends(burst: &mut Burst, count: u32, pause: Duration) -> u32 {
        let (start, mut run, mut direct) = (Instant::now(), Run::default(), 0);
        for sent in 0..count {
            if !burst.may_hold(&mut run, direct < sent, || start + pause * sent) {
                burst.wrote(start + pause * sent);
                direct += 1;
            }
        }
        direct
    }

    #[test]
    fn only_sends_in_quick_succession_wait() {
        assert_eq!(direct_sends(&mut Burst::new(), 64, Duration::ZERO), MIN_DIRECT);
        assert_eq!(direct_sends(&mut Burst::new(), 64, 2 * GAP), 64);
    }

    #[test]
    fn a_caller_that_leaves_its_bursts_is_not_delayed_twice() {
        let mut burst = Burst::new();
        direct_sends(&mut burst, 20, Duration::ZERO);
        burst.abandoned();
        assert_eq!(direct_sends(&mut burst, 20, Duration::ZERO), 20);
        for _ in 0..4 {
            direct_sends(&mut burst, 64, Duration::ZERO);
            burst.polled(Instant::now(), true);
        }
        assert_eq!(direct_sends(&mut burst, 64, Duration::ZERO), MIN_DIRECT);
    }
}
