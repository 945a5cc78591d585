//! `libmpi.so.12`: the shim's calls, expanded for MPICH's binary interface.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
halyard_shim::shared_library!();
