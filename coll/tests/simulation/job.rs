//! Many ranks in one process, stepped in a seeded order.

use halyard_btl::sim::{Network, Random, SimConfig};
use halyard_btl::{Btl, PeerId};
use halyard_coll::{Budget, Collectives, Config, Error, Form, Members, Poller, Schedule, Status};
use halyard_pml::{ContextId, Pml, Waker};

use crate::model::{Case, Part};

/// A job that neither finishes nor moves a byte for this many sweeps over its ranks has hung.
const PATIENCE: usize = 2000;

/// How ranks are dealt to hosts.
#[derive(Clone, Copy, Debug)]
pub enum Hosts {
    One,
    Blocks(usize),
    Cyclic(usize),
}

/// The processes of a job. Those from `split` on are the second group of an intercommunicator.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub size: usize,
    pub split: usize,
    pub hosts: Hosts,
}

impl Shape {
    pub fn intra(size: usize, hosts: Hosts) -> Self {
        Self { size, split: size, hosts }
    }

    pub fn is_inter(self) -> bool {
        self.split < self.size
    }

    pub fn group(self, process: usize) -> std::ops::Range<usize> {
        if process < self.split { 0..self.split } else { self.split..self.size }
    }

    /// The processes that `process` addresses.
    pub fn peers(self, process: usize) -> std::ops::Range<usize> {
        self.group(if self.is_inter() && process < self.split { self.split } else { 0 })
    }
}

/// The communicator as one process sees it.
pub struct View(pub Shape, pub usize);

impl Members for View {
    fn rank(&self) -> usize {
        self.1 - self.0.group(self.1).start
    }

    fn size(&self) -> usize {
        self.0.group(self.1).len()
    }

    fn remote_size(&self) -> usize {
        self.0.size - self.size()
    }

    fn peer(&self, member: usize) -> PeerId {
        PeerId(((self.0.group(self.1).start + member) % self.0.size) as u32)
    }

    fn host(&self, rank: usize) -> u64 {
        match self.0.hosts {
            Hosts::One => 0,
            Hosts::Blocks(ranks) => (rank / ranks) as u64,
            Hosts::Cyclic(hosts) => (rank % hosts) as u64,
        }
    }

    fn context(&self) -> ContextId {
        ContextId(9)
    }
}

/// Allows so many collective segments.
pub fn budget(limit: usize) -> Option<&'static Budget> {
    Some(Box::leak(Box::new(Budget::new(limit))))
}

/// One process's run of one collective.
pub struct Run {
    pub part: Part,
    pub schedule: Schedule,
    pub outcome: Option<Result<(), Error>>,
    is_waiting: bool,
}

pub struct Job {
    pub shape: Shape,
    pub network: Network,
    pub config: Config,
    /// A process to kill, and after how many steps.
    pub victim: Option<(usize, u64)>,
    pub dead: Option<usize>,
    pub pmls: Vec<Pml>,
    /// Whether a waiting schedule is advanced only once its waker has been returned.
    pub needs_wakers: bool,
    pollers: Vec<Poller>,
    collectives: Vec<Collectives>,
    random: Random,
}

impl Job {
    pub fn new(shape: Shape, config: SimConfig) -> Self {
        let network = Network::new(shape.size as u32, config);
        let pml = |rank| {
            let module: Box<dyn Btl> = Box::new(network.module(rank));
            Pml::new(network.directory(rank), vec![module.into()], Default::default())
        };
        Self {
            pmls: (0..shape.size as u32).map(pml).collect(),
            collectives: (0..shape.size).map(|_| Collectives::default()).collect(),
            needs_wakers: false,
            pollers: (0..shape.size).map(|_| Poller::default()).collect(),
            random: Random::new(config.seed),
            config: Config::default(),
            victim: None,
            dead: None,
            shape,
            network,
        }
    }

    /// Plans every process's part in one collective.
    pub fn plan(&mut self, form: Form, case_of: impl Fn(usize) -> Case) -> Vec<Run> {
        let plan = |(process, collectives): (usize, &mut Collectives)| {
            let (mut part, mut schedule) =
                (Part::new(case_of(process), self.shape, process), Schedule::default());
            let view = View(self.shape, process);
            // SAFETY: the part's buffers are on the heap, and live as long as the schedule beside them.
            part.with_call(form, |call| unsafe {
                collectives.plan(&view, &self.config, call, &mut schedule)
            });
            Run { part, schedule, outcome: None, is_waiting: false }
        };
        self.collectives.iter_mut().enumerate().map(plan).collect()
    }

    /// Starts every process's part in a persistent collective.
    pub fn start(&self, runs: &mut [Run]) {
        for (process, run) in runs.iter_mut().enumerate() {
            run.part.refill();
            Collectives::start(&View(self.shape, process), &self.config, &mut run.schedule);
            run.outcome = None;
        }
    }

    /// Runs `case` to its end, which must be a success everywhere.
    pub fn check(&mut self, case: Case) -> Vec<Run> {
        let mut runs = [self.plan(Form::Nonblocking, |_| case)];
        self.finish(&mut runs);
        self.assert_clean(&runs);
        let [runs] = runs;
        runs
    }

    /// Runs all `collectives` at once. Whoever reports success must have the right result.
    pub fn finish(&mut self, collectives: &mut [Vec<Run>]) {
        let (mut steps, mut idle) = (0, 0);
        let is_open = |job: &Self, runs: &Vec<Run>| {
            (0..).zip(runs).any(|(at, run)| run.outcome.is_none() && job.dead != Some(at))
        };
        while collectives.iter().any(|runs| is_open(self, runs)) || self.has_traffic() {
            for _ in 0..self.shape.size {
                if let Some((victim, _)) = self.victim.take_if(|(_, after)| *after <= steps) {
                    self.network.kill(victim as u32);
                    self.dead = Some(victim);
                }
                steps += 1;
                let process = self.random.below(self.shape.size as u64) as usize;
                if self.dead != Some(process) && self.step(process, collectives) {
                    idle = 0;
                }
            }
            idle += 1;
            assert!(idle < PATIENCE, "{:?} hangs in {:?}", self.shape, collectives[0][0].part.case);
        }
        collectives
            .iter()
            .flatten()
            .filter(|run| run.outcome.is_some())
            .for_each(|run| run.part.assert_retired());
        assert!((0..self.shape.size as u32).all(|rank| self.network.counters(rank).faults == 0));
    }

    pub fn assert_clean(&self, collectives: &[Vec<Run>]) {
        for run in collectives.iter().flatten() {
            assert_eq!(run.outcome, Some(Ok(())), "{:?} in {:?}", self.shape, run.part.case);
        }
        assert!(self.pmls.iter().all(|pml| pml.unexpected().count() == 0), "a message was left over");
    }

    fn has_traffic(&self) -> bool {
        self.network.in_flight() > 0
            || (0..).zip(&self.pmls).any(|(at, pml)| pml.has_backlog() && self.dead != Some(at))
    }

    fn step(&mut self, process: usize, collectives: &mut [Vec<Run>]) -> bool {
        let pml = &mut self.pmls[process];
        let mut moved = pml.progress();
        // The PML's keep-alive runs on the real clock, so its first contact with the victim is made here.
        if let Some(dead) = self.dead.filter(|_| self.random.below(8) == 0) {
            pml.wake(PeerId(dead as u32));
        }
        let poller = &mut self.pollers[process];
        while let Some(Waker(index)) = pml.next_woken().or_else(|| poller.next_woken()) {
            collectives.get_mut(index as usize).into_iter().for_each(|runs| runs[process].is_waiting = false);
        }
        for (index, run) in (0..).zip(collectives.iter_mut().map(|runs| &mut runs[process])) {
            while run.outcome.is_none() && !run.is_waiting {
                let status = run.schedule.advance(pml, &View(self.shape, process));
                moved |= run.schedule.take_moved();
                run.schedule.report_to(poller);
                match status {
                    Status::Waiting if self.needs_wakers => {
                        run.schedule.wake_on(pml, Waker(index));
                        run.is_waiting = true;
                    }
                    Status::Waiting => break,
                    Status::Call(call) => run.part.call(call),
                    Status::Done(outcome) => {
                        run.part.retire(outcome.is_ok());
                        run.outcome = Some(outcome);
                    }
                }
            }
        }
        moved
    }
}
