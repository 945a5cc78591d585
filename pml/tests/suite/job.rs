//! Several PMLs in one thread, and the transports that tests repeat themselves over.

use std::ops::{Index, IndexMut};
use std::time::{Duration, Instant};

use halyard_btl::conformance::{Cards, pattern};
use halyard_btl::shm::{LargeCopy, Shm, ShmConfig};
use halyard_btl::sim::{Network, SimConfig};
use halyard_btl::{Btl, Capabilities, Loopback};
use halyard_pml::{
    Completion, Config, ContextId, Envelope, Pattern, PeerId, Pml, Rank, RequestId, Retention, SendOptions,
    Tag,
};

use crate::memory::{BLANK, Layout, Memory};

const PATIENCE: Duration = Duration::from_secs(60);
pub const CONTEXT: ContextId = ContextId(3);
pub const SYNCHRONOUS: SendOptions = SendOptions { synchronous: true, retention: Retention::Dereg };
/// Past every transport's eager limit, and several pieces long on `sim`.
pub const LARGE: usize = 250_001;
/// One frame, several eager frames, and a rendezvous, on every transport.
pub const SIZES: [usize; 4] = [0, 20, 10_000, LARGE];

#[derive(Clone, Copy, Debug)]
pub enum Transport {
    Sim(SimConfig),
    Shm(LargeCopy),
}

impl Transport {
    /// A calm network that needs registration and has these abilities.
    pub fn sim(abilities: Capabilities) -> Self {
        let mut config = SimConfig::calm();
        (config.limits.max_send, config.limits.max_eager, config.limits.max_rdma) = (4096, 12_000, 50_000);
        config.limits.capabilities = abilities | Capabilities::NEEDS_REGISTRATION;
        Self::Sim(config)
    }

    /// One network for each rendezvous protocol: get, put and pipelined.
    pub fn simulated() -> [Self; 3] {
        [Capabilities::GET, Capabilities::PUT, Capabilities::empty()].map(Self::sim)
    }

    /// Each names itself as its turn comes, so that a failure says where it happened.
    pub fn all() -> impl Iterator<Item = Self> {
        let shm = [LargeCopy::Ring, LargeCopy::Kernel, LargeCopy::Pull].map(Self::Shm);
        Self::simulated().into_iter().chain(shm).inspect(|transport| println!("over {transport:?}"))
    }
}

/// A send or receive that was started.
#[derive(Clone, Copy)]
pub struct Started {
    pub rank: usize,
    /// `None` for a send that was complete at once.
    pub request: Option<RequestId>,
    pub memory: Memory,
}

/// Index it by rank.
pub struct Job {
    ranks: Vec<Option<Pml>>,
    network: Option<Network>,
    /// The ranks that waits do not poll.
    pub away: Vec<usize>,
    allocations: Vec<Vec<u8>>,
}

pub fn peer(rank: usize) -> PeerId {
    PeerId(rank as u32)
}

pub fn envelope(source: usize, tag: i32) -> Envelope {
    Envelope { context: CONTEXT, source: Rank(source as u32), tag: Tag(tag) }
}

pub fn exact(source: usize, tag: i32) -> Pattern {
    Pattern::exact(envelope(source, tag))
}

pub fn anything() -> Pattern {
    Pattern::new(CONTEXT, None, None)
}

/// What [`Job::send`] sends under `tag`.
pub fn data(tag: i32, len: usize) -> Vec<u8> {
    pattern(tag as u32 as usize, len)
}

impl Job {
    pub fn new(transport: Transport, size: usize) -> Self {
        Self::with_config(transport, size, Config::default())
    }

    pub fn with_config(transport: Transport, size: usize, config: Config) -> Self {
        let (ranks, network) = match transport {
            Transport::Sim(sim) => {
                let network = Network::new(size as u32, sim);
                let open = |rank| {
                    let module: Box<dyn Btl> = Box::new(network.module(rank));
                    Some(Pml::new(network.directory(rank), vec![module.into()], config))
                };
                ((0..size as u32).map(open).collect(), Some(network))
            }
            Transport::Shm(large_copy) => {
                let (cards, mut shm) = (Cards::new(size), ShmConfig::default());
                shm.large_copy = large_copy;
                let open = |rank| {
                    let directory = cards.directory(rank);
                    let own = Loopback::new(&directory).into();
                    let modules = vec![own, Shm::new(directory.clone(), shm).unwrap().into()];
                    let pml = Pml::new(directory, modules, config);
                    cards.publish(pml.card());
                    Some(pml)
                };
                ((0..size).map(open).collect(), None)
            }
        };
        Self { ranks, network, away: Vec::new(), allocations: Vec::new() }
    }

    pub fn network(&self) -> &Network {
        self.network.as_ref().expect("the job is simulated")
    }

    pub fn memory(&mut self, len: usize, layout: Layout) -> Memory {
        let (memory, allocation) = Memory::new(len, layout);
        self.allocations.push(allocation);
        memory
    }

    /// Ends `rank` without a goodbye.
    pub fn kill(&mut self, rank: usize) {
        self.ranks[rank] = None;
        self.network.iter().for_each(|network| network.kill(rank as u32));
    }

    /// Starts a standard send of [`data`].
    pub fn send(&mut self, from: usize, to: usize, tag: i32, len: usize) -> Started {
        let memory = self.memory(len, Layout::Contiguous);
        self.send_from(memory, from, to, tag, SendOptions::default())
    }

    pub fn send_from(
        &mut self,
        memory: Memory,
        from: usize,
        to: usize,
        tag: i32,
        options: SendOptions,
    ) -> Started {
        memory.write(&data(tag, memory.len));
        // SAFETY: the job owns the memory.
        let request = unsafe { self[from].send(peer(to), envelope(from, tag), memory.buffer(), options) };
        Started { rank: from, request, memory }
    }

    pub fn receive(&mut self, rank: usize, pattern: Pattern, len: usize) -> Started {
        let memory = self.memory(len, Layout::Contiguous);
        self.receive_into(memory, rank, pattern, Retention::Dereg)
    }

    pub fn receive_into(
        &mut self,
        memory: Memory,
        rank: usize,
        pattern: Pattern,
        retention: Retention,
    ) -> Started {
        let from = pattern.source().map(|source| PeerId(source.0));
        // SAFETY: the job owns the memory.
        let request = Some(unsafe { self[rank].receive(pattern, from, memory.buffer(), retention) });
        Started { rank, request, memory }
    }

    pub fn is_complete(&self, started: Started) -> bool {
        started.request.is_none_or(|request| self[started.rank].is_complete(request))
    }

    /// Polls every rank that is not away, once. True if anything moved.
    pub fn step(&mut self) -> bool {
        let present = self.ranks.iter_mut().enumerate().filter(|(rank, _)| !self.away.contains(rank));
        present.filter_map(|(_, pml)| pml.as_mut()).fold(false, |moved, pml| pml.progress() | moved)
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) {
        let (start, mut idle) = (Instant::now(), 0);
        while !done(self) {
            idle = if self.step() { 0 } else { idle + 1 };
            if idle > 1000 && idle % 64 == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
            assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        }
    }

    /// Steps until nothing has moved for longer than any simulated delay.
    pub fn settle(&mut self) {
        let mut idle = 0;
        while idle < 100 {
            idle = if self.step() { 0 } else { idle + 1 };
        }
    }

    #[track_caller]
    pub fn wait(&mut self, started: Started) -> Completion {
        self.until("a request", |job| job.is_complete(started));
        self[started.rank].take(started.request.expect("it was not complete at once")).unwrap()
    }

    /// Waits for a send to succeed, and then wipes its memory, as its owner may.
    #[track_caller]
    pub fn expect_sent(&mut self, send: Started) {
        if send.request.is_some() {
            let completion = self.wait(send);
            assert_eq!((completion.error, completion.flags), (None, Default::default()));
        }
        send.memory.write(&vec![BLANK; send.memory.len]);
    }

    /// Waits for a receive to get the whole of this message.
    #[track_caller]
    pub fn expect_received(&mut self, receive: Started, from: usize, tag: i32, len: usize) {
        let Completion { context, source, tag: got, len: got_len, message_len, error, .. } =
            self.wait(receive);
        assert_eq!(Envelope { context, source, tag: got }, envelope(from, tag));
        assert_eq!((got_len, message_len, error), (len, len, None));
        receive.memory.assert_holds(&data(tag, len));
    }

    /// Passes one message, from start to end.
    #[track_caller]
    pub fn pass(&mut self, from: usize, to: usize, len: usize) {
        let (receive, send) = (self.receive(to, exact(from, 99), len), self.send(from, to, 99, len));
        self.expect_sent(send);
        self.expect_received(receive, from, 99, len);
    }

    /// Checks that no living rank holds a message, a frame or a registration, or broke a limit.
    #[track_caller]
    pub fn assert_clean(&mut self) {
        self.settle();
        for (rank, pml) in (0..).zip(&mut self.ranks).filter_map(|(rank, pml)| Some((rank, pml.as_mut()?))) {
            assert_eq!((pml.unexpected().count(), pml.flush(), pml.registrations().live), (0, true, 0));
            if let Some(counters) = self.network.as_ref().map(|network| network.counters(rank)) {
                assert_eq!((counters.faults, counters.registrations), (0, counters.deregistrations));
            }
        }
    }
}

impl Index<usize> for Job {
    type Output = Pml;

    fn index(&self, rank: usize) -> &Pml {
        self.ranks[rank].as_ref().expect("the rank lives")
    }
}

impl IndexMut<usize> for Job {
    fn index_mut(&mut self, rank: usize) -> &mut Pml {
        self.ranks[rank].as_mut().expect("the rank lives")
    }
}
