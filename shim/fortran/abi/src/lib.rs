//! `libmpifort_abi.so.1`: the Fortran bindings, expanded for the MPI 5 standard binary interface.

// `cargo test NAME` also builds this as a program, which has no installation around it to load from.
#[cfg(not(test))]
include!(concat!(env!("OUT_DIR"), "/exports.rs"));
