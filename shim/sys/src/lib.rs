//! MPI's C interface for Rust, with Halyard linked in: a drop-in for the crate `mpi-sys`.
//!
//! ```toml
//! [patch.crates-io]
//! mpi-sys = { git = "URL" }
//! ```
//!
//! Items have the names and types that the `mpi` crate expects from bindings to MPICH. Calls and
//! constants are generated from Halyard's tables, and mean what the MPI standard says.

#![allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(clashing_extern_declarations, clippy::missing_safety_doc)]
#![allow(clippy::manual_dangling_ptr, clippy::zero_ptr, reason = "the ABI gives its pointers as numbers")]

use std::ffi::{c_char, c_int, c_long, c_longlong, c_uint, c_void};

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
include!(concat!(env!("OUT_DIR"), "/bindings.rs"));

pub type MPI_Aint = c_long;
pub type MPI_Count = c_longlong;
pub type MPI_Offset = c_longlong;
pub type MPI_Fint = c_int;
pub type RSMPI_Fint = MPI_Fint;
pub type MPI_File = *mut c_void;
pub type MPI_T_cb_safety = c_uint;
pub type MPI_T_source_order = c_uint;
pub type MPI_F08_status = MPI_Status;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MPI_Status {
    pub count_lo: c_int,
    pub count_hi_and_cancelled: c_int,
    pub MPI_SOURCE: c_int,
    pub MPI_TAG: c_int,
    pub MPI_ERROR: c_int,
}

const _: () = assert!(size_of::<MPI_Status>() == size_of::<halyard_shim::RawStatus<halyard_shim::Mpich>>());

pub unsafe extern "C" fn RSMPI_UNWEIGHTED() -> *mut c_int {
    MPI_UNWEIGHTED
}
