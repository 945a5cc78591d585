//! The lock. It is real at every thread level, and biased to a thread that has MPI to itself.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Condvar, Once};

use halyard_host::lock::{BiasedLock, Hold};

use super::Engine;
use crate::{call, lifecycle};

struct Shared<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: only the holder of the lock reaches the engine.
unsafe impl<T: Send> Sync for Shared<T> {}

static ENGINE: Shared<Engine> = Shared(UnsafeCell::new(MaybeUninit::uninit()));
static INSTALLED: Once = Once::new();
static LOCK: BiasedLock = BiasedLock::new();
static IS_THREADED: AtomicBool = AtomicBool::new(false);

/// The one token that gives access to the [`Engine`]. A call passes it on, and never takes a second.
///
/// It lacks its hold only inside its own methods.
pub struct Guard(Option<Hold>);

/// Takes the lock. Ends the job if this thread has it already, and panics if MPI has never started.
#[inline(always)]
pub fn lock() -> Guard {
    Guard(Some(hold()))
}

/// Runs `action` under the lock, if that takes no mutex and no thread sleeps that it might have to wake.
#[inline(always)]
pub(crate) fn if_alone<T>(action: impl FnOnce(&mut Engine) -> Option<T>) -> Option<T> {
    let _hold = LOCK.try_biased()?;
    // SAFETY: as for a guard.
    let engine = unsafe { (*ENGINE.0.get()).assume_init_mut() };
    if engine.waiting.has_sleeper { None } else { action(engine) }
}

/// Whether a signal handler has interrupted this thread while it has the lock.
pub(crate) fn is_interrupted() -> bool {
    LOCK.is_held_by_this_thread()
}

#[inline(always)]
fn hold() -> Hold {
    LOCK.try_biased().map_or_else(hold_mutex, Hold::from)
}

/// Every bias is earned here, so no guard exists before the engine does.
#[cold]
#[inline(never)]
fn hold_mutex() -> Hold {
    assert!(INSTALLED.is_completed(), "MPI has started");
    LOCK.lock().unwrap_or_else(|| {
        let (rank, call) = (lifecycle::rank().unwrap_or(0), call::current());
        let advice = "a signal handler may only call MPI_Abort and MPI_Grequest_complete; set a flag there";
        lifecycle::abort(
            1,
            format_args!("rank {rank}: {call}: called in the middle of another MPI call; {advice}"),
        )
    })
}

/// Whether the program may use one object from several threads at once.
#[inline(always)]
pub fn is_threaded() -> bool {
    IS_THREADED.load(Acquire)
}

/// The program has asked for `MPI_THREAD_MULTIPLE`.
pub(crate) fn share_between_threads() {
    IS_THREADED.store(true, Release);
}

/// Gives the process its engine, unless it has one.
pub(crate) fn install(engine: Engine) {
    // SAFETY: no guard exists until this has ended.
    INSTALLED.call_once(|| unsafe { _ = (*ENGINE.0.get()).write(engine) });
}

/// Takes the lock back, also if the code that ran without it unwinds.
struct Relock<'a>(&'a mut Guard);

impl Drop for Relock<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.0 = Some(hold());
    }
}

impl Guard {
    /// Runs `action`, which may call MPI, without the lock.
    pub fn unlocked<T>(&mut self, action: impl FnOnce() -> T) -> T {
        self.waiting.wake_sleeper();
        self.quietly_unlocked(action)
    }

    /// As [`unlocked`](Self::unlocked), for a thread that has changed nothing that another could wait for.
    pub(super) fn quietly_unlocked<T>(&mut self, action: impl FnOnce() -> T) -> T {
        self.0 = None;
        let _relock = Relock(self);
        action()
    }

    /// Lets go of the lock until `signal` is notified, or at least for a moment.
    pub(super) fn await_signal(&mut self, signal: &Condvar) {
        match &mut self.0 {
            Some(hold) if !hold.is_biased() => hold.wait(signal),
            _ => self.quietly_unlocked(std::thread::yield_now),
        }
    }

    /// Whether no other thread has been in MPI lately.
    #[inline(always)]
    pub(super) fn is_alone(&self) -> bool {
        self.0.as_ref().is_some_and(Hold::is_biased)
    }

    /// Whether another thread waits for the lock.
    pub(crate) fn is_contended() -> bool {
        LOCK.is_contended()
    }

    /// Whether a thread of the program does. A file's thread keeps taking the lock even while it is stuck.
    pub(crate) fn is_wanted_by_program() -> bool {
        LOCK.is_wanted_by_program()
    }
}

impl Drop for Guard {
    /// Whatever this thread did may be what a sleeping one waits for.
    #[inline(always)]
    fn drop(&mut self) {
        self.waiting.wake_sleeper();
    }
}

impl Deref for Guard {
    type Target = Engine;

    #[inline(always)]
    fn deref(&self) -> &Engine {
        // SAFETY: a guard holds the lock, which is first taken after the engine is installed.
        unsafe { (*ENGINE.0.get()).assume_init_ref() }
    }
}

impl DerefMut for Guard {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Engine {
        // SAFETY: as for `deref`.
        unsafe { (*ENGINE.0.get()).assume_init_mut() }
    }
}
