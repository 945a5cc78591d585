//! Keeps figures apart that were measured with the cores at different distances.
//!
//! A hypervisor may move two virtual cores onto one cache or apart, for seconds at a time. That changes
//! a figure more than the choice of MPI does, so only readings from the same placement are compared.

use std::collections::BTreeMap;

use super::cases::Case;
use super::figures::{FLOOR, Figures};

/// Cores are far apart if a hand-off takes this many times as long as the run's quick ones.
const FAR: f64 = 2.5;

/// One time, in microseconds.
pub struct Reading<'a> {
    pub case: &'a Case,
    pub size: usize,
    pub who: String,
    pub time: f64,
    /// What a cache line took from core to core, just before and just after.
    pub hand_offs: [f64; 2],
}

/// The figures that were measured with the cores at about one distance.
pub struct Placement {
    pub name: &'static str,
    /// The median time of a cache line from core to core.
    pub hand_off: f64,
    pub figures: Figures,
}

/// The placements that occurred, the nearer first. A reading during which the cores moved is in neither.
pub fn sort(readings: &[Reading<'_>]) -> Vec<Placement> {
    let quick = quantile(readings.iter(), 0.1);
    let placement = |(name, is_far)| {
        let belongs =
            |reading: &&Reading<'_>| reading.hand_offs.iter().all(|&time| (time > FAR * quick) == is_far);
        let chosen: Vec<_> = readings.iter().filter(belongs).collect();
        let mut figures = Figures::default();
        let complete: Vec<_> = complete(&chosen, readings).collect();
        for reading in &complete {
            figures.record(reading.case, reading.size, &reading.who, reading.time);
        }
        let hand_off = quantile(complete.iter().copied(), 0.5);
        (!complete.is_empty()).then_some(Placement { name, hand_off, figures })
    };
    [("near", false), ("far", true)].into_iter().filter_map(placement).collect()
}

/// Those of `chosen` at which no MPI is absent, since it might be the best. One that ran once was outclassed.
fn complete<'r, 'a>(
    chosen: &[&'r Reading<'a>],
    all: &'r [Reading<'a>],
) -> impl Iterator<Item = &'r Reading<'a>> {
    let key = |reading: &'r Reading<'a>| (reading.case.name, reading.size, reading.who.as_str());
    let mut absent = BTreeMap::<_, usize>::new();
    all.iter().filter(|reading| reading.who != FLOOR).for_each(|r| *absent.entry(key(r)).or_default() += 1);
    for reading in chosen {
        absent.remove(&key(reading));
    }
    absent.retain(|_, runs| *runs > 1);
    chosen.iter().copied().filter(move |reading| {
        !absent.keys().any(|&(name, size, _)| (name, size) == (reading.case.name, reading.size))
    })
}

fn quantile<'r, 'a: 'r>(readings: impl Iterator<Item = &'r Reading<'a>>, share: f64) -> f64 {
    let mut times: Vec<f64> = readings.flat_map(|reading| reading.hand_offs).collect();
    times.sort_by(f64::total_cmp);
    times.get((times.len() as f64 * share) as usize).copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::figures::HALYARD;
    use super::*;

    const NEAR: [f64; 2] = [0.06, 0.07];
    const APART: [f64; 2] = [0.3, 0.3];

    fn ratios(entries: &[(&str, f64, [f64; 2])]) -> Vec<(&'static str, f64)> {
        let case = &super::super::cases::all()[0];
        let reading = |&(who, time, hand_offs): &(&str, _, _)| Reading {
            case,
            size: 8,
            who: who.into(),
            time,
            hand_offs,
        };
        let placements = sort(&entries.iter().map(reading).collect::<Vec<_>>());
        placements.iter().map(|place| (place.name, place.figures.contest(case, 8).unwrap().ratio)).collect()
    }

    #[test]
    fn like_is_compared_with_like_and_a_move_spoils_a_reading() {
        let entries = [
            (HALYARD, 1.0, NEAR),
            (HALYARD, 6.0, APART),
            (HALYARD, 99.0, [0.06, 0.3]),
            ("a", 2.0, NEAR),
            ("a", 4.0, APART),
        ];
        assert_eq!(ratios(&entries), [("near", 0.5), ("far", 1.5)]);
    }

    #[test]
    fn there_is_no_ratio_where_a_peer_is_absent() {
        let entries = [
            (HALYARD, 1.0, NEAR),
            (HALYARD, 6.0, APART),
            ("a", 4.0, NEAR),
            ("a", 12.0, APART),
            ("b", 2.0, NEAR),
            ("b", 2.0, NEAR),
        ];
        assert_eq!(ratios(&entries), [("near", 0.5)]);
    }
}
