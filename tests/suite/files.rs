//! Files on a full disk and across hosts, and what `mpiexec` says of ranks that wait or die in calls on them.

use halyard_harness::{Job, Mpi};

use crate::hangs::{assert_deadlock, assert_times_out};
use crate::isolation::ON_TWO_HOSTS;

const TRANSPORTS: [&str; 2] = ["self,shm", "self,tcp"];

fn launcher(ranks: usize) -> Job {
    Mpi::under_test().mpiexec(ranks).env("HALYARD_TCP_INTERFACES", "lo")
}

fn on_two_hosts(ranks: usize, source: &str) -> Job {
    launcher(ranks).args(["sh", "-c", ON_TWO_HOSTS]).arg(Mpi::under_test().compile(source))
}

/// One case of `stuck_files.c`, under a launcher that looks for a deadlock almost at once.
fn stuck(options: &[&str], case: &str) -> Job {
    let job = launcher(3).env("HALYARD_DEADLOCK_DELAY", "0.02").args(options);
    job.arg(Mpi::under_test().compile("probes/stuck_files.c")).arg(case)
}

fn lost_writer(options: &[&str], case: &str, victim: &str) -> Job {
    launcher(3).args(options).arg(Mpi::under_test().compile("probes/lost_writer.c")).args([case, victim])
}

#[test]
fn random_views_agree_with_an_array_across_hosts() {
    on_two_hosts(5, "c/io/random_views.c")
        .env("IO_SEEDS", "100..160")
        .run()
        .assert_ok()
        .assert_left_nothing();
}

#[test]
fn pointers_locks_and_requests_work_across_hosts() {
    for (ranks, test) in [(4, "shared_pointer"), (3, "atomic"), (3, "nonblocking"), (3, "background")] {
        on_two_hosts(ranks, &format!("c/io/{test}.c")).run().assert_ok().assert_left_nothing();
    }
}

#[test]
fn errors_reach_the_ranks_of_other_hosts() {
    for (ranks, test) in [(2, "quota"), (3, "late_errors"), (3, "bad_arguments")] {
        on_two_hosts(ranks, &format!("c/io/{test}.c")).run().assert_ok().assert_left_nothing();
    }
}

#[test]
fn a_full_disk_is_an_error_with_a_true_count() {
    let script = r#"mkdir disk frozen && mount -t tmpfs -o size=1m none disk &&
        mount -t tmpfs -o ro none frozen && "$@" && [ -z "$(ls -A disk)" ]"#;
    for (mpi, ranks) in [(Mpi::under_test(), "1"), (Mpi::under_test(), "3"), (Mpi::standard_abi(), "2")] {
        let job = Job::new("unshare").env_remove("LD_LIBRARY_PATH").args(["-Urm", "sh", "-c", script, "sh"]);
        let job = job.arg(mpi.prefix().join("bin/mpiexec")).args(["-n", ranks]);
        job.arg(mpi.compile("probes/full_disk.c")).run().assert_ok().assert_left_nothing();
    }
}

#[test]
fn a_death_in_a_collective_call_ends_the_job() {
    for case in ["blocking", "nonblocking"] {
        lost_writer(&[], case, "1")
            .run()
            .assert_failed()
            .assert_says("rank 1 was killed")
            .assert_left_nothing();
    }
}

#[track_caller]
fn assert_survivors_go_on(case: &str) {
    for btls in TRANSPORTS {
        // Rank 0 holds the shared pointer and the lock.
        for victim in ["0", "2"] {
            let outcome = lost_writer(&["--keep-going"], case, victim).env("HALYARD_BTL", btls).run();
            outcome.assert_ok().assert_says(&format!("rank {victim} was killed")).assert_left_nothing();
        }
    }
}

#[test]
fn survivors_get_an_error_from_collective_calls_that_a_dead_rank_never_joins() {
    assert_survivors_go_on("absent");
}

#[test]
fn survivors_get_an_error_when_an_aggregator_dies() {
    assert_survivors_go_on("blocking");
    assert_survivors_go_on("nonblocking");
}

#[test]
fn a_death_in_an_atomic_write_hangs_nobody() {
    assert_survivors_go_on("lock_holder");
}

#[test]
fn a_slow_disk_raises_no_alarm() {
    let cases = ["blocking", "nonblocking", "collective", "nonblocking_collective", "sync", "atomic"];
    for job in cases.map(|case| stuck(&[], &format!("slow_{case}")).spawn()) {
        job.finish().assert_ok().assert_never_says("mpiexec");
    }
}

#[test]
fn a_timeout_shows_a_blocking_call_at_the_disk_and_those_at_its_lock() {
    let lines = [
        r#"rank 0 MPI_File_write_at on the file "data", waiting for the file system"#,
        r#"ranks 1-2 MPI_File_write_at on the file "data", waiting for the atomic mode's lock"#,
    ];
    assert_times_out(|seconds| stuck(&["--timeout", seconds], "stalled_atomic"), &lines);
}

#[test]
fn a_warning_blames_the_disk_for_a_nonblocking_call() {
    let lines = [
        r#"rank 0 MPI_Wait: MPI_File_iwrite_at on the file "data", waiting for the file system"#,
        "ranks 1-2 MPI_Barrier",
        "the job runs on, because rank 0 waits for the file system",
    ];
    assert_times_out(|seconds| stuck(&["--timeout", seconds], "stalled_nonblocking"), &lines);
}

#[test]
fn different_collective_calls_are_named_as_the_program_made_them() {
    let expected = r#"on the file "data": rank 0 in MPI_File_sync, ranks 1-2 in MPI_File_write_at_all"#;
    stuck(&[], "mixed_calls").run().assert_failed().assert_says(expected).assert_never_says("MPI_All");
}

#[test]
fn a_collective_call_that_a_rank_misses_is_a_deadlock() {
    for btls in TRANSPORTS {
        let lines =
            ["ranks 0,2 MPI_File_write_at_all", "rank 1 MPI_Recv", "cycle: rank 0 -> rank 1 -> rank 0"];
        assert_deadlock(stuck(&[], "missed_blocking").env("HALYARD_BTL", btls), &lines);
    }
    assert_deadlock(stuck(&[], "missed_close"), &["ranks 0,2 MPI_File_close", "rank 1 MPI_Barrier"]);
}

#[test]
fn a_nonblocking_collective_call_that_a_rank_misses_is_a_deadlock() {
    for btls in TRANSPORTS {
        let lines = ["ranks 0,2 MPI_Wait: MPI_File_iwrite_at_all", "rank 1 MPI_Recv"];
        assert_deadlock(stuck(&[], "missed_nonblocking").env("HALYARD_BTL", btls), &lines);
    }
}

#[test]
fn finished_requests_do_not_hide_a_deadlock() {
    assert_deadlock(stuck(&[], "after_requests"), &["cycle: rank 0 -> rank 1 -> rank 2 -> rank 0"]);
}

#[test]
fn stats_name_the_call_that_waited_for_the_disk() {
    for (case, call) in
        [("slow_blocking", "MPI_File_write_at "), ("slow_collective", "MPI_File_write_at_all ")]
    {
        let outcome = stuck(&["--stats"], case).run();
        let row = outcome.assert_ok().stderr.lines().find(|line| line.starts_with("  rank 0 "));
        assert!(row.is_some_and(|row| row.contains(call)), "{outcome}");
    }
}
