//! Attributes and names: the mechanism for any [`Cache`], and the calls for communicators.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use halyard_runtime::attribute::{Attributes, CopyFn, DeleteFn, Keyval};
use halyard_runtime::{Name, ObjectKind, lifecycle};

use crate::codes::Codes;
use crate::prelude::*;

/// An object that has attributes and a name.
pub trait Cache: Object {
    const KIND: ObjectKind;

    fn attributes(&self) -> &Attributes;

    fn name(&self) -> &Name;

    /// `None` unless `keyval` is predefined for such objects; then its value, if this object has one.
    fn predefined_attribute<A: Abi>(&self, _keyval: c_int) -> Option<Option<*mut u8>> {
        None
    }
}

type CCopy<H> = unsafe extern "C" fn(H, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
type CDelete<H> = unsafe extern "C" fn(H, c_int, usize, usize) -> c_int;

fn owner<A: Abi, T: Cache>(object: &T) -> u32 {
    Handle::<A, _>::of(object).bits() as u32
}

fn copy_callback<A: Abi>(callback: Callback, extra: usize) -> CopyFn {
    if A::DUP_FN.is_some_and(|constant| callback.is(constant)) {
        return Box::new(|_, _, value| Ok(Some(value)));
    }
    // SAFETY: this is the type of every copy callback.
    let Some(copy) = (unsafe { callback.function::<CCopy<A::Word>>() }) else {
        return Box::new(|_, _, _| Ok(None));
    };
    Box::new(move |owner, key, value| {
        let (mut copied, mut flag) = (0, 0);
        // SAFETY: the program registered the function to be called so.
        let code = unsafe { copy(owner.into(), key, extra, value, &mut copied, &mut flag) };
        Error::check_callback(code, "attribute copy function").map(|()| (flag != 0).then_some(copied))
    })
}

fn delete_callback<A: Abi>(callback: Callback, extra: usize) -> DeleteFn {
    // SAFETY: this is the type of every delete callback.
    let delete = unsafe { callback.function::<CDelete<A::Word>>() };
    Box::new(move |owner, key, value| {
        // SAFETY: the program registered the function to be called so.
        let code = delete.map_or(0, |delete| unsafe { delete(owner.into(), key, value, extra) });
        Error::check_callback(code, "attribute delete function")
    })
}

pub fn create_keyval<A: Abi, T: Cache>(
    copy: Callback,
    delete: Callback,
    keyval: IntOut,
    extra: *mut u8,
) -> Result {
    let extra = extra.expose_provenance();
    keyval.set(Keyval::create(T::KIND, copy_callback::<A>(copy, extra), delete_callback::<A>(delete, extra))?)
}

pub fn free_keyval<A: Abi, T: Cache>(keyval: Out<c_int>) -> Result {
    Keyval::find(keyval.get(), T::KIND)?.free()?;
    keyval.set(A::KEYVAL_INVALID)
}

pub fn set_attr<A: Abi, T: Cache>(object: &T, keyval: c_int, value: *mut u8) -> Result {
    object.attributes().set(owner::<A, T>(object), Keyval::find(keyval, T::KIND)?, value.expose_provenance())
}

pub fn get_attr<A: Abi, T: Cache>(object: &T, keyval: c_int, value: Out<*mut u8>, flag: IntOut) -> Result {
    let found = match object.predefined_attribute::<A>(keyval) {
        Some(predefined) => predefined,
        None => object
            .attributes()
            .get(&*Keyval::find(keyval, T::KIND)?)
            .map(std::ptr::with_exposed_provenance_mut),
    };
    flag.set(found.is_some())?;
    found.map_or(Ok(()), |found| value.set(found))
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

/// `MPI_COMM_DUP_FN` and its kin in MPICH's interface.
pub unsafe fn dup_fn<A: Abi>(
    _: Handle<A, kind::Comm>,
    _keyval: c_int,
    _extra: *mut c_void,
    value: *mut c_void,
    copy: *mut c_void,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: a copy callback is given room for a pointer and for a flag.
    unsafe {
        copy.cast::<*mut c_void>().write(value);
        flag.write(1);
    }
    A::SUCCESS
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
    fn predefined_attribute<A: Abi>(&self, keyval: c_int) -> Option<Option<*mut u8>> {
        // The program is given the address of an `int`.
        static CELLS: [AtomicI32; 7] = [const { AtomicI32::new(0) }; 7];
        type Value = fn() -> Option<c_int>;
        let attributes: [(c_int, Value); 7] = [
            (A::TAG_UB, || Some(c_int::MAX)),
            (A::HOST, || Some(A::PROC_NULL)),
            (A::IO, || Some(A::ANY_SOURCE)),
            (A::WTIME_IS_GLOBAL, || Some(0)),
            (A::LASTUSEDCODE, || Some(Codes::of::<A>().last_used())),
            (A::APPNUM, || lifecycle::process().appnum.try_into().ok()),
            (A::UNIVERSE_SIZE, || lifecycle::process().pmi.universe_size()?.try_into().ok()),
        ];
        let ((_, value), cell) = attributes.iter().zip(&CELLS).find(|((key, _), _)| *key == keyval)?;
        Some(value().map(|value| {
            cell.store(value, Relaxed);
            cell.as_ptr().cast()
        }))
    }
}

pub fn comm_create_keyval<A: Abi>(
    copy: Callback,
    delete: Callback,
    keyval: IntOut,
    extra: *mut u8,
) -> Result {
    create_keyval::<A, Comm>(copy, delete, keyval, extra)
}

pub fn comm_free_keyval<A: Abi>(keyval: Out<c_int>) -> Result {
    free_keyval::<A, Comm>(keyval)
}

pub fn comm_set_attr<A: Abi>(comm: &Comm, keyval: c_int, value: *mut u8) -> Result {
    set_attr::<A, _>(comm, keyval, value)
}

pub fn comm_get_attr<A: Abi>(comm: &Comm, keyval: c_int, value: Out<*mut u8>, flag: IntOut) -> Result {
    get_attr::<A, _>(comm, keyval, value, flag)
}

pub fn comm_delete_attr<A: Abi>(comm: &Comm, keyval: c_int) -> Result {
    delete_attr::<A, _>(comm, keyval)
}

pub fn comm_get_name<A: Abi>(comm: Handle<A, kind::Comm>, name: TextOut, len: IntOut) -> Result {
    if comm.is_null() {
        return len.set(name.set(kind::Comm::NULL_NAME, A::MAX_OBJECT_NAME)?);
    }
    get_name::<A>(comm.get::<Comm>()?, name, len)
}

pub fn comm_set_name<A: Abi>(comm: &Comm, name: String) -> Result {
    set_name(comm, &name)
}
