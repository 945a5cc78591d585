//! Finds out whether the ring or the kernel moves large gets faster.
//!
//! That depends on the processor, on the size, and on how far apart the two cores are, which a hypervisor
//! may change at any time. So each size is timed both ways on the program's own gets, now and then.

use std::time::Duration;

use super::LargeCopy;

/// Each way is timed on this many gets. The first of them still pays for where the other way left the lines.
const TRIAL: u32 = 3;
/// The winner has this many gets before the next contest, which makes the loser's cost a few percent.
const REIGN: u32 = 160;
/// The kernel must take less than this share of the ring's time. It leaves half of the data in the
/// sender's cache, and the receiver pays for that later.
const HANDICAP: f32 = 0.7;

/// A reign ends early after [`TRIAL`] spells in a row that cost this many times what the loser did,
/// as when a program begins to rewrite a buffer that it had only sent.
const DISGRACE: f32 = 2.0;

/// The contests of all sizes, by their highest bit.
#[derive(Default)]
pub struct Contests([Contest; u32::BITS as usize]);

impl Contests {
    pub fn of(&mut self, len: u32) -> &mut Contest {
        &mut self.0[len.max(1).ilog2() as usize]
    }
}

#[derive(Default)]
pub struct Contest {
    stage: Stage,
    /// The gets in this stage so far.
    gets: u32,
    kernel_reigns: bool,
    /// The latest spells in a row that were a disgrace.
    poor_spells: u32,
    /// The least seconds per byte in this contest, through the ring and by the kernel.
    best: [Option<f32>; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    TimeHolder,
    TimeChallenger,
    Reign,
}

impl Contest {
    fn uses_kernel(&self) -> bool {
        self.kernel_reigns != (self.stage == Stage::TimeChallenger)
    }

    /// The way for the next gets.
    pub fn way(&self) -> LargeCopy {
        if self.uses_kernel() { LargeCopy::Kernel } else { LargeCopy::Ring }
    }

    /// Notes that so many `gets`, of `bytes` in all, went that way in `time`.
    pub fn record(&mut self, gets: u32, bytes: u64, time: Duration) {
        let cost = time.as_secs_f32() / bytes as f32;
        let best = &mut self.best[usize::from(self.uses_kernel())];
        *best = Some(best.map_or(cost, |best| best.min(cost)));
        self.gets = self.gets.saturating_add(gets);
        let losers = self.best[usize::from(!self.kernel_reigns)].filter(|_| self.stage == Stage::Reign);
        let is_poor = losers.is_some_and(|losers| cost > losers * DISGRACE);
        self.poor_spells = if is_poor { self.poor_spells + 1 } else { 0 };
        if self.poor_spells < TRIAL && self.gets < if self.stage == Stage::Reign { REIGN } else { TRIAL } {
            return;
        }
        (self.gets, self.poor_spells) = (0, 0);
        self.stage = match self.stage {
            Stage::TimeHolder => Stage::TimeChallenger,
            Stage::TimeChallenger => {
                let [ring, kernel] = self.best;
                self.kernel_reigns = kernel < ring.map(|ring| ring * HANDICAP);
                Stage::Reign
            }
            Stage::Reign => {
                self.best = [None; 2];
                Stage::TimeHolder
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 gets go by the kernel, if each way takes so many microseconds.
    fn by_kernel(contest: &mut Contest, ring: u64, kernel: u64) -> usize {
        let get = |_: &u32| {
            let is_kernel = contest.way() == LargeCopy::Kernel;
            contest.record(1, 1 << 20, Duration::from_micros(if is_kernel { kernel } else { ring }));
            is_kernel
        };
        (0..1000).filter(get).count()
    }

    #[test]
    fn the_faster_way_gets_nearly_all_and_loses_them_when_the_machine_changes() {
        let mut contest = Contest::default();
        assert!(by_kernel(&mut contest, 240, 90) > 970);
        assert!(by_kernel(&mut contest, 30, 90) < 200);
        assert!(by_kernel(&mut contest, 30, 90) < 30);
    }

    #[test]
    fn a_winner_that_turns_slow_is_replaced_at_once() {
        let mut contest = Contest::default();
        assert!(by_kernel(&mut contest, 30, 15) > 970);
        assert!(by_kernel(&mut contest, 30, 150) < 30);
    }

    #[test]
    fn the_ring_wins_a_close_contest() {
        assert!(by_kernel(&mut Contest::default(), 100, 90) < 30);
    }
}
