//! `cargo xtask outside`: other people's programs and suites, unmodified, as judges of Halyard.
//!
//! - `osu`: the OSU benchmarks.
//! - `ready_built`: Intel's benchmarks, NetPIPE and the testers of ScaLAPACK and the BLACS.
//! - `melt`: LAMMPS, against a peer.
//! - `mpi_crate`: the examples of the `mpi` crate.
//! - `mpi4py`: its own tests, and its process pool.
//! - `h5py`: parallel HDF5.
//! - `libraries`: netCDF, PnetCDF and PETSc.
//! - `open_mpi`: programs that were built for Open MPI.
//! - `surroundings`: other MPIs' launchers, mixed jobs, and build systems.

mod h5py;
mod libraries;
mod melt;
mod mpi4py;
mod mpi_crate;
mod open_mpi;
mod osu;
mod ready_built;
mod surroundings;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use halyard_harness::{Job, Outcome, install, target_directory};
use lexopt::Arg::{Long, Value};
use lexopt::{Parser, ValueExt};

use crate::environment::Environment;
use crate::loader::Reports;
use crate::setup::{Interface, Setup};
use crate::{Result, table};

pub const HELP: &str = "\
usage: cargo xtask outside [OPTION]... [SUITE]...

Runs other people's programs on Halyard and prints a table. Programs are fetched on first use.
Suites: osu imb netpipe scalapack lammps mpi-crate mpi4py h5py netcdf petsc launchers
        build-systems openmpi-debian openmpi-conda mpi4py-openmpi mixed (default: all)

  --only TEXT      only the runs whose label holds TEXT, such as osu_bw or \"-n 2\"
  --prefix DIR     use this installation of Halyard instead of building one
  --peer NAME      run on mpich, mvapich, intel or openmpi instead, to check a program";

type Suite = fn(&mut Runner) -> Result;

const SUITES: [(&str, Suite); 16] = [
    ("osu", osu::run),
    ("imb", ready_built::imb),
    ("netpipe", ready_built::netpipe),
    ("scalapack", ready_built::scalapack),
    ("lammps", melt::run),
    ("mpi-crate", mpi_crate::run),
    ("mpi4py", |runner| mpi4py::run(runner, Interface::Mpich)),
    ("h5py", h5py::run),
    ("netcdf", libraries::netcdf),
    ("petsc", libraries::petsc),
    ("launchers", surroundings::launchers),
    ("build-systems", surroundings::build_systems),
    ("openmpi-debian", open_mpi::debian),
    ("openmpi-conda", open_mpi::conda),
    ("mpi4py-openmpi", |runner| mpi4py::run(runner, Interface::OpenMpi)),
    ("mixed", surroundings::mixed),
];

pub fn run(mut parser: Parser) -> Result {
    let (mut only, mut prefix, mut peer, mut names) = (String::new(), None, None, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Long("only") => only = parser.value()?.string()?,
            Long("prefix") => prefix = Some(PathBuf::from(parser.value()?)),
            Long("peer") => peer = Some(parser.value()?.string()?),
            Value(name) if SUITES.iter().any(|(suite, _)| name == *suite) => names.push(name),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let (setup, tcp) = match peer {
        Some(name) => (Setup::peer(&name)?, None),
        None => {
            let prefix = prefix.map_or_else(|| install("release", false), Ok)?;
            (Setup::halyard(&prefix, false)?, Some(Setup::halyard(&prefix, true)?))
        }
    };
    let logs = target_directory().join("outside").join(&setup.name);
    fs::create_dir_all(&logs)?;

    let mut runner = Runner { setup, tcp, only, logs, rows: Vec::new() };
    for (name, suite) in SUITES.iter().filter(|(name, _)| names.is_empty() || names.contains(&name.into())) {
        if let Err(error) = suite(&mut runner) {
            eprintln!("{name}: {error}");
            runner.row(name).failed.push("could not be set up".into());
        }
    }
    runner.report()
}

/// Runs jobs and keeps the score.
struct Runner {
    setup: Setup,
    /// The same MPI over TCP, if it is Halyard.
    tcp: Option<Setup>,
    only: String,
    logs: PathBuf,
    rows: Vec<Row>,
}

#[derive(Default)]
struct Row {
    name: String,
    passed: usize,
    failed: Vec<String>,
    notes: Vec<String>,
    elapsed: Duration,
}

impl Runner {
    fn row(&mut self, name: &str) -> &mut Row {
        let index = self.rows.iter().position(|row| row.name == name).unwrap_or_else(|| {
            self.rows.push(Row { name: name.into(), ..Row::default() });
            self.rows.len() - 1
        });
        &mut self.rows[index]
    }

    fn wants(&self, label: &str) -> bool {
        label.contains(&self.only)
    }

    /// Runs `job`, which passes if it succeeds and `accepts` its output. Its output is kept as a log.
    fn check(&mut self, row: &str, label: &str, job: Job, accepts: impl FnOnce(&Outcome) -> bool) -> Result {
        if !self.wants(label) {
            return Ok(());
        }
        let started = Instant::now();
        let outcome = job.run();
        let log = self.logs.join(label.replace(' ', "_").replace('\'', "") + ".log");
        fs::write(&log, outcome.to_string())?;
        let tidy = outcome.leftovers.is_empty() || !self.setup.is_halyard();
        let row = self.row(row);
        row.elapsed += started.elapsed();
        if accepts(&outcome) && outcome.succeeded() && tidy {
            row.passed += 1;
        } else {
            eprintln!("{label} failed; see {}", log.display());
            row.failed.push(label.into());
        }
        Ok(())
    }

    /// [`Runner::check`], but on Halyard the job must load no library of another MPI.
    fn check_watching(
        &mut self,
        row: &str,
        label: &str,
        job: Job,
        accepts: impl FnOnce(&Outcome, &Reports) -> bool,
    ) -> Result {
        let (setup, reports) = (self.setup.clone(), Reports::new()?);
        let is_ours = || reports.expect_only(&setup).inspect_err(|why| eprintln!("{label}: {why}")).is_ok();
        self.check(row, label, reports.watch(job), |outcome| {
            let is_ours = !setup.is_halyard() || is_ours();
            accepts(outcome, &reports) && is_ours
        })
    }

    /// The same for a job of `environment`, which has an MPI of its own.
    fn check_in(
        &mut self,
        environment: &Environment,
        row: &str,
        label: &str,
        job: Job,
        accepts: impl FnOnce(&Outcome) -> bool,
    ) -> Result {
        let [row, label] = [row, label].map(|name| format!("{name}{}", environment.suffix));
        self.check_watching(&row, &label, job, |outcome, _| accepts(outcome))
    }

    fn report(&self) -> Result {
        let mut rows = vec![["Programs", "Passed", "Failed", "Seconds"].map(String::from).to_vec()];
        rows.extend(self.rows.iter().map(|row| {
            let seconds = format!("{:.0}", row.elapsed.as_secs_f64());
            vec![row.name.clone(), row.passed.to_string(), row.failed.len().to_string(), seconds]
        }));
        println!("{}", table::markdown(&rows));
        for row in &self.rows {
            row.notes.iter().for_each(|note| println!("{}: {note}", row.name));
            row.failed.iter().for_each(|label| println!("{}: FAILED {label}", row.name));
        }
        match self.rows.iter().map(|row| row.failed.len()).sum() {
            0 if self.rows.iter().all(|row| row.passed == 0) => Err("nothing was run".into()),
            0 => Ok(()),
            failed => Err(format!("{failed} runs failed; the logs are in {}", self.logs.display()).into()),
        }
    }
}
