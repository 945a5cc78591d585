//! conda-forge's netCDF, PnetCDF and PETSc, which also load MPI's Fortran and C++ libraries.

use std::fs;

use halyard_harness::repository;

use super::Runner;
use crate::Result;
use crate::environment::Environment;

const TABLE: &str = "\
netcdf table {
dimensions: time = UNLIMITED; place = 4;
variables: double height(time, place);
data: height = 1, 2, 3, 4, 5, 6, 7, 8;
}
";

pub fn netcdf(runner: &mut Runner) -> Result {
    const PACKAGES: [&str; 3] = ["netcdf4=1.7=mpi_mpich*", "mpich=5.0.2", "mpi4py"];
    let conda = Environment::conda_mpich("netcdf", "bin/ncmpidiff", &PACKAGES)?;
    // As a module, mpi4py ends the job if a rank fails.
    script(runner, "netCDF", &conda, &["-m", "mpi4py"], "netcdf.py")?;

    const LABELS: [&str; 2] = ["ncmpidump -n 1", "ncmpidiff -n 2"];
    if !LABELS.iter().any(|label| runner.wants(label)) {
        return Ok(());
    }
    let path = runner.logs.join("table.nc");
    let write =
        conda.start(&runner.setup, 1, "bin/ncmpigen")?.args(["-v", "5", "-o"]).arg(&path).arg("table.cdl");
    let outcome = write.file("table.cdl", TABLE).run();
    if !outcome.succeeded() {
        return Err(format!("ncmpigen failed:\n{outcome}").into());
    }
    let dump = conda.start(&runner.setup, 1, "bin/ncmpidump")?.arg(&path);
    runner.check_in(&conda, "PnetCDF", LABELS[0], dump, |outcome| {
        outcome.says("1, 2, 3, 4,\n  5, 6, 7, 8 ;")
    })?;
    let compare =
        conda.start(&runner.setup, 2, "bin/ncmpidiff")?.arg(&path).arg("copy").file("copy", fs::read(&path)?);
    runner.check_in(&conda, "PnetCDF", LABELS[1], compare, |outcome| {
        outcome.says("All variables of two files are the same")
    })
}

pub fn petsc(runner: &mut Runner) -> Result {
    const PACKAGES: [&str; 3] = ["petsc4py=3.25", "petsc=*=real*", "mpich"];
    solvers(runner, &Environment::conda_mpich("petsc", "lib/libpetsc.so", &PACKAGES)?)
}

pub fn solvers(runner: &mut Runner, environment: &Environment) -> Result {
    script(runner, "PETSc", environment, &[], "solvers.py")
}

/// Runs a program of `mpi-tests/outside` with the Python of `environment`.
fn script(runner: &mut Runner, row: &str, environment: &Environment, flags: &[&str], name: &str) -> Result {
    for ranks in [1, 2, 3] {
        let job = environment.python(&runner.setup, ranks)?.args(flags);
        let job = job.arg(repository().join("mpi-tests/outside").join(name));
        runner.check_in(environment, row, &format!("{row} -n {ranks}"), job, |outcome| {
            outcome.stdout.ends_with("ok\n")
        })?;
    }
    Ok(())
}
