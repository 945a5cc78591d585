//! conda-forge's netCDF, PnetCDF and PETSc, which also load MPICH's Fortran and C++ libraries.

use std::fs;
use std::path::Path;

use halyard_harness::{Job, Outcome, repository};

use super::Runner;
use crate::{Result, cache};

const TABLE: &str = "\
netcdf table {
dimensions: time = UNLIMITED; place = 4;
variables: double height(time, place);
data: height = 1, 2, 3, 4, 5, 6, 7, 8;
}
";

pub fn netcdf(runner: &mut Runner) -> Result {
    const PACKAGES: [&str; 3] = ["netcdf4=1.7=mpi_mpich*", "mpich=5.0.2", "mpi4py"];
    let home = cache::entry("netcdf", "bin/ncmpidiff", |directory| cache::conda(directory, &PACKAGES))?;
    // As a module, mpi4py ends the job if a rank fails.
    script(runner, "netCDF", &home, &["-m", "mpi4py"], "netcdf.py")?;

    const LABELS: [&str; 2] = ["ncmpidump -n 1", "ncmpidiff -n 2"];
    if !LABELS.iter().any(|label| runner.wants(label)) {
        return Ok(());
    }
    let path = runner.logs.join("table.nc");
    let write = start(runner, 1, &home, "ncmpigen")?.args(["-v", "5", "-o"]).arg(&path).arg("table.cdl");
    let outcome = write.file("table.cdl", TABLE).env_remove("LD_DEBUG").run();
    if !outcome.succeeded() {
        return Err(format!("ncmpigen failed:\n{outcome}").into());
    }
    let dump = start(runner, 1, &home, "ncmpidump")?.arg(&path);
    check(runner, "PnetCDF", LABELS[0], dump, |outcome| outcome.says("1, 2, 3, 4,\n  5, 6, 7, 8 ;"))?;
    let compare = start(runner, 2, &home, "ncmpidiff")?.arg(&path).arg("copy").file("copy", fs::read(&path)?);
    check(runner, "PnetCDF", LABELS[1], compare, |outcome| {
        outcome.says("All variables of two files are the same")
    })
}

pub fn petsc(runner: &mut Runner) -> Result {
    const PACKAGES: [&str; 3] = ["petsc4py=3.25", "petsc=*=real*", "mpich"];
    let home = cache::entry("petsc", "lib/libpetsc.so", |directory| cache::conda(directory, &PACKAGES))?;
    script(runner, "PETSc", &home, &[], "solvers.py")
}

/// Runs a program of `mpi-tests/outside` with the Python in `home`.
fn script(runner: &mut Runner, row: &str, home: &Path, flags: &[&str], name: &str) -> Result {
    for ranks in [1, 2, 3] {
        let job = start(runner, ranks, home, "python")?.arg("-B").args(flags);
        let job = job.arg(repository().join("mpi-tests/outside").join(name));
        check(runner, row, &format!("{row} -n {ranks}"), job, |outcome| outcome.stdout.ends_with("ok\n"))?;
    }
    Ok(())
}

/// The loader reports each library that it loads, for [`check`].
fn start(runner: &Runner, ranks: usize, home: &Path, program: &str) -> Result<Job> {
    let job = runner.setup.mpiexec_swapping_in(ranks)?.arg(home.join("bin").join(program));
    Ok(job.env("LD_DEBUG", "files").env("OPENBLAS_NUM_THREADS", "1").env("OMP_NUM_THREADS", "1"))
}

/// The environments have an MPICH of their own, so a run on Halyard must load none of its libraries.
fn check(runner: &mut Runner, row: &str, label: &str, job: Job, accepts: fn(&Outcome) -> bool) -> Result {
    let setup = runner.setup.clone();
    let loads_only_ours = |outcome: &Outcome| {
        let loaded = outcome.stderr.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1));
        let of_mpi: Vec<_> = loaded.filter(|path| path.contains("/libmpi")).map(Path::new).collect();
        !of_mpi.is_empty() && of_mpi.iter().all(|path| path.starts_with(&setup.prefix))
    };
    runner.check(row, label, job, |outcome| {
        accepts(outcome) && (!setup.is_halyard() || loads_only_ours(outcome))
    })
}
