//! Choosing the library that answers a name.

use core::ffi::CStr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use halyard_names::{
    Library, Meaning, UNSUPPORTED, UNSUPPORTED_REMEDY, directory_of_audit_library, meaning, same,
};

use crate::system::{self, File};
use crate::text::{Environment, Text, after, entries_of};

/// Halyard's `lib/`, or nothing if it is not known.
static DIRECTORY: Text = Text::new();
static ANSWER: Text = Text::new();
/// The MPI library that the process loaded last.
static LOADED: AtomicPtr<Library> = AtomicPtr::new(core::ptr::null_mut());

const TWO_ABIS: &[u8] =
    b", whose ABIs cannot share handles; use libraries that were all built for one MPI, and open \
    it by its full name, not as libmpi.so\n";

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
        Meaning::AnyAbi(usual) => {
            loaded().or_else(|| behind_links(name).or_else(|| beside_program(name))).unwrap_or(usual).c_soname
        }
        // A program may only be trying names, so it is stopped once it has found one.
        Meaning::Unsupported => return None,
    };
    let directory = Some(DIRECTORY.get().to_bytes()).filter(|it| !it.is_empty())?;
    Some(ANSWER.set(&[directory, soname.as_bytes()]).get())
}

/// Notes the ABI of a library that the process has got, and stops the process if Halyard lacks that one.
pub fn note_loaded(path: &CStr) {
    if let Some(library) = supported(path) {
        if let Some(earlier) =
            loaded().filter(|it| !same(it.c_soname.as_bytes(), library.c_soname.as_bytes()))
        {
            let [first, second] = [earlier, library].map(|it| it.c_soname.as_bytes());
            system::say(&[b"halyard: this process has asked for both ", first, b" and ", second, TWO_ABIS]);
        }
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

/// What the bare `name` is a link to in the program's own prefix, where an rpath leads conda's Python.
fn beside_program(name: &CStr) -> Option<&'static Library> {
    static PATH: Text = Text::new();
    let program = system::read_link(c"/proc/self/exe")?.to_bytes();
    let directory = program.get(..program.iter().rposition(|&byte| byte == b'/')?)?;
    behind_links(PATH.set(&[directory, b"/../lib/", name.to_bytes()]).get())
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
