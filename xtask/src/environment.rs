//! Programs as a distribution ships them, beside the MPI that they were built for.

use std::env;
use std::path::PathBuf;

use halyard_harness::Job;

use crate::setup::{Interface, Setup};
use crate::{Result, cache};

/// A conda environment, or a tree of unpacked Debian packages.
pub struct Environment {
    /// What `bin`, `lib` and `share` are in.
    pub prefix: PathBuf,
    /// Ends the names of its runs, to tell them from those of other builds.
    pub suffix: &'static str,
    interface: Interface,
    is_debian: bool,
}

impl Environment {
    /// The cache entry `name`, with packages of conda-forge that were built for MPICH.
    pub fn conda_mpich(name: &str, proof: &str, packages: &[&str]) -> Result<Environment> {
        let prefix = cache::entry(name, proof, |directory| cache::conda(directory, packages))?;
        Ok(Environment { prefix, suffix: "", interface: Interface::Mpich, is_debian: false })
    }

    /// conda-forge's h5py, PETSc and Quantum ESPRESSO, built for Open MPI 5.
    pub fn conda_open_mpi() -> Result<Environment> {
        const PACKAGES: [&str; 8] = [
            "openmpi=5.0.11",
            "h5py=3.16=mpi_openmpi*",
            "mpi4py",
            "pytest",
            "pytest-mpi",
            "petsc4py=3.25",
            "petsc=*=real*",
            "qe=7.5",
        ];
        let prefix =
            cache::entry("openmpi-conda", "bin/pw.x", |directory| cache::conda(directory, &PACKAGES))?;
        let suffix = " for conda's Open MPI";
        Ok(Environment { prefix, suffix, interface: Interface::OpenMpi, is_debian: false })
    }

    /// Debian's programs for its default MPI, which in Debian 12 is Open MPI 4.1.
    pub fn debian_open_mpi() -> Result<Environment> {
        const PACKAGES: [&str; 7] = [
            "hpcc",
            "lammps",
            "mumps-test",
            "python3-h5py-mpi",
            "python3-mpi4py",
            "quantum-espresso",
            "quantum-espresso-data",
        ];
        let root = cache::entry("openmpi-debian", "usr/bin/pw.x", |directory| {
            cache::debian_with_dependencies(directory, &PACKAGES)
        })?;
        let suffix = " for Debian's Open MPI";
        Ok(Environment { prefix: root.join("usr"), suffix, interface: Interface::OpenMpi, is_debian: true })
    }

    /// The launcher, ready for a program of this environment.
    pub fn mpiexec(&self, setup: &Setup, ranks: usize) -> Result<Job> {
        let job = setup.mpiexec_swapping_in(self.interface, ranks)?;
        let job = job.env("OPENBLAS_NUM_THREADS", "1").env("OMP_NUM_THREADS", "1");
        if !self.is_debian {
            return Ok(job);
        }
        // Debian's own Open MPI is on this path and `setup` is not, as where the packages are installed.
        let lib = self.prefix.join(format!("lib/{}-linux-gnu", env::consts::ARCH));
        let folders = [lib.join("blas"), lib.join("lapack"), lib, self.prefix.join("lib")];
        Ok(job
            .env("LD_LIBRARY_PATH", env::join_paths(folders)?)
            .env("PYTHONPATH", self.prefix.join("lib/python3/dist-packages")))
    }

    /// A job of `program`, which is a path below the prefix.
    pub fn start(&self, setup: &Setup, ranks: usize, program: &str) -> Result<Job> {
        Ok(self.mpiexec(setup, ranks)?.arg(self.prefix.join(program)))
    }

    /// A job of the Python that this environment's modules were built for.
    pub fn python(&self, setup: &Setup, ranks: usize) -> Result<Job> {
        let python = if self.is_debian { "/usr/bin/python3".into() } else { self.prefix.join("bin/python") };
        Ok(self.mpiexec(setup, ranks)?.arg(python).arg("-B"))
    }
}
