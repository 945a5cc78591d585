//! Waiting: spin while this rank has a core of its own, then yield, then sleep.
//!
//! Of several sleeping threads one watches the transports and the rest wait for it to wake. A thread that
//! lets go of the lock rings that one's bell, since it may have done what any of them waits for.

use std::os::fd::RawFd;
use std::sync::Condvar;
use std::time::{Duration, Instant};

use halyard_btl::Sleep;

use super::{Engine, Guard, bell, is_oversubscribed};
use crate::watch::{Awaited, Waiter};
use crate::{file, seating};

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
#[derive(Default)]
pub(super) struct Waiting {
    idle_polls: u32,
    pub has_sleeper: bool,
}

impl Waiting {
    #[inline(always)]
    pub fn wake_sleeper(&self) {
        if self.has_sleeper {
            bell::ring();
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
    drowsy_from: Option<Instant>,
    /// How to sleep, while the transports are armed.
    armed: Option<Vec<Sleep>>,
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
        for _ in 0..self.spins() {
            if let Some(result) = check(self) {
                return result;
            }
            self.progress();
        }
        self.wait_on(None, awaited, check)
    }

    /// As [`wait_for`](Self::wait_for), past its first polls. If `check` reads a `descriptor`, the wait
    /// sleeps on that too, and does not spin.
    #[inline(always)]
    pub(crate) fn wait_on<T>(
        &mut self,
        descriptor: Option<RawFd>,
        awaited: Awaited,
        mut check: impl FnMut(&mut Engine) -> Option<T>,
    ) -> T {
        let mut result = None;
        self.wait_long(descriptor, awaited, &mut |engine| {
            result = check(engine);
            result.is_some()
        });
        result.expect("the wait ends with a result")
    }

    #[inline(always)]
    fn spins(&self) -> u32 {
        if self.shares_core() {
            return 1;
        }
        if self.is_alone() { SPINS } else { SPINS_AMONG_THREADS }
    }

    fn shares_core(&self) -> bool {
        is_oversubscribed() || file::has_jobs()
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
        if self.shares_core() || Self::is_contended() {
            self.quietly_unlocked(seating::give_way);
        }
    }

    #[inline(never)]
    fn wait_long(
        &mut self,
        descriptor: Option<RawFd>,
        awaited: Awaited,
        is_over: &mut dyn FnMut(&mut Engine) -> bool,
    ) {
        let (waiter, drowsy_from) = (Waiter::new(awaited), descriptor.map(|_| Instant::now()));
        let mut patience =
            Patience { waiter, seen: None, pauses: 0, busy_pauses: 0, drowsy_from, armed: None };
        let mut moved = false;
        'waiting: while !is_over(self) {
            if let Some(sleeps) = self.pause(&mut patience, std::mem::take(&mut moved)) {
                // Reading the launcher's notices may have taken other news off the descriptor.
                if descriptor.is_some() && is_over(self) {
                    patience.armed = Some(sleeps);
                    break;
                }
                self.sleep(sleeps, descriptor);
            }
            let spins = if descriptor.is_some() || patience.is_drowsy() { 1 } else { self.spins() };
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

    /// One step down from spinning towards sleep, or back up if anything has `moved`. The last says how to sleep.
    fn pause(&mut self, patience: &mut Patience, moved: bool) -> Option<Vec<Sleep>> {
        let activity = Some(self.pml.activity());
        let is_news = moved | (std::mem::replace(&mut patience.seen, activity) != activity);
        if is_news {
            self.waiting.wake_sleeper();
        }
        if moved {
            (patience.pauses, patience.drowsy_from) = (0, None);
            patience.busy_pauses = patience.busy_pauses.wrapping_add(1);
            if patience.busy_pauses.is_multiple_of(BUSY_PAUSES_PER_VIGIL) {
                self.keep_vigil(&mut patience.waiter);
            }
        }
        self.stay_if_ending(&patience.waiter);
        match patience.armed.take() {
            Some(_) if is_news || self.keep_vigil(&mut patience.waiter) => self.get_up(),
            Some(sleeps) => return Some(sleeps),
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
        None
    }

    fn give_way(&mut self, patience: &mut Patience, moved: bool) {
        patience.pauses += 1;
        let is_late = patience.pauses > PAUSES_WITHOUT_YIELD;
        if is_late {
            patience.drowsy_from.get_or_insert_with(|| Instant::now() + AWAKE);
        }
        if is_late || Self::is_contended() || (!moved && (self.shares_core() || self.is_alone())) {
            self.quietly_unlocked(seating::give_way);
        }
    }

    fn sleep(&mut self, mut sleeps: Vec<Sleep>, descriptor: Option<RawFd>) {
        sleeps.extend([bell::descriptor(), descriptor].map(|descriptor| Sleep { descriptor, limit: None }));
        sleeps.push(self.vigil.sleep());
        self.quietly_unlocked(|| Sleep::wait(&sleeps));
        self.get_up();
    }

    fn get_up(&mut self) {
        self.pml.disarm();
        self.waiting.has_sleeper = false;
        bell::silence();
        SLEEPER_WOKE.notify_all();
    }

    /// Awaits the launcher's signal. Ranks that leave `MPI_Finalize` now would only be blamed for the wait.
    fn stay_if_ending(&mut self, waiter: &Waiter) {
        while self.vigil.is_ending() && !waiter.is_closing() {
            self.unlocked(|| std::thread::sleep(Duration::MAX));
        }
    }
}

impl Patience {
    fn is_drowsy(&self) -> bool {
        self.drowsy_from.is_some_and(|from| from <= Instant::now())
    }
}
