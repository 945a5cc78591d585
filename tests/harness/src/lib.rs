//! Builds and runs MPI jobs for tests, the outside suites and the comparison.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It sees an MPI as a user does, as an installed tree, and knows none of Halyard's other crates.
//!
//! - `mpi`: the installation under test, its compiler and its launcher.
//! - `job`: a command with a time limit and a private directory, while it runs.
//! - `outcome`: what a finished job printed and left behind, and assertions on that.
//!
//! ```text
//! let mpi = Mpi::under_test();
//! let killed = mpi.compile("probes/killed.c");
//! let outcome = mpi.mpiexec(3).arg(killed).env("HALYARD_BTL", "self,tcp").run();
//! outcome.assert_failed().assert_says("rank 1 was killed").assert_left_nothing();
//! ```

mod job;
mod mpi;
mod outcome;

use std::path::{Path, PathBuf};

pub use job::{Job, Running};
pub use mpi::{Mpi, install};
pub use outcome::Outcome;

/// The top of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders down")
}

/// Cargo's output directory, which also holds whatever tests build.
pub fn target_directory() -> PathBuf {
    repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
