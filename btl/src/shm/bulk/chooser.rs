//! Chooses between one copy and two for large gets, by timing both.
//!
//! Which is faster depends on the processor, on how far apart the cores are, on the pages, and on whether the program
//! has just touched its buffers. All of that may change during a job. So the faster way is used, and now and then the
//! other gets a *round* of a few transfers as a trial.

use std::time::Instant;

use super::origin::Strategy;

/// The samples in a round. The best one counts, since the first finds the caches as the other way left them.
const SAMPLES: u32 = 4;
/// A round ends sooner once it has moved so much.
const ROUND_BYTES: usize = 16 << 20;
/// One copy leaves half of each buffer in the other core's cache, which the program pays for after the transfer.
const HANDICAP: f32 = 1.2;
/// The rounds between trials: the first at a tie, and the second more for each time that the loser is as slow again.
/// That keeps the cost of trials near 2%.
const ROUNDS_PER_TRIAL: (f32, f32) = (10.0, 40.0);
/// A loser may have been unlucky, so it is never taken to be slower than this.
const WORST_RATIO: f32 = 4.0;

const WAYS: [Strategy; 2] = [Strategy::Cooperative, Strategy::CopyInOut];

/// What the two buffers of a get are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    Small,
    /// Their owners have been asked for huge pages.
    Promoted,
    /// Each side can map the other's buffer.
    Mapped,
}

/// The choice for gets with the same pages and about the same length.
#[derive(Clone, Copy, Default)]
struct Class {
    /// The seconds for a byte in each way's last round. Zero if it has had none.
    costs: [f32; 2],
    /// The index of this round's way.
    way: usize,
    samples: u32,
    bytes: usize,
    rounds_since_trial: u32,
}

/// A time during which this process has transfers under way. Those that overlap cannot be timed one by one.
struct Sample {
    /// That of the first get.
    class: usize,
    start: Instant,
    bytes: usize,
}

#[derive(Default)]
pub struct Chooser {
    classes: Vec<Class>,
    sample: Option<Sample>,
}

impl Chooser {
    /// The way for a get of `len` bytes that begins `now`.
    pub fn choose(&mut self, pages: Pages, len: usize, now: impl FnOnce() -> Instant) -> Strategy {
        let class = 3 * len.max(1).ilog2() as usize + pages as usize;
        if class >= self.classes.len() {
            self.classes.resize(class + 1, Class::default());
        }
        self.sample.get_or_insert_with(|| Sample { class, start: now(), bytes: 0 }).bytes += len;
        WAYS[self.classes[class].way]
    }

    /// Notes that every transfer is over `now`.
    pub fn finish(&mut self, now: impl FnOnce() -> Instant) {
        if let Some(Sample { class, start, bytes }) = self.sample.take() {
            self.classes[class].record((now() - start).as_secs_f32(), bytes);
        }
    }
}

impl Class {
    fn record(&mut self, seconds: f32, bytes: usize) {
        let cost =
            seconds / bytes as f32 * if WAYS[self.way] == Strategy::Cooperative { HANDICAP } else { 1.0 };
        self.costs[self.way] = if self.samples == 0 { cost } else { cost.min(self.costs[self.way]) };
        (self.samples, self.bytes) = (self.samples + 1, self.bytes + bytes);
        if self.samples < SAMPLES && self.bytes < ROUND_BYTES {
            return;
        }
        let winner = usize::from(self.costs[1] < self.costs[0]);
        let ratio = (self.costs[1 - winner] / self.costs[winner]).min(WORST_RATIO);
        let rounds = if self.way == winner { self.rounds_since_trial + 1 } else { 0 };
        let is_due = rounds as f32 >= ROUNDS_PER_TRIAL.0 + ROUNDS_PER_TRIAL.1 * (ratio - 1.0);
        let (way, rounds_since_trial) = if is_due { (1 - winner, 0) } else { (winner, rounds) };
        *self = Self { costs: self.costs, way, rounds_since_trial, ..Self::default() };
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The mean microseconds of so many gets, if one copy and two take these.
    fn mean(chooser: &mut Chooser, pages: Pages, gets: u64, [one, two]: [u64; 2]) -> f64 {
        let start = Instant::now();
        let mut get = |_| {
            let way = chooser.choose(pages, 1 << 20, || start);
            let time = if way == Strategy::Cooperative { one } else { two };
            chooser.finish(|| start + Duration::from_micros(time));
            time
        };
        (0..gets).map(&mut get).sum::<u64>() as f64 / gets as f64
    }

    #[test]
    fn the_faster_way_is_found_again_after_each_change_and_trials_cost_little() {
        let mut chooser = Chooser::default();
        for times in [[10, 40], [90, 60], [20, 30], [200, 50], [10, 50]] {
            mean(&mut chooser, Pages::Promoted, 600, times);
            let best = times[0].min(times[1]) as f64;
            assert!(mean(&mut chooser, Pages::Promoted, 4000, times) < 1.04 * best, "{times:?}");
        }
    }

    #[test]
    fn other_pages_have_a_choice_of_their_own() {
        let mut chooser = Chooser::default();
        mean(&mut chooser, Pages::Small, 8, [40, 10]);
        mean(&mut chooser, Pages::Promoted, 8, [10, 40]);
        assert_eq!(mean(&mut chooser, Pages::Small, 8, [40, 10]), 10.0);
    }
}
