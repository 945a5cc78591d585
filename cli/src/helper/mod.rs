//! The helper: one process on each host, which starts that host's ranks and is their parent.
//!
//! It decides nothing. It carries out the launcher's orders and reports what the ranks do, and when the
//! link closes, for whatever reason, it ends every process below it.

mod cores;
mod rank;
mod relay;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::link::{Assignment, Channel, GREETING, Order, ProcessId, Program, Report, Stream};
use crate::os::process::{self, Setup};
use crate::os::signal::Signals;
use crate::os::{self, Poll};
use cores::Topology;
use rank::{Rank, Refusal};

/// Output that may be on its way to the launcher before ranks are left to block on their pipes.
const OUTPUT_WINDOW: usize = 512 << 10;
/// How long what the ranks left running may go on printing, as `tee` does.
const LINGER: Duration = Duration::from_millis(200);
/// Ranks started between two looks at the link.
const STARTS_PER_TURN: usize = 16;

#[derive(Clone, Copy)]
enum Event {
    Link,
    Signal,
    Input,
    Output(ProcessId, Stream),
    Pmi(ProcessId),
}

struct Helper {
    link: Channel,
    signals: Signals,
    topology: Topology,
    /// The limit to give back to the ranks.
    file_limit: libc::rlimit,
    /// Holds a low descriptor free for the ranks' `PMI_FD`, however many the helper has open.
    pmi_slot: File,
    waiting: VecDeque<(Rc<Program>, Assignment)>,
    ranks: BTreeMap<ProcessId, Rank>,
    /// Replies to `get`, by request, so that a value crosses the link once for each host.
    known_values: HashMap<Vec<u8>, Vec<u8>>,
    input: Option<File>,
    unwritten_input: Vec<u8>,
    output_in_flight: usize,
    give_up_at: Option<Instant>,
    finish_at: Option<Instant>,
}

/// Serves the launcher at the other end of standard input and output.
pub fn main() -> Result<u8> {
    let pmi_slot = File::open("/dev/null")?;
    let (input, output) =
        (std::io::stdin().as_fd().try_clone_to_owned()?, std::io::stdout().as_fd().try_clone_to_owned()?);
    process::keep_orphans()?;
    let mut helper = Helper {
        link: Channel::new(input, Some(output))?,
        signals: Signals::watch()?,
        topology: Topology::new(),
        file_limit: process::raise_file_limit(),
        pmi_slot,
        waiting: VecDeque::new(),
        ranks: BTreeMap::new(),
        known_values: HashMap::new(),
        input: None,
        unwritten_input: Vec::new(),
        output_in_flight: 0,
        give_up_at: None,
        finish_at: None,
    };
    helper.link.send_bytes(format!("{GREETING}{}\n", crate::VERSION).as_bytes());
    helper.link.send(&Report::Ready { machine: cores::machine() });
    let result = helper.serve();
    helper.ranks.values().filter(|rank| !rank.is_adopted).for_each(|rank| rank.signal(libc::SIGKILL));
    process::end_descendants();
    result.map(|()| 0)
}

impl Helper {
    fn serve(&mut self) -> Result<()> {
        loop {
            self.start_some();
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
                    Event::Output(process, stream) => _ = self.relay_output(process, stream),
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
        self.ranks.retain(|_, rank| rank.is_running || rank.outputs.iter().any(Option::is_some));
        for (&process, rank) in &mut self.ranks {
            for (pipe, stream) in rank.outputs.iter().zip([Stream::Output, Stream::Error]) {
                if let Some(pipe) = pipe.as_ref().filter(|_| self.output_in_flight < OUTPUT_WINDOW) {
                    poll.readable(pipe, Event::Output(process, stream));
                }
            }
            if let Some(pmi) = &mut rank.pmi {
                pmi.watch(&mut poll, Event::Pmi(process));
            }
        }
        poll.until(self.give_up_at);
        poll.until(self.finish_at.filter(|_| self.link.is_flushed()));
        poll.until((!self.waiting.is_empty()).then(Instant::now));
        poll
    }

    fn is_finished(&self) -> bool {
        self.link.is_flushed()
            && self.finish_at.is_some_and(|deadline| self.ranks.is_empty() || deadline <= Instant::now())
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Start { program, ranks } => {
                let program = Rc::new(program);
                self.waiting.extend(ranks.into_iter().map(|rank| (program.clone(), rank)));
            }
            Order::Adopt { process, pid, socket } => {
                // SAFETY: the launcher left this descriptor open for the purpose, and names it once.
                let socket = unsafe { os::inherit(socket)? };
                self.ranks.insert(process, Rank::adopt(pid, socket)?);
            }
            Order::Pmi { process, bytes } => self.relay_reply(process, bytes),
            Order::Input { bytes } if bytes.is_empty() => self.input = None,
            Order::Input { bytes } => self.unwritten_input = bytes,
            Order::OutputTaken { len } => {
                self.output_in_flight = self.output_in_flight.saturating_sub(len as usize)
            }
            Order::Signal { signal } => self.ranks.values().for_each(|rank| rank.signal(signal)),
            Order::End { signal } => self.end(signal, |_| true),
            Order::Kill { process } => self.end(libc::SIGKILL, |other| other == process),
            Order::FindStopped => {
                let stopped = self.ranks.iter().filter(|(_, rank)| rank.is_stopped());
                stopped.for_each(|(&process, _)| self.link.send(&Report::Stopped { process }));
            }
            Order::Alive { patience_ms } => {
                let patience =
                    Some(Duration::from_millis(patience_ms)).filter(|patience| !patience.is_zero());
                self.give_up_at = patience.and_then(|patience| Instant::now().checked_add(patience));
                self.link.send(&Report::Alive);
            }
            Order::Finish => self.finish_at = Some(Instant::now() + LINGER),
        }
        Ok(())
    }

    fn start_some(&mut self) {
        for _ in 0..STARTS_PER_TURN {
            let Some((program, assignment)) = self.waiting.pop_front() else { return };
            let process = assignment.process;
            let processors = self.topology.processors(program.binding, assignment.seat, program.seats);
            let setup = Setup { processors, file_limit: Some(self.file_limit), ..Setup::default() };
            match Rank::start(&program, assignment, self.pmi_slot.as_raw_fd(), setup) {
                Ok((rank, input)) => {
                    self.link.send(&Report::Started { process, pid: rank.pid });
                    self.ranks.insert(process, rank);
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
    }

    fn end(&mut self, signal: i32, chosen: impl Fn(ProcessId) -> bool) {
        // Whoever has died already did not die of this.
        self.reap();
        for &(_, Assignment { process, .. }) in self.waiting.iter().filter(|(_, rank)| chosen(rank.process)) {
            self.link.send(&Report::Exited { process, status: signal, as_ordered: true });
        }
        self.waiting.retain(|(_, rank)| !chosen(rank.process));
        self.ranks.iter_mut().filter(|(process, _)| chosen(**process)).for_each(|(_, rank)| rank.end(signal));
    }

    /// Signals other than SIGCHLD are dropped: the launcher says when the job ends.
    fn reap(&mut self) {
        while self.signals.take().is_some() {}
        while let Some((pid, status)) = process::reap() {
            if let Some((&process, _)) =
                self.ranks.iter().find(|(_, rank)| rank.is_running && rank.pid == pid)
            {
                self.relay_requests(process);
                self.report_exit(process, status);
            }
        }
    }

    fn report_exit(&mut self, process: ProcessId, status: i32) {
        self.drain_output(process);
        let Some(rank) = self.ranks.get_mut(&process) else { return };
        (rank.is_running, rank.pmi) = (false, None);
        let as_ordered = libc::WIFSIGNALED(status) && rank.ended_with.contains(&libc::WTERMSIG(status));
        self.link.send(&Report::Exited { process, status, as_ordered });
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
