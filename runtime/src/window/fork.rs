//! Gives a forked child a copy of the memory that the program takes for private, as it gets of `malloc`'s.
//!
//! The parent waits in `fork` until the child has made the copy, so that its later stores stay out of it.

use std::cell::Cell;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem::ManuallyDrop;
use std::sync::MutexGuard;

use halyard_host::descriptor::lift;
use halyard_osc::snapshot;

use super::memory::{LENT, Lent};
use crate::locked;

/// A fork that is under way.
struct Fork {
    lent: MutexGuard<'static, Lent>,
    /// The child writes to it when it has its copy. It closes if there is no child, or the child dies.
    pipe: Option<(PipeReader, PipeWriter)>,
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
    let lent = locked(&LENT);
    let pipe = lent.ranges().next().and_then(|_| pipe().ok());
    FORK.set(Some(ManuallyDrop::new(Fork { lent, pipe })));
}

fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((lift(reader)?, lift(writer)?))
}

extern "C" fn in_parent() {
    let Some(Fork { lent: _lent, pipe }) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    if let Some((mut reader, writer)) = pipe {
        drop(writer);
        _ = reader.read_exact(&mut [0]);
    }
}

extern "C" fn in_child() {
    let Some(Fork { mut lent, pipe }) = FORK.take().map(ManuallyDrop::into_inner) else { return };
    // SAFETY: a new child has one thread, and the ranges stay mapped while they are listed.
    unsafe { snapshot::make_private(lent.ranges()) };
    lent.inherit();
    if let Some((_reader, mut writer)) = pipe {
        _ = writer.write_all(&[0]);
    }
}
