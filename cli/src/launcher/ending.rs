//! What counts as a failure, how it is told, and how the rest of the job is ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::Launcher;
use super::world::{Process, Stage};
use crate::link::{Order, ProcessId};
use crate::os::signal;

/// Ranks often fail together, and the one that says why may be a moment behind the first.
pub const LAST_WORDS: Duration = Duration::from_millis(150);
/// How long the others get to follow a rank that exits with 0 and without `MPI_Finalize`, unless one turns
/// out to need it. In `osu_latency_mt` the last rank sleeps for a second first.
const STRAGGLING: Duration = Duration::from_millis(2500);
/// From SIGTERM to SIGKILL.
const TERM_TO_KILL: Duration = Duration::from_millis(300);
/// From SIGKILL to giving up on hosts that report nothing.
const KILL_TO_GIVING_UP: Duration = Duration::from_secs(3);
/// `timeout` and its like signal a process and then its group. That is not a second request.
const ECHO: Duration = Duration::from_millis(250);
/// How many failures are named before the rest are left out.
const MAX_NAMED: usize = 8;

pub enum Failure {
    Killed { signal: i32, dumped_core: bool },
    Exited(u8),
    Aborted(i32),
    NeverInitialized,
    NeverFinalized,
    Garbled(String),
}

impl Failure {
    /// What the rank did, and the status that stands for it.
    fn describe(&self) -> (String, u8) {
        match self {
            &Failure::Killed { signal, dumped_core } => {
                let core = if dumped_core { " and dumped core" } else { "" };
                (format!("was killed by {}{core}", signal::name(signal)), 128 + signal as u8)
            }
            &Failure::Exited(code) => (format!("exited with status {code}"), code),
            &Failure::Aborted(code) => {
                (format!("aborted the job with code {code}"), halyard_pmi::exit_status(code))
            }
            Failure::NeverInitialized => {
                ("exited without calling MPI_Init, where other ranks wait for it".into(), 1)
            }
            Failure::NeverFinalized => ("exited without calling MPI_Finalize".into(), 1),
            Failure::Garbled(reason) => (format!("sent the launcher something it cannot read: {reason}"), 1),
        }
    }
}

/// The next step in ending the job, and when it is due.
#[derive(Clone, Copy)]
pub struct Ending {
    step: Step,
    pub due: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Terminate,
    Kill,
    GiveUp,
}

impl Launcher {
    /// "rank 3", or "rank 3 of spawn 1".
    pub(super) fn name(&self, id: ProcessId) -> String {
        let process = &self.processes[id];
        let spawn = if process.world == 0 { String::new() } else { format!(" of spawn {}", process.world) };
        format!("rank {}{spawn}", process.rank)
    }

    fn whereabouts(&self, id: ProcessId) -> String {
        let process = &self.processes[id];
        let pid = process.pid.map_or(String::new(), |pid| format!("pid {pid} "));
        format!("({pid}on {})", self.hosts[process.host].name)
    }

    /// Cuts the wait for stragglers down to `delay`.
    pub(super) fn hasten_ending(&mut self, delay: Duration) {
        if let Some(ending) =
            self.ending.as_mut().filter(|ending| ending.step == Step::Terminate && self.skipped_finalize)
        {
            ending.due = ending.due.min(Instant::now() + delay);
        }
    }

    /// Ends the job with `status`, after `delay` for the ranks to end by themselves.
    pub(super) fn end_job(&mut self, status: u8, delay: Duration) {
        self.hasten_ending(delay);
        if self.ending.is_none() {
            self.status = status;
            self.ending = Some(Ending { step: Step::Terminate, due: Instant::now() + delay });
            self.drop_unordered_worlds();
        }
    }

    fn drop_unordered_worlds(&mut self) {
        let unordered =
            self.worlds.iter().filter(|world| !world.is_ordered).flat_map(|world| world.members.clone());
        unordered.collect::<Vec<_>>().into_iter().for_each(|member| self.mark_ended(member));
    }

    fn take_step(&mut self, signal: i32, next: Step, delay: Duration) {
        self.order_all(&Order::End { signal });
        self.ending = Some(Ending { step: next, due: Instant::now() + delay });
    }

    pub(super) fn advance_ending(&mut self) {
        let Some(Ending { step, due }) = self.ending else { return };
        let all_have_spoken = || self.processes.living().all(|(_, process)| process.stage == Stage::Aborted);
        match step {
            Step::Terminate if due <= Instant::now() || all_have_spoken() => {
                self.take_step(libc::SIGTERM, Step::Kill, TERM_TO_KILL)
            }
            Step::Kill if due <= Instant::now() => {
                self.take_step(libc::SIGKILL, Step::GiveUp, KILL_TO_GIVING_UP)
            }
            Step::GiveUp if due <= Instant::now() => self.give_up_on_hosts(),
            _ => {}
        }
    }

    pub(super) fn give_up_on_hosts(&mut self) {
        for host in self.hosts.iter_mut().filter(|host| host.is_open()) {
            self.console.say(&format!("host {} has not confirmed that its ranks ended", host.name));
            host.close();
        }
    }

    pub(super) fn on_signal(&mut self, number: i32) {
        match number {
            libc::SIGCHLD => {}
            libc::SIGQUIT => self.ask_for_table(),
            libc::SIGUSR1 | libc::SIGUSR2 => self.order_all(&Order::Signal { signal: number }),
            libc::SIGCONT => self.hosts.iter_mut().for_each(|host| host.resume()),
            libc::SIGTSTP => {
                self.hosts.iter_mut().for_each(|host| host.suspend());
                signal::send(std::process::id(), libc::SIGSTOP);
                self.hosts.iter_mut().for_each(|host| host.resume());
            }
            _ => match self.interrupted_at {
                Some(first) if first.elapsed() < ECHO => {}
                Some(_) => self.take_step(libc::SIGKILL, Step::GiveUp, KILL_TO_GIVING_UP),
                None => {
                    self.interrupted_at = Some(Instant::now());
                    if self.ending.is_none() {
                        self.console.say(&format!("passing {} to the ranks", signal::name(number)));
                        self.end_job(128 + number as u8, Duration::ZERO);
                        self.take_step(number, Step::Kill, self.settings.signal_grace);
                    }
                }
            },
        }
    }

    pub(super) fn mark_ended(&mut self, id: ProcessId) {
        if self.processes.end(id) {
            self.answer_gets_from(id);
            let process = &mut self.processes[id];
            let world = &mut self.worlds[process.world];
            world.living -= 1;
            world.at_barrier -= usize::from(std::mem::take(&mut process.is_at_barrier));
            if world.living == 0 {
                world.retire();
                self.living_worlds.remove(&process.world);
            }
            self.console.end(id);
            self.watch.note_end(id);
        }
    }

    pub(super) fn on_exit(&mut self, id: ProcessId, status: ExitStatus, as_ordered: bool) {
        let &Process { world, stage, appnum, .. } = &self.processes[id];
        let part = self.worlds[world].parts.get(appnum as usize);
        let program = part.map(|part| part.arguments[0].clone()).unwrap_or_default();
        self.mark_ended(id);
        let is_own_choice = self.ending.is_none_or(|ending| ending.step == Step::Terminate);
        self.successes += usize::from(status.success() && is_own_choice);
        let failure = match (status.signal(), status.code()) {
            _ if as_ordered || stage == Stage::Aborted || self.worlds[world].is_abandoned => None,
            (Some(signal), _) => Some(Failure::Killed { signal, dumped_core: status.core_dumped() }),
            (_, Some(code @ 1..)) => Some(Failure::Exited(code as u8)),
            _ => (stage == Stage::Initialized).then_some(Failure::NeverFinalized),
        };
        match failure {
            _ if self.worlds[world].spawner.is_some() => {
                let (what, _) = failure.unwrap_or(Failure::Exited(0)).describe();
                let reason = format!(
                    "{} {what} before the spawned processes had all called MPI_Init",
                    program.display()
                );
                self.on_not_started(id, &reason, 1);
            }
            Some(failure) => self.fail(id, failure),
            None => self.has_survivor |= status.success(),
        }
        self.check_barrier(world);
    }

    pub(super) fn fail(&mut self, id: ProcessId, failure: Failure) {
        let (what, status) = failure.describe();
        let is_cause = self.may_be_cause(id, &failure);
        if is_cause {
            (self.status, self.awaits_cause) = (status, false);
        } else if self.ending.is_none() {
            self.awaits_cause = matches!(failure, Failure::Aborted(1));
            self.skipped_finalize = matches!(failure, Failure::NeverFinalized);
        }
        // Later exits are effects of the first failure. A kill by a signal may be a failure of its own.
        let is_news = self.ending.is_none() || is_cause || matches!(failure, Failure::Killed { .. });
        if is_news {
            self.failures += 1;
            match self.failures {
                ..=MAX_NAMED => {
                    self.console.say(&format!("{} {what} {}", self.name(id), self.whereabouts(id)))
                }
                more if more == MAX_NAMED + 1 => self.console.say("more ranks failed, and are not listed"),
                _ => {}
            }
        }
        let has_finalized = self.processes[id].stage == Stage::Finalized;
        match failure {
            Failure::Aborted(_) | Failure::Garbled(_) => self.end_job(status, LAST_WORDS),
            // Nobody waits for a rank that has finalized, and the others may still be writing their results.
            Failure::Exited(_) if has_finalized => self.keep_status(status),
            _ if self.plan.keep_going => {
                self.first_loss = self.first_loss.or(Some(status));
                self.announce_loss(id);
            }
            Failure::Killed { .. } => self.end_job(status, Duration::ZERO),
            Failure::Exited(_) | Failure::NeverInitialized => self.end_job(status, LAST_WORDS),
            Failure::NeverFinalized => self.end_job(status, STRAGGLING),
        }
    }

    /// A rank that loses a peer aborts with code 1, and that report can arrive before the one of the peer's death.
    fn may_be_cause(&self, id: ProcessId, failure: &Failure) -> bool {
        self.awaits_cause
            && self.ending.is_some_and(|ending| ending.step == Step::Terminate)
            && self.processes[id].stage == Stage::Initialized
            && matches!(failure, Failure::Killed { .. } | Failure::Exited(_) | Failure::NeverFinalized)
    }

    fn keep_status(&mut self, status: u8) {
        if self.status == 0 && self.ending.is_none() {
            self.status = status;
        }
    }

    pub(super) fn on_not_started(&mut self, id: ProcessId, reason: &str, status: u8) {
        self.mark_ended(id);
        let index = self.processes[id].world;
        if std::mem::replace(&mut self.worlds[index].is_abandoned, true) {
            return;
        }
        for process in self.worlds[index].members.clone() {
            if self.worlds[index].is_ordered {
                self.hosts[self.processes[process].host].order(&Order::Kill { process });
            } else {
                self.mark_ended(process);
            }
        }
        if index > 0 {
            self.answer_spawner(index, Err(reason));
        } else if self.ending.is_none() {
            self.console.say(reason);
            self.end_job(status, Duration::ZERO);
        }
    }

    pub(super) fn on_host_lost(&mut self, index: usize, why: &anyhow::Error) {
        let host = &mut self.hosts[index];
        host.close();
        let verb = if host.machine.is_some() { "lost" } else { "cannot reach" };
        let (name, is_local) = (host.name.clone(), host.is_local);
        let lost: Vec<_> =
            self.processes.living().filter(|(_, process)| process.host == index).map(|(id, _)| id).collect();
        let has_started =
            |process: &Process| process.pid.is_some() && self.worlds[process.world].spawner.is_none();
        let (running, unstarted): (Vec<_>, Vec<_>) =
            lost.into_iter().partition(|&id| has_started(&self.processes[id]));
        for id in unstarted {
            self.on_not_started(id, &format!("{verb} host {name}: {why:#}"), 1);
        }
        let Some(&first) = running.first() else { return };
        let others =
            if running.len() > 1 { format!(" and {} more", running.len() - 1) } else { String::new() };
        self.console.say(&format!("lost host {name}, with {}{others}: {why:#}", self.name(first)));
        if self.plan.keep_going {
            self.first_loss = self.first_loss.or(Some(1));
        } else {
            self.end_job(1, Duration::ZERO);
        }
        for id in running {
            // The ranks die with their helper, but what they started would not.
            if let Some(pid) = self.processes[id].pid.filter(|_| is_local) {
                signal::send_to_group(pid, libc::SIGKILL);
            }
            self.mark_ended(id);
            self.announce_loss(id);
        }
        self.living_worlds.clone().into_iter().for_each(|world| self.check_barrier(world));
    }
}
