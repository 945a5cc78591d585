//! The library that `mpiexec --swap-in` puts in `LD_AUDIT`; see rtld-audit(7).
//!
//! The loader asks it about each library before it looks at any rpath, and it answers the names of MPI
//! libraries with the paths of Halyard's. So a process loads only what it asks for, in the usual order.
//!
//! It runs in every process of the job, perhaps under the loader of another glibc, so it must need no
//! other library. Hence it has no `std`, never panics, and copies with loops. It is installed only from
//! the release profile, since a build that unwinds needs `std`.

#![cfg_attr(panic = "abort", no_std)]
#![no_builtins]

use core::ffi::{c_char, c_int, c_uint};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};

/// A file name that programs ask for.
struct Name {
    /// Such as `libmpi`, and `.so.12`.
    stem: &'static [u8],
    suffix: &'static [u8],
    /// Whether more may follow a dot, as in `libmpi.so.12.6.2`.
    has_versions: bool,
    ours: &'static [u8],
}

include!(concat!(env!("OUT_DIR"), "/names.rs"));

/// The flag of the first question about a library, which has its name as the program gave it.
const LA_SER_ORIG: c_uint = 1;

/// Halyard's `lib/`, and then the latest answer. The loader's lock covers each question and the answer's use.
static ANSWER: [AtomicU8; 4096] = [const { AtomicU8::new(0) }; 4096];
/// The length of that directory's name, or 0 if it is not known.
static DIRECTORY: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: unsafe extern "C" fn(c_int, *const *const u8, *const *const u8) = find_directory;

/// Finds this library's own path in `LD_AUDIT`.
unsafe extern "C" fn find_directory(_: c_int, _: *const *const u8, mut variables: *const *const u8) {
    // SAFETY: glibc passes an initialiser the environment, a list of strings that a null pointer ends.
    while let Some(variable) = unsafe { (!(*variables).is_null()).then(|| string(*variables)) } {
        let mut paths = after(variable, b"LD_AUDIT=").unwrap_or_default().split(|&byte| byte == b':');
        if let Some(directory) = paths.find_map(directory_of) {
            write(0, directory);
            DIRECTORY.store(directory.len(), Relaxed);
        }
        variables = variables.wrapping_add(1);
    }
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
    let file = unsafe { string(name.cast()) }.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let matches =
        |known: &&Name| match after(file, known.stem).and_then(|it| after(without_hash(it), known.suffix)) {
            Some([]) => true,
            Some([b'.', ..]) => known.has_versions,
            _ => false,
        };
    match (NAMES.iter().find(matches), DIRECTORY.load(Relaxed)) {
        (Some(known), start @ 1..) if flag == LA_SER_ORIG => {
            write(start, known.ours);
            ANSWER.as_ptr().cast()
        }
        _ => name,
    }
}

/// A wheel's own copy of a library has a hash after its stem, as in `libmpi-1a2b3c4d.so.12`.
fn without_hash(mut rest: &[u8]) -> &[u8] {
    if let [b'-', hash @ ..] = rest {
        rest = hash;
        while let [b'0'..=b'9' | b'a'..=b'f', more @ ..] = rest {
            rest = more;
        }
    }
    rest
}

/// What comes before [`OWN_PATH`], if `path` ends with that.
fn directory_of(path: &[u8]) -> Option<&[u8]> {
    let (directory, rest) = path.split_at_checked(path.len().checked_sub(OWN_PATH.len())?)?;
    after(rest, OWN_PATH).map(|_| directory)
}

/// `strip_prefix`, which would call `memcmp`.
fn after<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.iter().zip(prefix).all(|(a, b)| a == b).then_some(rest)
}

/// Makes `text` the end of [`ANSWER`], from `start` on. Its last byte stays 0.
fn write(start: usize, text: &[u8]) {
    let places = ANSWER.iter().take(ANSWER.len() - 1).skip(start);
    places.zip(text.iter().chain(&[0])).for_each(|(place, &byte)| place.store(byte, Relaxed));
}

/// `CStr::from_ptr`, which would call `strlen`.
///
/// # Safety
/// `start` is a C string that outlives the result.
unsafe fn string<'a>(start: *const u8) -> &'a [u8] {
    let mut len = 0;
    // SAFETY: each byte up to the first 0 is the string's.
    unsafe {
        while start.add(len).read_volatile() != 0 {
            len += 1;
        }
        core::slice::from_raw_parts(start, len)
    }
}

#[cfg(panic = "abort")]
#[panic_handler]
fn never_called(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
