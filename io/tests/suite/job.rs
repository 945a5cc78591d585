//! Many ranks in one process, stepped in a seeded order.
//!
//! An access blocks, so each rank has a thread. The test's own thread has all the PMLs. It lets a rank run once
//! its wait is over, and stands still until that rank waits again. So one thread runs at a time.

use std::thread;

use halyard_btl::PeerId;
use halyard_btl::sim::{Network, Random, SimConfig};
use halyard_io::{Collective, Hints, Outcome, Storage};

use crate::baton::baton;
use crate::file::TestFile;
use crate::part::Part;
use crate::process::{Place, Process};
use crate::team::{Member, Wait};

/// A job in which nothing moves for this many sweeps over its ranks has hung.
const PATIENCE: usize = 2000;

/// How ranks are dealt to hosts.
#[derive(Clone, Copy, Debug)]
pub enum Hosts {
    One,
    Blocks(usize),
    Cyclic(usize),
    /// Each host has more ranks than the next, and their numbers are in no order.
    Uneven,
}

impl Hosts {
    pub fn of(self, size: usize) -> Vec<u64> {
        let host = |rank: usize| match self {
            Self::One => 0,
            Self::Blocks(ranks) => (rank / ranks) as u64,
            Self::Cyclic(hosts) => (rank % hosts) as u64,
            Self::Uneven => u64::from((rank + 1).trailing_zeros()).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        };
        (0..size).map(host).collect()
    }
}

pub struct Job {
    pub hosts: Vec<u64>,
    /// For each rank.
    pub shares_memory: Vec<bool>,
    pub hints: Hints,
    pub network: SimConfig,
    /// A rank to kill, and in which of its waits.
    pub victim: Option<(usize, usize)>,
}

/// What one rank did.
#[derive(Debug, Default)]
pub struct Report {
    /// Those of its calls, until it lost a rank.
    pub outcomes: Vec<Outcome>,
    pub waits: usize,
    /// The reductions that it joined. A round has one.
    pub meetings: usize,
    /// The messages that it sent, outside collectives.
    pub messages: usize,
    pub largest_message: usize,
    /// The most bytes that its unfinished transfers held at a time.
    pub most_held: usize,
}

impl Job {
    pub fn new(size: usize, hosts: Hosts, shares_memory: bool, hints: Hints) -> Self {
        let shares_memory = vec![shares_memory; size];
        Self { hosts: hosts.of(size), shares_memory, hints, network: SimConfig::calm(), victim: None }
    }

    /// Makes the `calls`, each with a part for every rank. Ranks do not wait for each other between them.
    pub fn run(&self, storage: &Storage, calls: &[Vec<Part>]) -> Vec<Report> {
        let network = Network::new(self.hosts.len() as u32, self.network);
        thread::scope(|scope| {
            let spawn = |rank| {
                let ((waits, from_thread), (to_thread, answers)) = (baton(), baton());
                let (hosts, shares_memory) = (&self.hosts[..], self.shares_memory[rank]);
                let (starts, started) = Default::default();
                let member = Member { rank, hosts, shares_memory, waits, answers, starts, started };
                let program = move || {
                    let mut collective = Collective::new(storage.geometry, self.hints);
                    let call =
                        |parts: &Vec<Part>| collective.access(&member, storage, parts[rank].access()).ok();
                    let outcomes = calls.iter().map_while(call).collect();
                    _ = member.wait(Wait::Exit);
                    outcomes
                };
                let thread =
                    thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, program).unwrap();
                (Process::new(Place { rank, hosts }, &network, to_thread, from_thread), thread)
            };
            let (mut processes, threads): (Vec<_>, Vec<_>) = (0..self.hosts.len()).map(spawn).unzip();
            self.drive(&network, &mut processes);
            let reports: Vec<_> = processes.into_iter().map(|process| process.report).collect();
            let outcomes = threads.into_iter().map(|thread| thread.join().unwrap());
            reports
                .into_iter()
                .zip(outcomes)
                .map(|(report, outcomes)| Report { outcomes, ..report })
                .collect()
        })
    }

    /// As [`run`](Self::run), and every call must do what it does on plain arrays.
    pub fn check(&self, file: &mut TestFile, calls: &[Vec<Part>]) -> Vec<Report> {
        let reports = self.run(&file.storage, calls);
        for (index, parts) in calls.iter().enumerate() {
            parts.iter().zip(&reports).for_each(|(part, report)| file.replay(part, &report.outcomes[index]));
        }
        file.assert_matches();
        reports
    }

    fn drive(&self, network: &Network, processes: &mut [Process<'_>]) {
        let (mut random, size, mut dead, mut idle) =
            (Random::new(self.network.seed), processes.len(), None, 0);
        while (0..size).any(|rank| dead != Some(rank) && !processes[rank].has_ended()) {
            for _ in 0..size {
                let rank = random.below(size as u64) as usize;
                let process = &mut processes[rank];
                let last_wait = self.victim.filter(|it| it.0 == rank).map_or(usize::MAX, |it| it.1);
                if dead == Some(rank) {
                    continue;
                }
                if process.report.waits >= last_wait && random.below(3) == 0 {
                    network.kill(rank as u32);
                    dead = Some(rank);
                    continue;
                }
                // The PML's keep-alive runs on the real clock, so its first contact with the victim is made here.
                if let Some(dead) = dead.filter(|_| random.below(8) == 0) {
                    process.pml.wake(PeerId(dead as u32));
                }
                if process.step(last_wait) {
                    idle = 0;
                }
            }
            idle += 1;
            assert!(idle < PATIENCE, "the job hangs");
        }
        assert!((0..size as u32).all(|rank| network.counters(rank).faults == 0));
        assert!(
            dead.is_some() || processes.iter().all(Process::is_clean),
            "a message failed, or was left over"
        );
    }
}
