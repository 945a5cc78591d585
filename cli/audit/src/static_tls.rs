//! Giving back the thread-local storage that auditing takes from a program.
//!
//! glibc usually sizes each thread's static storage for the libraries that a program starts with. Under an
//! audit library it does so before it has seen them, and those that need it, such as jemalloc and the
//! sanitizers, must fit in a little spare room. A tunable enlarges that, but out of every thread's stack, so no
//! one size suits all programs.
//!
//! So the libraries are measured as they are mapped. If they outgrow the room, the process executes itself
//! again with the tunable raised by their size. None of its code has run by then.

use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use halyard_names::same;
use libc::{Elf64_Ehdr, Elf64_Phdr};

use crate::system::{self, File};
use crate::text::{Environment, KeptEnvironment, Text, after, c_string, entries_of, number};

/// What start-up libraries may take of the spare room. The commands add as much, so `dlopen` loses none.
const FREE_TO_USE: usize = 1024;
const TUNABLE: &[u8] = b"glibc.rtld.optional_static_tls=";
const TUNABLE_DEFAULT: usize = 512;
/// Begins the entry that is added to the environment. glibc reads every entry of that name, keeps the last
/// value of each tunable, and skips those that it does not know.
const OUR_ENTRY: &[u8] = b"GLIBC_TUNABLES=halyard=1:";
/// Takes its place, so that children do not inherit it. An entry cannot go, since some run-time libraries
/// find the auxiliary vector behind the last one.
const SPENT_ENTRY: &CStr = c"_HALYARD_RESTARTED=1";
/// The kernel's limit on a command line.
const MAX_ARGUMENTS: usize = 6 << 20;

/// Set until the program has all the libraries that it starts with.
static STARTING: KeptEnvironment = KeptEnvironment::new();
/// The storage of those so far.
static NEEDED: AtomicUsize = AtomicUsize::new(0);

/// The loader is about to map the program's libraries.
pub fn begin(environment: Environment) {
    // Valgrind would lose hold of a process that executes a program.
    let is_valgrinds = |path: &[u8]| path.windows(10).any(|part| same(part, b"vgpreload_"));
    let is_under_valgrind =
        environment.entries().filter_map(|it| after(it.to_bytes(), b"LD_PRELOAD=")).any(is_valgrinds);
    STARTING.set(Some(environment).filter(|_| !is_under_valgrind));
}

/// It has mapped them all.
pub fn end() {
    if let Some(environment) = STARTING.get() {
        environment.replace(OUR_ENTRY, SPENT_ENTRY);
        STARTING.set(None);
    }
}

/// Starts the process again if the library at `path` may not fit. Where that fails, the loader has the last word.
pub fn make_room_for(path: &CStr) {
    let Some(environment) = STARTING.get() else { return };
    let Some(size) = storage_of(path) else { return };
    let needed = NEEDED.load(Relaxed).saturating_add(size);
    NEEDED.store(needed, Relaxed);
    let users = tunable(environment.entries().filter(|entry| !is_ours(entry)));
    let added = tunable(environment.entries()).saturating_sub(users);
    if needed.saturating_sub(added) > FREE_TO_USE {
        restart(environment, users.saturating_add(needed));
    }
}

fn is_ours(entry: &CStr) -> bool {
    after(entry.to_bytes(), OUR_ENTRY).is_some()
}

fn tunable(entries: impl Iterator<Item = &'static CStr>) -> usize {
    let lists = entries.filter_map(|entry| after(entry.to_bytes(), b"GLIBC_TUNABLES="));
    let values =
        lists.filter_map(|list| entries_of(list).filter_map(|it| number(after(it, TUNABLE)?)).last());
    values.last().unwrap_or(TUNABLE_DEFAULT)
}

/// All of a library's storage counts, since any other object may reach it as static storage.
fn storage_of(path: &CStr) -> Option<usize> {
    // The program itself, which glibc has counted, and the kernel's library have no path.
    path.to_bytes().iter().find(|&&byte| byte == b'/')?;
    let file = File::open(path)?;
    // SAFETY: both structs are integers alone.
    let header: Elf64_Ehdr = unsafe { read(&file, 0) }?;
    let offsets =
        (0..header.e_phnum).map(|it| header.e_phoff as usize + usize::from(it) * size_of::<Elf64_Phdr>());
    // SAFETY: as above.
    let mut segments = offsets.map_while(|offset| unsafe { read::<Elf64_Phdr>(&file, offset) });
    segments.find(|it| it.p_type == libc::PT_TLS).map(|it| it.p_memsz.saturating_add(it.p_align) as usize)
}

/// # Safety
/// Any bytes are a `T`.
unsafe fn read<T>(file: &File, offset: usize) -> Option<T> {
    let mut value = MaybeUninit::uninit();
    let is_whole = file.read(core::slice::from_mut(&mut value), offset)? == size_of::<T>();
    // SAFETY: every byte has been written, and the caller's promise.
    is_whole.then(|| unsafe { value.assume_init() })
}

/// The kernel's record is used, since a loader that was run as a program has dropped its own arguments.
fn restart(environment: Environment, room: usize) -> Option<usize> {
    static ENTRY: Text = Text::new();
    let (file, buffer) = (File::open(c"/proc/self/cmdline")?, system::allocate::<u8>(MAX_ARGUMENTS)?);
    let mut len = 0;
    while let count @ 1.. = file.read(buffer.get_mut(len..)?, len)? {
        len += count;
    }
    // SAFETY: that many bytes have been read.
    let line = unsafe { core::slice::from_raw_parts(buffer.as_ptr().cast::<u8>(), len) };
    let [words @ .., 0] = line else { return None };
    // SAFETY: each word is followed by a 0 within `line`, the last one too.
    let whole = |word: &[u8]| unsafe { c_string(buffer.as_ptr().with_addr(word.as_ptr().addr()).cast()) };
    let arguments = words.split(|&byte| byte == 0).map(whole);
    let entry = ENTRY.set(&[OUR_ENTRY, TUNABLE]).add_number(room).get();
    let variables = environment.entries().filter(|entry| !is_ours(entry)).chain(Some(entry));
    system::execute(system::read_link(c"/proc/self/exe")?, arguments, variables)
}
