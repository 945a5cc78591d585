//! A Lennard-Jones melt in LAMMPS, from a binary that the user has built.

use std::path::Path;

use halyard_harness::Job;

use crate::setup::Setup;

pub fn melt(setup: &Setup, ranks: usize, binary: &Path) -> Job {
    let input = include_str!("melt.lammps");
    setup.mpiexec(ranks).arg(binary).args(["-in", "melt", "-log", "none"]).file("melt", input)
}

/// Every number of the thermodynamics table.
pub fn thermodynamics(output: &str) -> Vec<f64> {
    let table = output.lines().skip_while(|line| !line.trim_start().starts_with("Step")).skip(1);
    table.flat_map(str::split_whitespace).map_while(|word| word.parse().ok()).collect()
}

/// The time of the main loop.
pub fn seconds(output: &str) -> Option<f64> {
    output.split_once("Loop time of ")?.1.split_whitespace().next()?.parse().ok()
}
