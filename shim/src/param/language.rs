//! Arguments whose meaning depends on the language of the caller.

use std::ffi::{c_int, c_void};

use halyard_runtime::Result;
use halyard_runtime::attribute::Value;

use super::{Callback, Out, Param};
use crate::handle::Kind;
use crate::{Abi, Handle};

/// A subroutine of the program, as the Fortran library passes it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct FortranCallback(Callback);

/// A function of the program that is given the address of a handle.
#[derive(Clone, Copy)]
pub struct Procedure {
    /// The function.
    pub callback: Callback,
    /// Whether it takes the handle's Fortran form.
    pub handles: HandleForm,
}

/// How a function of the program wants a handle.
#[derive(Clone, Copy)]
pub enum HandleForm {
    /// As C's type. In most interfaces that starts with Fortran's.
    C,
    /// As an `INTEGER`.
    Fortran,
}

impl HandleForm {
    /// Has `call` use the address of a copy of `handle` in this form.
    pub fn lend<A: Abi, K: Kind>(self, handle: Handle<A, K>, call: impl FnOnce(*mut c_void)) {
        match self {
            Self::C => call(std::ptr::from_mut(&mut { handle }).cast()),
            Self::Fortran => call(std::ptr::from_mut(&mut (handle.bits() as c_int)).cast()),
        }
    }
}

impl<A> Param<A, Callback> for Procedure {
    unsafe fn read(callback: Callback, _: &'static str) -> Result<Self> {
        Ok(Self { callback, handles: HandleForm::C })
    }
}

impl<A> Param<A, FortranCallback> for Procedure {
    unsafe fn read(FortranCallback(callback): FortranCallback, _: &'static str) -> Result<Self> {
        Ok(Self { callback, handles: HandleForm::Fortran })
    }
}

/// The `extra_state` of the program's callbacks, which also tells their language.
#[derive(Clone, Copy)]
pub enum State {
    /// C's.
    C(usize),
    /// Fortran's.
    Fortran {
        /// The integer.
        value: i64,
        /// The address that it was read from.
        variable: usize,
        /// Whether it is a default `INTEGER`, as in the deprecated `MPI_Keyval_create`.
        is_narrow: bool,
    },
}

/// Where a call puts the value of an attribute.
#[derive(Clone, Copy)]
pub enum ValueOut {
    /// C's pointer.
    Pointer(Out<usize>),
    /// Fortran's integer of the address kind.
    Integer(Out<i64>),
    /// Fortran's default `INTEGER`.
    Narrow(Out<c_int>),
}

impl ValueOut {
    /// Stores what the caller's language sees of `value`. The standard has `MPI_Attr_get` truncate it.
    pub fn set(self, value: &Value) -> Result {
        match self {
            Self::Pointer(out) => out.set(value.in_c),
            Self::Integer(out) => out.set(value.in_fortran),
            Self::Narrow(out) => out.set(value.in_fortran as c_int),
        }
    }
}

/// `$make` gets an [`Out`] for the address, whose check and promise are this view's.
macro_rules! through_address {
    ($($c:ty => $view:ty: |$out:ident: $pointee:ty, $address:pat_param| $make:expr;)+) => {$(
        impl<A> Param<A, *mut $c> for $view {
            unsafe fn read(address: *mut $c, name: &'static str) -> Result<Self> {
                // SAFETY: the caller's promise is the same.
                let $out: Out<$pointee> = unsafe { Param::<A, *mut $pointee>::read(address.cast(), name) }?;
                let $address = address.expose_provenance();
                Ok($make)
            }
        }
    )+};
}

through_address! {
    i64 => State: |it: i64, variable| State::Fortran { value: it.get(), variable, is_narrow: false };
    c_int => State: |it: c_int, variable| State::Fortran { value: it.get().into(), variable, is_narrow: true };
    i64 => Value: |it: i64, _| Value::integer(it.get());
    c_int => Value: |it: c_int, _| Value::integer(it.get());
    c_void => ValueOut: |it: usize, _| ValueOut::Pointer(it);
    i64 => ValueOut: |it: i64, _| ValueOut::Integer(it);
    c_int => ValueOut: |it: c_int, _| ValueOut::Narrow(it);
}

impl<A> Param<A, *mut c_void> for State {
    unsafe fn read(pointer: *mut c_void, _: &'static str) -> Result<Self> {
        Ok(Self::C(pointer.expose_provenance()))
    }
}

impl<A> Param<A, *mut c_void> for Value {
    unsafe fn read(pointer: *mut c_void, _: &'static str) -> Result<Self> {
        Ok(Self::pointer(pointer.expose_provenance()))
    }
}
