//! `cargo xtask soak`: many small jobs that lose ranks, and many correct ones that pause and are stopped.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use halyard_harness::{Job, Mpi, Outcome};
use lexopt::Arg::{Long, Value};
use lexopt::{Parser, ValueExt};

use crate::Result;

pub const HELP: &str = "\
usage: cargo xtask soak [OPTION]... [kills|pauses]...

Runs small jobs of mixed traffic, half over shm and half over tcp, and checks their data.
  kills     a random rank is killed at a random moment: the job must end naming it or, in half
            of the jobs, recover under --keep-going
  pauses    ranks sleep and processes are stopped at random: no job may be taken for a deadlock

  --jobs N      how many of each kind (default 1000)
  --first SEED  the first job's seed (default 0), which fixes its traffic and its victims";

const LIMIT: Duration = Duration::from_secs(60);
/// So many failures are shown before the run is given up.
const MAX_FAILURES: usize = 5;

/// Runs one job, and returns what went wrong in it.
type Trial = fn(&Path, u32) -> (Option<&'static str>, Outcome);

pub fn run(mut parser: Parser) -> Result {
    const KINDS: [(&str, Trial); 2] = [("kills", kill), ("pauses", pause)];
    let (mut jobs, mut first, mut kinds) = (1000u32, 0u32, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Long("jobs") => jobs = parser.value()?.parse()?,
            Long("first") => first = parser.value()?.parse()?,
            Value(ref name) => {
                kinds.push(*KINDS.iter().find(|(kind, _)| name == kind).ok_or(argument.clone().unexpected())?)
            }
            _ => return Err(argument.unexpected().into()),
        }
    }
    let program = Mpi::under_test().compile_with("probes/soak.c", &["-O2"]);
    let mut failures = 0;
    for (name, trial) in if kinds.is_empty() { KINDS.to_vec() } else { kinds } {
        let (began, before) = (Instant::now(), failures);
        for seed in first..first.saturating_add(jobs) {
            let (Some(problem), outcome) = trial(&program, seed) else { continue };
            println!("{name}, seed {seed}: {problem}\n{outcome}");
            failures += 1;
            if failures == MAX_FAILURES {
                return Err(format!("gave up after {failures} failures").into());
            }
        }
        println!("{name}: {jobs} jobs, {} failed, {:.0} s", failures - before, began.elapsed().as_secs_f64());
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} jobs failed").into()) }
}

/// The launcher looks for a deadlock after 2 ms, so that every pause puts its judgement to the test.
fn job(program: &Path, seed: u32, options: &[&str], mode: &str) -> Job {
    let job = Mpi::under_test().mpiexec(3 + seed as usize / 4 % 3).limit(LIMIT);
    job.env("HALYARD_BTL", if seed.is_multiple_of(2) { "self,shm" } else { "self,tcp" })
        .env("HALYARD_TCP_INTERFACES", "lo")
        .env("HALYARD_DEADLOCK_DELAY", "0.002")
        .args(options)
        .arg(program)
        .args([mode, &seed.to_string()])
}

fn judge(outcome: Outcome, must_finish: bool, must_name_victim: bool) -> (Option<&'static str>, Outcome) {
    let problems = [
        (outcome.status.is_none(), "it hung"),
        (outcome.says("mpiexec: deadlock"), "it was ended as a deadlock"),
        (outcome.says(", want "), "it got wrong data, or a wrong error"),
        (!outcome.leftovers.is_empty(), "it left something behind"),
        (must_finish && !(outcome.succeeded() && outcome.stdout == "ok\n"), "it did not finish"),
        (!must_finish && outcome.succeeded(), "it claimed success"),
        (must_name_victim && !outcome.says("was killed by SIGKILL"), "it did not name the dead rank"),
    ];
    (problems.into_iter().find_map(|(holds, problem)| holds.then_some(problem)), outcome)
}

fn kill(program: &Path, seed: u32) -> (Option<&'static str>, Outcome) {
    let recovers = (seed / 2).is_multiple_of(2);
    let (options, mode): (&[_], _) = if recovers { (&["--keep-going"], "survive") } else { (&[], "die") };
    judge(job(program, seed, options, mode).run(), recovers, true)
}

/// Stops ranks, the helper and the launcher alike.
fn pause(program: &Path, seed: u32) -> (Option<&'static str>, Outcome) {
    let job = job(program, seed, &[], "pause").spawn();
    let mut state = u64::from(seed);
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound.max(1) as u64
    };
    for _ in 0..3 {
        sleep(Duration::from_millis(below(20)));
        let processes = job.processes();
        if let Some(&process) = processes.get(below(processes.len()) as usize)
            && job.signal(process, libc::SIGSTOP)
        {
            sleep(Duration::from_millis(below(25)));
            job.signal(process, libc::SIGCONT);
        }
    }
    judge(job.finish(), true, false)
}
