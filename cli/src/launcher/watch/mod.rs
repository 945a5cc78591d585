//! Watching the job: deadlocks, the time limit, the wait table, and telling ranks of a lost one.
//!
//! Deadlock detection has two rounds. A rank that has waited for a while reports a *stall*, with a counter that
//! grows at each of its events. Once every rank has stalled, a *survey* asks each for a snapshot of its waits. If no
//! counter has grown, all ranks were waiting when the survey began. If the frames sent and received also balance,
//! none was in flight, so the job is deadlocked. A rank that computes or is stopped answers late or not at all, so
//! it never causes a false report.
//!
//! | Module | Job |
//! |---|---|
//! | `wait_table` | What every rank is doing, and how that is printed |
//! | `diagnosis` | The likely causes: a cycle, a rank that has left, a near miss |
//! | `stats` | The report of `--stats` |

mod diagnosis;
mod stats;
mod wait_table;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use halyard_pmi::watch::{self, Bulletin, Name, Notice, Snapshot, Stats};
use halyard_pmi::wire::Message;

use super::ending::Failure;
use super::world::{Process, Stage};
use super::{Launcher, TIMED_OUT};
use crate::link::{Order, ProcessId};
use wait_table::{Doubt, RankId, State, WaitTable};

/// How long ranks get to answer for a table. One that is in MPI looks for notices five times a second.
const ANSWER_TIME: Duration = Duration::from_secs(1);
/// A stall that may yet end is reported after this many deadlock delays, and then ever more rarely.
const DELAYS_BEFORE_WARNING: u32 = 4;
/// One large transfer over a slow network looks like a stall, so it gets longer.
const DELAYS_FOR_TRAFFIC: u32 = 60;
/// How long ranks that are let out of `MPI_Finalize` get to exit.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);
/// The times between surveys and between warnings are multiples of the delay, so it must not be zero.
const MIN_DELAY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Watch {
    ranks: BTreeMap<ProcessId, Watched>,
    /// The job id that each world's ranks use for it.
    jobs: HashMap<usize, u64>,
    lost: Vec<ProcessId>,
    /// The processes found stopped since the last survey began, in MPI or not.
    stopped: HashSet<ProcessId>,
    serial: u32,
    /// How many answers the survey under way still lacks.
    missing: Option<usize>,
    /// No survey starts before this.
    rest_until: Option<Instant>,
    /// Since when every survey has found the same stall.
    stalled_since: Option<Instant>,
    warnings: u32,
    time_limit: Option<Instant>,
    /// When the wait table is printed, even if answers are missing.
    table_due: Option<Instant>,
    has_timed_out: bool,
    /// The ranks that were let out of `MPI_Finalize`, and until when the job's end waits for them.
    released: Option<(Vec<ProcessId>, Instant)>,
}

#[derive(Default)]
struct Watched {
    /// Its event counter when it last reported a stall. `None` once it is known to have moved on.
    stalled_at: Option<u64>,
    answer: Option<Snapshot>,
    stats: Option<Stats>,
}

impl Watch {
    pub fn new(time_limit: Option<Duration>) -> Watch {
        Watch { time_limit: time_limit.map(|limit| Instant::now() + limit), ..Watch::default() }
    }

    /// When [`Launcher::keep_watch`] must next be called, if no event comes first.
    pub fn due(&self) -> Option<Instant> {
        [self.time_limit, self.table_due, self.rest_until].into_iter().flatten().min()
    }

    pub fn note_stopped(&mut self, id: ProcessId) {
        self.stopped.insert(id);
    }

    /// Whether the survivors are told of its loss.
    pub fn is_lost(&self, id: ProcessId) -> bool {
        self.lost.contains(&id)
    }

    fn set_stalled(&mut self, id: ProcessId, activity: Option<u64>) {
        self.ranks.entry(id).and_modify(|rank| rank.stalled_at = activity);
        self.stalled_since = None;
    }

    /// Of a process that has ended, only its statistics are kept.
    pub fn note_end(&mut self, id: ProcessId) {
        self.note_change(id);
        if self.ranks.get(&id).is_some_and(|rank| rank.stats.is_none()) {
            self.ranks.remove(&id);
        }
    }

    /// Cancels the survey: a process has begun, ended or left a barrier, which may unblock ranks that have answered.
    pub fn note_change(&mut self, id: ProcessId) {
        self.set_stalled(id, None);
        self.missing = None;
    }
}

impl Launcher {
    pub(super) fn on_bulletin(&mut self, id: ProcessId, message: &Message) {
        match watch::unwrap(message) {
            None => self.fail(id, Failure::Garbled("a report from another version of Halyard".into())),
            Some(Bulletin::Hello { job }) => {
                self.watch.jobs.insert(self.processes[id].world, job);
                self.watch.ranks.entry(id).or_default();
                // A script may have run another MPI program as this rank before.
                self.watch.note_change(id);
                self.watch.lost.clone().into_iter().for_each(|lost| self.tell_of_loss(id, lost));
                // It was still in `MPI_Init` when the others were asked, and would be shown as computing.
                if self.watch.table_due.is_some() {
                    self.tell(id, &watch::wrap(&Notice::Survey { serial: self.watch.serial }));
                }
            }
            Some(Bulletin::Stalled { activity }) => {
                self.watch.set_stalled(id, Some(activity));
                // This rank may have been running when the survey began, so the survey is void.
                self.watch.missing = None;
            }
            Some(Bulletin::Snapshot { serial, snapshot }) => {
                let watch = &mut self.watch;
                let Some(rank) = watch.ranks.get_mut(&id).filter(|_| serial == watch.serial) else { return };
                let has_moved = rank.stalled_at != Some(snapshot.activity);
                if rank.answer.replace(snapshot).is_none() {
                    watch.missing = watch.missing.map(|missing| missing.saturating_sub(1));
                }
                if has_moved {
                    watch.set_stalled(id, None);
                }
            }
            Some(Bulletin::Stats { stats }) => self.watch.ranks.entry(id).or_default().stats = Some(stats),
        }
    }

    /// Tells the survivors, since a rank that never talked to `lost` would not notice.
    pub(super) fn announce_loss(&mut self, lost: ProcessId) {
        self.watch.lost.push(lost);
        if self.ending.is_none() {
            self.listeners().into_iter().for_each(|id| self.tell_of_loss(id, lost));
        }
    }

    fn tell_of_loss(&mut self, id: ProcessId, lost: ProcessId) {
        let &Process { world, rank, .. } = &self.processes[lost];
        if let Some(&job) = self.watch.jobs.get(&world) {
            self.tell(id, &watch::wrap(&Notice::Lost { process: Name { job, rank } }));
        }
    }

    fn listeners(&self) -> Vec<ProcessId> {
        self.participants().filter(|id| self.watch.ranks.contains_key(id)).collect()
    }

    /// The living members of each world in which MPI runs. One that has ended it may open another session.
    fn participants(&self) -> impl Iterator<Item = ProcessId> {
        let lives = |id: &ProcessId| !self.processes[*id].has_ended;
        let is_in_mpi = move |id: &ProcessId| lives(id) && self.processes[*id].stage != Stage::Finalized;
        let worlds = self.living_worlds.iter().map(|&index| &self.worlds[index]);
        let worlds = worlds.filter(move |world| world.members.iter().any(is_in_mpi));
        worlds.flat_map(|world| &world.members).copied().filter(lives)
    }

    /// Starts a survey, after which the wait table is printed.
    pub(super) fn ask_for_table(&mut self) {
        if self.watch.table_due.is_none() && self.ending.is_none() {
            self.watch.table_due = Some(Instant::now() + ANSWER_TIME);
            self.survey();
            self.order_all(&Order::FindStopped);
        }
    }

    fn survey(&mut self) {
        let listeners = self.listeners();
        self.watch.serial = self.watch.serial.wrapping_add(1);
        self.watch.missing = Some(listeners.len());
        self.watch.ranks.values_mut().for_each(|rank| rank.answer = None);
        self.watch.stopped.clear();
        let notice = watch::wrap(&Notice::Survey { serial: self.watch.serial });
        listeners.into_iter().for_each(|id| self.tell(id, &notice));
    }

    /// Takes whatever step has become due. The event loop calls it on every iteration.
    pub(super) fn keep_watch(&mut self) {
        let has_passed = |time: &mut Instant| *time <= Instant::now();
        self.watch.rest_until.take_if(has_passed);
        if self.watch.time_limit.take_if(has_passed).is_some() {
            self.watch.has_timed_out = true;
            self.ask_for_table();
        }
        let is_answered = self.watch.missing.take_if(|missing| *missing == 0).is_some();
        // A rank that could not be asked may be stopped, or about to leave `MPI_Init`.
        let is_complete = is_answered && self.participants().all(|id| self.watch.ranks.contains_key(&id));
        if self.watch.table_due.take_if(|due| is_complete || has_passed(due)).is_some() {
            self.print_table();
        }
        self.end_after_released();
        if self.ending.is_some() || !self.has_stalled() {
            return;
        }
        let Watch { missing, rest_until, table_due, .. } = self.watch;
        if is_answered {
            self.judge();
        } else if missing.is_none() && rest_until.is_none() && table_due.is_none() {
            self.survey();
        }
    }

    /// Whether every rank has said that it stalled, and no answer says otherwise.
    fn has_stalled(&self) -> bool {
        let has_stalled = |id| self.watch.ranks.get(&id).is_some_and(|rank| rank.stalled_at.is_some());
        let mut participants = self.participants().peekable();
        self.settings.deadlock && participants.peek().is_some() && participants.all(has_stalled)
    }

    /// Ends a deadlocked job, or warns of a long stall and schedules the next survey.
    fn judge(&mut self) {
        let table = self.wait_table();
        let Some(doubt) = table.doubt() else {
            let text = format!(
                "deadlock: every rank is blocked in MPI, and no message is in flight\n{}\
                 ending the job; HALYARD_DEADLOCK=off keeps it, for a debugger",
                diagnosis::report(&table)
            );
            self.console.say(&text);
            return self.end_stuck_job(1);
        };
        let delay = self.settings.deadlock_delay.max(MIN_DELAY);
        let stalled = self.watch.stalled_since.get_or_insert_with(Instant::now).elapsed() + delay;
        let (delays, doubt) = match doubt {
            Doubt::Traffic => match table.at_disk() {
                Some(who) => (DELAYS_FOR_TRAFFIC, format!("{who} waits for the file system")),
                None => (DELAYS_FOR_TRAFFIC, "messages are still in flight".into()),
            },
            Doubt::Outside(reason) => (DELAYS_BEFORE_WARNING, reason),
        };
        let patience = delay.saturating_mul(delays << (4 * self.watch.warnings).min(24));
        if stalled >= patience {
            self.watch.warnings += 1;
            self.console.say(&format!(
                "the job may be stuck: every rank has waited in MPI for {:.0} s\n{}\
                 the job runs on, because {doubt}",
                stalled.as_secs_f64(),
                diagnosis::report(&table)
            ));
        }
        self.watch.rest_until = Some(Instant::now() + delay.max(stalled / 4));
    }

    /// Ends the job. Ranks in `MPI_Finalize` return from it first, since one may have an error to print.
    fn end_stuck_job(&mut self, status: u8) {
        let listeners = self.listeners();
        let closing: Vec<_> =
            listeners.iter().copied().filter(|&id| self.processes[id].is_at_barrier).collect();
        if closing.is_empty() {
            return self.end_job(status, Duration::ZERO);
        }
        // Those that stay are told first, so that they do not report the others lost.
        let staying: Vec<_> = listeners.into_iter().filter(|&id| !self.processes[id].is_at_barrier).collect();
        staying.iter().chain(&closing).for_each(|&id| self.tell(id, &watch::wrap(&Notice::Ending)));
        self.end_job(status, TIME_TO_EXIT);
        self.watch.released = self.ending.map(|ending| (closing, ending.due));
    }

    fn end_after_released(&mut self) {
        let have_ended = |(ranks, _): &mut (Vec<_>, _)| ranks.iter().all(|&id| self.processes[id].has_ended);
        if let Some((_, due)) = self.watch.released.take_if(have_ended)
            && let Some(ending) = self.ending.as_mut().filter(|ending| ending.due == due)
        {
            ending.due = Instant::now();
        }
    }

    fn print_table(&mut self) {
        if self.ending.is_some() {
            return;
        }
        let table = diagnosis::report(&self.wait_table());
        match self.plan.timeout.filter(|_| self.watch.has_timed_out) {
            Some(limit) => {
                let seconds = limit.as_secs_f64();
                self.console.say(&format!("timeout: the job has run for {seconds} s\n{table}ending the job"));
                self.end_stuck_job(TIMED_OUT);
            }
            None => self.console.say(&format!("what the ranks are doing\n{table}the job runs on")),
        }
    }

    fn wait_table(&self) -> WaitTable {
        let mut table = WaitTable::default();
        for (world, members) in self.worlds.iter().map(|world| &world.members).enumerate() {
            table.add_world(self.watch.jobs.get(&world).copied(), members.len() as u32);
            for &id in members {
                let (process, watched) = (&self.processes[id], self.watch.ranks.get(&id));
                let state = match (watched.and_then(|rank| rank.answer.clone()), process.stage) {
                    _ if self.watch.is_lost(id) => State::Lost,
                    _ if process.has_ended => State::Ended,
                    (Some(snapshot), _) => State::Mpi(snapshot),
                    (_, Stage::Finalized) => State::Finalized,
                    _ if self.watch.stopped.contains(&id) => State::Stopped,
                    (_, Stage::Uninitialized) => State::Uninitialized,
                    _ if watched.is_none() && process.is_at_barrier => State::Initializing,
                    _ => State::Silent,
                };
                table.ranks.insert(RankId { world, rank: process.rank }, state);
            }
        }
        table
    }

    pub(super) fn print_stats(&mut self) {
        let stats = self.watch.ranks.iter().filter_map(|(&id, rank)| {
            let &Process { world, rank: number, .. } = &self.processes[id];
            Some((RankId { world, rank: number }, rank.stats.as_ref()?))
        });
        let text = stats::report(&self.wait_table(), &stats.collect());
        self.console.say(text.trim_end());
    }
}
