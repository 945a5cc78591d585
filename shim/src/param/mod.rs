//! Checked views of C arguments. A call's function picks one for each parameter.
//!
//! | C type | The function may take |
//! |---|---|
//! | `int`, `MPI_Count`, `MPI_Aint` | `c_int` or `i64`; `usize`, refused if negative; `bool` |
//! | `void *`, `const void *` | `*mut u8`; [`Out<T>`] where it stands for `T *` |
//! | A handle | `&T`, `Arc<T>`, an unchecked `Handle`; `Info` for hints |
//! | A pointer to one value | [`IntOut`] for either width, `HandleOut`, `StatusOut`, [`Out<T>`] |
//! | An array | [`Ints`] and [`IntsOut`] for either width, [`Array<T>`], [`ArrayOut<T>`], `StatusesOut` |
//! | `const char *`, `char *` | `String`, [`TextOut`] |
//! | A function | [`Callback`]; [`Procedure`] if nothing else tells its language |
//! | An attribute or `extra_state`, from either language | `Value`, [`ValueOut`], [`State`] |
//! | Any pointer | Itself |
//! | Anything | A `Result` of its view, to handle a bad one itself |
//!
//! The views have safe methods because only [`Param::read`] makes them, whose caller vouches for the pointers.

mod array;
mod language;
mod out;
mod text;

use std::ffi::{c_int, c_void};

pub use array::{Array, ArrayOut, Ints, IntsOut};
use halyard_runtime::{Error, ErrorClass, Result, error};
pub use language::{FortranCallback, Procedure, State, ValueOut};
pub use out::{IntOut, Out};
pub use text::{TextOut, c_bytes, from_c_bytes};

/// A view of an argument of the C type `C`, in the interface `A`.
pub trait Param<A, C>: Sized {
    /// Checks `argument`, which messages call `name`.
    ///
    /// # Safety
    ///
    /// A pointer is null, a constant of MPI, or valid for all that the standard lets the call do with it.
    /// The view is used only for that, and only during the call. A handle is not freed while a call of the same
    /// thread, from which a callback has come, uses its object.
    unsafe fn read(argument: C, name: &'static str) -> Result<Self>;
}

macro_rules! infallible {
    ($($c:ty => $view:ty: $convert:expr;)+) => {$(
        impl<A> Param<A, $c> for $view {
            #[inline]
            unsafe fn read(argument: $c, _: &'static str) -> Result<Self> {
                Ok($convert(argument))
            }
        }
    )+};
}

infallible! {
    c_int => c_int: From::from;
    c_int => i64: From::from;
    i64 => i64: From::from;
    usize => usize: From::from;
    Callback => Callback: From::from;
    c_int => bool: |flag| flag != 0;
    *mut c_void => *mut u8: <*mut c_void>::cast;
}

/// A bad argument of a call that must still meet the other ranks.
impl<A, C, T: Param<A, C>> Param<A, C> for Result<T> {
    unsafe fn read(argument: C, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { T::read(argument, name) })
    }
}

impl<A, T> Param<A, Self> for *mut T {
    #[inline]
    unsafe fn read(pointer: Self, _: &'static str) -> Result<Self> {
        Ok(pointer)
    }
}

impl<A, T> Param<A, Self> for *const T {
    #[inline]
    unsafe fn read(pointer: Self, _: &'static str) -> Result<Self> {
        Ok(pointer)
    }
}

impl<A> Param<A, i64> for usize {
    #[inline]
    unsafe fn read(value: i64, name: &'static str) -> Result<Self> {
        Self::try_from(value).map_err(|_| negative(value, name))
    }
}

impl<A> Param<A, c_int> for usize {
    #[inline]
    unsafe fn read(value: c_int, name: &'static str) -> Result<Self> {
        Self::try_from(value).map_err(|_| negative(value.into(), name))
    }
}

#[cold]
#[inline(never)]
pub(crate) fn negative(value: i64, name: &str) -> Error {
    let class = if name.contains("count") { ErrorClass::Count } else { ErrorClass::Arg };
    Error::new(class, format_args!("{name} is {value}, and must not be negative"))
}

#[cold]
#[inline(never)]
pub(crate) fn null(name: &str) -> Error {
    error!(Arg, "{name} is a null pointer")
}

/// A function of the program, a null pointer, or a constant such as `MPI_COMM_DUP_FN`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Callback(*const c_void);

impl Callback {
    /// Whether it is the predefined `constant`.
    pub fn is(self, constant: isize) -> bool {
        self.0.addr() as isize == constant
    }

    /// The function, unless the pointer is null.
    ///
    /// # Safety
    ///
    /// `F` is the `extern "C"` function pointer type that the standard gives this parameter.
    pub unsafe fn function<F: Copy>(self) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<Self>()) };
        // SAFETY: the sizes are equal, the pointer is not null, and the caller vouches for the type.
        (!self.0.is_null()).then(|| unsafe { std::mem::transmute_copy(&self.0) })
    }
}
