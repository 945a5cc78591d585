//! What every call does first, and what a panic does.

use halyard_runtime::call::{self, CallName};
use halyard_runtime::{Error, Result, error, lifecycle};

/// Begins a call that needs MPI to be running.
#[inline]
pub fn enter(name: CallName) -> Result {
    call::enter(name);
    if lifecycle::is_running() { Ok(()) } else { Err(lifecycle::not_running()) }
}

/// Begins a call that is allowed at any time.
#[inline]
pub fn enter_anytime(name: CallName) -> Result {
    call::enter(name);
    Ok(())
}

/// The error of a call that is exported but not built.
#[cold]
pub fn unsupported() -> Error {
    error!(UnsupportedOperation, "Halyard does not support this call; docs/calls.md lists those it does")
}

/// Makes a panic name the rank and end the job. Nothing unwinds into C in any case: `extern "C"` forbids it.
///
/// Only the shared libraries call this, since their copy of `std` is theirs alone.
pub extern "C" fn abort_job_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        let message = crate::raise::located(call::current(), &format_args!("a bug in Halyard: {panic}"));
        lifecycle::abort(1, &message)
    }));
}

/// Installs the panic hook and the allocator of a shared library. A program that holds Halyard keeps its own.
#[macro_export]
macro_rules! shared_library {
    () => {
        #[used]
        #[unsafe(link_section = ".init_array")]
        static ON_LOAD: extern "C" fn() = $crate::entry::abort_job_on_panic;

        #[global_allocator]
        static ALLOCATOR: $crate::Allocator = $crate::Allocator;
    };
}
