//! Long payloads in both directions, through bounce buffers and past them.

use crate::Outcome;
use crate::conformance::Job;
use crate::conformance::cases::sends::{assert_numbered, try_numbered};
use crate::shm::LargeCopy;
use crate::shm::fifo::bounce::BOUNCE_LEN;
use crate::sim::Random;

/// Enough ranks to use up every segment's bounce buffers.
const SIZE: usize = 6;

#[test]
fn random_bursts_between_all_ranks_arrive_whole_and_in_order() {
    let (mut job, mut random) = (Job::new(super::fixture(LargeCopy::Ring), SIZE), Random::new(3));
    let mut below = |bound: usize| random.below(bound as u64) as usize;
    // The lengths that each rank was sent by each other.
    let mut lens: [[Vec<usize>; SIZE]; SIZE] = Default::default();
    for _ in 0..1500 {
        let from = below(SIZE);
        let to = (from + 1 + below(SIZE - 1)) % SIZE;
        for _ in 0..[1, 2, 40][below(3)] {
            let (len, sent) = ([8, 2049, 1 + below(BOUNCE_LEN), BOUNCE_LEN][below(4)], &mut lens[to][from]);
            sent.extend((try_numbered(&mut job[from], to, sent.len(), len) == Outcome::Done).then_some(len));
        }
        job[below(SIZE)].poll();
    }
    while job.step() {}
    for (to, from) in (0..SIZE * SIZE).map(|pair| (pair / SIZE, pair % SIZE)) {
        assert_numbered(&job[to].events.messages, from, lens[to][from].len(), |at| lens[to][from][at]);
    }
}
