//! Arrays. Their length is another argument, so they are checked when used: one that is not may be null.

use std::ffi::{c_int, c_void};

use halyard_runtime::Result;

use super::out::too_large;
use super::{Param, negative, null};

/// An array that the call reads.
#[derive(Clone, Copy)]
pub struct Array<T>(*const T, &'static str);

impl<T> Array<T> {
    /// The first `len` elements.
    #[inline]
    pub fn first<'call>(self, len: usize) -> Result<&'call [T]> {
        match len {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(null(self.1)),
            // SAFETY: `Param::read` was promised an array as long as the standard says.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, len) }),
        }
    }

    /// Whether it is the address `constant`, such as `A::UNWEIGHTED`.
    pub fn is(self, constant: isize) -> bool {
        self.0.addr() as isize == constant
    }
}

/// An array that the call writes, and may read.
#[derive(Clone, Copy)]
pub struct ArrayOut<T>(*mut T, &'static str);

impl<T: Copy> ArrayOut<T> {
    /// The first `len` elements of an array that is also an input.
    #[inline]
    pub fn first<'call>(self, len: usize) -> Result<&'call mut [T]> {
        match len {
            0 => Ok(&mut []),
            _ if self.0.is_null() => Err(null(self.1)),
            // SAFETY: `Param::read` was promised an array as long as the standard says, with no alias.
            _ => Ok(unsafe { std::slice::from_raw_parts_mut(self.0, len) }),
        }
    }

    /// Stores `value` at `index`.
    #[inline]
    pub fn set(self, index: usize, value: T) -> Result {
        if self.0.is_null() {
            return Err(null(self.1));
        }
        // SAFETY: `Param::read` was promised an array as long as the standard says.
        unsafe { self.0.add(index).write(value) };
        Ok(())
    }

    /// Stores `values` from the start.
    pub fn fill(self, values: impl IntoIterator<Item = T>) -> Result {
        values.into_iter().enumerate().try_for_each(|(index, value)| self.set(index, value))
    }

    /// Whether it is the address `constant`, such as `A::UNWEIGHTED`.
    #[inline]
    pub fn is(self, constant: isize) -> bool {
        self.0.addr() as isize == constant
    }
}

/// An array of `int`, or of 64-bit integers in a large-count call, that the call reads.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Ints {
    Narrow(Array<c_int>),
    Wide(Array<i64>),
}

impl Ints {
    /// The element at `index`.
    #[inline]
    pub fn get(self, index: usize) -> Result<i64> {
        Ok(match self {
            Self::Narrow(array) => array.first(index + 1)?[index].into(),
            Self::Wide(array) => array.first(index + 1)?[index],
        })
    }

    /// The element at `index`, which must not be negative.
    #[inline]
    pub fn count(self, index: usize) -> Result<usize> {
        let (Self::Narrow(Array(_, name)) | Self::Wide(Array(_, name))) = self;
        let value = self.get(index)?;
        usize::try_from(value).map_err(|_| negative(value, &format!("{name}[{index}]")))
    }

    /// The first `len` elements.
    pub fn first(self, len: usize) -> Result<Vec<i64>> {
        Ok(match self {
            Self::Narrow(array) => array.first(len)?.iter().map(|&value| value.into()).collect(),
            Self::Wide(array) => array.first(len)?.to_vec(),
        })
    }

    /// The first `len` elements, of which none may be negative.
    pub fn counts(self, len: usize) -> Result<Vec<usize>> {
        (0..len).map(|index| self.count(index)).collect()
    }
}

/// An array of `int`, or of 64-bit integers in a large-count call, that the call writes.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum IntsOut {
    Narrow(ArrayOut<c_int>),
    Wide(ArrayOut<i64>),
}

impl IntsOut {
    /// Stores integers or flags from the start, or fails at one that does not fit.
    pub fn fill<V: TryInto<i64>>(self, values: impl IntoIterator<Item = V>) -> Result {
        let (Self::Narrow(ArrayOut(_, name)) | Self::Wide(ArrayOut(_, name))) = self;
        values.into_iter().enumerate().try_for_each(|(index, value)| {
            let value = value.try_into().map_err(|_| too_large(name))?;
            match self {
                Self::Narrow(array) => array.set(index, value.try_into().map_err(|_| too_large(name))?),
                Self::Wide(array) => array.set(index, value),
            }
        })
    }
}

macro_rules! views {
    ($($(@$element:ident)? $c:ty => $view:ty: $make:expr;)+) => {$(
        impl<A, $($element)?> Param<A, $c> for $view {
            #[inline]
            unsafe fn read(pointer: $c, name: &'static str) -> Result<Self> {
                Ok($make(pointer, name))
            }
        }
    )+};
}

views! {
    @T *const T => Array<T>: Array;
    @T *mut T => Array<T>: |pointer: *mut T, name| Array(pointer, name);
    @T *mut T => ArrayOut<T>: ArrayOut;
    *mut c_void => Array<u8>: |pointer: *mut c_void, name| Array(pointer.cast(), name);
    *mut c_void => ArrayOut<u8>: |pointer: *mut c_void, name| ArrayOut(pointer.cast(), name);
    *const c_int => Ints: |pointer, name| Ints::Narrow(Array(pointer, name));
    *mut c_int => Ints: |pointer: *mut c_int, name| Ints::Narrow(Array(pointer, name));
    *const i64 => Ints: |pointer, name| Ints::Wide(Array(pointer, name));
    *mut i64 => Ints: |pointer: *mut i64, name| Ints::Wide(Array(pointer, name));
    *mut c_int => IntsOut: |pointer, name| IntsOut::Narrow(ArrayOut(pointer, name));
    *mut i64 => IntsOut: |pointer, name| IntsOut::Wide(ArrayOut(pointer, name));
}
