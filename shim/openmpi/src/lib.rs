//! `libmpi.so.40`: the shim's calls, expanded for Open MPI's binary interface.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
halyard_shim::shared_library!();
