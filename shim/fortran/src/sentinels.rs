//! Constants such as `MPI_IN_PLACE`, which in Fortran are variables that are known by their addresses.
//!
//! Each program and library that uses one may define it again, or have it copied. The loader picks one definition,
//! and so the addresses are asked of the loader.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Ref;

/// A symbol, an offset into it, and the constant that C passes for what lies there.
pub type Sentinel = (&'static CStr, usize, isize);

/// A hash table from addresses to C's constants, mostly empty, so that any other address takes one look.
static TABLE: [[AtomicUsize; 2]; SLOTS] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; SLOTS];
const SLOTS: usize = 512;

const GLOBAL_DEFINITIONS: &CStr = c"$ORIGIN/halyard/libhalyard_sentinels.so";

/// Where the search for `address` starts.
#[inline(always)]
fn first_index(address: usize) -> usize {
    (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % SLOTS
}

/// The slot that holds `address`, or else the empty one that is for it.
fn slot(address: usize) -> (&'static [AtomicUsize; 2], bool) {
    let mut index = first_index(address);
    loop {
        let slot = &TABLE[index % SLOTS];
        match slot[0].load(Relaxed) {
            0 => return (slot, false),
            found if found == address => return (slot, true),
            _ => index += 1,
        }
    }
}

/// C's constant if `argument` is a sentinel, and otherwise `argument`.
#[inline(always)]
pub fn to_c(argument: Ref) -> Ref {
    if TABLE[first_index(argument.addr())][0].load(Relaxed) == 0 { argument } else { look_up(argument) }
}

#[inline(never)]
fn look_up(argument: Ref) -> Ref {
    match slot(argument.addr()) {
        ([_, constant], true) => std::ptr::without_provenance_mut(constant.load(Relaxed)),
        _ => argument,
    }
}

/// The definition of `symbol` that the program uses, or null.
pub fn find(symbol: &CStr) -> Ref {
    // SAFETY: the name is terminated.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()) }
}

/// Learns the addresses, as the library is loaded.
///
/// Libraries that are opened with `RTLD_LOCAL`, as Python does it, do not see each other, so each later one would use
/// definitions of its own. Unless there are global ones already, this loads some for them. They are in a library of
/// their own, since names such as `mpi_init` must not replace those of libraries that have nothing to do with MPI.
pub fn learn(sentinels: &[Sentinel]) {
    assert!(sentinels.len() < SLOTS / 4);
    let add_all = || {
        for &(symbol, offset, constant) in sentinels {
            let address = find(symbol).addr() + offset;
            let ([key, value], _) = slot(address);
            value.store(constant as usize, Relaxed);
            key.store(address, Relaxed);
        }
    };
    add_all();
    // SAFETY: the names are terminated, and the library has nothing but data.
    unsafe {
        let global = libc::dlopen(std::ptr::null(), libc::RTLD_LAZY);
        if sentinels.iter().any(|(symbol, ..)| libc::dlsym(global, symbol.as_ptr()).is_null()) {
            let loaded = libc::dlopen(GLOBAL_DEFINITIONS.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL);
            assert!(!loaded.is_null(), "{:?}; install Halyard again", CStr::from_ptr(libc::dlerror()));
            add_all();
        }
    }
}

/// Points the C library's `variable`, such as `MPI_F_STATUS_IGNORE`, at the sentinel `offset` bytes into `symbol`.
pub unsafe fn publish(variable: &CStr, symbol: &CStr, offset: usize) {
    // SAFETY: the variable is a writable pointer, which nothing reads while this library is being loaded.
    unsafe { crate::write(find(variable), find(symbol).wrapping_byte_add(offset)) }
}

/// The inverse of [`to_c`] for the pointer at `argument`, if it is the constant of `sentinel`.
pub unsafe fn to_fortran(argument: Ref, (symbol, offset, constant): Sentinel) {
    // SAFETY: the crate's contract.
    unsafe {
        if crate::read::<isize>(argument) == constant {
            crate::write(argument, find(symbol).wrapping_byte_add(offset));
        }
    }
}
