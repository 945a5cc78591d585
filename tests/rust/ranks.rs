//! The unmodified `mpi` crate on the drop-in `mpi-sys`, and the attribute that runs each test as a job.

use std::num::ParseIntError;
use std::process::Command;

use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

#[halyard::test(ranks = 4)]
fn a_message_goes_round_a_ring(world: SimpleCommunicator) {
    let (rank, size) = (world.rank(), world.size());
    assert_eq!(size, 4);
    let [next, previous] = [1, size - 1].map(|step| world.process_at_rank((rank + step) % size));
    let (received, status): (i32, _) = mpi::point_to_point::send_receive(&rank, &next, &previous);
    assert_eq!([received, status.source_rank()], [previous.rank(); 2]);
}

#[halyard::test(ranks = 2)]
fn a_large_message_of_unknown_length_arrives_whole(world: SimpleCommunicator) {
    let numbers: Vec<u64> = (0..500_000).collect();
    match world.rank() {
        0 => world.process_at_rank(1).send(&numbers[..]),
        _ => assert!(world.any_process().receive_vec::<u64>().0 == numbers),
    }
}

#[halyard::test(ranks = 5)]
fn each_half_of_a_split_reduces_by_itself(world: SimpleCommunicator) {
    let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
    let mut sum = 0;
    half.all_reduce_into(&world.rank(), &mut sum, SystemOperation::sum());
    assert_eq!(sum, [2 + 4, 1 + 3][world.rank() as usize % 2]);
}

#[halyard::test(ranks = 2)]
fn a_test_may_start_mpi_itself() {
    let (universe, level) = mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap();
    assert_eq!((universe.world().size(), level), (2, mpi::Threading::Multiple));
    assert!(mpi::environment::library_version().unwrap().contains("Halyard"));
}

mod failures {
    use super::*;

    #[halyard::test(ranks = 3)]
    #[should_panic(expected = "rank 2 failed")]
    fn name_the_rank_while_the_others_wait_for_it(world: SimpleCommunicator) {
        assert_ne!(world.rank(), 2);
        world.barrier();
    }

    #[halyard::test(ranks = 2)]
    #[should_panic(expected = "rank 1: MPI_Finalize: the program has panicked")]
    fn include_a_panic_that_unwinds_as_in_an_ordinary_program(world: SimpleCommunicator) {
        drop(std::panic::take_hook());
        assert_ne!(world.rank(), 1);
        // Polling is never taken for a deadlock.
        while world.any_process().immediate_probe().is_none() {}
    }

    #[halyard::test(ranks = 2)]
    #[should_panic(expected = "InvalidDigit")]
    fn include_a_returned_error(world: SimpleCommunicator) -> Result<(), ParseIntError> {
        ["1", "one"][world.rank() as usize].parse::<i32>().map(drop)
    }

    #[halyard::test(ranks = 2, seconds = 1)]
    #[should_panic(expected = "did not end within 1 s")]
    fn include_a_job_that_outlasts_its_limit() {
        std::thread::sleep(std::time::Duration::from_secs(100));
    }

    #[halyard::test(ranks = 2, seconds = 1)]
    #[should_panic(expected = "ranks 0-1  has not called MPI_Init")]
    fn say_what_each_rank_was_doing_at_the_limit() {
        std::thread::sleep(std::time::Duration::from_secs(100));
    }

    #[halyard::test(ranks = 2)]
    #[should_panic(expected = "only 0 of 2 ranks reached the end")]
    fn include_ranks_that_leave_early() {
        std::process::exit(0);
    }
}

#[test]
fn the_program_loads_no_mpi_library() {
    let output = Command::new("ldd").arg(std::env::current_exe().unwrap()).output().unwrap();
    let libraries = String::from_utf8_lossy(&output.stdout);
    assert!(libraries.contains("libc.so") && !libraries.contains("libmpi"), "{libraries}");
}
