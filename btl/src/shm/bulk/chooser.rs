//! Chooses how to copy a large get, by timing each way.
//!
//! Which is fastest depends on the processor, on how far apart the cores are, on the pages, and on whether the program
//! has just touched its buffers. All of that may change during a job. So the fastest way is used, and now and then
//! another gets a *round* of a few transfers as a trial.

use std::time::Instant;

use super::origin::Strategy;

/// The samples in a round. The best one counts, since the first finds the caches as the other way left them.
const SAMPLES: u32 = 4;
/// A round ends sooner once it has moved so much.
const ROUND_BYTES: usize = 16 << 20;
/// A way that took `ratio` times the winner's time has its next trial after `.0 + .1 * (ratio - 1)` rounds. That keeps
/// the cost of its trials near 1%.
const ROUNDS_PER_TRIAL: (f32, f32) = (16.0, 80.0);
/// A loser may have been unlucky, so it is never taken to be slower than this.
const WORST_RATIO: f32 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way {
    pub strategy: Strategy,
    /// The destination is taken to be in no cache, and is written with non-temporal stores.
    pub is_cold: bool,
}

/// Each way and its handicap. The last two leave bytes outside the receiver's cache, which the program pays for later.
const WAYS: [(Way, f32); 3] = [
    (Way { strategy: Strategy::CopyInOut, is_cold: false }, 1.0),
    (Way { strategy: Strategy::Cooperative, is_cold: false }, 1.15),
    (Way { strategy: Strategy::CopyInOut, is_cold: true }, 1.15),
];

/// What the two buffers of a get are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    Small,
    /// Their owners have been asked for huge pages. The number changes when this process gets one, and what was measured
    /// before is then forgotten.
    Promoted(u32),
    /// Each side can map the other's buffer.
    Mapped,
}

/// The choice for gets with the same pages and about the same length.
#[derive(Clone, Copy, Default)]
struct Class {
    pages: Option<Pages>,
    /// The seconds for a byte in each way's last round, with its handicap. Zero if it has had none.
    costs: [f32; WAYS.len()],
    /// The rounds since then.
    ages: [u32; WAYS.len()],
    /// The index of this round's way.
    way: usize,
    samples: u32,
    bytes: usize,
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
    pub fn choose(&mut self, pages: Pages, len: usize, now: impl FnOnce() -> Instant) -> Way {
        let kind = match pages {
            Pages::Small => 0,
            Pages::Promoted(_) => 1,
            Pages::Mapped => 2,
        };
        let class = 3 * len.max(1).ilog2() as usize + kind;
        if class >= self.classes.len() {
            self.classes.resize(class + 1, Class::default());
        }
        if self.classes[class].pages != Some(pages) {
            // A sample under way belongs to the old class, and may include the time of a promotion.
            self.sample = None;
            self.classes[class] = Class { pages: Some(pages), way: kind.min(1), ..Class::default() };
        }
        self.sample.get_or_insert_with(|| Sample { class, start: now(), bytes: 0 }).bytes += len;
        WAYS[self.classes[class].way].0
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
        let cost = seconds / bytes as f32 * WAYS[self.way].1;
        self.costs[self.way] = if self.samples == 0 { cost } else { cost.min(self.costs[self.way]) };
        (self.samples, self.bytes) = (self.samples + 1, self.bytes + bytes);
        if self.samples < SAMPLES && self.bytes < ROUND_BYTES {
            return;
        }
        self.ages = std::array::from_fn(|way| if way == self.way { 0 } else { self.ages[way] + 1 });
        let winner = (0..WAYS.len()).min_by(|&a, &b| self.costs[a].total_cmp(&self.costs[b])).unwrap_or(0);
        let is_due = |&way: &usize| {
            let ratio = (self.costs[way] / self.costs[winner]).min(WORST_RATIO);
            self.ages[way] as f32 >= ROUNDS_PER_TRIAL.0 + ROUNDS_PER_TRIAL.1 * (ratio - 1.0)
        };
        (self.way, self.samples, self.bytes) = ((0..WAYS.len()).find(is_due).unwrap_or(winner), 0, 0);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The mean microseconds of so many gets, if the ways take these `times`.
    fn mean(chooser: &mut Chooser, pages: Pages, gets: u64, times: [u64; 3]) -> f64 {
        let start = Instant::now();
        let mut get = |_| {
            let way = chooser.choose(pages, 1 << 20, || start);
            let time = times[WAYS.iter().position(|it| it.0 == way).unwrap()];
            chooser.finish(|| start + Duration::from_micros(time));
            time
        };
        (0..gets).map(&mut get).sum::<u64>() as f64 / gets as f64
    }

    #[test]
    fn the_fastest_way_is_found_again_after_each_change_and_trials_cost_little() {
        let mut chooser = Chooser::default();
        for times in [[40, 10, 50], [60, 90, 60], [30, 20, 40], [100, 200, 70], [50, 10, 50]] {
            mean(&mut chooser, Pages::Small, 800, times);
            let best = *times.iter().min().unwrap() as f64;
            assert!(mean(&mut chooser, Pages::Small, 8000, times) < 1.05 * best, "{times:?}");
        }
    }

    #[test]
    fn other_pages_have_a_choice_of_their_own_and_a_promotion_starts_it_again() {
        let mut chooser = Chooser::default();
        for (pages, times) in [
            (Pages::Small, [10, 40, 40]),
            (Pages::Promoted(0), [10, 40, 40]),
            (Pages::Promoted(1), [40, 10, 40]),
        ] {
            mean(&mut chooser, pages, 12, times);
        }
        assert_eq!(mean(&mut chooser, Pages::Small, 8, [10, 40, 40]), 10.0);
        assert_eq!(mean(&mut chooser, Pages::Promoted(1), 8, [40, 10, 40]), 10.0);
    }
}
