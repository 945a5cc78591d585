//! Nonblocking and persistent collectives through real shared memory, with all ranks in one thread.

use halyard_btl::sim::{Random, SimConfig};
use halyard_coll::{Error, Form, Kind};
use halyard_host::tuning::Tuning;

use crate::job::{Hosts, Job, Run, Shape, budget};
use crate::model::{Case, Combine};
use crate::results::draw_case;

/// The call at which a channel gets its segment.
const BUSY_AFTER: usize = 16;

const ON_SEGMENT: [Kind; 6] =
    [Kind::Barrier, Kind::Bcast, Kind::Reduce, Kind::Allreduce, Kind::Allgather, Kind::Alltoall];

fn job(size: usize, hosts: Hosts, is_oversubscribed: bool, seed: u64) -> Job {
    let mut job = Job::new(Shape::intra(size, hosts), SimConfig::hostile(seed));
    (job.config.segments, job.config.is_oversubscribed) = (budget(1000), is_oversubscribed);
    (job.config.shm_requests, job.needs_wakers) = (true, true);
    job
}

fn busy_job(size: usize, is_oversubscribed: bool) -> Job {
    let mut job = job(size, Hosts::One, is_oversubscribed, 1);
    (0..BUSY_AFTER).for_each(|_| drop(job.check(Case::new(Kind::Barrier, 0))));
    job
}

fn sends(job: &Job) -> Vec<u64> {
    (0..job.shape.size as u32).map(|rank| job.network.counters(rank).sends).collect()
}

fn outcomes(job: &mut Job, case_of: impl Fn(usize) -> Case) -> Vec<Option<Result<(), Error>>> {
    // Notices and deaths name no request, so a real job then advances all of them.
    job.needs_wakers = false;
    let mut runs = [job.plan(Form::Nonblocking, case_of)];
    job.finish(&mut runs);
    runs[0].iter().map(|run| run.outcome.clone()).collect()
}

#[test]
fn nonblocking_collectives_are_right_and_send_nothing_once_the_communicator_is_busy() {
    for (size, is_oversubscribed) in [(2, false), (3, true), (5, false), (5, true)] {
        let (mut job, mut random) = (busy_job(size, is_oversubscribed), Random::new(size as u64));
        let before = sends(&job);
        for kind in ON_SEGMENT {
            for count in [0, 1, 13, 600, if size == 2 { 4000 } else { 20_000 }] {
                job.check(Case { combine: Combine::Sum, ..draw_case(&mut random, job.shape, kind, count) });
            }
        }
        assert_eq!(sends(&job), before);
    }
}

#[test]
fn ranks_agree_on_the_segment_when_calls_pile_up_around_its_set_up() {
    // With a budget of 4, only two of the ranks can map a segment, so every set-up fails.
    for (seed, limit) in (0..12).zip([1000, 1000, 4].into_iter().cycle()) {
        let (mut job, mut random) =
            (job(3 + seed as usize % 2, Hosts::One, seed > 5, seed), Random::new(seed));
        job.config.segments = budget(limit);
        for _ in 0..2 {
            let mut plan = |_| {
                let kind = Kind::ALL[random.below(9) as usize];
                let case = draw_case(&mut random, job.shape, kind, 70);
                job.plan(Form::Nonblocking, |_| case)
            };
            let mut runs: Vec<_> = (0..70).map(&mut plan).collect();
            job.finish(&mut runs);
            job.assert_clean(&runs);
        }
        let before = sends(&job);
        job.check(Case::new(Kind::Allreduce, 1));
        assert_eq!(sends(&job) == before, limit > 4);
    }
}

/// Runs a persistent collective of each of `kinds` until it has a segment. Returns each rank's sends in one more run.
fn sends_of_busy_persistent(job: &mut Job, kinds: &[Kind]) -> Vec<u64> {
    let mut runs: Vec<Vec<Run>> =
        kinds.iter().map(|&kind| job.plan(Form::Persistent, |_| Case::new(kind, 40))).collect();
    let mut before = Vec::new();
    for _ in 0..=BUSY_AFTER {
        before = sends(job);
        runs.rotate_left(1);
        runs.iter_mut().for_each(|runs| job.start(runs));
        job.finish(&mut runs);
        job.assert_clean(&runs);
    }
    sends(job).into_iter().zip(before).map(|(after, before)| after - before).collect()
}

#[test]
fn a_busy_persistent_collective_sends_messages_only_between_hosts() {
    assert_eq!(sends_of_busy_persistent(&mut job(4, Hosts::One, false, 2), &ON_SEGMENT), [0; 4]);
    let across = [Kind::Barrier, Kind::Bcast, Kind::Allreduce];
    let sends = sends_of_busy_persistent(&mut job(6, Hosts::Blocks(3), false, 3), &across);
    assert_eq!(
        Vec::from_iter(sends.iter().map(|&sends| sends > 0)),
        [true, false, false, true, false, false]
    );
}

#[test]
fn a_nonblocking_sum_has_the_same_bits_through_shared_memory_as_by_messages() {
    let sums = |mut job: Job| {
        let case = |count| Case { combine: Combine::Rounding, ..Case::new(Kind::Allreduce, count) };
        [1, 5000].map(|count| job.check(case(count))[0].part.first_result.unwrap())
    };
    let sums = [busy_job(7, true), busy_job(7, false), job(7, Hosts::One, false, 1)].map(sums).concat();
    assert_eq!(sums, [sums[0]; 6]);
}

#[test]
fn requests_that_disagree_on_a_count_find_out_and_go_on() {
    for (size, kind) in [(2, Kind::Bcast), (2, Kind::Allgather), (3, Kind::Alltoall), (3, Kind::Allreduce)] {
        // The larger of each pair would go by messages, except in the allreduce.
        for counts in [[1, 2], [1, 40_000], [40_000, 1]] {
            let mut job = job(size, Hosts::One, false, 4);
            job.config.tuning = Tuning::INTEL;
            (0..BUSY_AFTER).for_each(|_| drop(job.check(Case::new(Kind::Barrier, 0))));
            let outcomes = outcomes(&mut job, |process| Case {
                is_erroneous: true,
                ..Case::new(kind, counts[usize::from(process == 1)])
            });
            assert!(matches!(outcomes[1], Some(Err(_))), "{kind:?} of {counts:?}: {outcomes:?}");
            let after = self::outcomes(&mut job, |_| Case::new(Kind::Allreduce, 9));
            assert_eq!(after, vec![Some(Ok(())); size]);
        }
    }
}

#[test]
fn every_request_ends_when_a_rank_dies_during_the_set_up_or_after() {
    for seed in 0..40 {
        let mut job = job(4, Hosts::One, false, seed);
        (1..BUSY_AFTER).for_each(|_| drop(job.check(Case::new(Kind::Barrier, 0))));
        (job.victim, job.needs_wakers) = (Some((seed as usize % 4, seed * 3)), false);
        let mut runs: Vec<_> =
            (0..60).map(|_| job.plan(Form::Nonblocking, |_| Case::new(Kind::Allreduce, 3))).collect();
        job.finish(&mut runs);
        let dead = job.dead.expect("the calls outlast the victim");
        let survivors = runs[59].iter().enumerate().filter(|&(process, _)| process != dead);
        survivors.for_each(|(_, run)| assert_eq!(run.outcome, Some(Err(Error::Lost(dead))), "seed {seed}"));
    }
}

#[test]
fn by_default_only_requests_that_lose_no_overlap_take_the_segment() {
    let mut job = job(4, Hosts::One, false, 5);
    job.config.shm_requests = false;
    for (kind, count, is_shared) in [
        (Kind::Barrier, 0, false),
        (Kind::Allreduce, 20_000, true),
        (Kind::Allreduce, 3, false),
        (Kind::Bcast, 20_000, false),
    ] {
        (0..BUSY_AFTER).for_each(|_| drop(job.check(Case::new(kind, count))));
        let before = sends(&job);
        job.check(Case::new(kind, count));
        assert_eq!(sends(&job) == before, is_shared, "{kind:?} of {count}");
    }
    assert_eq!(sends_of_busy_persistent(&mut job, &[Kind::Barrier, Kind::Allreduce]), [0; 4]);
    assert_ne!(sends_of_busy_persistent(&mut job, &[Kind::Bcast]), [0; 4]);
}
