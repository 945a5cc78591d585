//! Programs that Debian and conda-forge built for Open MPI.

use std::fs;

use super::{Runner, h5py, libraries, melt};
use crate::environment::Environment;
use crate::{Result, espresso, hpcc};

pub fn debian(runner: &mut Runner) -> Result {
    let debian = Environment::debian_open_mpi()?;
    for ranks in [2, 4] {
        let job = hpcc::job(&runner.setup, ranks, 300)?;
        runner.check_in(&debian, "HPC Challenge", &format!("hpcc -n {ranks}"), job, |outcome| {
            hpcc::is_right(&outcome.stdout, ranks)
        })?;
    }
    melt::in_environment(runner, &debian)?;
    mumps(runner, &debian)?;
    h5py::datasets(runner, &debian)?;
    silicon(runner, &debian)
}

pub fn conda(runner: &mut Runner) -> Result {
    let conda = Environment::conda_open_mpi()?;
    h5py::own_tests(runner, &conda)?;
    h5py::datasets(runner, &conda)?;
    libraries::solvers(runner, &conda)?;
    silicon(runner, &conda)
}

/// The program uses `mpif.h`, and names only the Fortran library. Its system's solution is 1 to 5.
fn mumps(runner: &mut Runner, debian: &Environment) -> Result {
    let system = fs::read(debian.prefix.join("lib/mumps/input_simpletest_real"))?;
    for ranks in [2, 3] {
        let job = debian.start(&runner.setup, ranks, "lib/mumps/dsimpletest")?.input(system.clone());
        runner.check_in(debian, "MUMPS", &format!("mumps -n {ranks}"), job, |outcome| {
            let numbers_after = |words| -> Vec<f64> {
                let rest = outcome.stdout.split_once(words).map_or("", |(_, rest)| rest);
                rest.split_whitespace().map_while(|word| word.trim_end_matches(',').parse().ok()).collect()
            };
            let solution = numbers_after("Solution is");
            numbers_after("#MPI =") == [ranks as f64]
                && solution.len() == 5
                && solution.iter().zip(1..).all(|(found, wanted)| (found - f64::from(wanted)).abs() < 1e-10)
        })?;
    }
    Ok(())
}

fn silicon(runner: &mut Runner, environment: &Environment) -> Result {
    for ranks in [2, 4] {
        let job = espresso::job(environment, &runner.setup, ranks)?;
        runner.check_in(
            environment,
            "Quantum ESPRESSO",
            &format!("espresso -n {ranks}"),
            job,
            |outcome| espresso::is_right(&outcome.stdout, ranks),
        )?;
    }
    Ok(())
}
