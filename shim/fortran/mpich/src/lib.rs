//! `libmpifort.so.12`: the Fortran bindings, expanded for MPICH's binary interface.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
