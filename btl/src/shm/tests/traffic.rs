//! Long payloads in both directions, through bounce buffers and past them.

use std::collections::VecDeque;

use crate::Outcome;
use crate::conformance::{Job, pattern};
use crate::shm::LargeCopy;
use crate::shm::fifo::bounce::BOUNCE_LEN;
use crate::sim::Random;

/// Enough ranks to use up every segment's bounce buffers.
const SIZE: usize = 6;

#[test]
fn random_bursts_between_all_ranks_arrive_whole_and_in_order() {
    let (mut job, mut random) = (Job::new(super::fixture(LargeCopy::Ring), SIZE), Random::new(3));
    let mut below = |bound: usize| random.below(bound as u64) as usize;
    let mut expected = vec![VecDeque::new(); SIZE * SIZE];
    let check = |job: &mut Job, expected: &mut [VecDeque<_>], to: usize| {
        for message in std::mem::take(&mut job[to].events.messages) {
            let (seed, len) = expected[message.peer.index() * SIZE + to].pop_front().unwrap();
            assert!(message.payload == pattern(seed, len), "{len} bytes from {:?} to {to}", message.peer);
        }
    };
    for burst in 0..1500 {
        let from = below(SIZE);
        let to = (from + 1 + below(SIZE - 1)) % SIZE;
        for seed in burst..burst + [1, 2, 40][below(3)] {
            let len = [8, 2049, 1 + below(BOUNCE_LEN), BOUNCE_LEN][below(4)];
            if job[from].try_send(to, b"", &pattern(seed, len)) == Outcome::Done {
                expected[from * SIZE + to].push_back((seed, len));
            }
        }
        let reader = below(SIZE);
        job[reader].poll();
        check(&mut job, &mut expected, reader);
    }
    while job.step() {}
    (0..SIZE).for_each(|to| check(&mut job, &mut expected, to));
    assert!(expected.iter().all(VecDeque::is_empty));
}
