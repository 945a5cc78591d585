//! The procedures that only Fortran has: the predefined callbacks, `MPI_Sizeof`, and what modules define.

use std::ffi::c_int;

use crate::descriptor::Descriptor;
use crate::{Ref, conclude, read, write};

/// `MPI_COMM_DUP_FN` and its kin, for values of the type `N`.
pub unsafe fn dup_fn<N>([_owner, _keyval, _state, value, copy, flag, ierror]: [Ref; 7]) {
    // SAFETY: the crate's contract.
    unsafe {
        write(copy, read::<N>(value));
        write::<c_int>(flag, 1);
        conclude(ierror, 0);
    }
}

/// `MPI_COMM_NULL_COPY_FN` and its kin.
pub unsafe fn null_copy_fn([.., flag, ierror]: [Ref; 7]) {
    // SAFETY: the crate's contract.
    unsafe {
        write::<c_int>(flag, 0);
        conclude(ierror, 0);
    }
}

/// `MPI_SIZEOF` for one type.
pub unsafe fn size_is(len: usize, [_x, size, ierror]: [Ref; 3]) {
    // SAFETY: the crate's contract.
    unsafe {
        write(size, len as c_int);
        conclude(ierror, 0);
    }
}

/// `MPI_Sizeof` for any type.
pub unsafe fn size_of(arguments: [Ref; 3]) {
    // SAFETY: the crate's contract.
    unsafe { size_is(Descriptor::new(arguments[0]).element_len(), arguments) }
}

/// The operator `==` of handles.
pub unsafe fn are_equal([left, right]: [Ref; 2]) -> bool {
    // SAFETY: the crate's contract.
    unsafe { read::<c_int>(left) == read::<c_int>(right) }
}

/// What gfortran keeps of a derived type, for a polymorphic argument of that type.
#[repr(C)]
pub struct Vtable {
    /// Of the names of the type and its module.
    pub hash: c_int,
    /// In bytes.
    pub size: usize,
    /// The type that it extends: none.
    pub parent: usize,
    /// The first integer of its default value.
    pub initial: &'static c_int,
    /// Copies the first argument to the second.
    pub copy: unsafe extern "C" fn(Ref, Ref),
    /// The procedures that finalise and deallocate it: none.
    pub cleanup: [usize; 2],
}
