//! Telling the launcher of a stall, and answering its surveys.
//!
//! The launcher takes "stuck" to mean that every waiting thread has found its wait not over *after* the
//! survey arrived. So a survey is answered only when each has come by once more.

use std::time::{Duration, Instant};

use halyard_btl::{ProcessName, Sleep};
use halyard_host::activity::ThreadId;
use halyard_pmi::Watcher;
use halyard_pmi::watch::{Bulletin, Name, Notice};
use halyard_pml::{Pattern, RequestId};
use slab::Slab;

use crate::call::{self, CallName};
use crate::engine::Engine;
use crate::{PeerId, file, lifecycle};

/// A survey that the waiting threads have not answered by then finds them busy.
const BUSY_AFTER: Duration = Duration::from_millis(300);
/// So many tries for a lock are mere contention, and not worth a look at the clock.
const BRIEF_RETRIES: u32 = 64;
/// The activity of a rank that asks for a lock again and again. It is never sure to be stuck.
pub(super) const RETRYING: u64 = u64::MAX;

/// What a wait is for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// Some of what is pending.
    Unknown,
    Transfer(RequestId),
    /// A message that no receive is posted for.
    Probe(Pattern, Option<PeerId>),
    /// The other ranks' coming to the closing barrier.
    Everyone,
}

/// One thread's wait.
pub(crate) struct Waiter {
    pub(super) call: CallName,
    pub(super) awaited: Awaited,
    /// Known once it has become long.
    pub(super) thread: Option<ThreadId>,
    /// Its place in the vigil, once it has become long.
    key: Option<usize>,
}

impl Waiter {
    pub fn new(awaited: Awaited) -> Self {
        Self { call: call::current(), awaited, thread: None, key: None }
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.awaited, Awaited::Everyone)
    }
}

pub(crate) struct Vigil {
    pub(super) launcher: Option<Watcher>,
    /// How long a stall lasts before the launcher is told, if it is to be.
    delay: Option<Duration>,
    /// The long waits, each with whether it has outlasted the open survey's arrival.
    pub(super) waiters: Slab<(Waiter, bool)>,
    /// How often a long wait has begun or ended.
    changes: u64,
    /// The activity as last seen, and since when it stands unless the launcher has been told.
    stall: (u64, Option<Instant>),
    survey: Option<(u32, Instant)>,
    /// When a window's lock was last found taken, and since when unless the launcher has been told.
    retry: Option<(Instant, Option<Instant>)>,
    is_ending: bool,
}

impl Vigil {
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
    pub fn hears_of_deaths(&self) -> bool {
        self.launcher.is_some()
    }

    /// Whether the launcher is about to end the job.
    pub fn is_ending(&self) -> bool {
        self.is_ending
    }

    /// Whether a thread is asking for a window's lock again and again.
    pub(super) fn is_retrying(&self) -> bool {
        self.retry.is_some_and(|(last, _)| last.elapsed() < BUSY_AFTER)
    }

    /// When a sleep has to end.
    pub fn sleep(&self) -> Sleep {
        let limit = self.delay.zip(self.stall.1).map(|(delay, since)| delay.saturating_sub(since.elapsed()));
        Sleep { descriptor: self.launcher.as_ref().map(Watcher::descriptor), limit }
    }

    /// Follows every wait that may have become long.
    #[inline]
    pub fn end(&mut self, waiter: Waiter) {
        if let Some(key) = waiter.key {
            self.waiters.remove(key);
            self.changes += 1;
        }
    }
}

impl Engine {
    pub(super) fn activity(&self) -> u64 {
        if self.vigil.is_retrying() {
            RETRYING
        } else {
            self.vigil.changes + self.pml.traffic() + file::finished_jobs()
        }
    }

    /// For a thread that has found a window's lock taken `round` times. It polls, and never sleeps for long.
    pub(crate) fn note_lock_retry(&mut self, round: u32) {
        let Vigil { launcher: Some(launcher), delay, retry, stall, .. } = &mut self.vigil else { return };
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
    pub(crate) fn keep_vigil(&mut self, waiter: &mut Waiter) -> bool {
        if self.vigil.launcher.is_none() {
            return false;
        }
        let key = *waiter.key.get_or_insert_with(|| {
            self.vigil.changes += 1;
            self.vigil.waiters.insert((Waiter { thread: ThreadId::current(), key: None, ..*waiter }, false))
        });
        if self.read_notices() {
            return true;
        }
        self.vigil.waiters[key].1 = true;
        if self.vigil.waiters.iter().all(|(_, &(_, has_outlasted))| has_outlasted) {
            self.answer(true);
        }
        self.report_stall();
        false
    }

    /// For any thread that makes progress, now and then. True if waits may have ended.
    pub(crate) fn mind_launcher(&mut self) -> bool {
        let has_read = self.read_notices();
        let Vigil { survey, waiters, .. } = &self.vigil;
        if survey.is_some_and(|(_, arrival)| waiters.is_empty() || arrival.elapsed() > BUSY_AFTER) {
            self.answer(false);
        }
        has_read
    }

    fn read_notices(&mut self) -> bool {
        let Some(Ok(notices)) = self.vigil.launcher.as_ref().map(Watcher::notices) else {
            (self.vigil.launcher, self.vigil.delay) = (None, None);
            return false;
        };
        for notice in &notices {
            match *notice {
                Notice::Survey { serial } => self.vigil.survey = Some((serial, Instant::now())),
                Notice::Ending => self.vigil.is_ending = true,
                Notice::Lost { process: Name { job, rank } } => {
                    let peer = lifecycle::process().directory.peer(ProcessName { job, rank });
                    self.pml.declare_failed(peer, "its process has ended");
                }
            }
            self.vigil.waiters.iter_mut().for_each(|(_, (_, has_outlasted))| *has_outlasted = false);
        }
        !notices.is_empty()
    }

    fn answer(&mut self, is_waiting: bool) {
        let Some((serial, _)) = self.vigil.survey else { return };
        let bulletin = Bulletin::Snapshot { serial, snapshot: self.snapshot(is_waiting) };
        if self.vigil.launcher.as_ref().is_some_and(|launcher| launcher.tell(&bulletin)) {
            self.vigil.survey = None;
        }
    }

    fn report_stall(&mut self) {
        let activity = self.activity();
        let Vigil { launcher: Some(launcher), delay: Some(delay), stall: (seen, since), .. } =
            &mut self.vigil
        else {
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
