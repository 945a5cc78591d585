//! Waiting: spin while this rank has a core of its own, then yield, then sleep.
//!
//! Of several sleeping threads one watches the transports and the rest wait for it to wake. A thread that
//! lets go of the lock rings that one's bell, since it may have done what any of them waits for.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Condvar;
use std::time::{Duration, Instant};

use halyard_btl::Sleep;

use super::{Engine, Guard};
use crate::watch::{Awaited, Waiter};
use crate::{Result, ensure, seating};

/// Fruitless polls between two looks at the clock: some tens of microseconds.
const SPINS: u32 = 4096;
/// The same where the lock has to be let go in between.
const SPINS_AMONG_THREADS: u32 = 16;
/// How long a wait stays awake. Waking takes about a hundredth of this.
const AWAKE: Duration = Duration::from_millis(3);
/// Pauses that a thread takes without giving up its core, if nobody seems to need it.
const PAUSES_WITHOUT_YIELD: u32 = 16;
/// A program may sleep between its polls, and should still hear of a lost peer soon.
const IDLE_POLLS_PER_TICK: u32 = 16;
/// A wait that serves a peer's tries for a lock never gets to sleep, and may be stuck all the same.
const BUSY_PAUSES_PER_VIGIL: u32 = 64;

static SLEEPER_WOKE: Condvar = Condvar::new();

/// What all waits share.
pub(super) struct Waiting {
    spins: u32,
    oversubscribed: bool,
    idle_polls: u32,
    /// An event descriptor, once there are threads.
    bell: Option<File>,
    has_sleeper: bool,
    has_rung: bool,
}

impl Waiting {
    pub fn new(oversubscribed: bool) -> Self {
        let spins = if oversubscribed { 1 } else { SPINS };
        Self { spins, oversubscribed, idle_polls: 0, bell: None, has_sleeper: false, has_rung: false }
    }

    pub fn admit_threads(&mut self) -> Result {
        // SAFETY: the call takes no pointer.
        let bell = unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) };
        let why = std::io::Error::last_os_error();
        ensure!(bell >= 0, Other, "no descriptor for waking threads: {why}; raise `ulimit -n`");
        // SAFETY: the descriptor is open and has no other owner.
        self.bell = Some(unsafe { File::from_raw_fd(bell) });
        self.spins = self.spins.min(SPINS_AMONG_THREADS);
        Ok(())
    }

    pub fn wake_sleeper(&mut self) {
        if let (true, false, Some(bell)) = (self.has_sleeper, self.has_rung, &mut self.bell) {
            self.has_rung = bell.write_all(&1u64.to_ne_bytes()).is_ok();
        }
    }
}

/// How long one wait has been fruitless.
struct Patience {
    waiter: Waiter,
    /// The PML's activity at the last pause.
    seen: Option<u64>,
    pauses: u32,
    busy_pauses: u32,
    idle_since: Option<Instant>,
    /// How to sleep, while the transports are armed.
    armed: Option<Vec<Sleep>>,
}

impl Engine {
    /// Has waits yield at once from now on, since processes have come that need this one's core.
    pub(crate) fn share_cores(&mut self) {
        (self.waiting.spins, self.waiting.oversubscribed) = (1, true);
    }
}

impl Guard {
    /// Makes progress until `check` has a result. `check` runs under the lock, and before any progress.
    #[inline(always)]
    pub fn wait_until<T>(&mut self, check: impl FnMut(&mut Engine) -> Option<T>) -> T {
        self.wait_for(Awaited::Unknown, check)
    }

    /// As [`wait_until`](Self::wait_until), and says what for in case it turns out a deadlock. Only peers
    /// and other threads may be able to end either wait: the launcher ends a job in which none can.
    #[inline(always)]
    pub(crate) fn wait_for<T>(
        &mut self,
        awaited: Awaited,
        mut check: impl FnMut(&mut Engine) -> Option<T>,
    ) -> T {
        for _ in 0..self.waiting.spins {
            if let Some(result) = check(self) {
                return result;
            }
            self.progress();
        }
        let mut result = None;
        self.wait_long(awaited, &mut |engine| {
            result = check(engine);
            result.is_some()
        });
        result.expect("the wait ends with a result")
    }

    /// Makes progress once, for a call that programs repeat in a loop.
    #[inline]
    pub fn poll(&mut self) {
        if self.progress() {
            return;
        }
        self.waiting.idle_polls = self.waiting.idle_polls.wrapping_add(1);
        if self.waiting.idle_polls.is_multiple_of(IDLE_POLLS_PER_TICK) {
            self.pml.tick();
        }
        if self.waiting.oversubscribed || (self.is_threaded() && Self::is_contended()) {
            self.quietly_unlocked(seating::give_way);
        }
    }

    #[inline(never)]
    fn wait_long(&mut self, awaited: Awaited, is_over: &mut dyn FnMut(&mut Engine) -> bool) {
        let waiter = Waiter::new(awaited);
        let mut patience =
            Patience { waiter, seen: None, pauses: 0, busy_pauses: 0, idle_since: None, armed: None };
        let mut moved = false;
        'waiting: while !is_over(self) {
            self.pause(&mut patience, std::mem::take(&mut moved));
            let spins = if patience.is_drowsy() { 1 } else { self.waiting.spins };
            moved |= self.progress();
            for _ in 1..spins {
                if is_over(self) {
                    break 'waiting;
                }
                moved |= self.progress();
            }
        }
        self.vigil.end(patience.waiter);
        if patience.armed.is_some() {
            self.get_up();
        }
    }

    /// One step down from spinning towards sleep, or back up if anything has `moved`.
    fn pause(&mut self, patience: &mut Patience, moved: bool) {
        let activity = Some(self.pml.activity());
        let is_news = moved | (std::mem::replace(&mut patience.seen, activity) != activity);
        if is_news {
            self.waiting.wake_sleeper();
        }
        if moved {
            (patience.pauses, patience.idle_since) = (0, None);
            patience.busy_pauses = patience.busy_pauses.wrapping_add(1);
            if patience.busy_pauses.is_multiple_of(BUSY_PAUSES_PER_VIGIL) {
                self.keep_vigil(&mut patience.waiter);
            }
        }
        match patience.armed.take() {
            Some(_) if is_news || self.keep_vigil(&mut patience.waiter) => self.get_up(),
            Some(sleeps) => self.sleep(sleeps),
            None if !patience.is_drowsy() => self.give_way(patience, moved),
            None if self.waiting.has_sleeper && self.keep_vigil(&mut patience.waiter) => {
                self.waiting.wake_sleeper()
            }
            None if self.waiting.has_sleeper => self.await_signal(&SLEEPER_WOKE),
            // The caller polls and checks once more, so that nothing from before this is slept through.
            None => {
                self.waiting.has_sleeper = true;
                patience.armed = Some(self.pml.arm());
            }
        }
    }

    fn give_way(&mut self, patience: &mut Patience, moved: bool) {
        patience.pauses += 1;
        let is_late = patience.pauses > PAUSES_WITHOUT_YIELD;
        if is_late {
            patience.idle_since.get_or_insert_with(Instant::now);
        }
        let shares_core = self.waiting.oversubscribed && !moved;
        if is_late || shares_core || Self::is_contended() || (!moved && !self.is_threaded()) {
            self.quietly_unlocked(seating::give_way);
        }
    }

    fn sleep(&mut self, mut sleeps: Vec<Sleep>) {
        let bell = self.waiting.bell.as_ref().map(File::as_raw_fd);
        sleeps.extend([Sleep { descriptor: bell, limit: None }, self.vigil.sleep()]);
        self.quietly_unlocked(|| Sleep::wait(&sleeps));
        self.get_up();
    }

    fn get_up(&mut self) {
        self.pml.disarm();
        let waiting = &mut self.waiting;
        waiting.has_sleeper = false;
        if let Some(bell) = &mut waiting.bell {
            waiting.has_rung = waiting.has_rung && bell.read_exact(&mut [0; 8]).is_err();
            SLEEPER_WOKE.notify_all();
        }
    }
}

impl Patience {
    fn is_drowsy(&self) -> bool {
        self.idle_since.is_some_and(|since| since.elapsed() >= AWAKE)
    }
}
