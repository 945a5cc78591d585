//! `libmpi_abi.so.1`: the shim's calls, expanded for the MPI 5 standard binary interface.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
halyard_shim::shared_library!();
