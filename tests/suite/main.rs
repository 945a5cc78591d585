//! Tests that run Halyard as a user does: installed, under `mpiexec`, with a time limit.
//!
//! `c` holds the programs of `mpi-tests/c`, which `build.rs` finds and `case` runs. Each other
//! module is one topic.

mod architecture;
mod bindings;
mod calls;
mod case;
mod commands;
mod cxx;
mod doctor;
mod files;
mod fortran;
mod hangs;
mod harness;
mod headers;
mod inheritance;
mod isolation;
mod launch;
mod mpi_crate;
mod mpiexec;
mod mpifort;
mod open_mpi;
mod output;
mod plugin;
mod processes;
mod swap_in;
mod tcp;
mod tuning;
#[cfg(feature = "verbs")]
mod verbs;

mod c {
    include!(concat!(env!("OUT_DIR"), "/c_tests.rs"));
}
