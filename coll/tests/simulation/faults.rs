//! Deaths and disagreements end a collective with an error, never with a hang or a wrong result.

use std::panic::catch_unwind;

use halyard_btl::sim::{Random, SimConfig};
use halyard_coll::{Error, Form, Kind, Members};

use crate::job::{Hosts, Job, Run, Shape, View};
use crate::model::{Case, Combine};
use crate::results::draw_case;

/// Two collectives at once on a hostile network. In one run of three, a rank dies at some point.
fn run_seed(seed: u64) {
    let mut random = Random::new(seed);
    let size = random.pick(&[2, 3, 3, 4, 5, 5, 7, 9, 12]);
    let split = if random.below(5) == 0 { 1 + random.below(size as u64 - 1) as usize } else { size };
    let hosts = random.pick(&[Hosts::One, Hosts::Blocks(1), Hosts::Blocks(2), Hosts::Cyclic(3)]);
    let shape = Shape { size, split, hosts };
    let mut job = Job::new(shape, SimConfig::hostile(seed));
    job.config.strict = random.below(10) == 0;
    if random.below(3) == 0 {
        job.victim = Some((random.below(size as u64) as usize, random.below(20 * size as u64)));
    }
    let mut runs = Vec::new();
    while runs.len() < 2 {
        let count = if size <= 5 && random.below(6) == 0 { 2100 } else { random.pick(&[0, 1, 3, 40]) };
        let kind = random.pick(Kind::ALL);
        let case = draw_case(&mut random, shape, kind, count);
        if case.suits(shape) {
            runs.push(job.plan(Form::Nonblocking, |_| case));
        }
    }
    job.finish(&mut runs);
    let Some(dead) = job.dead else { return job.assert_clean(&runs) };
    for (process, run) in runs.iter().flat_map(|runs| runs.iter().enumerate()) {
        match &run.outcome {
            Some(Err(Error::Lost(member))) => assert_eq!(View(shape, process).peer(*member).index(), dead),
            Some(Err(error)) => panic!("process {process} did not blame process {dead}: {error}"),
            Some(Ok(())) | None => {}
        }
    }
}

#[test]
fn seeded_schedules_with_delays_refusals_and_deaths_end_well() {
    let seeds = std::env::var("SIM_SEEDS").unwrap_or("0..3000".into());
    let (first, end) = seeds.split_once("..").expect("SIM_SEEDS reads FIRST..END");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        assert!(catch_unwind(|| run_seed(seed)).is_ok(), "replay this with SIM_SEEDS={seed}..{}", seed + 1);
    }
}

fn errors(runs: &[Run]) -> Vec<&Error> {
    runs.iter().filter_map(|run| run.outcome.as_ref()?.as_ref().err()).collect()
}

#[test]
fn every_survivor_of_an_allreduce_names_the_rank_that_never_came() {
    for count in [1, 2100, 30_000] {
        let mut job = Job::new(Shape::intra(12, Hosts::Blocks(4)), SimConfig::hostile(count as u64));
        job.victim = Some((6, 0));
        let mut runs = [job.plan(Form::Nonblocking, |_| Case::new(Kind::Allreduce, count))];
        job.finish(&mut runs);
        assert_eq!(errors(&runs[0]), [&Error::Lost(6); 11]);
    }
}

#[test]
fn a_rank_with_another_count_causes_an_error_even_if_it_chose_another_algorithm() {
    use Kind::*;
    for kind in [Bcast, Gather, Scatter, Allgather, Alltoall, Reduce, Allreduce, ReduceScatterBlock, Scan] {
        let across_algorithms =
            matches!(kind, Bcast | Allreduce | Reduce).then_some([(40_000, 2), (2, 40_000)]);
        for (usual, odd) in
            [(4, 2), (2, 4), (1500, 1100)].into_iter().chain(across_algorithms.into_iter().flatten())
        {
            // Room to spare for a block is no error.
            if matches!((kind, odd < usual), (Gather, true) | (Scatter, false)) {
                continue;
            }
            let mut job = Job::new(Shape::intra(8, Hosts::One), SimConfig::hostile(usual as u64));
            let case = |process| Case {
                is_erroneous: true,
                ..Case::new(kind, if process == 2 { odd } else { usual })
            };
            let mut runs = [job.plan(Form::Nonblocking, case)];
            job.finish(&mut runs);
            assert!(
                errors(&runs[0]).iter().any(|error| matches!(error, Error::Length { .. })),
                "{kind:?} {usual} {odd}"
            );
            let mut next = [job.plan(Form::Nonblocking, |_| Case::new(kind, 3))];
            job.finish(&mut next);
            assert!(errors(&next[0]).is_empty(), "{kind:?} spoiled the next collective");
        }
    }
}

#[test]
fn strict_mode_shows_every_rank_how_two_calls_differ() {
    let usual = Case::new(Kind::Reduce, 2);
    for (odd, text) in [
        (Case { kind: Kind::Barrier, ..usual }, "MPI_Ibarrier;"),
        (Case { root: 1, ..usual }, "MPI_Ireduce (16 bytes, MPI_SUM, root 1)"),
        (Case { count: 3, ..usual }, "MPI_Ireduce (24 bytes, MPI_SUM, root 0)"),
        (Case { combine: Combine::Compose, ..usual }, "MPI_Ireduce (16 bytes, a user operation, root 0)"),
    ] {
        let mut job = Job::new(Shape::intra(7, Hosts::One), SimConfig::hostile(1));
        job.config.strict = true;
        let mut runs = [job.plan(Form::Nonblocking, |process| if process == 6 { odd } else { usual })];
        job.finish(&mut runs);
        let messages: Vec<_> = errors(&runs[0]).iter().map(ToString::to_string).collect();
        assert_eq!(messages, vec![messages[0].clone(); 7]);
        assert!(
            messages[0].contains(&format!(
                "called MPI_Ireduce (16 bytes, MPI_SUM, root 0) but rank 6 called {text}"
            )),
            "{messages:?}"
        );
    }
}
