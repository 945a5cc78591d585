//! Pointers to one value.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use halyard_runtime::{Result, error};

use super::{Param, null};
use crate::Abi;

/// A pointer to one `T`, not null.
#[derive(Clone, Copy)]
pub struct Out<T>(NonNull<T>);

impl<T: Copy> Out<T> {
    /// Stores `value`. It cannot fail; the result lets a call end with it.
    #[inline]
    pub fn set(self, value: T) -> Result {
        // SAFETY: `Param::read` was promised a valid pointer. A `void *` may be unaligned.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// The value of a parameter that is also an input.
    #[inline]
    pub fn get(self) -> T {
        // SAFETY: as in `set`.
        unsafe { self.0.read_unaligned() }
    }
}

impl<A, T> Param<A, *mut T> for Out<T> {
    #[inline]
    unsafe fn read(pointer: *mut T, name: &'static str) -> Result<Self> {
        NonNull::new(pointer).map(Self).ok_or_else(|| null(name))
    }
}

/// MPI declares a pointer to a pointer as `void *`.
impl<A> Param<A, *mut c_void> for Out<*mut u8> {
    unsafe fn read(pointer: *mut c_void, name: &'static str) -> Result<Self> {
        NonNull::new(pointer.cast()).map(Self).ok_or_else(|| null(name))
    }
}

/// A pointer to an `int`, or to a 64-bit integer in a large-count call.
#[derive(Clone, Copy)]
pub struct IntOut(Width, &'static str);

#[derive(Clone, Copy)]
enum Width {
    Narrow(Out<c_int>),
    Wide(Out<i64>),
}

impl IntOut {
    /// Stores an integer or a flag, or fails if it does not fit.
    #[inline]
    pub fn set(self, value: impl TryInto<i64>) -> Result {
        match (self.0, value.try_into()) {
            (Width::Wide(out), Ok(value)) => out.set(value),
            (Width::Narrow(out), Ok(value)) if c_int::try_from(value).is_ok() => out.set(value as c_int),
            _ => Err(too_large(self.1)),
        }
    }

    /// Stores an integer, or `MPI_UNDEFINED` if there is none or it does not fit.
    #[inline]
    pub fn set_or_undefined<A: Abi>(self, value: Option<impl TryInto<i64>>) -> Result {
        value.and_then(|value| self.set(value).ok()).map_or_else(|| self.set(A::UNDEFINED), Ok)
    }

    /// The value of a parameter that is also an input.
    #[inline]
    pub fn get(self) -> i64 {
        match self.0 {
            Width::Narrow(out) => out.get().into(),
            Width::Wide(out) => out.get(),
        }
    }
}

#[cold]
#[inline(never)]
pub(super) fn too_large(name: &str) -> halyard_runtime::Error {
    error!(ValueTooLarge, "the value for {name} does not fit in its type; use the call that ends in _c")
}

impl<A> Param<A, *mut c_int> for IntOut {
    #[inline]
    unsafe fn read(pointer: *mut c_int, name: &'static str) -> Result<Self> {
        Ok(Self(Width::Narrow(Out(NonNull::new(pointer).ok_or_else(|| null(name))?)), name))
    }
}

impl<A> Param<A, *mut i64> for IntOut {
    #[inline]
    unsafe fn read(pointer: *mut i64, name: &'static str) -> Result<Self> {
        Ok(Self(Width::Wide(Out(NonNull::new(pointer).ok_or_else(|| null(name))?)), name))
    }
}
