//! Builds the programs of `mpi-tests/bench`, but for the one in Fortran.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use halyard_harness::repository;

use super::cases::{Case, Source};
use super::figures::FLOOR;
use crate::Result;
use crate::cache::{self, quietly};
use crate::setup::{self, Interface, Language, Setup};

/// The builds of `patterns.c` that compare Halyard's interfaces.
const FOR_MPICH: &str = "for-mpich";
const FOR_OPEN_MPI: &str = "for-openmpi";
const PYTHON: &str = "python";
const RUST: &str = "rust";

/// Builds in `directory` what `cases` need.
pub fn build(setups: &[Setup], cases: &[Case], directory: &Path) -> Result {
    quietly(Command::new("cc").arg("-O2").arg(source("floor.c")).arg("-o").arg(directory.join(FLOOR)))?;
    for setup in setups {
        let built = cases.iter().filter(|case| !case.is_fortran() && case.runs_on(setup));
        for name in built.map(program_of).collect::<BTreeSet<_>>() {
            let program = binary(directory, name, setup);
            match name {
                PYTHON | RUST => {}
                FOR_OPEN_MPI => setup::compile_tied(Interface::OpenMpi, "bench/patterns.c", &program)?,
                FOR_MPICH => setup.compile(Language::C, &[source("patterns.c")], &program)?,
                "calls" => setup.compile(Language::C, &[source("calls.c"), "-pthread".into()], &program)?,
                "fft" => build_fft(setup, &program)?,
                _ => setup.compile(Language::C, &[source(&format!("{name}.c"))], &program)?,
            }
        }
    }
    if cases.iter().any(|case| program_of(case) == RUST) { build_rust(directory) } else { Ok(()) }
}

/// With conda-forge's FFTW for the interface of `setup`. It comes without its MPI, so it cannot load that.
fn build_fft(setup: &Setup, program: &Path) -> Result {
    let peer = setup.interface().peer();
    let fftw = cache::entry(&format!("fftw-{peer}"), "lib/libfftw3_mpi.so", |directory| {
        cache::conda(directory, &["--no-deps", &format!("fftw=3.3.11=mpi_{peer}_*")])
    })?;
    let fftw = fftw.display();
    let flags = [format!("-I{fftw}/include"), format!("-L{fftw}/lib"), format!("-Wl,-rpath,{fftw}/lib")];
    let mut arguments = vec![source("fft.c")];
    arguments.extend(flags.map(PathBuf::from));
    arguments.extend(["-lfftw3_mpi", "-lfftw3", "-lm"].map(PathBuf::from));
    setup.compile(Language::C, &arguments, program)
}

/// Against MPICH itself. The `mpi` crate sets no rpath, so the program loads any `libmpi.so.12`.
fn build_rust(directory: &Path) -> Result {
    quietly(
        Command::new("cargo")
            .args(["build", "--release", "--locked", "--target-dir"])
            .arg(directory.join(RUST))
            .current_dir(source(RUST))
            .env("MPICC", Setup::peer(Interface::Mpich.peer())?.prefix.join("bin/mpicc"))
            // The wrapper names a compiler that is not installed.
            .env("MPICH_CC", "cc"),
    )
}

pub fn source(name: &str) -> PathBuf {
    repository().join("mpi-tests/bench").join(name)
}

/// The one build that serves every MPI.
pub fn rust_binary(directory: &Path) -> PathBuf {
    directory.join(RUST).join("release/steps")
}

pub fn program_of(case: &Case) -> &'static str {
    match case.source {
        Source::File(_) => "files",
        Source::Call { .. } => "calls",
        Source::Fft => "fft",
        Source::Python(_) => PYTHON,
        Source::Rust(_) => RUST,
        Source::Fortran(_) => "fortran",
        Source::Built(Interface::Mpich, _) => FOR_MPICH,
        Source::Built(Interface::OpenMpi, _) => FOR_OPEN_MPI,
        _ => "patterns",
    }
}

pub fn binary(directory: &Path, program: &str, setup: &Setup) -> PathBuf {
    directory.join(format!("{program}-{}", setup.name))
}
