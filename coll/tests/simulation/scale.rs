//! How messages, bytes and memory per rank grow with the number of ranks.

use halyard_btl::sim::{Counters, SimConfig};
use halyard_coll::Kind::{self, *};

use crate::job::{Hosts, Job, Shape};
use crate::model::Case;

/// The most that any rank spent on one collective.
#[derive(Debug)]
struct Cost {
    /// Sent, or received.
    messages: u64,
    bytes: u64,
    /// The plan and its temporaries.
    memory: usize,
    /// The ranks that sent more than one message.
    relays: usize,
}

fn cost(size: usize, hosts: Hosts, kind: Kind, count: usize) -> Cost {
    // With frames this large and no one-sided abilities, a message is one send.
    let mut config = SimConfig::calm();
    (config.limits.max_send, config.limits.max_eager) = (8 << 20, 8 << 20);
    let mut job = Job::new(Shape::intra(size, hosts), config);
    let runs = job.check(Case { root: size / 3, ..Case::new(kind, count) });
    let counters: Vec<Counters> = (0..size as u32).map(|rank| job.network.counters(rank)).collect();
    Cost {
        messages: counters.iter().map(|rank| rank.sends.max(rank.arrivals)).max().unwrap(),
        bytes: counters.iter().map(|rank| rank.bytes).max().unwrap(),
        memory: runs.iter().map(|run| run.schedule.footprint()).max().unwrap(),
        relays: counters.iter().filter(|rank| rank.sends > 1).count(),
    }
}

#[test]
fn small_collectives_on_1024_ranks_take_logarithmic_messages_and_memory() {
    for kind in [Barrier, Bcast, Reduce, Allreduce, Scan, Exscan] {
        let [few, many] = [32, 1024].map(|size| cost(size, Hosts::Blocks(1), kind, 1));
        assert!(few.messages <= 5 && many.messages <= 10, "{kind:?}: {few:?} {many:?}");
        assert!(many.memory <= 5 * few.memory / 2 && many.memory < 4 << 10, "{kind:?}: {few:?} {many:?}");
    }
}

#[test]
fn a_block_for_each_of_1024_ranks_takes_logarithmic_messages_and_linear_memory() {
    for kind in [Gather, Scatter, Allgather, Allgatherv, Alltoall, ReduceScatterBlock] {
        let many = cost(1024, Hosts::Blocks(1), kind, 1);
        assert!(many.messages <= 20 && many.memory <= 100 * 1024, "{kind:?}: {many:?}");
    }
}

#[test]
fn large_collectives_move_twice_their_data_at_any_rank_count() {
    const COUNT: usize = 1 << 16;
    for size in [5, 7, 12, 16] {
        for kind in [Bcast, Allreduce, Reduce] {
            let cost = cost(size, Hosts::Blocks(1), kind, COUNT);
            assert!(cost.bytes <= 2 * 8 * COUNT as u64, "{kind:?} on {size}: {cost:?}");
            assert!(cost.memory <= 2 * 8 * COUNT + (4 << 10), "{kind:?} on {size}: {cost:?}");
        }
    }
}

#[test]
fn only_one_rank_of_each_host_talks_to_other_hosts() {
    for hosts in [Hosts::Blocks(16), Hosts::Cyclic(64)] {
        let barrier = cost(1024, hosts, Barrier, 0);
        assert_eq!((barrier.relays, barrier.messages), (64, 15 + 6));
        assert_eq!(cost(1024, hosts, Allreduce, 1).messages, 4 + 6);
    }
}
