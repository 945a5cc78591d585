//! Handles, which in Fortran are an `INTEGER` or a type that holds one.

use std::ffi::c_int;

use smallvec::SmallVec;

use crate::{Ref, elements, read, write};

/// No ABI has it.
const NO_HANDLE: c_int = -1;

/// What C has for a handle.
pub trait Handle: Copy {
    /// Whether it has the bits of Fortran's, so that an array needs no conversion.
    const IS_INTEGER: bool;

    /// `MPI_Comm_f2c` and its kin.
    fn from_fortran(handle: c_int) -> Self;

    /// `MPI_Comm_c2f` and its kin.
    fn to_fortran(self) -> c_int;
}

impl Handle for c_int {
    const IS_INTEGER: bool = true;

    #[inline(always)]
    fn from_fortran(handle: c_int) -> Self {
        handle
    }

    #[inline(always)]
    fn to_fortran(self) -> c_int {
        self
    }
}

/// A pointer type, whose values all fit in 32 bits.
impl Handle for usize {
    const IS_INTEGER: bool = false;

    #[inline(always)]
    fn from_fortran(handle: c_int) -> Self {
        handle as u32 as Self
    }

    #[inline(always)]
    fn to_fortran(self) -> c_int {
        self as c_int
    }
}

/// The C handle for `argument`.
#[inline(always)]
pub unsafe fn to_c<H: Handle>(argument: Ref) -> H {
    // SAFETY: the crate's contract.
    H::from_fortran(unsafe { read(argument) })
}

/// A handle that the call is given the address of.
pub struct OneHandle<H> {
    fortran: Ref,
    converted: H,
}

impl<H: Handle> OneHandle<H> {
    /// For the program's variable.
    #[inline(always)]
    pub unsafe fn new(fortran: Ref) -> Self {
        // SAFETY: the crate's contract.
        Self { fortran, converted: unsafe { to_c(fortran) } }
    }

    /// For a variable that the call only sets. It may be undefined, so it is not read.
    #[inline(always)]
    pub fn output(fortran: Ref) -> Self {
        Self { fortran, converted: H::from_fortran(NO_HANDLE) }
    }

    /// What C is given.
    #[inline(always)]
    pub fn for_c(&mut self) -> Ref {
        if H::IS_INTEGER { self.fortran } else { (&raw mut self.converted).cast() }
    }

    /// Gives the program what the call has set.
    #[inline(always)]
    pub unsafe fn write_back(&self) {
        let handle = self.converted.to_fortran();
        if !H::IS_INTEGER && handle != NO_HANDLE {
            // SAFETY: the crate's contract.
            unsafe { write(self.fortran, handle) };
        }
    }
}

/// An array of handles.
pub struct Handles<H> {
    fortran: Ref,
    converted: SmallVec<[H; 8]>,
}

impl<H: Handle> Handles<H> {
    /// `len` is asked only if the handles need converting.
    #[inline(always)]
    pub unsafe fn new(fortran: Ref, len: impl FnOnce() -> i64) -> Self {
        // SAFETY: the crate's contract.
        let converted = (!H::IS_INTEGER).then(|| Self::convert(unsafe { elements(fortran, len()) }));
        Self { fortran, converted: converted.unwrap_or_default() }
    }

    #[inline(never)]
    fn convert(handles: &[c_int]) -> SmallVec<[H; 8]> {
        handles.iter().copied().map(H::from_fortran).collect()
    }

    /// What C is given.
    #[inline(always)]
    pub fn for_c(&mut self) -> Ref {
        if H::IS_INTEGER { self.fortran } else { self.converted.as_mut_ptr().cast() }
    }

    /// Gives the program what the call has set.
    #[inline(always)]
    pub unsafe fn write_back(&self) {
        for (index, handle) in self.converted.iter().enumerate() {
            // SAFETY: `new` read as many.
            unsafe { write(self.fortran.cast::<c_int>().add(index).cast(), handle.to_fortran()) };
        }
    }
}
