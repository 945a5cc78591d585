//! Runs the programs on each MPI in turn, round after round, and reads their figures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use halyard_harness::{Job, Outcome};
use halyard_host::topology::usable_cpus;

use super::cases::{Case, Source};
use super::figures::{FLOOR, Figures, HALYARD};
use super::fortran;
use super::placement::Reading;
use super::programs::{self, binary, program_of};
use crate::environment::Environment;
use crate::loader::Reports;
use crate::setup::{self, Interface, Setup};
use crate::{Result, espresso, hpcc, lammps, mpi4py};

const LIMIT: Duration = Duration::from_secs(60);
/// A peer this many times slower than the best in a whole launch is not run again with that many ranks
/// or more. MPIs that spin when ranks outnumber cores would take most of the time and decide nothing.
const OUTCLASSED: f64 = 5.0;

pub struct Bench<'a> {
    setups: &'a [Setup],
    /// The cases that one launch measures.
    launches: Vec<Vec<&'a Case>>,
    directory: &'a Path,
    lammps: PathBuf,
    osu: PathBuf,
    /// Each peer that was outclassed, with how many ranks, and whether in a call. The calls are kept apart,
    /// since a peer that is slow in them may still be the best at files.
    outclassed: BTreeSet<(&'a str, usize, bool)>,
    /// The readings so far, whatever their placement.
    pub figures: Figures,
    /// Those that have a placement.
    pub readings: Vec<Reading<'a>>,
    /// What each MPI calls itself.
    pub versions: BTreeMap<String, String>,
    /// Each Fortran case or call that an MPI cannot build or run, and which of the two.
    pub left_out: BTreeMap<(&'a str, &'static str), &'static str>,
    /// Launches on Halyard that failed.
    pub failures: usize,
}

impl<'a> Bench<'a> {
    /// Builds the programs in `directory`.
    pub fn new(setups: &'a [Setup], cases: &'a [Case], directory: &'a Path) -> Result<Self> {
        programs::build(setups, cases, directory)?;
        let launch =
            |case: &Case| case.pattern().map(|_| (program_of(case), case.family(), case.ranks, case.tcp));
        let together = |a: &Case, b: &Case| launch(a).is_some() && launch(a) == launch(b);
        let needs_osu = cases.iter().any(|case| matches!(case.source, Source::Osu(_)));
        let needs_lammps = cases.iter().any(|case| case.source == Source::Lammps);
        let mut bench = Bench {
            setups,
            launches: cases.chunk_by(together).map(|cases| cases.iter().collect()).collect(),
            directory,
            lammps: if needs_lammps { lammps::binary()? } else { PathBuf::new() },
            osu: if needs_osu { setup::osu()? } else { PathBuf::new() },
            outclassed: BTreeSet::new(),
            figures: Figures::default(),
            readings: Vec::new(),
            versions: BTreeMap::new(),
            left_out: BTreeMap::new(),
            failures: 0,
        };
        let in_fortran: Vec<_> = cases.iter().filter(|case| case.is_fortran()).collect();
        for setup in setups.iter().filter(|setup| !setup.tcp && !in_fortran.is_empty()) {
            bench.prepare_fortran(setup, &in_fortran);
        }
        Ok(bench)
    }

    /// Builds the cases and tries each alone, so that one that an MPI lacks does not cost it the others.
    fn prepare_fortran(&mut self, setup: &'a Setup, cases: &[&'a Case]) {
        let program = binary(self.directory, program_of(cases[0]), setup);
        let refused = fortran::build(setup, cases, &program)
            .unwrap_or_else(|error| cases.iter().map(|&case| (case, error.to_string())).collect());
        for &case in cases {
            let (fault, details) = match refused.iter().find(|(refused, _)| refused.name == case.name) {
                Some((_, error)) => ("build", error.clone()),
                None => {
                    match self.program(setup, case).args(self.points(setup, &[case])).limit(LIMIT).run() {
                        outcome if outcome.succeeded() => continue,
                        outcome => ("run", outcome.to_string()),
                    }
                }
            };
            eprintln!("{} cannot {fault} {}: {details}", setup.name, case.name);
            self.left_out.insert((&setup.name, case.name), fault);
            self.failures += usize::from(setup.is_halyard());
        }
    }

    /// Runs every launch once on every MPI, or as many as begin before `deadline`.
    pub fn round(&mut self, round: usize, deadline: Option<Instant>) -> Result {
        self.measure_floor();
        let mut launches = self.launches.clone();
        // The two interfaces take turns to go first.
        let interfaces = launches.chunk_by_mut(|a, b| a[0].is_of_interface() && b[0].is_of_interface());
        interfaces.for_each(|launches| launches.rotate_left(round % launches.len()));
        for mut cases in launches {
            if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                break;
            }
            let case = cases[0];
            if case.is_fortran() {
                // These are compared with each other, so none is always the first in its process.
                let first = round % cases.len();
                cases.rotate_left(first);
            }
            let dropped = |name: &str| {
                self.outclassed.iter().any(|&(who, ranks, in_call)| {
                    who == name && ranks <= case.ranks && in_call == case.is_call()
                })
            };
            let mut setups: Vec<_> =
                self.setups.iter().filter(|setup| case.runs_on(setup) && !dropped(&setup.name)).collect();
            // No MPI always runs first, or always after the same one.
            let first = round % setups.len().max(1);
            setups.rotate_left(first);
            for setup in &setups {
                self.launch(setup, &cases)?;
            }
            if case.is_file() {
                self.measure_plain_calls(&cases);
            }
            for setup in setups {
                if case.ranks > usable_cpus() && self.is_outclassed(setup, &cases) {
                    self.outclassed.insert((&setup.name, case.ranks, case.is_call()));
                }
            }
        }
        Ok(())
    }

    fn is_outclassed(&self, setup: &Setup, cases: &[&Case]) -> bool {
        let ratio = |case: &Case, size| {
            Some(
                self.figures.get(case, size, &setup.name)?.median()
                    / self.figures.best_peer(case, size)?.1.median(),
            )
        };
        let ratios: Vec<_> =
            cases.iter().flat_map(|case| case.sizes.iter().filter_map(|&size| ratio(case, size))).collect();
        cases[0].pattern().is_some()
            && !setup.is_halyard()
            && 2 * ratios.iter().filter(|&&ratio| ratio > OUTCLASSED).count() > ratios.len()
    }

    fn measure_floor(&mut self) {
        let shared_memory_pair = |cases: &&Vec<&Case>| cases[0].ranks == 2 && !cases[0].tcp;
        let launches = self.launches.iter().filter(shared_memory_pair);
        let cases: Vec<&'a Case> =
            launches.flatten().copied().filter(|case| matches!(case.source, Source::Pattern(_))).collect();
        if cases.iter().any(|case| {
            matches!(case.source, Source::Pattern("latency" | "stream" | "barrier" | "allreduce"))
        }) {
            let outcome = Job::new(self.directory.join(FLOOR)).limit(LIMIT).run();
            self.read_patterns(FLOOR, &cases, &outcome.stdout, [0.0; 2]);
        }
    }

    /// The floor of the file cases. Halyard only starts the ranks.
    fn measure_plain_calls(&mut self, cases: &[&'a Case]) {
        let Some(setup) = self.setups.iter().find(|setup| setup.is_halyard() && !setup.tcp) else { return };
        let (outcome, hand_offs) =
            self.run(self.program(setup, cases[0]).arg("--plain").args(self.points(setup, cases)));
        if !outcome.succeeded() {
            eprintln!("the plain calls failed:\n{outcome}");
            self.failures += 1;
        }
        self.read_patterns(FLOOR, cases, &outcome.stdout, hand_offs);
    }

    /// Also gives the hand-off times before and after the job.
    fn run(&self, job: Job) -> (Outcome, [f64; 2]) {
        let before = self.hand_off();
        let outcome = job.limit(LIMIT).run();
        (outcome, [before, self.hand_off()])
    }

    /// Zero on a single core.
    fn hand_off(&self) -> f64 {
        let outcome = Job::new(self.directory.join(FLOOR)).arg("hand-off").limit(LIMIT).run();
        outcome.stdout.trim().parse().unwrap_or_default()
    }

    fn record(&mut self, reading: Reading<'a>) {
        self.figures.record(reading.case, reading.size, &reading.who, reading.time);
        if !reading.case.is_long() {
            self.readings.push(reading);
        }
    }

    fn launch(&mut self, setup: &'a Setup, cases: &[&'a Case]) -> Result {
        let mut cases = cases.to_vec();
        cases.retain(|case| !self.left_out.contains_key(&(setup.name.as_str(), case.name)));
        let cases = &cases[..];
        let Some(&case) = cases.first() else { return Ok(()) };
        let (job, reports) = (self.job(setup, cases)?, Reports::new()?);
        // These programs come with an MPI of their own, which they might load in place of this one.
        let is_watched =
            matches!(case.source, Source::Built(..) | Source::Rust(_) | Source::Hpcc | Source::Espresso);
        let (outcome, hand_offs) = self.run(if is_watched { reports.watch(job) } else { job });
        if !outcome.succeeded() {
            eprintln!("{} failed in {}:\n{outcome}", setup.name, case.name);
            self.failures += usize::from(setup.is_halyard());
        } else if is_watched && let Err(why) = reports.expect_only(setup).and(check_answer(case, &outcome)) {
            return Err(format!("{} does not count on {}, as {why}", case.name, setup.name).into());
        }
        let who = if setup.is_halyard() { HALYARD } else { setup.name.trim_end_matches("-tcp") };
        if case.pattern().is_some() {
            self.read_patterns(who, cases, &outcome.stdout, hand_offs);
        } else if outcome.succeeded() {
            for (size, time) in read_single(case, &outcome) {
                self.record(Reading { case, size, who: who.into(), time, hand_offs });
            }
        }
        // A call that ends the job must not cost this MPI the ones after it.
        if case.is_call()
            && let [failed, rest @ ..] = unfinished(cases, &outcome.stdout)
        {
            self.left_out.insert((&setup.name, failed.name), "run");
            return self.launch(setup, rest);
        }
        Ok(())
    }

    fn job(&self, setup: &Setup, cases: &[&Case]) -> Result<Job> {
        let case = cases[0];
        Ok(match case.source {
            Source::StartUp => self.program(setup, case),
            Source::Pattern(_) | Source::Fortran(_) | Source::File(_) | Source::Call { .. } | Source::Fft => {
                self.program(setup, case).args(self.points(setup, cases))
            }
            Source::Python(_) => {
                mpi4py::python(setup.mpiexec(case.ranks), setup, setup.interface(), &mpi4py::home()?)?
                    .arg(programs::source("python/steps.py"))
                    .args(self.points(setup, cases))
            }
            Source::Rust(_) => setup
                .mpiexec(case.ranks)
                .arg(programs::rust_binary(self.directory))
                .args(self.points(setup, cases)),
            Source::Built(interface, _) => {
                // Each starts as its users would start it.
                let launcher = match interface {
                    Interface::Mpich => setup.mpiexec(case.ranks),
                    Interface::OpenMpi => setup.mpiexec_swapping_in(interface, case.ranks)?,
                };
                let program = binary(self.directory, program_of(case), setup);
                launcher.arg(program).args(self.points(setup, cases))
            }
            Source::Osu(name) => {
                setup.mpiexec(case.ranks).arg(self.osu.join(name)).args(osu_arguments(case, name))
            }
            Source::Lammps => lammps::melt(setup.mpiexec(case.ranks).arg(&self.lammps)),
            // RandomAccess polls at each update, and so takes many times as long on ranks that share cores.
            Source::Hpcc => hpcc::job(setup, case.ranks, if case.ranks > 2 { 700 } else { 2000 })?,
            Source::Espresso => espresso::job(&Environment::debian_open_mpi()?, setup, case.ranks)?,
        })
    }

    fn program(&self, setup: &Setup, case: &Case) -> Job {
        setup.mpiexec(case.ranks).arg(binary(self.directory, program_of(case), setup))
    }

    /// The arguments of a program of `mpi-tests/bench`: the time for each figure, and the figures.
    fn points(&self, setup: &Setup, cases: &[&Case]) -> Vec<String> {
        // Ranks that share cores need several of the scheduler's time slices.
        let milliseconds = match (cases[0].is_file(), cases[0].ranks > usable_cpus()) {
            _ if cases[0].source == Source::Fft => 1000,
            // A difference of a few nanoseconds must show.
            (false, false) if cases[0].is_fortran() || cases[0].is_of_interface() => 30,
            (false, false) => 8,
            // There are so many calls that a round would take too long.
            (false, true) if cases[0].is_call() => 30,
            (false, true) => 60,
            (true, false) => 20,
            (true, true) => 30,
        };
        let mut arguments = vec![milliseconds.to_string()];
        for case in cases {
            let sizes = case.sizes.iter().filter(|&&size| !self.is_hopeless(setup, case, size, milliseconds));
            arguments.extend(sizes.filter_map(|size| Some(format!("{}:{size}", case.pattern()?))));
        }
        arguments
    }

    /// Whether a peer was outclassed at a file figure in its first round, and overran the time with each step.
    fn is_hopeless(&self, setup: &Setup, case: &Case, size: usize, milliseconds: u32) -> bool {
        let both = self.figures.get(case, size, &setup.name).zip(self.figures.best_peer(case, size));
        both.is_some_and(|(theirs, (_, best))| {
            let bound = (OUTCLASSED * best.median()).max(1e3 * f64::from(milliseconds));
            case.is_file() && !setup.is_halyard() && theirs.rounds() == 1 && theirs.median() > bound
        })
    }

    /// A line with no hand-off times of its own gets those from `around` the launch.
    fn read_patterns(&mut self, who: &str, cases: &[&'a Case], output: &str, around: [f64; 2]) {
        for line in output.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["#", ..] if who == FLOOR => {}
                ["#", ref version @ ..] => drop(self.versions.insert(who.into(), version.join(" "))),
                [pattern, size, time, ref own @ ..] => {
                    let own: Vec<f64> = own.iter().filter_map(|time| time.parse().ok()).collect();
                    let hand_offs = own.try_into().unwrap_or(around);
                    let case = cases.iter().find(|case| case.pattern() == Some(pattern));
                    if let (Some(case), Ok(size), Ok(time)) = (case, size.parse(), time.parse()) {
                        self.record(Reading { case, size, who: who.into(), time, hand_offs });
                    }
                }
                _ => {}
            }
        }
    }
}

/// The cases from the first on that lacks a figure in `output`.
fn unfinished<'c, 'a>(cases: &'c [&'a Case], output: &str) -> &'c [&'a Case] {
    let figures =
        |case: &Case| output.lines().filter(|line| line.split(' ').next() == case.pattern()).count();
    &cases[cases.iter().take_while(|case| figures(case) >= case.sizes.len()).count()..]
}

fn check_answer(case: &Case, outcome: &Outcome) -> Result {
    let is_right = match case.source {
        Source::Hpcc => hpcc::is_right(&outcome.stdout, case.ranks),
        Source::Espresso => espresso::is_right(&outcome.stdout, case.ranks),
        _ => true,
    };
    if is_right { Ok(()) } else { Err(format!("its answer is wrong:\n{outcome}").into()) }
}

/// Sizes go up by the largest factor that visits all of the case's, with fewer iterations as they grow.
fn osu_arguments(case: &Case, program: &str) -> Vec<String> {
    let (first, last) = (case.sizes[0].max(1), case.sizes[case.sizes.len() - 1].max(1));
    // The collectives hold the size in an int, and never end if the step past the last overflows it.
    let has_room = program.contains("bw") || program == "osu_latency" || last * (last / first) < 1 << 31;
    let factor = if case.sizes.len() == 2 && has_room { (last / first).max(2) } else { 2 };
    let (iterations, warm_up) = match (program.contains("bw"), case.ranks > 2 || case.tcp) {
        (true, false) => ("8192:2000:3", "8192:100:3"),
        (true, true) => ("8192:100:3", "8192:10:1"),
        (false, false) => ("16384:4000:60", "16384:200:250"),
        (false, true) => ("16384:1000:20", "16384:50:3"),
    };
    ["-i", iterations, "-x", warm_up, "-m", &format!("{first}:{last}:{factor}")].map(String::from).to_vec()
}

/// The sizes and times of a launch that measures one case.
fn read_single(case: &Case, outcome: &Outcome) -> Vec<(usize, f64)> {
    let osu_row = |program, line: &str| {
        let numbers: Vec<f64> =
            line.split_whitespace().map(str::parse).collect::<std::result::Result<_, _>>().ok()?;
        match (program, &numbers[..]) {
            ("osu_barrier", &[time]) => Some((0, time)),
            ("osu_mbw_mr", &[size, _, per_second]) => Some((size as usize, 1e6 / per_second)),
            ("osu_bw", &[size, megabytes_per_second]) => Some((size as usize, size / megabytes_per_second)),
            (_, &[size, time]) => Some((size as usize, time)),
            _ => None,
        }
    };
    match case.source {
        Source::Osu(program) => outcome.stdout.lines().filter_map(|line| osu_row(program, line)).collect(),
        Source::Lammps => {
            lammps::seconds(&outcome.stdout).map(|seconds| (0, seconds * 1e6)).into_iter().collect()
        }
        Source::Espresso => {
            espresso::seconds(&outcome.stdout).map(|seconds| (0, seconds * 1e6)).into_iter().collect()
        }
        _ => vec![(0, outcome.elapsed.as_secs_f64() * 1e6)],
    }
}
