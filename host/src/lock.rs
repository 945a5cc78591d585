//! A biased lock: the one thread that uses it pays a few plain loads and stores.
//!
//! ```text
//!  the owner                      any other thread, under the mutex
//!  is_inside = true               is_valid = false
//!  compiler fence                 membarrier
//!  is_valid? go on : use mutex    wait until !is_inside
//! ```
//!
//! Either the owner sees that its bias is revoked, or the other thread sees it inside. All threads then use
//! the mutex, until one has had it to itself for long enough to earn a bias.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, compiler_fence, fence};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sync::membarrier;

/// Turns in a row that earn a bias. They take far longer than its revocation does.
const STREAK: u64 = 4096;
/// Longer than a timer tick, whose interrupt is a fence on every core.
const TICK: Duration = Duration::from_millis(20);

static NOBODY: Bias = Bias::new(0);

thread_local! {
    /// Set from before a mutex is taken until after it is let go, so that a signal handler can tell.
    static USES_MUTEX: Cell<bool> = const { Cell::new(false) };
}

/// Each thread has its own, since a former owner may still write to it after a revocation.
struct Bias {
    thread: usize,
    is_inside: AtomicBool,
    is_valid: AtomicBool,
}

impl Bias {
    const fn new(thread: usize) -> Self {
        Self { thread, is_inside: AtomicBool::new(false), is_valid: AtomicBool::new(false) }
    }
}

/// What the mutex protects.
struct Turns {
    last_thread: usize,
    /// How many more turns in a row earn that thread a bias.
    missing: u64,
    /// By thread. The C library gives a new thread the number of one that has ended, so they are few.
    biases: BTreeMap<usize, &'static Bias>,
}

/// The lock. It is biased to the first thread that takes it. A thread holds one such lock at a time.
pub struct BiasedLock {
    owner: AtomicPtr<Bias>,
    mutex: Mutex<Turns>,
    contenders: AtomicU32,
    /// Those of them that are not the library's own threads.
    program_contenders: AtomicU32,
}

/// Proof that this thread holds a [`BiasedLock`]. No other exists for the same lock.
pub struct Hold(Way);

enum Way {
    Biased { _hold: Biased },
    Locked(Locked),
}

/// A [`Hold`] by the thread that the lock is biased to. It fits a register.
pub struct Biased(&'static Bias);

struct Locked {
    lock: &'static BiasedLock,
    /// `None` only during a wait for a condition.
    turns: Option<MutexGuard<'static, Turns>>,
}

impl BiasedLock {
    /// A lock that nobody holds.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        let turns = Turns { last_thread: 0, missing: 0, biases: BTreeMap::new() };
        let owner = AtomicPtr::new(std::ptr::from_ref(&NOBODY).cast_mut());
        Self {
            owner,
            mutex: Mutex::new(turns),
            contenders: AtomicU32::new(0),
            program_contenders: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    fn owner(&self) -> &'static Bias {
        // SAFETY: only `'static` references are ever stored.
        unsafe { &*self.owner.load(Acquire) }
    }

    /// Takes the lock if it is free and biased to this thread.
    #[inline(always)]
    pub fn try_biased(&self) -> Option<Biased> {
        let bias = self.owner();
        if bias.thread != this_thread() || bias.is_inside.load(Relaxed) {
            return None;
        }
        bias.is_inside.store(true, Relaxed);
        let hold = Biased(bias);
        compiler_fence(SeqCst);
        bias.is_valid.load(Acquire).then_some(hold)
    }

    /// Takes the lock by its mutex. `None` if this thread holds it already.
    pub fn lock(&'static self) -> Option<Hold> {
        if self.is_held_by_this_thread() {
            return None;
        }
        USES_MUTEX.set(true);
        compiler_fence(SeqCst);
        let turns = self.mutex.try_lock().unwrap_or_else(|_| self.contend(|| locked(&self.mutex)));
        Some(Hold(Way::Locked(Locked { lock: self, turns: Some(self.begin_turn(turns)) })))
    }

    /// Whether this thread holds the lock, or is about to. A signal handler may ask.
    pub fn is_held_by_this_thread(&self) -> bool {
        let bias = self.owner();
        (bias.thread == this_thread() && bias.is_inside.load(Relaxed)) || USES_MUTEX.get()
    }

    /// Whether another thread waits for the lock. Its holder should then let go of it for a moment.
    #[inline]
    pub fn is_contended(&self) -> bool {
        self.contenders.load(Relaxed) > 0
    }

    /// Whether a thread of the program waits for the lock.
    pub fn is_wanted_by_program(&self) -> bool {
        self.program_contenders.load(Relaxed) > 0
    }

    fn contend<T>(&self, wait: impl FnOnce() -> T) -> T {
        let of_program = u32::from(!crate::thread::is_service());
        self.contenders.fetch_add(1, SeqCst);
        self.program_contenders.fetch_add(of_program, SeqCst);
        let result = wait();
        self.program_contenders.fetch_sub(of_program, Relaxed);
        self.contenders.fetch_sub(1, Relaxed);
        result
    }

    fn begin_turn(&self, mut turns: MutexGuard<'static, Turns>) -> MutexGuard<'static, Turns> {
        let me = this_thread();
        if ![0, me].contains(&std::mem::replace(&mut turns.last_thread, me)) {
            turns.missing = turns.missing.max(STREAK);
        }
        let bias = self.owner();
        if bias.is_valid.load(Relaxed) {
            bias.is_valid.store(false, Relaxed);
            if !fence_other_threads() {
                turns.missing = u64::MAX;
            }
            self.contend(|| {
                while bias.is_inside.load(Acquire) {
                    std::thread::yield_now();
                }
            });
        }
        turns
    }

    fn end_turn(&self, turns: &mut Turns) {
        turns.missing = turns.missing.saturating_sub(1);
        if turns.missing == 0 {
            let me = turns.last_thread;
            let bias = *turns.biases.entry(me).or_insert_with(|| Box::leak(Box::new(Bias::new(me))));
            bias.is_valid.store(true, Release);
            self.owner.store(std::ptr::from_ref(bias).cast_mut(), Release);
        }
    }
}

impl Hold {
    /// Whether the mutex was left out, because no other thread has come lately.
    #[inline(always)]
    pub fn is_biased(&self) -> bool {
        matches!(self.0, Way::Biased { .. })
    }

    /// Lets go of the mutex until `condition` is notified. A biased hold has none, and returns at once.
    pub fn wait(&mut self, condition: &Condvar) {
        if let Way::Locked(Locked { lock, turns }) = &mut self.0 {
            let wait = |turns| lock.begin_turn(condition.wait(turns).unwrap_or_else(PoisonError::into_inner));
            *turns = turns.take().map(wait);
        }
    }
}

impl From<Biased> for Hold {
    #[inline(always)]
    fn from(hold: Biased) -> Self {
        Self(Way::Biased { _hold: hold })
    }
}

impl Drop for Biased {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.is_inside.store(false, Release);
    }
}

impl Drop for Locked {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        if let Some(mut turns) = self.turns.take() {
            self.lock.end_turn(&mut turns);
        }
        compiler_fence(SeqCst);
        USES_MUTEX.set(false);
    }
}

/// A number that no other living thread has, and that is never zero.
#[inline(always)]
fn this_thread() -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ABI keeps a thread's control block behind `fs`, and that block's address in its first word.
    unsafe {
        let block;
        std::arch::asm!("mov {}, fs:0", out(reg) block, options(nostack, pure, readonly, preserves_flags));
        block
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the call takes nothing and cannot fail.
    unsafe {
        libc::pthread_self() as usize
    }
}

/// Locks an ordinary `mutex`, even if a thread has panicked while it held it.
#[inline]
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has every thread of the process pass a full fence. False if the kernel refused, which makes it slow.
fn fence_other_threads() -> bool {
    let expedite = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
    let is_done = expedite() || (membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) && expedite());
    if !is_done {
        fence(SeqCst);
        std::thread::sleep(TICK);
    }
    is_done
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use super::*;

    fn take(lock: &'static BiasedLock) -> Option<Hold> {
        lock.try_biased().map(Hold::from).or_else(|| lock.lock())
    }

    #[test]
    fn a_thread_never_gets_a_second_hold() {
        static LOCK: BiasedLock = BiasedLock::new();
        for is_biased in [false, true] {
            let hold = take(&LOCK).unwrap();
            assert_eq!(hold.is_biased(), is_biased);
            assert!(take(&LOCK).is_none());
        }
        assert!(!LOCK.is_held_by_this_thread());
    }

    #[test]
    fn a_second_thread_revokes_the_bias_and_a_streak_earns_it_back() {
        static LOCK: BiasedLock = BiasedLock::new();
        drop(take(&LOCK));
        assert!(!std::thread::spawn(|| take(&LOCK).unwrap().is_biased()).join().unwrap());
        assert_eq!((0..STREAK + 5).filter(|_| take(&LOCK).unwrap().is_biased()).count(), 5);
    }

    #[test]
    fn no_update_is_lost_while_the_bias_moves_between_threads() {
        static LOCK: BiasedLock = BiasedLock::new();
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (threads, bursts, turns) = (3, 100, 3 * STREAK);
        let count = || {
            let _hold = take(&LOCK).unwrap();
            COUNT.store(std::hint::black_box(COUNT.load(Relaxed)) + 1, Relaxed);
        };
        let work = || {
            for _ in 0..bursts {
                (0..turns).for_each(|_| count());
                std::thread::sleep(Duration::from_micros(50));
            }
        };
        std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
        assert_eq!(COUNT.load(Relaxed), threads * bursts * turns);
    }
}
