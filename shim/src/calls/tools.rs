//! The tools interface, as far as programs need it to learn that there are no variables.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::prelude::*;

static USERS: AtomicUsize = AtomicUsize::new(0);

/// `MPI_Pcontrol`
///
/// It is there for profiling libraries to intercept.
pub fn pcontrol<A: Abi>(_level: c_int) -> Result {
    Ok(())
}

/// Stores `value` at `out`, if the interface is initialised.
///
/// # Safety
///
/// `out` is null or valid.
unsafe fn answer<A: Abi>(out: *mut c_int, value: c_int) -> c_int {
    // SAFETY: the caller's promise.
    match unsafe { out.as_mut() } {
        _ if USERS.load(Relaxed) == 0 => A::T_ERR_NOT_INITIALIZED,
        None => A::T_ERR_INVALID,
        Some(out) => {
            *out = value;
            A::SUCCESS
        }
    }
}

/// `MPI_T_init_thread`
pub unsafe fn t_init_thread<A: Abi>(required: c_int, provided: *mut c_int) -> c_int {
    USERS.fetch_add(usize::from(!provided.is_null()), Relaxed);
    // SAFETY: the standard's contract.
    if provided.is_null() { A::T_ERR_INVALID } else { unsafe { answer::<A>(provided, required) } }
}

/// `MPI_T_finalize`
pub fn t_finalize<A: Abi>() -> c_int {
    USERS
        .fetch_update(Relaxed, Relaxed, |users| users.checked_sub(1))
        .map_or(A::T_ERR_NOT_INITIALIZED, |_| A::SUCCESS)
}

/// `MPI_T_category_get_num`, `MPI_T_cvar_get_num`, `MPI_T_pvar_get_num`
pub unsafe fn t_count_none<A: Abi>(count: *mut c_int) -> c_int {
    // SAFETY: the standard's contract.
    unsafe { answer::<A>(count, 0) }
}

/// `MPI_T_category_get_index`, `MPI_T_cvar_get_index`
pub fn t_find_none<A: Abi>(_name: *const c_char, _index: *mut c_int) -> c_int {
    if USERS.load(Relaxed) == 0 { A::T_ERR_NOT_INITIALIZED } else { A::T_ERR_INVALID_NAME }
}

/// `MPI_T_pvar_get_index`
pub fn t_pvar_get_index<A: Abi>(name: *const c_char, _class: c_int, index: *mut c_int) -> c_int {
    t_find_none::<A>(name, index)
}
