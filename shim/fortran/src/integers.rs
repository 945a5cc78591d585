//! Integers that differ between the languages.

use std::ffi::c_int;

use crate::{Ref, elements, read, write};

/// Makes the first `len` of C's `indices` count from 1. `MPI_UNDEFINED` is negative, and stays.
#[inline(always)]
pub unsafe fn count_from_one(indices: Ref, len: c_int) {
    // SAFETY: the crate's contract.
    for index in unsafe { elements::<c_int>(indices, len.into()) } {
        *index += c_int::from(*index >= 0);
    }
}

/// Adds `terminators` to the room for a string. Zero only asks for the length, and stays.
pub unsafe fn adjust_length(length: Ref, terminators: c_int) {
    // SAFETY: the crate's contract.
    unsafe {
        if read::<c_int>(length) > 0 {
            write(length, read::<c_int>(length).saturating_add(terminators));
        }
    }
}

/// An array of `MPI_Aint`s for the `len` default integers at `narrow`.
pub unsafe fn widen(narrow: Ref, len: i64) -> Vec<i64> {
    // SAFETY: the crate's contract.
    unsafe { elements::<c_int>(narrow, len) }.iter().map(|&it| it.into()).collect()
}
