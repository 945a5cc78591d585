//! A Lennard-Jones melt in LAMMPS.

use std::path::PathBuf;

use halyard_harness::Job;

use crate::{Result, cache};

/// The program from its wheel on PyPI, which loads any `libmpi.so.12`. It is fetched if need be.
pub fn binary() -> Result<PathBuf> {
    const PROGRAM: &str = "wheel/lammps/lmp";
    let home = cache::entry("lammps", PROGRAM, |directory| {
        let target = directory.join("wheel");
        cache::pip(directory, &["lammps==2025.7.22.4.0", "--target", &target.to_string_lossy()])
    })?;
    Ok(home.join(PROGRAM))
}

/// Gives the melt to a job that ends in any build of the program.
pub fn melt(program: Job) -> Job {
    let job = program.args(["-in", "melt", "-log", "none"]);
    job.env("OMP_NUM_THREADS", "1").file("melt", include_str!("melt.lammps"))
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
