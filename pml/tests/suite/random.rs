//! Random programs on hostile networks, against a model of MPI's matching rules.
//!
//! Each receive takes the oldest unreceived message of its source that it accepts, whenever either was
//! started. So the model needs no clock. `SIM_SEEDS=0..100000` runs more seeds.

use halyard_btl::shm::LargeCopy;
use halyard_btl::sim::SimConfig;
use halyard_pml::{Config, Error, Pattern, Rank, Retention, SendOptions, Tag};
use quickcheck::{Arbitrary, Gen};

use crate::job::{CONTEXT, Job, Started, Transport, data, envelope, peer};
use crate::memory::{BLANK, Layout};

const RANKS: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    Send { from: usize, to: usize, tag: i32, len: usize, layout: Layout, synchronous: bool },
    Receive { from: usize, to: usize, tag: Option<i32>, room: usize, layout: Layout },
    Poll(usize),
}

impl Arbitrary for Step {
    fn arbitrary(g: &mut Gen) -> Self {
        let mut below = |bound: usize| u32::arbitrary(g) as usize % bound;
        let (from, to, tag) = (below(RANKS), below(2), below(3) as i32);
        let most = [1, 50, 50, 2000, 13_000, 80_000][below(6)];
        let (len, layout) = (below(most), if below(5) == 0 { Layout::Gaps } else { Layout::Contiguous });
        match below(8) {
            0..2 => Self::Send { from, to, tag, len, layout, synchronous: below(4) == 0 },
            2..4 => {
                let room = if below(3) == 0 { len } else { 80_000 };
                Self::Receive { from, to, tag: (below(3) > 0).then_some(tag), room, layout }
            }
            _ => Self::Poll(from),
        }
    }
}

struct Message {
    to: usize,
    tag: i32,
    send: Started,
}

/// Runs the steps, killing rank 2 before the one at `death`, and then receives what is left.
fn run(transport: Transport, steps: &[Step], death: Option<usize>) {
    let mut config = Config::default();
    config.unexpected_budget = [20_000, 1 << 20][steps.len() % 2];
    let mut job = Job::with_config(transport, RANKS, config);
    let (mut messages, mut receives, mut dead) = (Vec::new(), Vec::new(), None);
    for (at, step) in steps.iter().enumerate() {
        if death == Some(at) {
            job.kill(2);
            dead = Some(2);
        }
        match *step {
            Step::Send { from, .. } | Step::Poll(from) if dead == Some(from) => {}
            Step::Poll(rank) => _ = job[rank].progress(),
            Step::Send { from, to, tag, len, layout, synchronous } => {
                let (memory, retention) = (job.memory(len, layout), Retention::Dereg);
                let send = job.send_from(memory, from, to, tag, SendOptions { synchronous, retention });
                messages.push(Message { to, tag, send });
            }
            Step::Receive { from, to, tag, room, layout } => {
                let pattern = Pattern::new(CONTEXT, Some(Rank(from as u32)), tag.map(Tag));
                let memory = job.memory(room, layout);
                receives.push((pattern, job.receive_into(memory, to, pattern, Retention::Dereg)));
            }
        }
        // A sender may reuse its memory as soon as its send is complete.
        for send in messages.iter().map(|message| message.send).filter(|send| Some(send.rank) != dead) {
            if job.is_complete(send) {
                send.memory.part(0, send.memory.len.min(1)).write(&[BLANK][..send.memory.len.min(1)]);
            }
        }
    }
    if let Some(dead) = dead {
        job.settle();
        (0..dead).for_each(|rank| job[rank].declare_failed(peer(dead), "it was killed"));
    }

    let mut pairs = Vec::new();
    for (pattern, receive) in receives {
        let accepts = |message: &Message| {
            message.to == receive.rank && pattern.accepts(envelope(message.send.rank, message.tag))
        };
        match messages.iter().position(accepts) {
            Some(oldest) => pairs.push((messages.remove(oldest), receive)),
            None => {
                job[receive.rank].cancel(receive.request.unwrap());
                assert_eq!(job.wait(receive).len, 0);
                receive.memory.assert_holds(&[]);
            }
        }
    }
    for message in messages {
        let pattern = Pattern::exact(envelope(message.send.rank, message.tag));
        let receive = job.receive(message.to, pattern, message.send.memory.len);
        pairs.push((message, receive));
    }
    for (Message { tag, send, .. }, receive) in pairs {
        let (got, len) = (job.wait(receive), send.memory.len);
        if Some(send.rank) != dead {
            job.expect_sent(send);
        } else if got.error == Some(Error::PeerFailed(peer(send.rank))) {
            continue;
        }
        let truncated = (len > receive.memory.len).then_some(Error::Truncated);
        assert_eq!(
            (got.source.0, got.tag.0, got.message_len, got.error),
            (send.rank as u32, tag, len, truncated)
        );
        receive.memory.assert_holds(&data(tag, len.min(receive.memory.len)));
    }
    job.assert_clean();
}

/// Runs `check` on the program of each seed, naming the seed that replays a failure.
fn for_each_seed(default: &str, check: fn(u64, &[Step])) {
    let seeds = std::env::var("SIM_SEEDS").unwrap_or(default.into());
    let (first, end) = seeds.split_once("..").expect("SIM_SEEDS is a range such as 0..1000");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let steps = Vec::<Step>::arbitrary(&mut Gen::from_size_and_seed(100, seed));
        let passed = std::panic::catch_unwind(|| check(seed, &steps)).is_ok();
        assert!(passed, "replay with SIM_SEEDS={seed}..{}", seed + 1);
    }
}

#[test]
fn random_programs_match_the_model_on_hostile_networks() {
    for_each_seed("0..400", |seed, steps| run(Transport::Sim(SimConfig::hostile(seed)), steps, None));
}

#[test]
fn a_random_death_leaves_no_request_waiting_and_no_wrong_data() {
    for_each_seed("0..400", |seed, steps| {
        run(Transport::Sim(SimConfig::hostile(seed)), steps, Some(seed as usize % steps.len().max(1)));
    });
}

#[test]
fn random_programs_match_the_model_over_shared_memory() {
    for_each_seed("0..100", |seed, steps| {
        let large_copy = [LargeCopy::Ring, LargeCopy::Kernel, LargeCopy::Pull][seed as usize % 3];
        run(Transport::Shm(large_copy), steps, None);
    });
}
