//! The helper: one process on each host, which starts that host's ranks and is their parent.
//!
//! It decides nothing. It carries out the launcher's orders and reports what the ranks do, and when the
//! link closes, for whatever reason, it ends every process below it, unless it was told to spare them.

mod cores;
mod rank;
mod relay;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::ops::RangeBounds;
use std::os::fd::{AsFd, AsRawFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::link::{Assignment, Channel, GREETING, Order, ProcessId, Program, Report, Stream};
use crate::os::process::{self, Setup};
use crate::os::signal::Signals;
use crate::os::{self, Epoll, Poll};
use cores::Cpus;
use rank::{KnownValues, Rank, Refusal};

/// Output that may be on its way to the launcher before ranks are left to block on their pipes.
const OUTPUT_WINDOW: usize = 512 << 10;
/// How long what the ranks of a failed job left running may go on printing, as `tee` does.
const LINGER: Duration = Duration::from_millis(200);
/// Ranks started between two looks at the link.
const STARTS_PER_TURN: usize = 16;

#[derive(Clone, Copy)]
enum Event {
    Link,
    Signal,
    Input,
    Output(Stream),
    Requests,
    Pmi(ProcessId),
}

struct Helper {
    link: Channel,
    signals: Signals,
    cpus: Cpus,
    /// The limit to give back to the ranks.
    file_limit: libc::rlimit,
    /// Holds one descriptor free for the ranks' `PMI_FD`, however many the helper has open.
    pmi_slot: File,
    waiting: VecDeque<(Rc<Program>, KnownValues, Assignment)>,
    /// Those that run, or whose output something still holds.
    ranks: BTreeMap<ProcessId, Rank>,
    children: HashMap<u32, ProcessId>,
    /// The ranks' pipes, by [`Stream`], and their PMI sockets. A token is the index of a [`ProcessId`].
    outputs: [Epoll; 2],
    requests: Epoll,
    /// Ranks with replies that may not all be written yet.
    answered: BTreeSet<ProcessId>,
    input: Option<File>,
    unwritten_input: Vec<u8>,
    output_in_flight: usize,
    give_up_at: Option<Instant>,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Running,
    /// The job has failed, and what its ranks left running may print until then.
    Lingering(Instant),
    /// The last reports are on their way.
    Flushing,
    /// What the ranks left running goes on, and `may_print` to standard output.
    Sparing {
        may_print: bool,
    },
}

/// Serves the launcher at the other end of standard input and output.
pub fn main() -> Result<u8> {
    let pmi_slot = halyard_host::descriptor::lift(File::open("/dev/null")?)?;
    let (input, output) =
        (std::io::stdin().as_fd().try_clone_to_owned()?, std::io::stdout().as_fd().try_clone_to_owned()?);
    process::keep_orphans()?;
    let mut helper = Helper {
        link: Channel::new(input, Some(output))?,
        signals: Signals::watch()?,
        cpus: Cpus::new(),
        file_limit: process::raise_file_limit(),
        pmi_slot,
        waiting: VecDeque::new(),
        ranks: BTreeMap::new(),
        children: HashMap::new(),
        outputs: [Epoll::new()?, Epoll::new()?],
        requests: Epoll::new()?,
        answered: BTreeSet::new(),
        input: None,
        unwritten_input: Vec::new(),
        output_in_flight: 0,
        give_up_at: None,
        phase: Phase::Running,
    };
    helper.link.send_bytes(format!("{GREETING}{}\n", crate::VERSION).as_bytes());
    helper.link.send(&Report::Ready { machine: cores::machine() });
    let result = helper.serve();
    if !matches!(helper.phase, Phase::Sparing { .. }) {
        helper.ranks.values().filter(|rank| !rank.is_adopted).for_each(|rank| rank.signal(libc::SIGKILL));
        process::end_descendants();
    }
    result.map(|()| 0)
}

impl Helper {
    fn serve(&mut self) -> Result<()> {
        loop {
            self.start_some()?;
            self.advance_phase();
            let poll = self.interests();
            if self.is_finished() {
                return Ok(());
            }
            for event in poll.wait() {
                match event {
                    Event::Link if self.link.fill().is_none() => return Ok(()),
                    Event::Link => self.link.frames()?.into_iter().try_for_each(|order| self.obey(order))?,
                    Event::Signal => self.reap(),
                    Event::Input => self.write_input(),
                    Event::Output(stream) => self.outputs[stream as usize]
                        .readable()
                        .for_each(|index| _ = self.relay_output(ProcessId { index }, stream)),
                    Event::Requests => {
                        self.requests.readable().for_each(|index| self.relay_requests(ProcessId { index }))
                    }
                    Event::Pmi(process) => self.relay_requests(process),
                }
            }
            if self.give_up_at.is_some_and(|deadline| deadline <= Instant::now()) {
                return Ok(());
            }
        }
    }

    fn interests(&mut self) -> Poll<Event> {
        let mut poll = Poll::new();
        poll.readable(&self.signals, Event::Signal);
        self.link.watch(&mut poll, Event::Link);
        if let Some(input) = self.input.as_ref().filter(|_| !self.unwritten_input.is_empty()) {
            poll.writable(input, Event::Input);
        }
        for stream in [Stream::Output, Stream::Error] {
            if self.output_in_flight < OUTPUT_WINDOW {
                poll.readable(&self.outputs[stream as usize], Event::Output(stream));
            }
        }
        poll.readable(&self.requests, Event::Requests);
        self.answered.retain(|&process| {
            let Some(pmi) = self.ranks.get_mut(&process).and_then(|rank| rank.pmi.as_mut()) else {
                return false;
            };
            pmi.watch(&mut poll, Event::Pmi(process));
            !pmi.is_flushed()
        });
        poll.until(self.give_up_at);
        if let Phase::Lingering(deadline) = self.phase {
            poll.until(Some(deadline));
        }
        poll.until((!self.waiting.is_empty()).then(Instant::now));
        poll
    }

    fn advance_phase(&mut self) {
        let prints = |rank: &Rank| rank.outputs[Stream::Output as usize].is_some();
        match self.phase {
            Phase::Lingering(deadline) if self.ranks.is_empty() || deadline <= Instant::now() => {
                // Output that is already written must not be lost because its reader is slow.
                Vec::from_iter(self.ranks.keys().copied())
                    .into_iter()
                    .for_each(|rank| self.drain_output(rank));
                self.phase = Phase::Flushing;
            }
            Phase::Sparing { may_print: true } if !self.ranks.values().any(prints) => {
                self.link.send(&Report::OutputClosed);
                self.phase = Phase::Sparing { may_print: false };
            }
            _ => {}
        }
    }

    fn is_finished(&self) -> bool {
        self.link.is_flushed()
            && match self.phase {
                Phase::Running | Phase::Lingering(_) => false,
                Phase::Flushing => true,
                Phase::Sparing { .. } => self.ranks.is_empty(),
            }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Start { program, ranks } => {
                let (program, values) = (Rc::new(program), KnownValues::default());
                self.waiting.extend(ranks.into_iter().map(|rank| (program.clone(), values.clone(), rank)));
            }
            Order::Adopt { process, pid, socket } => {
                // SAFETY: the launcher left this descriptor open for the purpose, and names it once.
                let socket = unsafe { os::inherit(socket)? };
                self.add(process, Rank::adopt(pid, socket)?)?;
            }
            Order::Pmi { process, bytes } => self.relay_reply(process, bytes),
            Order::Input { bytes } if bytes.is_empty() => self.input = None,
            Order::Input { bytes } => self.unwritten_input = bytes,
            Order::OutputTaken { len } => {
                self.output_in_flight = self.output_in_flight.saturating_sub(len as usize)
            }
            Order::Signal { signal } => self.ranks.values().for_each(|rank| rank.signal(signal)),
            Order::End { signal } => self.end(signal, ..),
            Order::Kill { process } => self.end(libc::SIGKILL, process..=process),
            Order::FindStopped => {
                let stopped = self.ranks.iter().filter(|(_, rank)| rank.is_stopped());
                stopped.for_each(|(&process, _)| self.link.send(&Report::Stopped { process }));
            }
            Order::Alive { patience_ms } => {
                // Once nothing is to be killed, the launcher may wait for its reader for as long as it must.
                let is_patient = patience_ms == 0 || matches!(self.phase, Phase::Sparing { .. });
                let patience = (!is_patient).then(|| Duration::from_millis(patience_ms));
                self.give_up_at = patience.and_then(|patience| Instant::now().checked_add(patience));
                self.link.send(&Report::Alive);
            }
            Order::Finish { spares: true } => {
                (self.phase, self.give_up_at, self.input) = (Phase::Sparing { may_print: true }, None, None)
            }
            Order::Finish { spares: false } => self.phase = Phase::Lingering(Instant::now() + LINGER),
        }
        Ok(())
    }

    fn start_some(&mut self) -> Result<()> {
        for _ in 0..STARTS_PER_TURN {
            let Some((program, known_values, assignment)) = self.waiting.pop_front() else { break };
            let process = assignment.process;
            let affinity = self.cpus.mask(program.binding, assignment.index_on_host, program.ranks_on_host);
            let (file_limit, signals) = (Some(self.file_limit), Some(program.signals));
            let setup = Setup { affinity, file_limit, signals, ..Setup::default() };
            match Rank::start(&program, assignment, self.pmi_slot.as_raw_fd(), setup) {
                Ok((rank, input)) => {
                    self.link.send(&Report::Started { process, pid: rank.pid });
                    self.children.insert(rank.pid, process);
                    self.add(process, Rank { known_values, ..rank })?;
                    if input.is_some() {
                        self.input = input;
                        self.link.send(&Report::InputTaken);
                    }
                }
                Err(Refusal { reason, status }) => {
                    self.link.send(&Report::NotStarted { process, reason, status })
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, process: ProcessId, rank: Rank) -> io::Result<()> {
        rank.pmi.iter().try_for_each(|pmi| self.requests.add(pmi, process.index))?;
        for (pipe, outputs) in rank.outputs.iter().zip(&self.outputs) {
            pipe.iter().try_for_each(|pipe| outputs.add(pipe, process.index))?;
        }
        self.ranks.insert(process, rank);
        Ok(())
    }

    fn forget_if_silent(&mut self, process: ProcessId) {
        if self
            .ranks
            .get(&process)
            .is_some_and(|rank| !rank.is_running && rank.outputs.iter().all(Option::is_none))
        {
            self.ranks.remove(&process);
        }
    }

    fn end(&mut self, signal: i32, chosen: impl RangeBounds<ProcessId>) {
        // Whoever has died already did not die of this.
        self.reap();
        self.waiting.retain(|&(.., Assignment { process, .. })| {
            if chosen.contains(&process) {
                self.link.send(&Report::Exited { process, status: signal, as_ordered: true });
            }
            !chosen.contains(&process)
        });
        self.ranks.range_mut(chosen).for_each(|(_, rank)| rank.end(signal));
    }

    /// Signals other than SIGCHLD are dropped: the launcher says when the job ends.
    fn reap(&mut self) {
        while self.signals.take().is_some() {}
        while let Some((pid, status)) = process::reap() {
            if let Some(process) = self.children.remove(&pid) {
                self.relay_requests(process);
                self.report_exit(process, status);
            }
        }
    }

    fn report_exit(&mut self, process: ProcessId, status: i32) {
        self.drain_output(process);
        let Some(rank) = self.ranks.get_mut(&process) else { return };
        rank.is_running = false;
        rank.pmi.take().into_iter().for_each(|pmi| self.requests.remove(pmi));
        let as_ordered = libc::WIFSIGNALED(status) && rank.ended_with.contains(&libc::WTERMSIG(status));
        self.link.send(&Report::Exited { process, status, as_ordered });
        self.forget_if_silent(process);
    }

    fn write_input(&mut self) {
        let Some(input) = &mut self.input else { return };
        match input.write(&self.unwritten_input) {
            Ok(len) => {
                self.unwritten_input.drain(..len);
                if self.unwritten_input.is_empty() {
                    self.link.send(&Report::InputTaken);
                }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => self.input = None,
        }
    }
}
