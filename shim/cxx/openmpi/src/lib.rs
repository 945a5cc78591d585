//! `libmpi_cxx.so.40`, which Open MPI 4's wrapper links into every C++ program.
//!
//! Its `mpi.h` defines the `MPI::` classes, mostly inline, so a program that makes only C calls still imports the few
//! members that are not. Only those are here. The loader refuses a program that needs more, by the symbol's name.

// `cargo test NAME` also builds this as a program, which has no C library to link.
#![cfg(not(test))]

use std::ffi::{c_int, c_void};

type Handle = *const c_void;

unsafe extern "C" {
    static ompi_mpi_comm_null: c_void;
    fn MPI_Type_free(datatype: *mut Handle) -> c_int;
    fn MPI_Win_free(win: *mut Handle) -> c_int;
}

/// An instance of any of the classes.
#[repr(C)]
struct Object {
    vtable: *const c_void,
    handle: Handle,
}

/// `MPI::Comm::Comm()`. The class is abstract, so the constructor that called this one sets the table.
#[unsafe(export_name = "_ZN3MPI4CommC2Ev")]
extern "C" fn construct_comm(comm: &mut std::mem::MaybeUninit<Object>) {
    comm.write(Object { vtable: std::ptr::null(), handle: &raw const ompi_mpi_comm_null });
}

/// `MPI::Datatype::Free()`
#[unsafe(export_name = "_ZN3MPI8Datatype4FreeEv")]
extern "C" fn free_datatype(datatype: &mut Object) {
    // SAFETY: it is given the address of a handle.
    unsafe { MPI_Type_free(&mut datatype.handle) };
}

/// `MPI::Win::Free()`
#[unsafe(export_name = "_ZN3MPI3Win4FreeEv")]
extern "C" fn free_win(win: &mut Object) {
    // SAFETY: as above.
    unsafe { MPI_Win_free(&mut win.handle) };
}

/// What `MPI::Op::Init` makes its operation of. It is reached only if the program ignores the error that
/// `ompi_op_set_cxx_callback` then raises.
#[unsafe(no_mangle)]
extern "C" fn ompi_mpi_cxx_op_intercept() {
    eprintln!("Halyard does not support MPI::Op::Init; use MPI_Op_create");
    std::process::abort()
}
