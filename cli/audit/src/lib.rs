//! The library that `mpiexec` and `halyard exec` put in `LD_AUDIT` to swap Halyard in; see rtld-audit(7).
//!
//! The loader asks it about each library before it looks at any rpath, and it answers the names of MPI
//! libraries with the paths of Halyard's. So a process loads only what it asks for, in the usual order.
//!
//! It runs in every process of the job, perhaps under the loader of another glibc, so it must need no
//! other library. Hence it has no `std`, never panics, and copies with loops. It is installed only from
//! the release profile, since a build that unwinds needs `std`. The loader's lock covers every call.
//!
//! | Module | Job |
//! |---|---|
//! | `swap` | Choosing the library that answers a name |
//! | `static_tls` | Giving back the thread-local storage that auditing takes from a program |
//! | `text`, `system` | Strings and system calls, without the C library |

#![cfg_attr(panic = "abort", no_std)]
#![no_builtins]

mod static_tls;
mod swap;
mod system;
mod text;

use core::ffi::{CStr, c_char, c_int, c_long, c_uint};

use text::{Environment, c_string};

/// The flag of the first question about a library, which has its name as the program gave it.
const LA_SER_ORIG: c_uint = 1;
/// The loader has added all the libraries that it set out to.
const LA_ACT_CONSISTENT: c_uint = 0;

/// The start of the loader's `struct link_map`.
#[repr(C)]
pub struct LinkMap {
    address: usize,
    path: *const c_char,
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: unsafe extern "C" fn(c_int, *const *const c_char, *mut *const c_char) = at_load;

unsafe extern "C" fn at_load(_: c_int, _: *const *const c_char, variables: *mut *const c_char) {
    // SAFETY: glibc passes an initialiser the environment that the kernel put on the stack.
    let environment = unsafe { Environment::new(variables) };
    swap::find_directory(environment);
    static_tls::begin(environment);
}

/// Accepts the first version of the interface, which has all that is used here.
#[unsafe(no_mangle)]
pub extern "C" fn la_version(_: c_uint) -> c_uint {
    1
}

/// The name or path under which the loader is to look for the library `name`.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, flag: c_uint) -> *const c_char {
    // SAFETY: the caller's promise.
    let asked_for = (flag == LA_SER_ORIG).then(|| unsafe { c_string(name) });
    asked_for.and_then(swap::replacement).map_or(name, CStr::as_ptr)
}

/// Hears of an object that has been mapped, before any of its code runs. Asks to hear of none of its symbols.
///
/// # Safety
/// The object's path is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objopen(object: &LinkMap, _: c_long, _: *mut usize) -> c_uint {
    // SAFETY: the caller's promise.
    let path = unsafe { c_string(object.path) };
    swap::note_loaded(path);
    static_tls::make_room_for(path);
    0
}

/// Hears that the loader begins or ends a change. The first to end is the program's start.
#[unsafe(no_mangle)]
pub extern "C" fn la_activity(_: *mut usize, flag: c_uint) {
    if flag == LA_ACT_CONSISTENT {
        static_tls::end();
    }
}

#[cfg(panic = "abort")]
#[panic_handler]
fn never_called(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
