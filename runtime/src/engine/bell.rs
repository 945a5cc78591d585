//! Wakes the thread that sleeps in MPI, from another thread or from a signal handler.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use halyard_host::descriptor::{self, Identity};

use crate::{Result, error};

static BELL: OnceLock<(File, Identity)> = OnceLock::new();
static HAS_RUNG: AtomicBool = AtomicBool::new(false);

pub(super) fn open() -> Result {
    // SAFETY: the call takes no pointer, and makes a new descriptor.
    let bell: File =
        unsafe { descriptor::adopt(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK)) }
            .map_err(|why| error!(Other, "no descriptor for waking threads: {why}; raise `ulimit -n`"))?;
    let identity = Identity::of(&bell);
    BELL.get_or_init(|| (bell, identity));
    Ok(())
}

pub(super) fn descriptor() -> Option<RawFd> {
    BELL.get().map(|(bell, _)| bell.as_raw_fd())
}

/// Ends the current sleep, or else the next.
#[cold]
#[inline(never)]
pub(crate) fn ring() {
    if let Some((bell, _)) = BELL.get()
        && !HAS_RUNG.swap(true, SeqCst)
    {
        let _ = { bell }.write_all(&1u64.to_ne_bytes());
    }
}

pub(super) fn silence() {
    if let Some((bell, _)) = BELL.get()
        && HAS_RUNG.load(SeqCst)
        && { bell }.read_exact(&mut [0; 8]).is_ok()
    {
        HAS_RUNG.store(false, SeqCst);
    }
}

/// Whether the program has closed all descriptors, as it may once MPI has ended. The bell stands for ours.
pub(crate) fn has_lost_descriptors() -> bool {
    BELL.get().is_some_and(|(_, identity)| !identity.is_intact())
}
