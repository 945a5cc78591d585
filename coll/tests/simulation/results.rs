//! Every collective gives the model's result, whichever algorithm its sizes choose.

use halyard_btl::sim::{Random, SimConfig};
use halyard_coll::{Form, Kind};

use crate::job::{Hosts, Job, Shape};
use crate::model::{Case, Combine};

const HOSTS: [Hosts; 4] = [Hosts::One, Hosts::Blocks(1), Hosts::Blocks(3), Hosts::Cyclic(2)];

/// A case of this kind and count, with everything else drawn.
pub fn draw_case(random: &mut Random, shape: Shape, kind: Kind, count: usize) -> Case {
    Case {
        root: random.below(shape.size as u64) as usize,
        in_place: random.below(2) == 0,
        has_gaps: random.below(3) == 0,
        combine: random.pick(&[Combine::Sum, Combine::Compose]),
        ..Case::new(kind, count)
    }
}

fn check_every_kind(shape: Shape, counts: &[usize], config: SimConfig) {
    let (mut job, mut random) = (Job::new(shape, config), Random::new(config.seed));
    for &count in counts {
        for &kind in Kind::ALL {
            let case = draw_case(&mut random, shape, kind, count);
            if case.suits(shape) {
                job.check(case);
            }
        }
    }
}

#[test]
fn every_collective_is_right_at_awkward_sizes_on_any_spread_of_hosts() {
    for size in [1, 2, 3, 4, 5, 7, 12] {
        for (seed, hosts) in (size as u64 * 10..).zip(HOSTS) {
            check_every_kind(
                Shape::intra(size, hosts),
                &[0, 1, 1, 7, 33, 33, 300, 2100],
                SimConfig::hostile(seed),
            );
        }
    }
}

#[test]
fn every_collective_is_right_between_groups_of_unequal_size() {
    for (size, split) in [(2, 1), (3, 1), (5, 3), (12, 10), (19, 9)] {
        for (seed, hosts) in (size as u64 * 10..).zip(HOSTS) {
            check_every_kind(Shape { size, split, hosts }, &[0, 1, 5, 300], SimConfig::hostile(seed));
        }
    }
}

#[test]
fn the_algorithms_for_large_messages_are_right_in_place_and_with_gaps() {
    use Kind::*;
    let counts =
        [(Bcast, 33_001), (Reduce, 9001), (Allreduce, 25_001), (Allgather, 4100), (Allgatherv, 9000)];
    let more = [(Alltoall, 4100), (ReduceScatterBlock, 2100), (ReduceScatter, 4100)];
    for (size, hosts) in [
        (3, Hosts::One),
        (5, Hosts::One),
        (7, Hosts::Cyclic(3)),
        (12, Hosts::Blocks(1)),
        (12, Hosts::Blocks(5)),
    ] {
        let mut job = Job::new(Shape::intra(size, hosts), SimConfig::calm());
        let scans = [Scan, Exscan].into_iter().filter(|_| size <= 5).map(|kind| (kind, 8200 * size));
        for (kind, count) in counts.into_iter().chain(more).chain(scans) {
            let case = Case { root: size - 2, ..Case::new(kind, count) };
            job.check(Case { has_gaps: true, combine: Combine::Compose, ..case });
            job.check(Case {
                in_place: true,
                combine: if size == 5 { Combine::Compose } else { Combine::Sum },
                ..case
            });
        }
    }
}

#[test]
fn a_sum_has_the_same_bits_on_every_rank_by_every_algorithm() {
    for size in [3, 5, 7, 12] {
        for hosts in HOSTS {
            let mut sums = Vec::new();
            for (seed, count) in (0..).zip([1, 2100, 25_000]) {
                let mut job = Job::new(
                    Shape::intra(size, hosts),
                    SimConfig { seed, max_delay: 5, ..SimConfig::calm() },
                );
                for (kind, root) in [(Kind::Allreduce, 0), (Kind::Reduce, 1), (Kind::Reduce, size - 1)] {
                    let runs = job.check(Case { root, combine: Combine::Rounding, ..Case::new(kind, count) });
                    sums.extend(runs.iter().filter_map(|run| run.part.first_result));
                }
            }
            assert_eq!(sums, vec![sums[0]; 3 * (size + 2)], "{size} ranks on {hosts:?}");
        }
    }
}

#[test]
fn persistent_collectives_run_again_and_side_by_side() {
    let mut job = Job::new(Shape::intra(12, Hosts::Blocks(5)), SimConfig::hostile(3));
    job.config.strict = true;
    let mut runs: Vec<_> =
        Kind::ALL.iter().map(|&kind| job.plan(Form::Persistent, |_| Case::new(kind, 9))).collect();
    for _ in 0..3 {
        job.finish(&mut runs);
        job.assert_clean(&runs);
        runs.reverse();
        runs.iter_mut().for_each(|runs| job.start(runs));
    }
}
