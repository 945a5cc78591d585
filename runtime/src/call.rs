//! The name of the MPI call that is running, for a wait that has become long.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// A call's name behind a thin pointer, so that it is recorded with one store.
pub type CallName = &'static &'static str;

static CURRENT: AtomicPtr<&'static str> = AtomicPtr::new(std::ptr::from_ref::<&str>(&"MPI").cast_mut());

/// Records that the call `name` has begun.
#[inline]
pub fn enter(name: CallName) {
    CURRENT.store(std::ptr::from_ref(name).cast_mut(), Relaxed);
}

/// The call that began last, in any thread. Where threads share MPI, read it as a wait begins.
pub fn current() -> CallName {
    // SAFETY: only `'static` references are ever stored.
    unsafe { &*CURRENT.load(Relaxed) }
}
