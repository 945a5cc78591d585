//! A program on the unmodified `mpi` crate: messages go round a ring, then the ranks reduce.

use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let (rank, size) = (world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);

    for length in [0, 1, 1000, 300_000] {
        let message_of = |origin: i32| -> Vec<i32> { (0..length).map(|index| index ^ origin).collect() };
        let mut held = message_of(rank);
        for hop in 1..=size {
            let (received, status) = mpi::request::scope(|scope| {
                let send = world.process_at_rank(next).immediate_send(scope, &held[..]);
                let received = world.process_at_rank(previous).receive_vec::<i32>();
                send.wait();
                received
            });
            assert_eq!(status.source_rank(), previous);
            assert!(received == message_of((rank + size - hop) % size), "{length} items, hop {hop}");
            held = received;
        }
    }

    let mut sum = 0;
    world.all_reduce_into(&(rank + 1), &mut sum, SystemOperation::sum());
    assert_eq!(sum, size * (size + 1) / 2);

    let root = world.process_at_rank(0);
    if rank == 0 {
        let mut highest = -1;
        root.reduce_into_root(&rank, &mut highest, SystemOperation::max());
        assert_eq!(highest, size - 1);
        println!("ok: {}", mpi::environment::library_version().expect("the version is text"));
    } else {
        root.reduce_into(&rank, SystemOperation::max());
    }
}
