//! Attributes and names: the mechanism for any [`Cache`], and the calls for communicators.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use halyard_runtime::attribute::{Attributes, Keyval};
use halyard_runtime::{Name, ObjectKind, lifecycle};

use super::keyvals::{create_keyval, free_keyval};
use crate::codes::Codes;
use crate::prelude::*;

/// An object that has attributes and a name.
pub trait Cache: Object {
    const KIND: ObjectKind;

    fn attributes(&self) -> &Attributes;

    fn name(&self) -> &Name;

    /// `None` unless `keyval` is predefined for such objects; then its value, if this object has one.
    fn predefined_attribute<A: Abi>(&self, _keyval: c_int) -> Option<Option<Value>> {
        None
    }
}

fn owner<A: Abi, T: Cache>(object: &T) -> u32 {
    Handle::<A, _>::of(object).bits() as u32
}

pub fn set_attr<A: Abi, T: Cache>(object: &T, keyval: c_int, value: Value) -> Result {
    object.attributes().set(owner::<A, T>(object), Keyval::find(keyval, T::KIND)?, value)
}

pub fn get_attr<A: Abi, T: Cache>(object: &T, keyval: c_int, value: ValueOut, flag: IntOut) -> Result {
    let found = match object.predefined_attribute::<A>(keyval) {
        Some(predefined) => predefined,
        None => object.attributes().get(&*Keyval::find(keyval, T::KIND)?),
    };
    flag.set(found.is_some())?;
    found.map_or(Ok(()), |found| value.set(&found))
}

pub fn delete_attr<A: Abi, T: Cache>(object: &T, keyval: c_int) -> Result {
    object.attributes().delete(owner::<A, T>(object), &*Keyval::find(keyval, T::KIND)?)
}

/// Stores a handle to `duplicate`, which gets the attributes that the callbacks of `original` copy.
pub fn issue_duplicate<A: Abi, T: Cache>(
    original: &T,
    duplicate: Arc<T>,
    out: HandleOut<A, T::Kind>,
) -> Result {
    let owner = owner::<A, T>(original);
    out.issue(duplicate.clone())?;
    original.attributes().copy_to(owner, duplicate.attributes()).inspect_err(|_| {
        // The copy's failure is the one to report.
        let _ = duplicate.attributes().clear(out.get().bits() as u32);
        let _ = out.free::<T>();
    })
}

/// Deletes the object's attributes, then frees its handle.
pub fn free_with_attributes<A: Abi, T: Cache>(handle: HandleOut<A, T::Kind>) -> Result {
    let object = handle.freeable::<T>()?;
    if T::table().is_last_copy(&object) {
        object.attributes().clear(handle.get().bits() as u32)?;
    }
    handle.free::<T>()
}

pub fn get_name<A: Abi>(object: &impl Cache, name: TextOut, len: IntOut) -> Result {
    len.set(name.set(&object.name().get(), A::MAX_OBJECT_NAME)?)
}

pub fn set_name(object: &impl Cache, name: &str) -> Result {
    object.name().set(name);
    Ok(())
}

impl Cache for Comm {
    const KIND: ObjectKind = ObjectKind::Comm;

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn name(&self) -> &Name {
        &self.name
    }

    /// Every communicator has them, as in MPICH, since a session has no `MPI_COMM_WORLD` to ask.
    fn predefined_attribute<A: Abi>(&self, keyval: c_int) -> Option<Option<Value>> {
        // The program is given the address of an `int`.
        static CELLS: [AtomicI32; 8] = [const { AtomicI32::new(0) }; _];
        type Source = fn() -> Option<c_int>;
        let attributes: [(Option<c_int>, Source); 8] = [
            (Some(A::TAG_UB), || Some(c_int::MAX)),
            (Some(A::HOST), || Some(A::PROC_NULL)),
            (Some(A::IO), || Some(A::ANY_SOURCE)),
            (Some(A::WTIME_IS_GLOBAL), || Some(0)),
            (Some(A::LASTUSEDCODE), || Some(Codes::of::<A>().last_used())),
            (Some(A::APPNUM), || lifecycle::process().appnum.try_into().ok()),
            (Some(A::UNIVERSE_SIZE), || lifecycle::process().pmi.universe_size()?.try_into().ok()),
            (A::FT, || Some(1)),
        ];
        let ((_, value), cell) = attributes.iter().zip(&CELLS).find(|((key, _), _)| *key == Some(keyval))?;
        Some(value().map(|value| {
            cell.store(value, Relaxed);
            Value::predefined(cell, value)
        }))
    }
}

/// `MPI_Comm_create_keyval`, `MPI_Keyval_create`
pub fn comm_create_keyval<A: Abi>(copy: Callback, delete: Callback, keyval: IntOut, extra: State) -> Result {
    create_keyval::<A, Comm>(copy, delete, keyval, extra)
}

/// `MPI_Comm_free_keyval`, `MPI_Keyval_free`
pub fn comm_free_keyval<A: Abi>(keyval: Out<c_int>) -> Result {
    free_keyval::<A, Comm>(keyval)
}

/// `MPI_Comm_set_attr`, `MPI_Attr_put`
pub fn comm_set_attr<A: Abi>(comm: &Comm, keyval: c_int, value: Value) -> Result {
    set_attr::<A, _>(comm, keyval, value)
}

/// `MPI_Comm_get_attr`, `MPI_Attr_get`
pub fn comm_get_attr<A: Abi>(comm: &Comm, keyval: c_int, value: ValueOut, flag: IntOut) -> Result {
    get_attr::<A, _>(comm, keyval, value, flag)
}

/// `MPI_Comm_delete_attr`, `MPI_Attr_delete`
pub fn comm_delete_attr<A: Abi>(comm: &Comm, keyval: c_int) -> Result {
    delete_attr::<A, _>(comm, keyval)
}

/// `MPI_Comm_get_name`
pub fn comm_get_name<A: Abi>(comm: Handle<A, kind::Comm>, name: TextOut, len: IntOut) -> Result {
    if comm.is_null() {
        return len.set(name.set(kind::Comm::NULL_NAME, A::MAX_OBJECT_NAME)?);
    }
    get_name::<A>(comm.get::<Comm>()?, name, len)
}

/// `MPI_Comm_set_name`
pub fn comm_set_name<A: Abi>(comm: &Comm, name: String) -> Result {
    set_name(comm, &name)
}
