//! The released mpi4py wheel, which holds a build for each interface.

use std::path::{Path, PathBuf};
use std::process::Command;

use halyard_harness::Job;

use crate::Result;
use crate::cache::{self, quietly};
use crate::setup::{Interface, Setup};

const REQUIREMENT: &str = "mpi4py==4.1.2";
/// The folder of its source package.
pub const SOURCE: &str = "mpi4py-4.1.2";

/// A virtual environment with the wheel, numpy and [`SOURCE`]. It is fetched if need be.
pub fn home() -> Result<PathBuf> {
    cache::entry("mpi4py", SOURCE, |directory| {
        cache::pip(directory, &["--only-binary", ":all:", REQUIREMENT, "numpy", "setuptools", "wheel"])?;
        let download = ["download", "--no-deps", "--no-binary", ":all:", "--no-build-isolation", REQUIREMENT];
        quietly(Command::new(directory.join("bin/pip")).args(download).current_dir(directory))?;
        quietly(Command::new("tar").arg("xf").arg(format!("{SOURCE}.tar.gz")).current_dir(directory))
    })
}

/// Has a `launcher` of `setup` start the Python in `home`, with the build for `interface`.
pub fn python(launcher: Job, setup: &Setup, interface: Interface, home: &Path) -> Result<Job> {
    let job = launcher.args([home.join("bin/python"), "-B".into()]);
    // Left to itself, mpi4py would take its build for MPICH if it did not recognise the library.
    let job = if interface == Interface::OpenMpi { job.env("MPI4PY_MPIABI", interface.peer()) } else { job };
    Ok(job.env("MPI4PY_LIBMPI", setup.library(interface)?).env("OPENBLAS_NUM_THREADS", "1"))
}
