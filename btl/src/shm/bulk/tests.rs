//! Two ranks' transfers under seeded schedules, with FIFOs that fill up, copies that fail and targets that leave.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::claim::Claim;
use super::*;
use crate::conformance::pattern;
use crate::sim::Random;
use crate::{RemoteMemory, Token};

/// The frames that a FIFO holds.
const DEPTH: usize = 5;

/// Everything outside the two state machines, as rank `me` sees it.
struct World {
    me: usize,
    fifos: [VecDeque<(Packet, Vec<u8>)>; 2],
    claims: [[Claim; MAX_TRANSFERS]; 2],
    random: Random,
    /// How many copies in four are refused.
    refusals: u64,
    now: Instant,
}

impl Io for World {
    unsafe fn send_with(&mut self, to: EndpointId, packet: Packet, payload: u64, len: u32) -> Outcome {
        // Another sender may take the room that was seen in a shared FIFO.
        if self.room(to, len, 1) == Some(0) || self.random.below(8) == 0 {
            return Outcome::Retry;
        }
        // SAFETY: the caller's promise, and the tests' buffers are initialised.
        let payload = unsafe { std::slice::from_raw_parts(payload as *const u8, len as usize) };
        self.fifos[to.peer().index()].push_back((packet, payload.to_vec()));
        Outcome::Done
    }

    fn send_eventually(&mut self, to: EndpointId, packet: Packet) {
        self.fifos[to.peer().index()].push_back((packet, Vec::new()));
    }

    fn room(&mut self, to: EndpointId, _: u32, most: u32) -> Option<u32> {
        Some(most.min(DEPTH.saturating_sub(self.fifos[to.peer().index()].len()) as u32))
    }

    fn chunk_len(&mut self, _: EndpointId, _: u32, _: bool) -> u32 {
        self.random.pick(&[CHUNK / 2, CHUNK])
    }

    unsafe fn copy(&mut self, way: Direction, _: EndpointId, local: u64, remote: u64, len: usize) -> bool {
        let (from, to) = if let Direction::Read = way { (remote, local) } else { (local, remote) };
        let is_copied = self.random.below(4) >= self.refusals;
        // SAFETY: the caller's promise.
        unsafe {
            (to as *mut u8).copy_from_nonoverlapping(from as *const u8, if is_copied { len } else { 0 })
        };
        is_copied
    }

    unsafe fn note_transfer(&mut self, _: EndpointId, _: &Transfer, _: bool) -> Pages {
        self.random.pick(&[Pages::Small, Pages::Promoted(0), Pages::Mapped])
    }

    fn promote(&mut self, _: u64) {}

    fn own_claim(&self, index: u32) -> &Claim {
        &self.claims[self.me][index as usize]
    }

    fn claim_of(&mut self, origin: EndpointId, index: u32) -> Option<&Claim> {
        Some(&self.claims[origin.peer().index()][index as usize])
    }

    fn server(&mut self, target: EndpointId, _: RemoteMemory) -> EndpointId {
        target
    }

    fn wake(&mut self, _: EndpointId) {}

    fn now(&self) -> Instant {
        self.now
    }
}

/// The source and destination of each transfer, until it completes.
struct Buffers(Vec<Option<(Vec<u8>, Vec<u8>)>>);

impl Sink for Buffers {
    fn completed(&mut self, token: Token, result: Result<(), Error>) {
        let (source, destination) = self.0[token.0 as usize].take().expect("a transfer completes once");
        assert!(result.is_ok() && source == destination, "transfer {token:?} of {} bytes", source.len());
    }

    fn received(&mut self, _: PeerId, _: &[u8], _: &[u8]) {}
    fn failed(&mut self, _: PeerId, _: Error) {}
}

/// Runs 12 transfers to their end. If `is_target_leaving`, rank 0 posts them all, and rank 1 soon stops polling.
fn run(seed: u64, strategy: Option<Strategy>, refusals: u64, is_target_leaving: bool) {
    let claims = std::array::from_fn(|_| std::array::from_fn(|_| Claim::default()));
    let (fifos, random, now) = (Default::default(), Random::new(seed), Instant::now());
    let mut world = World { me: 0, fifos, claims, random, refusals, now };
    let (mut ranks, mut buffers) = ([Bulk::new(strategy), Bulk::new(strategy)], Buffers(Vec::new()));
    for step in 0.. {
        assert!(step < 20_000, "seed {seed} hangs with {strategy:?}");
        world.me = if is_target_leaving && step > seed { 0 } else { world.random.below(2) as usize };
        world.now += Duration::from_micros(world.random.pick(&[0, 1, 30]));
        let (bulk, peer) = (&mut ranks[world.me], EndpointId::of(PeerId(1 - world.me as u32)));
        if buffers.0.len() < 12 && world.random.below(4) == 0 && !(is_target_leaving && world.me == 1) {
            let len = world.random.pick(&[0, 1, 32 << 10, 100_001, 300 << 10]);
            let (mut source, mut destination) = (pattern(step as usize, len), vec![0; len]);
            let (from, to, token) =
                (source.as_mut_ptr(), destination.as_mut_ptr(), Token(buffers.0.len() as u64));
            buffers.0.push(Some((source, destination)));
            let transfer = |local, remote: *mut u8| {
                let remote = RemoteMemory { address: remote as u64, key: 0 };
                Transfer { local, local_key: Default::default(), remote, len, token }
            };
            // SAFETY: the buffers stay until the transfer completes.
            let outcome = unsafe {
                match world.random.below(4) {
                    0 => bulk.put(peer, transfer(from, to), &mut world),
                    _ => bulk.origin.get(peer, transfer(to, from), &mut world),
                }
            };
            if outcome == Outcome::Done {
                buffers.completed(token, Ok(()));
            }
        }
        for _ in 0..world.random.below(4) {
            let Some((packet, payload)) = world.fifos[world.me].pop_front() else { break };
            // SAFETY: the other rank sent it.
            unsafe { bulk.receive(peer, packet, &raw const payload[..], &mut world, &mut buffers) };
        }
        bulk.advance(&mut world, &mut buffers);
        if buffers.0.len() == 12 && buffers.0.iter().all(Option::is_none) {
            return;
        }
    }
}

const STRATEGIES: [Option<Strategy>; 4] =
    [None, Some(Strategy::CopyInOut), Some(Strategy::Cooperative), Some(Strategy::OriginAlone)];

#[test]
fn every_transfer_completes_once_with_its_bytes_whatever_is_refused() {
    (0..120).for_each(|seed| run(seed, STRATEGIES[seed as usize % 4], [0, 1, 4][seed as usize / 40], false));
}

#[test]
fn the_origin_finishes_alone_whenever_its_target_leaves() {
    (0..120).for_each(|seed| run(seed, STRATEGIES[seed as usize % 4], 0, true));
}
