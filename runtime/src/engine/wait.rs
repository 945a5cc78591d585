//! The one way to wait: make progress until a condition holds.
//!
//! ```text
//!          16 rounds in vain             3 ms in vain
//!  spin ----------------------> yield ----------------> sleep
//!   ^                             |                       |
//!   +------- anything moves ------+-----------------------+
//! ```
//!
//! A round is many polls for a rank with a core of its own, and one poll and a yield for a rank without.
//!
//! A sleep ends when a transport's descriptor is ready, a peer calls `Pml::wake`, the launcher sends a notice, the
//! [`bell`] rings, or keep-alive is due. Only one thread sleeps on the descriptors, and the others on a condition
//! variable that it notifies. A thread that releases the lock rings the bell, since it may have done what any of
//! them waits for.

use std::os::fd::RawFd;
use std::sync::Condvar;
use std::time::{Duration, Instant};

use halyard_btl::Sleep;
use halyard_pml::RequestId;

use super::{Engine, Guard, bell, is_oversubscribed, lock};
use crate::request::Status;
use crate::watch::{Awaited, Waiter};
use crate::{file, rebalancing, recovery};

/// The polls of one round: some tens of microseconds.
const POLLS: u32 = 4096;
/// The same while other threads use MPI, since the lock is released only between rounds.
const POLLS_AMONG_THREADS: u32 = 16;
/// The polls before a timed wait starts its clock: a microsecond or two.
const POLLS_BEFORE_TIMING: u32 = 128;
/// The idle rounds that count as spinning.
const SPIN_ROUNDS: u32 = 16;
/// How long a wait yields before it sleeps. Waking takes about a hundredth of this.
const YIELD_TIME: Duration = Duration::from_millis(3);
/// A program may sleep between its polls, and should still hear of a lost peer soon.
const IDLE_POLLS_PER_TICK: u32 = 16;
/// Even after a long lull, so many polls take only some tens of microseconds.
const MOST_POLLS_PER_YIELD: u64 = 1024;
/// A wait that keeps serving a peer's tries for a lock never sleeps, and may be deadlocked all the same.
const BUSY_ROUNDS_PER_REPORT: u32 = 64;
/// A thread that waits for a window's lock makes this many attempts before it sleeps between them.
const ATTEMPTS_AWAKE: u32 = 2000;
/// How long a file thread only yields between its polls.
const FILE_THREAD_AWAKE: Duration = Duration::from_micros(400);
/// The longest sleep of a thread that nothing can wake.
const LONGEST_NAP: Duration = Duration::from_millis(2);

static SLEEPER_WOKE: Condvar = Condvar::new();

/// Takes the lock, and calls [`Guard::wait_until`].
#[inline(always)]
pub fn wait_until<T>(check: impl FnMut(&mut Engine) -> Option<T>) -> T {
    lock().wait_until(check)
}

/// Takes the lock, and calls [`Guard::poll`].
#[inline]
pub fn poll() {
    lock().poll();
}

/// A wait that has outlasted its first round.
#[derive(Default)]
struct LongWait {
    /// What the watchdog is told. A wait with a deadline has none, since it cannot be part of a deadlock.
    waiter: Option<Waiter>,
    deadline: Option<Instant>,
    /// A descriptor that the condition reads.
    descriptor: Option<RawFd>,
    /// The PML's activity after the last round.
    activity: Option<u64>,
    /// Whether the first round begins without a yield, because what the wait needs may have come already.
    moved: bool,
    /// The rounds since anything moved.
    idle_rounds: u32,
    busy_rounds: u32,
    /// When yielding turns into sleeping.
    sleep_from: Option<Instant>,
    /// What to sleep on, while the transports are armed.
    armed: Option<Vec<Sleep>>,
}

/// A run of polls during which no message has moved.
#[derive(Default)]
pub(super) struct Lull {
    /// The PML's activity throughout.
    activity: u64,
    polls: u64,
    next_yield: u64,
}

impl Lull {
    /// Counts a poll.
    fn is_yield_due(&mut self, activity: u64) -> bool {
        if self.activity != activity {
            *self = Self { activity, ..Self::default() };
        }
        self.polls += 1;
        let is_due = self.polls >= self.next_yield;
        if is_due {
            self.next_yield = self.polls + MOST_POLLS_PER_YIELD.min(self.polls / 8);
        }
        is_due
    }
}

impl LongWait {
    fn is_time_to_sleep(&self) -> bool {
        self.sleep_from.is_some_and(|time| time <= Instant::now())
    }

    fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }
}

impl Guard {
    /// Makes progress until `check` has a result. `check` runs under the lock, and before any progress.
    #[inline(always)]
    pub fn wait_until<T>(&mut self, check: impl FnMut(&mut Engine) -> Option<T>) -> T {
        self.wait_for(Awaited::Unknown, check)
    }

    /// As [`wait_until`](Self::wait_until), and names what is `awaited` for the report of a deadlock.
    ///
    /// Either wait must be one that only peers and other threads can end. The launcher ends a job in which none can.
    #[inline(always)]
    pub(crate) fn wait_for<T>(
        &mut self,
        awaited: Awaited,
        mut check: impl FnMut(&mut Engine) -> Option<T>,
    ) -> T {
        let mut moved = false;
        for _ in 0..self.polls_per_round() {
            if let Some(result) = check(self) {
                return result;
            }
            moved = self.progress();
        }
        self.wait_with(LongWait { waiter: Some(Waiter::new(awaited)), moved, ..LongWait::default() }, check)
    }

    /// Waits for the PML's request `id`, and frees it.
    #[inline(always)]
    pub fn finish_transfer(&mut self, id: RequestId) -> Status {
        self.wait_for(Awaited::Transfer(id), |engine| recovery::has_ended(&mut engine.pml, id).then_some(()));
        self.take_transfer(id).expect("the request is complete")
    }

    /// As [`wait_for`](Self::wait_for), without the first round. If `check` reads a `descriptor`, the wait sleeps
    /// at once, and on that too.
    #[inline(always)]
    pub(crate) fn wait_on<T>(
        &mut self,
        descriptor: Option<RawFd>,
        awaited: Awaited,
        check: impl FnMut(&mut Engine) -> Option<T>,
    ) -> T {
        let (waiter, sleep_from) = (Some(Waiter::new(awaited)), descriptor.map(|_| Instant::now()));
        self.wait_with(LongWait { waiter, descriptor, sleep_from, ..LongWait::default() }, check)
    }

    #[inline(always)]
    fn wait_with<T>(&mut self, wait: LongWait, mut check: impl FnMut(&mut Engine) -> Option<T>) -> T {
        let mut result = None;
        self.wait_long(wait, &mut |engine| {
            result = check(engine);
            result.is_some()
        });
        result.expect("the wait ends with a result")
    }

    /// Makes progress until the wait `is_over`, or for `timeout`. Returns whether it is over.
    pub(crate) fn wait_with_timeout(
        &mut self,
        timeout: Duration,
        mut is_over: impl FnMut(&mut Engine) -> bool,
    ) -> bool {
        // A reply from this host comes sooner than the clock could be read in each poll.
        for _ in 0..self.polls_per_round().min(POLLS_BEFORE_TIMING) {
            if self.progress() && is_over(self) {
                return true;
            }
        }
        let (deadline, mut has_ended) = (Instant::now() + timeout, false);
        self.wait_long(
            LongWait { deadline: Some(deadline), moved: true, ..LongWait::default() },
            &mut |engine| {
                has_ended = is_over(engine);
                has_ended || Instant::now() >= deadline
            },
        );
        has_ended
    }

    /// Makes progress after `attempts` failed attempts at a window's lock. Its release is one atomic, which wakes
    /// nobody, so the sleeps are timed. They grow by a microsecond with each attempt.
    pub(crate) fn wait_to_retry(&mut self, attempts: u32) {
        self.watchdog.note_lock_retry(attempts);
        self.poll();
        if let Some(late) = attempts.checked_sub(ATTEMPTS_AWAKE) {
            self.nap(Duration::from_micros(late.into()));
        }
    }

    /// Lets other threads in, between the polls of a file thread, which may not sleep on the descriptors. If it has
    /// been `stalled` for long, it sleeps for a quarter of that time.
    pub(crate) fn pause(&mut self, stalled: Option<Duration>) {
        match stalled {
            None => self.unlocked(|| {}),
            Some(time) if time < FILE_THREAD_AWAKE => self.unlocked(std::thread::yield_now),
            Some(time) => self.nap(time / 4),
        }
    }

    fn nap(&mut self, length: Duration) {
        self.unlocked(|| std::thread::sleep(length.min(LONGEST_NAP)));
    }

    /// Makes progress once, for a call that programs repeat in a loop.
    #[inline]
    pub fn poll(&mut self) {
        if self.poll_in_vain() {
            self.quietly_unlocked(rebalancing::yield_core);
        }
    }

    /// The same for a call that looks for messages. The longer none has come, the less often it yields, since a
    /// program that polls beside its work would otherwise spend its time on that.
    #[inline]
    pub(crate) fn poll_for_messages(&mut self) {
        if self.poll_in_vain() {
            let activity = self.pml.activity();
            if self.lull.is_yield_due(activity) || Self::is_contended() || self.has_chores {
                self.quietly_unlocked(rebalancing::yield_core);
            }
        }
    }

    /// Makes progress once. True if nothing moved, and another thread or process may need the core.
    #[inline(always)]
    fn poll_in_vain(&mut self) -> bool {
        if self.progress() {
            return false;
        }
        self.idle_polls = self.idle_polls.wrapping_add(1);
        if self.idle_polls.is_multiple_of(IDLE_POLLS_PER_TICK) {
            self.pml.tick();
        }
        shares_core() || Self::is_contended()
    }

    #[inline]
    fn polls_per_round(&self) -> u32 {
        match (shares_core(), self.is_alone()) {
            (true, _) => 1,
            (false, true) => POLLS,
            (false, false) => POLLS_AMONG_THREADS,
        }
    }

    #[inline(never)]
    fn wait_long(&mut self, mut wait: LongWait, is_over: &mut dyn FnMut(&mut Engine) -> bool) {
        let mut moved = wait.moved;
        'waiting: while !is_over(self) {
            if self.back_off(&mut wait, moved) {
                // The watchdog reads the launcher's descriptor too, and may have read what the condition waits for.
                if wait.descriptor.is_some() && is_over(self) {
                    break;
                }
                self.sleep(&mut wait);
            }
            let is_slow = wait.descriptor.is_some() || wait.is_time_to_sleep();
            let polls = if is_slow { 1 } else { self.polls_per_round() };
            moved = self.progress();
            for _ in 1..polls {
                if is_over(self) {
                    break 'waiting;
                }
                moved |= self.progress();
            }
        }
        if let Some(waiter) = wait.waiter {
            self.watchdog.end_wait(waiter);
        }
        if wait.armed.is_some() {
            self.disarm();
        }
    }

    /// Runs between two rounds. It takes one step towards sleep, or starts over if anything has `moved`.
    ///
    /// True if the thread is to sleep now.
    fn back_off(&mut self, wait: &mut LongWait, moved: bool) -> bool {
        // The activity also counts the polls of other threads, and those that the condition makes.
        let activity = Some(self.pml.activity());
        let has_changed = moved | (std::mem::replace(&mut wait.activity, activity) != activity);
        if has_changed {
            self.wake_sleeper();
        }
        if moved {
            (wait.idle_rounds, wait.sleep_from) = (0, None);
            wait.busy_rounds = wait.busy_rounds.wrapping_add(1);
            if wait.busy_rounds.is_multiple_of(BUSY_ROUNDS_PER_REPORT) {
                self.tell_watchdog(wait);
            }
        }
        self.halt_if_job_is_ending(wait);
        if wait.armed.is_some() {
            if !has_changed && !self.tell_watchdog(wait) {
                return true;
            }
            wait.armed = None;
            self.disarm();
        } else if !wait.is_time_to_sleep() {
            self.spin_or_yield(wait, moved);
        } else if !self.has_sleeper {
            // One more poll and check come before the sleep, for whatever arrived before the arming.
            self.has_sleeper = true;
            wait.armed = Some(self.pml.arm());
        } else if let Some(time_left) = wait.time_left() {
            // The thread that sleeps on the descriptors does not know this deadline.
            self.nap(time_left);
        } else if self.tell_watchdog(wait) {
            self.wake_sleeper();
        } else {
            self.wait_on_condvar(&SLEEPER_WOKE);
        }
        false
    }

    fn spin_or_yield(&mut self, wait: &mut LongWait, moved: bool) {
        wait.idle_rounds += 1;
        let has_spun = wait.idle_rounds > SPIN_ROUNDS;
        if has_spun {
            wait.sleep_from.get_or_insert_with(|| Instant::now() + YIELD_TIME);
        }
        // A thread that is alone has long rounds, so a yield after each costs it little.
        if has_spun || Self::is_contended() || (!moved && (shares_core() || self.is_alone())) {
            self.quietly_unlocked(rebalancing::yield_core);
        }
    }

    fn sleep(&mut self, wait: &mut LongWait) {
        let mut sleeps = wait.armed.take().unwrap_or_default();
        sleeps.push(Sleep { descriptor: bell::descriptor(), limit: None });
        sleeps.push(Sleep { descriptor: wait.descriptor, limit: wait.time_left() });
        sleeps.extend(wait.waiter.map(|_| self.watchdog.sleep()));
        self.quietly_unlocked(|| Sleep::wait(&sleeps));
        self.disarm();
    }

    fn disarm(&mut self) {
        self.pml.disarm();
        self.has_sleeper = false;
        bell::silence();
        SLEEPER_WOKE.notify_all();
    }

    /// Tells the watchdog that `wait` is still not over. True if it has to be checked again before a sleep.
    fn tell_watchdog(&mut self, wait: &mut LongWait) -> bool {
        let (watchdog, queues) = self.watched();
        wait.waiter.as_mut().is_some_and(|waiter| watchdog.note_long_wait(queues, waiter))
    }

    /// Once the launcher has said that it ends the job, waits for its signal. Otherwise this wait would fail, with
    /// an error that blames the ranks which leave `MPI_Finalize` now.
    fn halt_if_job_is_ending(&mut self, wait: &LongWait) {
        while self.watchdog.is_ending() && wait.waiter.is_some_and(|waiter| !waiter.is_closing()) {
            self.unlocked(|| std::thread::sleep(Duration::MAX));
        }
    }
}

/// Whether another process or a file thread may need this thread's core.
#[inline]
fn shares_core() -> bool {
    is_oversubscribed() || file::has_jobs()
}
