//! Wakes the thread that sleeps in MPI, from another thread or from a signal handler.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use halyard_host::descriptor::{Identity, lift};

use crate::{Result, error};

/// A pipe, since the [`Identity`] of an event descriptor does not tell it from one of the program's.
struct Bell {
    ringer: PipeWriter,
    listener: PipeReader,
    identity: Identity,
}

static BELL: OnceLock<Bell> = OnceLock::new();
static HAS_RUNG: AtomicBool = AtomicBool::new(false);

/// Opens the pipe. Do it before the transports open, so that a program that closes descriptors from the lowest up
/// closes these first.
pub(crate) fn open() -> Result {
    let open = || {
        let (listener, ringer) = io::pipe()?;
        let (listener, ringer) = (lift(listener)?, lift(ringer)?);
        // SAFETY: the call takes no pointer.
        unsafe { libc::fcntl(listener.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        io::Result::Ok(Bell { identity: Identity::of(&listener), ringer, listener })
    };
    let bell =
        open().map_err(|why| error!(Other, "no descriptor for waking threads: {why}; raise `ulimit -n`"))?;
    BELL.get_or_init(|| bell);
    Ok(())
}

pub(super) fn descriptor() -> Option<RawFd> {
    BELL.get().map(|bell| bell.listener.as_raw_fd())
}

/// Ends the current sleep, or else the next.
#[cold]
#[inline(never)]
pub(crate) fn ring() {
    if let Some(bell) = BELL.get()
        && !HAS_RUNG.swap(true, SeqCst)
    {
        let _ = (&bell.ringer).write_all(&[0]);
    }
}

/// Undoes [`ring`] after a sleep.
pub(super) fn silence() {
    if let Some(bell) = BELL.get()
        && HAS_RUNG.load(SeqCst)
        && (&bell.listener).read_exact(&mut [0]).is_ok()
    {
        HAS_RUNG.store(false, SeqCst);
    }
}

/// Whether the program has closed all descriptors, as it may once MPI has ended. Only the pipe is checked.
pub(crate) fn has_lost_descriptors() -> bool {
    BELL.get().is_some_and(|bell| !bell.identity.is_intact())
}
