//! The ground state of a silicon crystal in Quantum ESPRESSO, which calls MPI from Fortran.

use std::fs;

use halyard_harness::Job;

use crate::Result;
use crate::environment::Environment;
use crate::setup::Setup;

/// In rydbergs, as versions 6.7 and 7.5 give it on Open MPI.
const ENERGY: f64 = -63.377_780_8;

/// Runs the `pw.x` of `environment`.
pub fn job(environment: &Environment, setup: &Setup, ranks: usize) -> Result<Job> {
    // conda-forge ships no pseudopotential.
    let path = Environment::debian_open_mpi()?.prefix.join("share/espresso/pseudo/Si.pz-vbc.UPF");
    let potential = fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    let job = environment.start(setup, ranks, "bin/pw.x")?.args(["-in", "silicon"]);
    Ok(job.file("silicon", include_str!("silicon.espresso")).file("silicon.UPF", potential))
}

/// Whether one job of `ranks` found the energy.
pub fn is_right(output: &str, ranks: usize) -> bool {
    let number_after = |words| output.split_once(words)?.1.split_whitespace().find_map(|it| it.parse().ok());
    number_after("running on") == Some(ranks as f64)
        && number_after("!    total energy").is_some_and(|energy| (energy - ENERGY).abs() < 1e-6)
}

/// The program's own time, which leaves out the start of MPI. None from a minute on.
pub fn seconds(output: &str) -> Option<f64> {
    let line = output.lines().rfind(|line| line.trim_start().starts_with("PWSCF"))?;
    line.split_once("CPU")?.1.trim().strip_suffix("s WALL")?.parse().ok()
}
