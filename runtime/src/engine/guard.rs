//! The lock. Below `MPI_THREAD_MULTIPLE` the program keeps its threads apart, and it costs one test.

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::Engine;
use crate::{Result, locked};

struct Shared(UnsafeCell<MaybeUninit<Engine>>);

// SAFETY: only a `Guard` reaches the engine, and one exists at a time.
unsafe impl Sync for Shared {}

static ENGINE: Shared = Shared(UnsafeCell::new(MaybeUninit::uninit()));
static THREADED: AtomicBool = AtomicBool::new(false);
static MUTEX: Mutex<()> = Mutex::new(());
/// The threads that found the lock taken. A waiting thread lets them in, which the mutex alone would not.
static CONTENDERS: AtomicU32 = AtomicU32::new(0);

/// Sole access to the [`Engine`]. A thread must not make a second one, nor call the program while it has one.
pub struct Guard(ManuallyDrop<Option<MutexGuard<'static, ()>>>);

/// Takes the lock. MPI must have started.
#[inline(always)]
pub fn lock() -> Guard {
    Guard(ManuallyDrop::new(if THREADED.load(Relaxed) { Some(acquire()) } else { None }))
}

/// The guard, if it takes no lock.
#[inline(always)]
pub(crate) fn lock_if_alone() -> Option<Guard> {
    (!is_threaded()).then(|| Guard(ManuallyDrop::new(None)))
}

/// Whether several threads may be in MPI at once.
#[inline(always)]
pub fn is_threaded() -> bool {
    THREADED.load(Relaxed)
}

#[cold]
#[inline(never)]
fn acquire() -> MutexGuard<'static, ()> {
    MUTEX.try_lock().unwrap_or_else(|_| {
        CONTENDERS.fetch_add(1, Relaxed);
        let held = locked(&MUTEX);
        CONTENDERS.fetch_sub(1, Relaxed);
        held
    })
}

/// Whatever this thread did may be what a sleeping one waits for.
#[cold]
#[inline(never)]
fn release(held: MutexGuard<'static, ()>) {
    Guard(ManuallyDrop::new(None)).waiting.wake_sleeper();
    drop(held);
}

impl Guard {
    /// Runs `action`, which may call MPI, without the lock.
    pub fn unlocked<T>(&mut self, action: impl FnOnce() -> T) -> T {
        if let Some(held) = self.0.take() {
            release(held);
        }
        let result = action();
        *self = lock();
        result
    }

    /// As [`unlocked`](Self::unlocked), for a thread that has changed nothing that another could wait for.
    pub(super) fn quietly_unlocked(&mut self, action: impl FnOnce()) {
        *self.0 = None;
        action();
        *self = lock();
    }

    /// Lets go of the lock until `signal` is notified.
    pub(super) fn await_signal(&mut self, signal: &Condvar) {
        *self.0 = self.0.take().map(|held| signal.wait(held).unwrap_or_else(PoisonError::into_inner));
    }

    #[inline(always)]
    pub(super) fn is_threaded(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn is_contended() -> bool {
        CONTENDERS.load(Relaxed) > 0
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(held) = self.0.take() {
            release(held);
        }
    }
}

impl Deref for Guard {
    type Target = Engine;

    #[inline(always)]
    fn deref(&self) -> &Engine {
        // SAFETY: MPI has started, so the engine is installed, and this is the only guard.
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

/// # Safety
/// No guard exists.
pub(crate) unsafe fn install(engine: Engine) {
    // SAFETY: without a guard nothing else reaches the cell.
    unsafe { (*ENGINE.0.get()).write(engine) };
}

/// # Safety
/// An engine is installed, no guard exists, and none is made again.
pub(crate) unsafe fn uninstall() -> Engine {
    // SAFETY: the caller's promise.
    unsafe { (*ENGINE.0.get()).assume_init_read() }
}

/// Makes the lock real from now on.
pub(crate) fn share_between_threads() -> Result {
    if !THREADED.load(Relaxed) {
        lock().waiting.admit_threads()?;
        THREADED.store(true, Relaxed);
    }
    Ok(())
}
