//! MPI through the `mpi` crate, for `cargo xtask compare`. It runs on 2 ranks.
//!
//! usage: steps MILLISECONDS PATTERN:BYTES...
//! Prints "PATTERN BYTES MICROSECONDS", as `patterns.c` does.

use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

const BATCHES: usize = 7;

fn seconds_per_step(world: &SimpleCommunicator, allowed: f64, mut step: impl FnMut()) -> f64 {
    // The slowest rank's time, which both learn, so that they decide alike how to go on.
    let mut batch = |steps: u32| {
        world.barrier();
        let (start, mut slowest) = (mpi::time(), 0.0);
        (0..steps).for_each(|_| step());
        world.all_reduce_into(&(mpi::time() - start), &mut slowest, SystemOperation::max());
        slowest
    };
    // An MPI may spread what it sets up for a buffer over its first messages.
    batch(300);
    let mut steps = 2;
    // A long batch is tried again, or a cost that an MPI pays once would leave all later ones too short.
    for _ in 0..3 {
        while batch(steps) < allowed / 10.0 {
            steps *= 2;
        }
    }
    let mut samples = [(); BATCHES].map(|()| batch(steps));
    samples.sort_by(f64::total_cmp);
    samples[BATCHES / 2] / f64::from(steps)
}

fn measure(world: &SimpleCommunicator, pattern: &str, bytes: usize, allowed: f64) -> f64 {
    let (count, rank) = (bytes / 8, world.rank());
    let (sent, mut received) = (vec![1.0_f64; 2 * count], vec![0.0_f64; 2 * count]);
    match pattern {
        "latency" => {
            let peer = world.process_at_rank(rank ^ 1);
            let round_trip = || {
                if rank == 0 {
                    peer.send(&sent[..count]);
                }
                peer.receive_into(&mut received[..count]);
                if rank == 1 {
                    peer.send(&sent[..count]);
                }
            };
            seconds_per_step(world, allowed, round_trip) / 2.0
        }
        "allreduce" => seconds_per_step(world, allowed, || {
            world.all_reduce_into(&sent[..count], &mut received[..count], SystemOperation::sum());
        }),
        "alltoallv" => {
            let (counts, offsets) = ([count as i32; 2], [0, count as i32]);
            let sent = Partition::new(&sent[..], counts, offsets);
            let mut received = PartitionMut::new(&mut received[..], counts, offsets);
            seconds_per_step(world, allowed, || world.all_to_all_varcount_into(&sent, &mut received))
        }
        _ => panic!("{pattern} is no pattern"),
    }
}

fn main() {
    let universe = mpi::initialize().expect("MPI starts only here");
    let world = universe.world();
    assert_eq!(world.size(), 2, "the number of ranks must be 2");
    let mut arguments = std::env::args().skip(1);
    let milliseconds: f64 = arguments.next().and_then(|it| it.parse().ok()).expect("MILLISECONDS come first");
    for point in arguments {
        let parsed = point.split_once(':').and_then(|(pattern, bytes)| Some((pattern, bytes.parse().ok()?)));
        let (pattern, bytes) = parsed.expect("each further argument is a PATTERN:BYTES");
        let seconds = measure(&world, pattern, bytes, milliseconds / 1e3);
        if world.rank() == 0 {
            println!("{pattern} {bytes} {:.5}", seconds * 1e6);
        }
    }
}
