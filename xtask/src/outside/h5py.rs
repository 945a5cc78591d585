//! conda-forge's parallel h5py and HDF5, which were built for MPICH.

use std::path::Path;

use halyard_harness::{Job, Outcome, repository};

use super::Runner;
use crate::setup::Setup;
use crate::{Result, cache};

const PACKAGES: [&str; 5] = ["h5py=3.16=mpi_mpich*", "mpich=5.0.2", "mpi4py", "pytest", "pytest-mpi"];
const PYTEST: &str = "-m pytest -q -p no:cacheprovider --disable-warnings --with-mpi -m mpi --pyargs h5py";

pub fn run(runner: &mut Runner) -> Result {
    let home = cache::entry("h5py", "bin/pytest", |directory| cache::conda(directory, &PACKAGES))?;
    // The environment has an MPICH of its own, so a run must show that it used ours.
    let must_name = if runner.setup.is_halyard() { "Halyard" } else { "MPI" };
    for ranks in [1, 2, 3] {
        let job = python(&runner.setup, &home, ranks)?.args(PYTEST.split(' '));
        // pytest keeps its temporary files, which would count as left behind.
        let job = job.env("PYTEST_DEBUG_TEMPROOT", ".");
        let passed = |outcome: &Outcome| {
            outcome.says(must_name) && outcome.says(" passed") && !outcome.says("skipped")
        };
        runner.check("h5py 3.16 MPI tests", &format!("h5py -n {ranks}"), job, passed)?;
    }
    for setup in [runner.setup.clone()].into_iter().chain(runner.tcp.clone()) {
        for ranks in [1, 2, 5] {
            // As a module, mpi4py ends the job if a rank fails.
            let job = python(&setup, &home, ranks)?.args(["-m", "mpi4py"]);
            let job = job.arg(repository().join("mpi-tests/outside/datasets.py"));
            let label = format!("datasets -n {ranks}{}", if setup.tcp { " over tcp" } else { "" });
            let passed = |outcome: &Outcome| outcome.says(must_name) && outcome.stdout.ends_with("ok\n");
            runner.check("HDF5 datasets", &label, job, passed)?;
        }
    }
    Ok(())
}

fn python(setup: &Setup, home: &Path, ranks: usize) -> Result<Job> {
    Ok(setup
        .mpiexec_swapping_in(ranks)?
        .args([home.join("bin/python"), "-B".into()])
        .env("OPENBLAS_NUM_THREADS", "1"))
}
