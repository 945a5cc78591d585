//! The lock. It is taken at every thread level, and biased to a thread that has MPI to itself.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Condvar, Once};

use halyard_host::lock::{Biased, BiasedLock, Hold};

use super::Engine;
use crate::{call, lifecycle};

struct Shared<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: only the holder of the lock reaches the engine.
unsafe impl<T: Send> Sync for Shared<T> {}

static ENGINE: Shared<Engine> = Shared(UnsafeCell::new(MaybeUninit::uninit()));
static INSTALLED: Once = Once::new();
static LOCK: BiasedLock = BiasedLock::new();
static IS_THREADED: AtomicBool = AtomicBool::new(false);

/// The hold of a guard that took the mutex. It is kept here so that a guard fits a register.
struct MutexHold(UnsafeCell<Option<Hold>>);

// SAFETY: only the holder of the mutex reaches it, and takes the hold back out before it releases the mutex.
unsafe impl Sync for MutexHold {}

static MUTEX_HOLD: MutexHold = MutexHold(UnsafeCell::new(None));

/// Holds the lock, and dereferences to the [`Engine`]. A thread can have only one.
pub struct Guard {
    /// `None` if it took the mutex.
    biased: Option<Biased>,
    _not_send: PhantomData<Hold>,
}

/// Takes the lock. Ends the job if this thread has it already, and panics if MPI has never started.
#[inline(always)]
pub fn lock() -> Guard {
    Guard { biased: acquire(), _not_send: PhantomData }
}

/// Whether a signal handler has interrupted this thread while it has the lock.
pub(crate) fn is_interrupted() -> bool {
    LOCK.is_held_by_this_thread()
}

#[inline(always)]
fn acquire() -> Option<Biased> {
    let biased = LOCK.try_biased();
    if biased.is_none() {
        lock_mutex();
    }
    biased
}

/// The first acquisition always comes here, so the assertion keeps any guard from existing before the engine does.
#[cold]
#[inline(never)]
fn lock_mutex() {
    assert!(INSTALLED.is_completed(), "MPI has started");
    let hold = LOCK.lock().unwrap_or_else(|| {
        let (rank, call) = (lifecycle::rank().unwrap_or(0), call::current());
        let advice = "a signal handler may only call MPI_Abort and MPI_Grequest_complete; set a flag there";
        lifecycle::abort(
            1,
            format_args!("rank {rank}: {call}: called in the middle of another MPI call; {advice}"),
        )
    });
    // SAFETY: this thread has the mutex.
    unsafe { *MUTEX_HOLD.0.get() = Some(hold) };
}

/// # Safety
/// This thread has the mutex.
#[cold]
#[inline(never)]
unsafe fn unlock_mutex() {
    // SAFETY: the caller's promise. The hold is out of the cell before its drop releases the mutex.
    drop(unsafe { (*MUTEX_HOLD.0.get()).take() });
}

/// Whether the program may use one object from several threads at once.
#[inline]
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
    fn drop(&mut self) {
        self.0.biased = acquire();
    }
}

impl Guard {
    /// Runs `action`, which may call MPI, without the lock.
    pub fn unlocked<T>(&mut self, action: impl FnOnce() -> T) -> T {
        self.wake_sleeper();
        self.quietly_unlocked(action)
    }

    /// As [`unlocked`](Self::unlocked), for a thread that has changed nothing that another could wait for.
    pub(super) fn quietly_unlocked<T>(&mut self, action: impl FnOnce() -> T) -> T {
        // SAFETY: `Relock` borrows the guard until it has the lock again.
        unsafe { self.release() };
        let _relock = Relock(self);
        action()
    }

    /// Releases the lock until `condvar` is notified. A biased hold has no mutex to wait with, and only yields.
    pub(super) fn wait_on_condvar(&mut self, condvar: &Condvar) {
        if self.is_alone() {
            return self.quietly_unlocked(std::thread::yield_now);
        }
        // SAFETY: this thread has the mutex before the wait and after it.
        unsafe {
            let mut hold = (*MUTEX_HOLD.0.get()).take();
            hold.iter_mut().for_each(|hold| hold.wait(condvar));
            *MUTEX_HOLD.0.get() = hold;
        }
    }

    /// # Safety
    /// The guard is not used until it has the lock again.
    #[inline(always)]
    unsafe fn release(&mut self) {
        if self.biased.take().is_none() {
            // SAFETY: a guard without a bias has the mutex.
            unsafe { unlock_mutex() };
        }
    }

    /// Whether no other thread has been in MPI lately.
    #[inline]
    pub(super) fn is_alone(&self) -> bool {
        self.biased.is_some()
    }

    /// Whether another thread waits for the lock.
    pub(crate) fn is_contended() -> bool {
        LOCK.is_contended()
    }

    /// Whether a thread of the program waits for the lock. File threads do not count: they poll even when stuck.
    pub(crate) fn is_wanted_by_program() -> bool {
        LOCK.is_wanted_by_program()
    }
}

impl Drop for Guard {
    /// This thread may have done what a sleeping one waits for.
    #[inline(always)]
    fn drop(&mut self) {
        self.wake_sleeper();
        // SAFETY: the guard is not used again.
        unsafe { self.release() };
    }
}

impl Deref for Guard {
    type Target = Engine;

    #[inline]
    fn deref(&self) -> &Engine {
        // SAFETY: a guard holds the lock, which is first taken after the engine is installed.
        unsafe { (*ENGINE.0.get()).assume_init_ref() }
    }
}

impl DerefMut for Guard {
    #[inline]
    fn deref_mut(&mut self) -> &mut Engine {
        // SAFETY: as for `deref`.
        unsafe { (*ENGINE.0.get()).assume_init_mut() }
    }
}
