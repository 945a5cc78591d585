//! Fortran in, C out: the conversions from which the Fortran libraries are generated.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows how Fortran passes each kind of argument, and nothing of what a call does. The crates in `mpich`,
//! `abi` and `openmpi` hold the procedures, which `halyard_table::fortran` generates. Each converts its arguments, makes the C
//! call, and converts the results.
//!
//! | Module | Converts |
//! |---|---|
//! | [`sentinels`] | `MPI_IN_PLACE` and the other variables whose addresses are constants |
//! | [`handles`] | Handles and arrays of them |
//! | [`integers`] | Indices, lengths, and the narrow addresses of MPI 1 |
//! | [`text`] | Strings and lists of them |
//! | [`peers`] | A communicator into the length of an array |
//! | [`descriptor`], [`sections`] | The buffers of `mpi_f08` |
//! | [`procedures`] | Nothing: it has the few procedures that C lacks |
//!
//! # Safety
//!
//! Each `unsafe` function takes what a program passed to one call, and relies on the standard's rules for it.

#![allow(clippy::missing_safety_doc, reason = "all have the contract above")]

pub mod descriptor;
pub mod handles;
pub mod integers;
pub mod peers;
pub mod procedures;
pub mod sections;
pub mod sentinels;
pub mod text;

use std::ffi::{c_int, c_void};

pub use sections::{Owner, SectionCalls, Site};

/// Fortran passes the address of every argument.
pub type Ref = *mut c_void;

/// The argument's value.
#[inline(always)]
pub unsafe fn read<T>(argument: Ref) -> T {
    // SAFETY: the crate's contract.
    unsafe { argument.cast::<T>().read() }
}

/// Sets the argument.
#[inline(always)]
pub unsafe fn write<T>(argument: Ref, value: T) {
    // SAFETY: the crate's contract.
    unsafe { argument.cast::<T>().write(value) }
}

/// Sets `ierror`, which is null where the program has left it out.
#[inline(always)]
pub unsafe fn conclude(ierror: Ref, code: c_int) {
    if !ierror.is_null() {
        // SAFETY: the crate's contract.
        unsafe { write(ierror, code) }
    }
}

/// The first `len` elements of an array. None for a negative `len`, which the C call refuses.
#[inline(always)]
unsafe fn elements<'call, T>(array: Ref, len: i64) -> &'call mut [T] {
    // SAFETY: the crate's contract.
    if len > 0 { unsafe { std::slice::from_raw_parts_mut(array.cast(), len as usize) } } else { &mut [] }
}
