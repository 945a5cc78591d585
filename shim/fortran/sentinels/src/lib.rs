//! Fortran's sentinels and nothing else, so that they alone can be made global. `halyard_fortran::sentinels` says why.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
