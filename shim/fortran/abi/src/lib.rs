//! `libmpifort_abi.so.1`: the Fortran bindings, expanded for the MPI 5 standard binary interface.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
