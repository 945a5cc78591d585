//! The launcher: the one process that knows the whole job.
//!
//! It has a helper on each host start the ranks, answers their PMI requests, merges their output and
//! decides when the job ends. Everything happens in one event loop, [`Launcher::turn`].
//!
//! | Module | Job |
//! |---|---|
//! | `plan`, `world` | What is to run, and what is running |
//! | `host` | The link to one helper |
//! | `start`, `environment` | Where ranks go, and what they start with |
//! | `server`, `values` | PMI requests, and what ranks put and get |
//! | `ending` | Failures and signals |
//! | `finish` | The status, and what the ranks leave running |
//! | `watch` | Deadlocks, the time limit and statistics |
//! | `console`, `lines` | Output |

mod console;
mod ending;
mod environment;
mod finish;
mod host;
mod lines;
pub mod plan;
mod server;
mod start;
mod values;
mod watch;
mod world;

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use halyard_pmi::wire::Message;
use halyard_settings::Settings;

use crate::link::{Order, ProcessId, Report};
use crate::mpiexec::hostfile::HostSlots;
use crate::os::signal::Signals;
use crate::os::{self, Poll};
use console::Console;
use ending::{Ending, Failure};
use host::Host;
use plan::{Part, Plan};
use watch::Watch;
use world::{Processes, World};

/// The status of a job that ran out of time, as with `timeout`.
pub const TIMED_OUT: u8 = 124;
/// How often a launcher in the background looks whether it may read the terminal again.
const FOREGROUND_CHECK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
enum Event {
    Signal,
    Host(usize),
    Console,
    Input,
}

struct Launcher {
    plan: Plan,
    settings: Settings,
    /// Where ranks go unless their part says otherwise.
    own_hosts: Vec<HostSlots>,
    /// The pid and PMI socket of a program that started this launcher, until a helper takes it over.
    adoptee: Option<(u32, RawFd)>,
    signals: Signals,
    console: Console,
    input: File,
    /// Whether rank 0 has room for more input.
    wants_input: bool,
    hosts: Vec<Host>,
    worlds: Vec<World>,
    /// The indices of those with a living member.
    living_worlds: BTreeSet<usize>,
    processes: Processes,
    /// Ports, by service name.
    published: HashMap<String, String>,
    status: u8,
    failures: usize,
    /// The status of the first failure that `--keep-going` let pass, which counts only if nobody survives.
    first_loss: Option<u8>,
    has_survivor: bool,
    watch: Watch,
    ending: Option<Ending>,
    /// The job is ending on an error that may only be the effect of a death not yet reported.
    awaits_cause: bool,
    /// The job is ending because a rank left out `MPI_Finalize`, which is forgiven if all exit with 0.
    skipped_finalize: bool,
    /// Processes that exited with 0 before they were told to end.
    successes: usize,
    interrupted_at: Option<Instant>,
}

/// Runs the job, and returns the status to exit with.
pub fn run(plan: Plan) -> Result<u8> {
    let mut launcher = Launcher::new(plan)?;
    launcher.add_world(launcher.plan.parts.clone(), None)?;
    launcher.supervise()
}

/// Serves the parent process, which was started with no launcher and wants to spawn, on `socket`.
///
/// The launcher runs in an orphan, so that the parent's `wait` finds only its own children.
pub fn adopt_parent(socket: RawFd) -> Result<u8> {
    let parent = std::os::unix::process::parent_id();
    let serve = || {
        let mut launcher = Launcher::new(Plan::default())?;
        launcher.adoptee = Some((parent, socket));
        launcher.add_world(vec![Part { arguments: vec!["".into()], ..Part::default() }], None)?;
        // SAFETY: the parent left this descriptor open for the helper, which has now inherited it.
        let _hangs_up_at_the_end = unsafe { os::inherit(socket) }?;
        launcher.supervise()
    };
    // SAFETY: no thread has been started yet.
    unsafe { os::process::in_background(|| serve().inspect_err(|error| eprintln!("halyard: {error:#}"))) }?;
    Ok(0)
}

impl Launcher {
    fn new(plan: Plan) -> Result<Launcher> {
        let named_hosts = plan.parts.first().map(|part| part.hosts.clone()).filter(|hosts| !hosts.is_empty());
        let environment = std::env::vars_os().chain(plan.variables.iter().cloned());
        Ok(Launcher {
            settings: Settings::from_variables(environment.collect::<std::collections::BTreeMap<_, _>>())?,
            watch: Watch::new(plan.timeout),
            plan,
            own_hosts: named_hosts.unwrap_or_else(|| vec![HostSlots { name: "localhost".into(), slots: 1 }]),
            adoptee: None,
            signals: Signals::watch()?,
            console: Console::open()?,
            input: io::stdin().as_fd().try_clone_to_owned()?.into(),
            wants_input: false,
            hosts: Vec::new(),
            worlds: Vec::new(),
            living_worlds: BTreeSet::new(),
            processes: Processes::default(),
            published: HashMap::new(),
            status: 0,
            failures: 0,
            first_loss: None,
            has_survivor: false,
            ending: None,
            awaits_cause: false,
            skipped_finalize: false,
            successes: 0,
            interrupted_at: None,
        })
    }

    fn supervise(mut self) -> Result<u8> {
        while !self.living_worlds.is_empty() && self.hosts.iter().any(Host::is_open) {
            self.turn(self.ending.map(|ending| ending.due).or(self.watch.due()));
            self.keep_watch();
            self.advance_ending();
        }
        self.finish()
    }

    /// Waits for something to happen, at most until `deadline`, and deals with it.
    fn turn(&mut self, deadline: Option<Instant>) {
        for event in self.interests(deadline).wait() {
            match event {
                Event::Signal => {
                    while let Some(number) = self.signals.take() {
                        self.on_signal(number);
                    }
                }
                Event::Host(index) => self.hear_from(index),
                Event::Console => match self.console.wake().map(io::Error::kind) {
                    Some(ErrorKind::BrokenPipe) => self.end_job(128 + libc::SIGPIPE as u8, Duration::ZERO),
                    Some(_) => self.end_job(1, Duration::ZERO),
                    None => {}
                },
                Event::Input => self.forward_input(),
            }
        }
        for index in 0..self.hosts.len() {
            if let Err(why) = self.hosts[index].check_silence() {
                self.on_host_lost(index, &why);
            }
        }
    }

    fn interests(&mut self, deadline: Option<Instant>) -> Poll<Event> {
        let mut poll = Poll::new();
        poll.until(deadline);
        poll.readable(&self.signals, Event::Signal);
        self.console.watch(&mut poll, Event::Console);
        for (index, host) in self.hosts.iter_mut().enumerate() {
            if host.unacknowledged >= 64 << 10 && self.console.has_room() {
                let len = std::mem::take(&mut host.unacknowledged);
                host.order(&Order::OutputTaken { len });
            }
            host.watch(&mut poll, Event::Host(index));
        }
        if self.wants_input && os::is_in_background(&self.input) {
            poll.until(Some(Instant::now() + FOREGROUND_CHECK));
        } else if self.wants_input {
            poll.readable(&self.input, Event::Input);
        }
        poll
    }

    fn order_all(&mut self, order: &Order) {
        self.hosts.iter_mut().for_each(|host| host.order(order));
    }

    fn hear_from(&mut self, host: usize) {
        let heard = self.hosts[host]
            .receive()
            .and_then(|reports| reports.into_iter().try_for_each(|report| self.on_report(host, report)));
        if let Err(why) = heard {
            self.on_host_lost(host, &why);
            self.hosts[host].reap();
        }
    }

    fn on_report(&mut self, host: usize, report: Report) -> Result<()> {
        if report
            .process()
            .is_some_and(|id| self.processes.get(id).is_none_or(|process| process.host != host))
        {
            bail!("its helper spoke of a process that it was not given");
        }
        match report {
            Report::Ready { machine } => {
                self.hosts[host].machine = Some(machine);
                self.start_ready_worlds();
            }
            Report::Started { process, pid } => self.processes[process].pid = Some(pid),
            Report::NotStarted { process, reason, status } => {
                let host = &self.hosts[host];
                let place = if host.is_local { String::new() } else { format!("host {}: ", host.name) };
                self.on_not_started(process, &(place + &reason), status as u8);
            }
            Report::Output { process, stream, bytes } => {
                self.hosts[host].unacknowledged += bytes.len() as u32;
                let tag = if self.plan.tag_output { self.processes[process].tag() } else { String::new() };
                self.console.print(process, stream, &tag, &bytes);
            }
            Report::Pmi { process, bytes } => {
                if let Some((request, _)) = Message::parse(&bytes)? {
                    self.on_request(process, &request);
                }
            }
            Report::Garbled { process, reason } => self.fail(process, Failure::Garbled(reason)),
            Report::InputTaken => self.wants_input = !self.living_worlds.is_empty(),
            Report::OutputClosed => self.hosts[host].may_print = false,
            Report::Exited { process, status, as_ordered } => {
                self.on_exit(process, ExitStatus::from_raw(status), as_ordered)
            }
            Report::Stopped { process } => self.watch.note_stopped(process),
            Report::Alive => {}
        }
        Ok(())
    }

    fn forward_input(&mut self) {
        let mut bytes = Vec::new();
        if !os::is_in_background(&self.input) && os::read_some(&self.input, &mut bytes) != Some(0) {
            self.wants_input = false;
            self.hosts[self.processes[ProcessId { index: 0 }].host].order(&Order::Input { bytes });
        }
    }
}
