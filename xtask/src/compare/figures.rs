//! Measurements, and what they say about Halyard against the best peer.

use std::collections::BTreeMap;

use super::cases::{Case, USUAL_TARGET};

/// The name under which Halyard's figures are kept, over either transport.
pub const HALYARD: &str = "halyard";
/// The name under which the hardware's own limits are kept.
pub const FLOOR: &str = "floor";
/// A target below the floor is met within this factor of the floor.
const FLOOR_MARGIN: f64 = 1.15;

/// One figure's times, a round each, in ascending order. Never empty.
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn median(&self) -> f64 {
        (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0
    }

    /// The median distance from the median, as a share of it.
    pub fn spread(&self) -> f64 {
        let median = self.median();
        let mut distances: Vec<_> = self.0.iter().map(|time| (time - median).abs() / median).collect();
        distances.sort_by(f64::total_cmp);
        Samples(distances).median()
    }

    pub fn rounds(&self) -> usize {
        self.0.len()
    }

    fn fastest(&self) -> f64 {
        self.0[0]
    }

    fn slowest(&self) -> f64 {
        self.0[self.0.len() - 1]
    }
}

/// Everything measured so far.
#[derive(Default)]
pub struct Figures {
    times: BTreeMap<(&'static str, usize), BTreeMap<String, Samples>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Met,
    /// The target is below the floor, and Halyard is close to the floor.
    AtFloor,
    /// Missed by less than the spread between rounds.
    Close,
    Missed,
}

/// Halyard against the best peer, at one size of one case.
pub struct Contest<'a> {
    pub best_peer: &'a str,
    pub ratio: f64,
    pub target: f64,
    pub verdict: Verdict,
}

impl Figures {
    pub fn record(&mut self, case: &Case, size: usize, who: &str, microseconds: f64) {
        let Samples(times) =
            self.times.entry((case.name, size)).or_default().entry(who.into()).or_insert(Samples(vec![]));
        times.insert(times.partition_point(|&time| time < microseconds), microseconds);
    }

    pub fn get(&self, case: &Case, size: usize, who: &str) -> Option<&Samples> {
        self.times.get(&(case.name, size))?.get(who)
    }

    pub fn best_peer(&self, case: &Case, size: usize) -> Option<(&str, &Samples)> {
        let peers = self
            .times
            .get(&(case.name, size))?
            .iter()
            .filter(|(who, _)| ![HALYARD, FLOOR].contains(&who.as_str()));
        peers
            .min_by(|a, b| a.1.median().total_cmp(&b.1.median()))
            .map(|(who, samples)| (who.as_str(), samples))
    }

    pub fn contest(&self, case: &Case, size: usize) -> Option<Contest<'_>> {
        let (ours, (best_peer, theirs)) = (self.get(case, size, HALYARD)?, self.best_peer(case, size)?);
        let floor = self.get(case, size, FLOOR).map_or(0.0, Samples::median);
        let (ratio, mut target) = (ours.median() / theirs.median(), case.target(size));
        if let Some((_, factor)) = case.floor_target.filter(|&(bytes, _)| bytes == size && floor > 0.0) {
            target = target.min(factor * floor / theirs.median());
        }
        let verdict = if ratio <= target {
            Verdict::Met
        } else if target * theirs.median() < floor && ours.median() <= FLOOR_MARGIN * floor {
            Verdict::AtFloor
        } else if ratio <= target * (1.0 + ours.spread() + theirs.spread()) {
            Verdict::Close
        } else {
            Verdict::Missed
        };
        Some(Contest { best_peer, ratio, target, verdict })
    }

    /// Sizes at which Halyard was slower, in every round, than it ever was at some larger size.
    pub fn inversions(&self, case: &Case) -> Vec<(usize, usize)> {
        let measured: Vec<_> =
            case.sizes.iter().filter_map(|&size| Some((size, self.get(case, size, HALYARD)?))).collect();
        let overtaken = |&(size, samples): &(usize, &Samples)| {
            let faster = |(larger, other): &&(usize, &Samples)| {
                *larger > size && other.slowest() * USUAL_TARGET < samples.fastest()
            };
            Some((size, measured.iter().find(faster)?.0))
        };
        measured.iter().filter_map(overtaken).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Latency, whose target at 8 bytes is 0.7.
    fn latency() -> Case {
        super::super::cases::all().swap_remove(0)
    }

    fn figures(entries: &[(usize, &str, &[f64])]) -> Figures {
        let mut figures = Figures::default();
        for &(size, who, times) in entries {
            times.iter().for_each(|&time| figures.record(&latency(), size, who, time));
        }
        figures
    }

    #[test]
    fn the_ratio_is_of_medians_and_against_the_fastest_peer() {
        let figures = figures(&[
            (8, HALYARD, &[9.0, 1.0, 2.0]),
            (8, "a", &[1.0, 9.0, 8.0]),
            (8, "b", &[5.0, 3.0]),
            (8, FLOOR, &[0.1]),
        ]);
        let contest = figures.contest(&latency(), 8).unwrap();
        assert_eq!((contest.best_peer, contest.ratio, contest.verdict), ("b", 0.5, Verdict::Met));
    }

    #[test]
    fn the_floor_excuses_only_a_target_that_lies_below_it() {
        let verdict = |floor| {
            let figures = figures(&[(8, HALYARD, &[0.78]), (8, "a", &[1.0]), (8, FLOOR, &[floor])]);
            figures.contest(&latency(), 8).unwrap().verdict
        };
        assert_eq!([verdict(0.71), verdict(0.69)], [Verdict::AtFloor, Verdict::Missed]);
    }

    #[test]
    fn a_target_can_be_a_multiple_of_the_floor() {
        let case = Case { floor_target: Some((8, 1.25)), ..latency() };
        let figures = figures(&[(8, HALYARD, &[2.6]), (8, "a", &[4.0]), (8, FLOOR, &[2.0])]);
        let contest = figures.contest(&case, 8).unwrap();
        assert_eq!((contest.target, contest.verdict), (0.625, Verdict::Missed));
    }

    #[test]
    fn a_size_is_inverted_only_if_a_larger_one_wins_every_round() {
        let figures =
            figures(&[(8, HALYARD, &[2.0, 3.0]), (32, HALYARD, &[1.0, 2.5]), (64, HALYARD, &[1.0, 1.5])]);
        assert_eq!(figures.inversions(&latency()), [(8, 64)]);
    }
}
