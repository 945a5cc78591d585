//! The keys of attributes, and the calling of their callbacks in either language.

use halyard_runtime::attribute::{CopyFn, DeleteFn, Keyval};

use super::attributes::Cache;
use crate::prelude::*;

type CCopy<H> = unsafe extern "C" fn(H, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
type CDelete<H> = unsafe extern "C" fn(H, c_int, usize, usize) -> c_int;

/// Fortran's take the address of each argument, and of `ierror`. `N` is the type of values and of the state.
type FortranCopy<N> =
    unsafe extern "C" fn(*mut u32, *mut c_int, *mut N, *mut N, *mut N, *mut c_int, *mut c_int);
type FortranDelete<N> = unsafe extern "C" fn(*mut u32, *mut c_int, *mut N, *mut N, *mut c_int);

const COPY: &str = "attribute copy function";
const DELETE: &str = "attribute delete function";

/// A value that a copy callback passes on unchanged stays what it was in the other language too.
fn c_callbacks<A: Abi, K: Kind>(copy: Callback, delete: Callback, extra: usize) -> (CopyFn, DeleteFn) {
    let duplicates = A::DUP_FN.is_some_and(|constant| copy.is(constant));
    // SAFETY: these are the types of every copy and delete callback.
    let (copy, delete) =
        unsafe { (copy.function::<CCopy<Handle<A, K>>>(), delete.function::<CDelete<Handle<A, K>>>()) };
    let copy = move |owner: u32, key, value: &Value| {
        let Some(copy) = copy.filter(|_| !duplicates) else { return Ok(duplicates.then(|| value.clone())) };
        let (mut copied, mut flag) = (0, 0);
        // SAFETY: the program registered the function to be called so.
        let code = unsafe { copy(Handle::new(owner), key, extra, value.in_c, &mut copied, &mut flag) };
        Error::check_callback(code, COPY)?;
        Ok((flag != 0).then(|| if copied == value.in_c { value.clone() } else { Value::pointer(copied) }))
    };
    let delete = move |owner: u32, key, value: &Value| {
        // SAFETY: as above.
        let code = delete.map_or(0, |delete| unsafe { delete(Handle::new(owner), key, value.in_c, extra) });
        Error::check_callback(code, DELETE)
    };
    (Box::new(copy), Box::new(delete))
}

/// As [`c_callbacks`]. `narrow` gives what the callbacks see of a value.
fn fortran_callbacks<N>(
    copy: Callback,
    delete: Callback,
    extra: N,
    narrow: fn(i64) -> N,
) -> (CopyFn, DeleteFn)
where
    N: Copy + Eq + Into<i64> + Send + Sync + 'static,
{
    // SAFETY: these are the types of every copy and delete callback.
    let (copy, delete) =
        unsafe { (copy.function::<FortranCopy<N>>(), delete.function::<FortranDelete<N>>()) };
    let copy = move |mut owner, mut key, value: &Value| {
        let seen = narrow(value.in_fortran);
        let Some(copy) = copy else { return Ok(None) };
        let (mut copied, mut flag, mut code) = (seen, 0, 0);
        // SAFETY: the program registered the function to be called so.
        unsafe {
            copy(&mut owner, &mut key, &mut { extra }, &mut { seen }, &mut copied, &mut flag, &mut code)
        };
        Error::check_callback(code, COPY)?;
        Ok((flag != 0).then(|| if copied == seen { value.clone() } else { Value::integer(copied) }))
    };
    let delete = move |mut owner, mut key, value: &Value| {
        let mut code = 0;
        if let Some(delete) = delete {
            // SAFETY: as above.
            unsafe { delete(&mut owner, &mut key, &mut narrow(value.in_fortran), &mut { extra }, &mut code) };
        }
        Error::check_callback(code, DELETE)
    };
    (Box::new(copy), Box::new(delete))
}

pub fn create_keyval<A: Abi, T: Cache>(
    copy: Callback,
    delete: Callback,
    keyval: IntOut,
    extra: State,
) -> Result {
    let (copy, delete) = match extra {
        State::C(extra) => c_callbacks::<A, T::Kind>(copy, delete, extra),
        State::Fortran { value, is_narrow: false, .. } => fortran_callbacks(copy, delete, value, |it| it),
        State::Fortran { value, .. } => fortran_callbacks(copy, delete, value as c_int, |it| it as c_int),
    };
    keyval.set(Keyval::create(T::KIND, copy, delete)?)
}

pub fn free_keyval<A: Abi, T: Cache>(keyval: Out<c_int>) -> Result {
    Keyval::find(keyval.get(), T::KIND)?.free()?;
    keyval.set(A::KEYVAL_INVALID)
}

/// `MPIR_Dup_fn`, `OMPI_C_MPI_DUP_FN`, `OMPI_C_MPI_COMM_DUP_FN`, `OMPI_C_MPI_TYPE_DUP_FN`,
/// `OMPI_C_MPI_WIN_DUP_FN`
///
/// `MPI_COMM_DUP_FN` and its kin, in the interfaces where they are functions.
pub unsafe fn dup_fn<A: Abi>(
    _object: Handle<A, impl Kind>,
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

/// `OMPI_C_MPI_NULL_COPY_FN`, `OMPI_C_MPI_COMM_NULL_COPY_FN`, `OMPI_C_MPI_TYPE_NULL_COPY_FN`,
/// `OMPI_C_MPI_WIN_NULL_COPY_FN`
pub unsafe fn null_copy_fn<A: Abi>(
    _object: Handle<A, impl Kind>,
    _keyval: c_int,
    _extra: *mut c_void,
    _value: *mut c_void,
    _copy: *mut c_void,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: a copy callback is given room for a flag.
    unsafe { flag.write(0) };
    A::SUCCESS
}

/// `OMPI_C_MPI_NULL_DELETE_FN`, `OMPI_C_MPI_COMM_NULL_DELETE_FN`, `OMPI_C_MPI_TYPE_NULL_DELETE_FN`,
/// `OMPI_C_MPI_WIN_NULL_DELETE_FN`
pub fn null_delete_fn<A: Abi>(
    _object: Handle<A, impl Kind>,
    _keyval: c_int,
    _value: *mut c_void,
    _extra: *mut c_void,
) -> c_int {
    A::SUCCESS
}
