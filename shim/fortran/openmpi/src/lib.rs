//! `libmpi_mpifh.so.40`: the Fortran bindings, expanded for Open MPI's binary interface.

// `cargo test NAME` also builds this as a program, which has no installation around it to load from.
#[cfg(not(test))]
include!(concat!(env!("OUT_DIR"), "/exports.rs"));
