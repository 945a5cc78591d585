//! Several endpoints of one module in one process, and what each has seen.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Fixture;
use crate::{Btl, Card, Directory, Error, HostId, Outcome, PeerId, ProcessName, Secret, Sink, Token};

/// How long anything may take before it counts as a hang.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// `len` bytes that differ from one `seed` to the next and have no short period.
pub fn pattern(seed: usize, len: usize) -> Vec<u8> {
    let byte =
        |at: usize| ((at as u64 + 1 + seed as u64 * 7919).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u8;
    (0..len).map(byte).collect()
}

/// Stands in for the launcher: the directories of one job fetch their cards from here.
#[derive(Clone)]
pub struct Cards {
    job: u64,
    secret: Secret,
    published: Arc<Mutex<Vec<Option<Card>>>>,
}

impl Cards {
    /// A new job of `size` ranks on this host.
    pub fn new(size: usize) -> Self {
        let random = || Secret::random().expect("the kernel has random bytes");
        let job = u64::from_le_bytes(*random().0.first_chunk().expect("a secret has 32 bytes"));
        Self { job, secret: random(), published: Arc::new(Mutex::new(vec![None; size])) }
    }

    /// A directory for `rank`.
    pub fn directory(&self, rank: usize) -> Arc<Directory> {
        let size = self.published.lock().unwrap().len() as u32;
        let cards = self.clone();
        let fetch = move |rank| cards.get(rank as usize).ok_or_else(|| Error::new("no card is published"));
        Directory::new(
            ProcessName { job: self.job, rank: rank as u32 },
            size,
            HostId::here(),
            self.secret,
            fetch,
        )
    }

    /// Makes `card` the one that directories fetch for its rank.
    pub fn publish(&self, card: Card) {
        let rank = card.name.rank as usize;
        self.published.lock().unwrap()[rank] = Some(card);
    }

    /// The published card of `rank`.
    pub fn get(&self, rank: usize) -> Option<Card> {
        self.published.lock().unwrap()[rank].clone()
    }
}

/// One send as it arrived.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The sender.
    pub peer: PeerId,
    /// Its header.
    pub header: Vec<u8>,
    /// Its payload.
    pub payload: Vec<u8>,
}

/// A [`Sink`] that records events, and panics at one that breaks the contract.
#[derive(Debug, Default)]
pub struct Events {
    /// The sends that arrived, in order.
    pub messages: Vec<Message>,
    /// The operations that ended, in order.
    pub completions: Vec<(Token, Result<(), Error>)>,
    /// The peers that were lost, in order.
    pub losses: Vec<(PeerId, Error)>,
    posted: Vec<(Token, PeerId)>,
}

impl Events {
    fn assert_alive(&self, peer: PeerId) {
        assert!(self.losses.iter().all(|(lost, _)| *lost != peer), "an event followed the loss of {peer:?}");
    }
}

impl Sink for Events {
    fn received(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        self.assert_alive(peer);
        self.messages.push(Message { peer, header: header.to_vec(), payload: payload.to_vec() });
    }

    fn completed(&mut self, token: Token, result: Result<(), Error>) {
        let at = self.posted.iter().position(|(posted, _)| *posted == token);
        self.posted.swap_remove(at.expect("only a posted operation completes, and only once"));
        self.completions.push((token, result));
    }

    fn failed(&mut self, peer: PeerId, cause: Error) {
        self.assert_alive(peer);
        assert!(self.posted.iter().all(|(_, to)| *to != peer), "a loss came before a completion");
        self.losses.push((peer, cause));
    }
}

/// One rank of a [`Job`].
pub struct Node {
    /// Its module.
    pub btl: Box<dyn Btl>,
    /// Its table of peers.
    pub directory: Arc<Directory>,
    /// What its polls have reported.
    pub events: Events,
    last_token: u64,
}

impl Node {
    /// Polls once.
    pub fn poll(&mut self) -> bool {
        self.btl.poll(&mut self.events)
    }

    /// Asks once for a send, and checks that the payload was asked for only if it was taken.
    pub fn try_send(&mut self, to: usize, header: &[u8], payload: &[u8]) -> Outcome {
        let mut fills = 0;
        let outcome = self.btl.send(PeerId(to as u32), header, payload.len(), &mut |place| {
            fills += 1;
            // SAFETY: the module gives room for the length that it was told.
            unsafe { place.copy_from_nonoverlapping(payload.as_ptr(), payload.len()) };
        });
        match outcome {
            Outcome::Done => {
                assert!(fills == 1 || (fills == 0 && payload.is_empty()), "filled {fills} times")
            }
            Outcome::Posted => panic!("a send answered posted"),
            Outcome::Retry | Outcome::Failed => assert_eq!(fills, 0, "a refused send was filled"),
        }
        outcome
    }

    /// Asks once for a one-sided `operation`, under a fresh token whose completion is then expected.
    pub fn try_post(
        &mut self,
        to: usize,
        operation: impl FnOnce(&mut dyn Btl, PeerId, Token) -> Outcome,
    ) -> Outcome {
        self.last_token += 1;
        let (peer, token) = (PeerId(to as u32), Token(self.last_token));
        let outcome = operation(&mut *self.btl, peer, token);
        if outcome == Outcome::Posted {
            self.events.posted.push((token, peer));
        }
        outcome
    }

    /// True if no posted operation waits for its completion.
    pub fn is_settled(&self) -> bool {
        self.events.posted.is_empty()
    }
}

/// The ranks of one job, all driven by the calling thread. Index it by rank.
pub struct Job {
    /// The ranks' cards.
    pub cards: Cards,
    /// The ranks that waits do not poll, as if they computed outside MPI.
    pub away: Vec<usize>,
    /// Pairs of a rank and the peer that it keeps [checking](Btl::check) during waits.
    pub watches: Vec<(usize, usize)>,
    nodes: Vec<Option<Node>>,
    last_check: Instant,
}

impl Job {
    /// Opens `size` ranks, each of which has added the others.
    pub fn new(fixture: Fixture, size: usize) -> Self {
        let reaches_others = fixture.reaches_others;
        let mut job = Self::unacquainted(fixture, size);
        for (rank, peer) in (0..size).flat_map(|rank| (0..size).map(move |peer| (rank, peer))) {
            if (rank != peer) == reaches_others {
                job.add(rank, peer);
            }
        }
        job
    }

    /// Opens `size` ranks that have published their cards and added nobody.
    pub fn unacquainted(mut fixture: Fixture, size: usize) -> Self {
        let cards = Cards::new(size);
        let open = |rank| {
            let directory = cards.directory(rank);
            let btl = (fixture.open)(directory.clone());
            cards.publish(directory.own_card(vec![(btl.name().into(), btl.address())]));
            Some(Node { btl, directory, events: Events::default(), last_token: 0 })
        };
        let nodes = (0..size).map(open).collect();
        Self { cards, away: Vec::new(), watches: Vec::new(), nodes, last_check: Instant::now() }
    }

    /// Makes `rank` add `peer`.
    pub fn add(&mut self, rank: usize, peer: usize) {
        let card = self.cards.get(peer).expect("every rank has published its card");
        assert!(self[rank].btl.add_peer(PeerId(peer as u32), &card), "rank {rank} cannot reach {peer}");
    }

    /// Drops the module of `rank`, as the end of its process would.
    pub fn end(&mut self, rank: usize) {
        self.nodes[rank] = None;
    }

    /// Polls every rank that is not away, once. True if anything moved.
    pub fn step(&mut self) -> bool {
        if self.last_check.elapsed() >= CHECK_INTERVAL {
            self.last_check = Instant::now();
            for (rank, peer) in self.watches.clone() {
                self[rank].btl.check(PeerId(peer as u32));
            }
        }
        let present = self.nodes.iter_mut().enumerate().filter(|(rank, _)| !self.away.contains(rank));
        present.filter_map(|(_, node)| node.as_mut()).fold(false, |moved, node| node.poll() | moved)
    }

    /// Steps until `done` holds, and panics with `what` if it never does.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        let mut idle_steps = 0;
        while !done(self) {
            idle_steps = if self.step() { 0 } else { idle_steps + 1 };
            if idle_steps > 100 {
                std::thread::sleep(Duration::from_micros(100));
            }
            assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        }
    }

    /// Steps for `time`, to give something that must not happen its chance.
    pub fn linger(&mut self, time: Duration) {
        let start = Instant::now();
        self.until("time to pass", |_| start.elapsed() >= time);
    }

    /// Asks for `operation` on `rank` until the answer is not retry.
    #[track_caller]
    pub fn insist(&mut self, rank: usize, mut operation: impl FnMut(&mut Node) -> Outcome) -> Outcome {
        let mut outcome = Outcome::Retry;
        self.until("an operation to be taken", |job| {
            outcome = operation(&mut job[rank]);
            outcome != Outcome::Retry
        });
        outcome
    }

    /// Sends one message, waiting for the connection and for room.
    #[track_caller]
    pub fn send(&mut self, from: usize, to: usize, header: &[u8], payload: &[u8]) {
        assert_eq!(self.insist(from, |node| node.try_send(to, header, payload)), Outcome::Done);
    }

    /// Waits until `rank` has `count` messages, and takes all that it has.
    #[track_caller]
    pub fn receive(&mut self, rank: usize, count: usize) -> Vec<Message> {
        self.until("messages", |job| job[rank].events.messages.len() >= count);
        std::mem::take(&mut self[rank].events.messages)
    }

    /// Passes one message each way, so that both ends are connected.
    #[track_caller]
    pub fn connect(&mut self, a: usize, b: usize) {
        for (from, to) in [(a, b), (b, a)] {
            self.send(from, to, b"hello", &[]);
            assert_eq!(self.receive(to, 1).len(), 1);
        }
    }
}

impl std::ops::Index<usize> for Job {
    type Output = Node;

    fn index(&self, rank: usize) -> &Node {
        self.nodes[rank].as_ref().expect("the rank has not ended")
    }
}

impl std::ops::IndexMut<usize> for Job {
    fn index_mut(&mut self, rank: usize) -> &mut Node {
        self.nodes[rank].as_mut().expect("the rank has not ended")
    }
}
