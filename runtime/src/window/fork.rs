//! Gives a forked child a copy of the memory that the program takes for private, as it gets of `malloc`'s.
//!
//! The parent waits in `fork` until the child has made the copy, so that its later stores stay out of it.

use std::cell::Cell;
use std::ffi::c_void;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;
use std::time::Duration;

use halyard_host::descriptor::lift;
use halyard_host::heap::snapshot;

use super::memory::{EXPORTED, Exported};
use crate::locked;

const LATCH_POLL: Duration = Duration::from_micros(200);

/// A fork that is under way.
struct Fork {
    exported: MutexGuard<'static, Exported>,
    latch: Option<Latch>,
}

/// Holds the parent until the child opens it. It also opens if there is no child, or the child dies.
enum Latch {
    Pipe(PipeReader, PipeWriter),
    /// For a process that is out of descriptors: a System V segment, whose mappings the kernel counts.
    Segment {
        id: i32,
        base: *mut c_void,
    },
}

impl Latch {
    fn new() -> Option<Self> {
        let pipe = io::pipe().and_then(|(reader, writer)| Ok(Self::Pipe(lift(reader)?, lift(writer)?)));
        pipe.ok().or_else(|| {
            // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
            unsafe {
                let id = libc::shmget(libc::IPC_PRIVATE, 1, libc::IPC_CREAT | 0o600);
                let base = libc::shmat(id, std::ptr::null(), 0);
                libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
                (base as isize != -1).then_some(Self::Segment { id, base })
            }
        })
    }

    fn wait(self) {
        match self {
            Self::Pipe(mut reader, writer) => {
                drop(writer);
                _ = reader.read_exact(&mut [0]);
            }
            // SAFETY: the call writes one `shmid_ds`, all zeros is one too, and nothing uses the mapping.
            Self::Segment { id, base } => unsafe {
                let mut status: libc::shmid_ds = std::mem::zeroed();
                while libc::shmctl(id, libc::IPC_STAT, &mut status) == 0 && status.shm_nattch > 1 {
                    std::thread::sleep(LATCH_POLL);
                }
                libc::shmdt(base);
            },
        }
    }

    fn open(self) {
        match self {
            Self::Pipe(_reader, mut writer) => _ = writer.write_all(&[0]),
            // SAFETY: nothing uses the mapping.
            Self::Segment { base, .. } => _ = unsafe { libc::shmdt(base) },
        }
    }
}

thread_local! {
    /// It has no destructor, which a thread would have to run after the library is unloaded.
    static FORK: Cell<Option<ManuallyDrop<Fork>>> = const { Cell::new(None) };
}

/// The handlers that are installed first run closest to the fork. The program's may use the memory, so
/// these are installed as the library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static INSTALL: extern "C" fn() = install;

extern "C" fn install() {
    // They allocate, so an allocator with handlers of its own has to come before them.
    drop(std::hint::black_box(Box::new(0u8)));
    // SAFETY: the C library removes the handlers if it unloads them.
    unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) };
}

extern "C" fn prepare() {
    let exported = locked(&EXPORTED);
    let latch = exported.ranges().next().and_then(|_| Latch::new());
    FORK.set(Some(ManuallyDrop::new(Fork { exported, latch })));
}

extern "C" fn in_parent() {
    let Some(Fork { exported: _exported, latch }) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    latch.into_iter().for_each(Latch::wait);
}

extern "C" fn in_child() {
    let Some(Fork { mut exported, latch }) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    // SAFETY: a new child has one thread, and the ranges stay mapped while they are listed.
    unsafe { snapshot::make_private(exported.ranges()) };
    exported.inherit();
    latch.into_iter().for_each(Latch::open);
}
