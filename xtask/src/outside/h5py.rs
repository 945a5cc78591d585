//! Parallel h5py and HDF5.

use halyard_harness::repository;

use super::Runner;
use crate::Result;
use crate::environment::Environment;

const PACKAGES: [&str; 5] = ["h5py=3.16=mpi_mpich*", "mpich=5.0.2", "mpi4py", "pytest", "pytest-mpi"];
const PYTEST: &str = "-m pytest -q -p no:cacheprovider --disable-warnings --with-mpi -m mpi --pyargs h5py";

/// conda-forge's build for MPICH.
pub fn run(runner: &mut Runner) -> Result {
    let conda = Environment::conda_mpich("h5py", "bin/pytest", &PACKAGES)?;
    own_tests(runner, &conda)?;
    datasets(runner, &conda)
}

pub fn own_tests(runner: &mut Runner, environment: &Environment) -> Result {
    for ranks in [1, 2, 3] {
        let job = environment.python(&runner.setup, ranks)?.args(PYTEST.split(' '));
        // pytest keeps its temporary files, which would count as left behind.
        let job = job.env("PYTEST_DEBUG_TEMPROOT", ".");
        runner.check_in(environment, "h5py 3.16 MPI tests", &format!("h5py -n {ranks}"), job, |outcome| {
            outcome.stdout.contains(" passed") && !outcome.stdout.contains("skipped")
        })?;
    }
    Ok(())
}

pub fn datasets(runner: &mut Runner, environment: &Environment) -> Result {
    for setup in [runner.setup.clone()].into_iter().chain(runner.tcp.clone()) {
        for ranks in [1, 2, 5] {
            // As a module, mpi4py ends the job if a rank fails.
            let job = environment.python(&setup, ranks)?.args(["-m", "mpi4py"]);
            let job = job.arg(repository().join("mpi-tests/outside/datasets.py"));
            let label = format!("datasets -n {ranks}{}", if setup.tcp { " over tcp" } else { "" });
            runner.check_in(environment, "HDF5 datasets", &label, job, |outcome| {
                outcome.stdout.ends_with("ok\n")
            })?;
        }
    }
    Ok(())
}
