//! The watchdog: tells the launcher when this rank has stalled, and answers the launcher's surveys.
//!
//! The launcher reports a deadlock only if every rank answers a survey with "stuck". That means that each of its
//! waiting threads has polled in vain *after* the survey arrived, so the answer waits until each has done so.

use std::time::{Duration, Instant};

use halyard_btl::{ProcessName, Sleep};
use halyard_host::activity::ThreadId;
use halyard_pmi::Watcher;
use halyard_pmi::watch::{Bulletin, Name, Notice, Snapshot};
use halyard_pml::Pml;
use slab::Slab;

use super::snapshot::Queues;
use super::waiter::Waiter;
use crate::{file, lifecycle};

/// Threads that have not answered a survey after so long count as busy.
const BUSY_AFTER: Duration = Duration::from_millis(300);
/// So many tries for a lock are mere contention, and not worth a look at the clock.
const BRIEF_RETRIES: u32 = 64;
/// The activity of a rank that asks for a lock again and again. It is never sure to be stuck.
const RETRYING: u64 = u64::MAX;

/// This rank's side of deadlock detection. It lives in the engine.
pub(crate) struct Watchdog {
    pub(super) launcher: Option<Watcher>,
    /// How long a stall lasts before the launcher is told, if it is to be.
    delay: Option<Duration>,
    /// The long waits, each with whether it has polled since the open survey arrived.
    waiters: Slab<(Waiter, bool)>,
    /// How often a long wait has begun or ended, or other activity was noted.
    changes: u64,
    /// The activity as last seen, and since when it stands unless the launcher has been told.
    stall: (u64, Option<Instant>),
    /// The number of the survey that has yet to be answered, and when it arrived.
    survey: Option<(u32, Instant)>,
    /// When a window's lock was last found taken, and since when unless the launcher has been told.
    retry: Option<(Instant, Option<Instant>)>,
    is_ending: bool,
}

impl Watchdog {
    pub fn new(launcher: Option<Watcher>, delay: Option<Duration>) -> Self {
        Self {
            launcher,
            delay,
            waiters: Slab::new(),
            changes: 0,
            stall: (0, None),
            survey: None,
            retry: None,
            is_ending: false,
        }
    }

    /// Whether a launcher reports every death.
    pub fn reports_deaths(&self) -> bool {
        self.launcher.is_some()
    }

    /// Whether the launcher is about to end the job.
    pub fn is_ending(&self) -> bool {
        self.is_ending
    }

    /// Whether a thread is asking for a window's lock again and again.
    fn is_retrying(&self) -> bool {
        self.retry.is_some_and(|(last, _)| last.elapsed() < BUSY_AFTER)
    }

    /// What has to end a sleep: a notice from the launcher, or the time to report a stall.
    pub fn sleep(&self) -> Sleep {
        let limit = self.delay.zip(self.stall.1).map(|(delay, since)| delay.saturating_sub(since.elapsed()));
        Sleep { descriptor: self.launcher.as_ref().map(Watcher::descriptor), limit }
    }

    /// Forgets a wait that has ended.
    #[inline]
    pub fn end_wait(&mut self, waiter: Waiter) {
        if let Some(key) = waiter.key {
            self.waiters.remove(key);
            self.changes += 1;
        }
    }

    /// For progress that no message shows.
    pub fn note_activity(&mut self) {
        self.changes += 1;
    }

    /// A number that changes whenever this rank gets anywhere.
    fn activity(&self, pml: &Pml) -> u64 {
        if self.is_retrying() { RETRYING } else { self.changes + pml.traffic() + file::finished_jobs() }
    }

    /// For a thread that has found a window's lock taken `round` times. It polls, and never sleeps for long.
    pub fn note_lock_retry(&mut self, round: u32) {
        let Self { launcher: Some(launcher), delay, retry, stall, .. } = self else { return };
        if round <= BRIEF_RETRIES {
            return;
        }
        let now = Instant::now();
        let is_same_wait = |&(last, _): &(Instant, _)| round > BRIEF_RETRIES + 1 && now - last < BUSY_AFTER;
        let mut since = retry.filter(is_same_wait).map_or(Some(now), |(_, since)| since);
        if since.zip(*delay).is_some_and(|(since, delay)| now - since >= delay) {
            since = since.filter(|_| !launcher.tell(&Bulletin::Stalled { activity: RETRYING }));
            stall.0 = RETRYING;
        }
        *retry = Some((now, since));
    }

    /// For a thread that has just polled and found its wait not over. True if it has to look again before
    /// it sleeps.
    #[cold]
    pub fn note_long_wait(&mut self, queues: Queues, waiter: &mut Waiter) -> bool {
        if self.launcher.is_none() {
            return false;
        }
        let key = *waiter.key.get_or_insert_with(|| {
            self.changes += 1;
            self.waiters.insert((Waiter { thread: ThreadId::current(), key: None, ..*waiter }, false))
        });
        if self.read_notices(queues.pml) {
            return true;
        }
        self.waiters[key].1 = true;
        if self.waiters.iter().all(|(_, &(_, has_polled))| has_polled) {
            self.answer(&queues, true);
        }
        self.report_stall(queues.pml);
        false
    }

    /// Reads the launcher's notices, and answers a survey that no wait will. True if waits may have ended.
    pub fn poll(&mut self, queues: Queues) -> bool {
        let has_read = self.read_notices(queues.pml);
        let Self { survey, waiters, .. } = self;
        if survey.is_some_and(|(_, arrival)| waiters.is_empty() || arrival.elapsed() > BUSY_AFTER) {
            self.answer(&queues, false);
        }
        has_read
    }

    /// True if there were any.
    fn read_notices(&mut self, pml: &mut Pml) -> bool {
        let Some(Ok(notices)) = self.launcher.as_ref().map(Watcher::notices) else {
            (self.launcher, self.delay) = (None, None);
            return false;
        };
        for notice in &notices {
            match *notice {
                Notice::Survey { serial } => self.survey = Some((serial, Instant::now())),
                Notice::Ending => self.is_ending = true,
                Notice::Lost { process: Name { job, rank } } => {
                    let peer = lifecycle::process().directory.peer(ProcessName { job, rank });
                    pml.declare_failed(peer, "its process has ended");
                }
            }
            self.waiters.iter_mut().for_each(|(_, (_, has_polled))| *has_polled = false);
        }
        !notices.is_empty()
    }

    /// Answers the open survey. `is_waiting` says that every long wait has just been found not over.
    fn answer(&mut self, queues: &Queues, is_waiting: bool) {
        let Some((serial, _)) = self.survey else { return };
        let waiters: Vec<_> = self.waiters.iter().map(|(_, &(waiter, _))| waiter).collect();
        let waits = queues.waits(&waiters, self.is_retrying());
        // Before the activity is read, so that a file job which ends in between shows in that.
        let is_at_rest = queues.is_at_rest();
        let (activity, (balance, other_jobs)) = (self.activity(queues.pml), queues.account());
        let snapshot = Snapshot {
            is_stuck: is_waiting && activity != RETRYING && is_at_rest,
            activity,
            balance,
            doubt: queues.doubt(&waiters, self.is_retrying()),
            other_jobs,
            waits,
            unreceived: queues.unreceived(),
        };
        if self.launcher.as_ref().is_some_and(|it| it.tell(&Bulletin::Snapshot { serial, snapshot })) {
            self.survey = None;
        }
    }

    fn report_stall(&mut self, pml: &Pml) {
        let activity = self.activity(pml);
        let Self { launcher: Some(launcher), delay: Some(delay), stall: (seen, since), .. } = self else {
            return;
        };
        if std::mem::replace(seen, activity) != activity {
            *since = Some(Instant::now());
        }
        if since.is_some_and(|since| since.elapsed() >= *delay) {
            *since = (!launcher.tell(&Bulletin::Stalled { activity })).then(Instant::now);
        }
    }
}
