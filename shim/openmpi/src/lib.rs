//! `libmpi.so.40`: the shim's calls, expanded for Open MPI's binary interface.

include!(concat!(env!("OUT_DIR"), "/exports.rs"));

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = halyard_shim::entry::abort_job_on_panic;

#[global_allocator]
static ALLOCATOR: halyard_shim::Allocator = halyard_shim::Allocator;
