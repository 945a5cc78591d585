//! Choosing the library that answers a name.

use core::ffi::CStr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use halyard_names::{Library, Meaning, UNSUPPORTED, UNSUPPORTED_REMEDY, directory_of_audit_library, meaning};

use crate::system::{self, File};
use crate::text::{Environment, Text, after, entries_of};

/// Halyard's `lib/`, or nothing if it is not known.
static DIRECTORY: Text = Text::new();
static ANSWER: Text = Text::new();
/// The MPI library that the process loaded last.
static LOADED: AtomicPtr<Library> = AtomicPtr::new(core::ptr::null_mut());

/// Finds this library's own path in `LD_AUDIT`.
pub fn find_directory(environment: Environment) {
    for list in environment.entries().filter_map(|entry| after(entry.to_bytes(), b"LD_AUDIT=")) {
        if let Some(directory) = entries_of(list).find_map(directory_of_audit_library) {
            DIRECTORY.set(&[directory]);
        }
    }
}

/// The path of Halyard's library for `name`, which holds until the next is asked for.
pub fn replacement(name: &CStr) -> Option<&'static CStr> {
    let soname = match meaning(name.to_bytes())? {
        Meaning::Library(library) => library.soname,
        Meaning::AnyAbi(usual) => loaded().or_else(|| behind_links(name)).unwrap_or(usual).c_soname,
        // A program may only be trying names, so it is stopped once it has found one.
        Meaning::Unsupported => return None,
    };
    let directory = Some(DIRECTORY.get().to_bytes()).filter(|it| !it.is_empty())?;
    Some(ANSWER.set(&[directory, soname.as_bytes()]).get())
}

/// Notes the ABI of a library that the process has got, and stops the process if Halyard lacks that one.
pub fn note_loaded(path: &CStr) {
    if let Some(library) = supported(path) {
        LOADED.store(core::ptr::from_ref(library).cast_mut(), Relaxed);
    }
}

fn loaded() -> Option<&'static Library> {
    // SAFETY: it is null, or points into the table of libraries.
    unsafe { LOADED.load(Relaxed).as_ref() }
}

/// What `name` is a link to, if it is a path.
fn behind_links(name: &CStr) -> Option<&'static Library> {
    name.to_bytes().iter().find(|&&byte| byte == b'/')?;
    supported(File::open(name)?.real_path()?)
}

/// On its own MPI, each rank of such a program would take itself for a whole job.
fn supported(path: &CStr) -> Option<&'static Library> {
    let path = path.to_bytes();
    match meaning(path)? {
        Meaning::Library(library) => return Some(library),
        Meaning::AnyAbi(_) => {}
        Meaning::Unsupported => {
            let (what, remedy) = (UNSUPPORTED.as_bytes(), UNSUPPORTED_REMEDY.as_bytes());
            system::stop(&[b"halyard: this program loads ", path, b", ", what, b"; ", remedy, b"\n"]);
        }
    }
    None
}
