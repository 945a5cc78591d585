//! What `mpiexec` says of a job that hangs, and that it ends no job that can go on.

use std::thread::sleep;
use std::time::Duration;

use halyard_harness::{Job, Mpi, Outcome, Running};

/// One case of `stuck.c`, under a launcher that looks for a deadlock almost at once.
fn stuck(ranks: usize, options: &[&str], case: &str) -> Job {
    let mpi = Mpi::under_test();
    let job = mpi.mpiexec(ranks).env("HALYARD_DEADLOCK_DELAY", "0.02").env("HALYARD_TCP_INTERFACES", "lo");
    job.args(options).arg(mpi.compile("probes/stuck.c")).arg(case)
}

/// Whether a line of standard error begins with `start`, however its words are spaced.
fn has_line(outcome: &Outcome, start: &str) -> bool {
    let mut said = outcome.stderr.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    said.any(|line| line.starts_with(start))
}

#[track_caller]
fn assert_lines(outcome: &Outcome, lines: &[&str]) {
    for line in lines {
        assert!(has_line(outcome, line), "no line starts with {line:?}\n{outcome}");
    }
}

#[track_caller]
pub fn assert_deadlock(job: Job, lines: &[&str]) {
    let outcome = job.run();
    assert_lines(outcome.assert_failed().assert_says("mpiexec: deadlock").assert_left_nothing(), lines);
}

/// The job with a time limit in seconds runs out of it, and prints `lines`. A table shows the ranks as they
/// are at that moment, so on a machine too slow to get them there the limit is raised.
#[track_caller]
pub fn assert_times_out(job: impl Fn(&str) -> Job, lines: &[&str]) {
    for (seconds, is_last) in [("3", false), ("12", false), ("48", true)] {
        let outcome = job(seconds).run();
        assert_eq!(outcome.status.and_then(|status| status.code()), Some(124), "{outcome}");
        outcome.assert_says(&format!("mpiexec: timeout: the job has run for {seconds} s"));
        outcome.assert_never_says("deadlock").assert_left_nothing();
        if is_last || lines.iter().all(|line| has_line(&outcome, line)) {
            return assert_lines(&outcome, lines);
        }
    }
}

#[test]
fn two_receives_are_a_deadlock_with_no_setting_over_each_transport() {
    let mpi = Mpi::under_test();
    for btls in ["self,shm", "self,tcp"] {
        let job = mpi.mpiexec(2).env("HALYARD_BTL", btls).env("HALYARD_TCP_INTERFACES", "lo");
        let lines = [
            "rank 0 MPI_Recv: receive from rank 1, tag 7, on MPI_COMM_WORLD",
            "rank 1 MPI_Recv: receive from rank 0, tag 7, on MPI_COMM_WORLD",
            "cycle: rank 0 -> rank 1 -> rank 0",
        ];
        assert_deadlock(job.arg(mpi.compile("probes/deadlock.c")), &lines);
    }
}

#[test]
fn a_deadlock_across_hosts_is_found() {
    let mpi = Mpi::under_test();
    let job = crate::mpiexec::with_remote_shell(mpi.mpiexec(2)).args(["-host", "north,south"]);
    let job = job.env("HALYARD_BTL", "self,tcp").env("HALYARD_TCP_INTERFACES", "lo");
    assert_deadlock(job.arg(mpi.compile("probes/deadlock.c")), &["cycle: rank 0 -> rank 1 -> rank 0"]);
}

#[test]
fn a_ring_folds_into_one_line() {
    assert_deadlock(stuck(6, &[], "ring"), &["ranks 0-5 MPI_Recv: receive from own rank+1, tag 7"]);
}

#[test]
fn a_lone_rank_can_deadlock() {
    assert_deadlock(stuck(1, &[], "ring"), &["cycle: rank 0 -> rank 0"]);
}

#[test]
fn a_message_with_another_tag_is_a_near_miss() {
    let line = "near miss: rank 1 has not received a message of 4 bytes from rank 0, tag 8, on \
                MPI_COMM_WORLD; it waits for tag 7";
    assert_deadlock(stuck(2, &[], "wrong_tag").env("HALYARD_BTL", "self,tcp"), &[line]);
}

#[test]
fn a_wait_for_a_rank_in_finalize_is_a_dead_end() {
    let lines = [
        "rank 0 MPI_Finalize",
        "dead end: rank 0 has already called MPI_Finalize, and is awaited by rank 1",
        "near miss: rank 1 has not received a message of 4 bytes from rank 0, tag 7, on MPI_COMM_WORLD; \
         it waits on halo",
    ];
    assert_deadlock(stuck(2, &[], "wrong_comm"), &lines);
}

#[test]
fn two_large_sends_are_a_deadlock_with_a_remedy() {
    let lines = [
        "rank 0 MPI_Send: send of 1048576 bytes to rank 1, tag 3",
        "cycle: rank 0 -> rank 1 -> rank 0; a send",
    ];
    assert_deadlock(stuck(2, &[], "large_sends"), &lines);
}

#[test]
fn different_collectives_are_a_near_miss() {
    let line =
        "near miss: different collectives on MPI_COMM_WORLD: ranks 0-2 in MPI_Barrier, rank 3 in MPI_Bcast";
    assert_deadlock(stuck(4, &[], "collectives"), &["ranks 0-2 MPI_Barrier on MPI_COMM_WORLD", line]);
}

#[test]
fn a_wait_on_shared_memory_is_explained_like_any_other() {
    let lines = [
        "ranks 0,2 MPI_Barrier on MPI_COMM_WORLD",
        "rank 1 MPI_Probe: receive from rank 0, any tag",
        "cycle: rank 0 -> rank 1 -> rank 0",
    ];
    assert_deadlock(stuck(3, &[], "missed_barrier"), &lines);
}

#[test]
fn waitall_shows_all_its_requests() {
    let line = "rank 0 MPI_Waitall: receive from any rank, tag 5, on MPI_COMM_WORLD; send of 4 bytes to rank 1, tag 6";
    assert_deadlock(stuck(2, &[], "two_requests"), &[line]);
}

#[test]
fn a_wait_for_partitions_shows_their_transfer() {
    let lines = [
        "rank 0 MPI_Wait: send of 8 bytes to rank 1, tag 5, on MPI_COMM_WORLD",
        "rank 1 MPI_Wait: receive from rank 0, tag 5, on MPI_COMM_WORLD",
    ];
    assert_deadlock(stuck(2, &[], "never_ready"), &lines);
}

#[test]
fn detaching_a_buffer_shows_the_sends_that_hold_it() {
    let line = "rank 0 MPI_Buffer_detach: send of 1048576 bytes to rank 1, tag 3, on MPI_COMM_WORLD";
    assert_deadlock(stuck(2, &[], "early_detach"), &[line, "cycle: rank 0 -> rank 1 -> rank 0"]);
}

#[test]
fn threads_that_are_all_blocked_are_a_deadlock() {
    let line = "rank 0 MPI_Recv: receive from rank 0, tag 1, on MPI_COMM_WORLD; another thread: MPI_Recv";
    assert_deadlock(stuck(2, &[], "threads_blocked"), &[line]);
}

#[test]
fn survivors_can_deadlock() {
    let lines = ["rank 2 has failed", "cycle: rank 0 -> rank 1 -> rank 0"];
    assert_deadlock(stuck(3, &["--keep-going"], "after_a_death"), &lines);
}

#[test]
fn an_epoch_that_nobody_starts_is_a_deadlock() {
    let lines = ["ranks 0-1 MPI_Win_wait on a window of MPI_COMM_WORLD", "cycle: rank 0 -> rank 1 -> rank 0"];
    assert_deadlock(stuck(2, &[], "never_started"), &lines);
}

#[test]
fn a_deadlock_can_span_a_spawn() {
    assert_deadlock(stuck(1, &[], "parent_and_child"), &["cycle: rank 0 -> rank 0 of spawn 1 -> rank 0"]);
}

#[test]
fn a_wait_for_a_child_that_has_finished_is_a_deadlock() {
    for btls in ["self,shm", "self,tcp"] {
        let job = stuck(1, &[], "child_left").env("HALYARD_BTL", btls);
        assert_deadlock(job, &["rank 0 MPI_Recv: receive from rank 0"]);
    }
}

#[test]
fn a_wait_for_a_held_lock_is_reported() {
    for btls in ["self,shm", "self,tcp"] {
        let mut job = stuck(2, &[], "lock_held").env("HALYARD_BTL", btls).spawn();
        assert!(job.wait_for("because rank 1 keeps asking for a window's lock").contains("MPI_Win_lock"));
    }
}

#[test]
fn running_out_of_memory_or_descriptors_names_the_remedy() {
    stuck(1, &[], "no_memory")
        .run()
        .assert_failed()
        .assert_says("MPI_Irecv: out of memory")
        .assert_says("ulimit -v");
    // Shared memory takes a descriptor only between isolated ranks.
    for (btls, wrapper) in [("self,shm", &["unshare", "-Ur"][..]), ("self,tcp", &[])] {
        stuck(2, wrapper, "no_descriptors")
            .env("HALYARD_BTL", btls)
            .run()
            .assert_failed()
            .assert_says("ulimit -n");
    }
}

#[test]
fn a_collective_that_cannot_reach_a_rank_says_why() {
    let outcome = stuck(2, &[], "collectives").env("HALYARD_BTL", "self").run();
    outcome.assert_failed().assert_says("the collective needs it: no BTL reaches it");
}

#[test]
fn a_slow_rank_raises_no_alarm() {
    stuck(3, &[], "slow").run().assert_ok().assert_never_says("mpiexec");
}

#[test]
fn back_pressure_is_no_deadlock() {
    stuck(2, &[], "over_budget").run().assert_ok().assert_never_says("deadlock");
}

/// The case is reported for `reason`, and then finishes once the file `go` exists.
#[track_caller]
fn assert_gets_its_chance(case: &str, reason: &str) {
    let mut job = stuck(2, &[], case).spawn();
    job.wait_for(&format!("the job runs on, because rank 0 {reason}"));
    std::fs::write(job.directory().join("go"), "").unwrap();
    job.finish().assert_ok().assert_never_says("deadlock");
}

#[test]
fn a_thread_outside_mpi_gets_a_report_and_its_chance() {
    for case in ["threads_late", "late_session", "threads_forked", "threads_sigchld"] {
        assert_gets_its_chance(case, "has other threads that may still call MPI");
    }
}

#[test]
fn a_timer_gets_a_report_and_its_chance() {
    for case in ["threads_alarm", "threads_timer"] {
        assert_gets_its_chance(case, "has a timer");
    }
}

#[test]
fn threads_that_only_wait_for_each_other_do_not_hide_a_deadlock() {
    for case in ["idle_pool", "threads_idle", "threads_joined"] {
        assert_deadlock(stuck(2, &[], case), &["cycle: rank 0 -> rank 1 -> rank 0"]);
    }
}

#[test]
fn a_rank_in_finalize_has_its_say_before_a_deadlock_is_ended() {
    for btls in ["self,shm", "self,tcp"] {
        let outcome = stuck(3, &[], "last_words").env("HALYARD_BTL", btls).run();
        outcome.assert_failed().assert_says("mpiexec: deadlock").assert_says("the input file is missing");
        outcome.assert_never_says("is lost").assert_left_nothing();
    }
}

#[test]
fn reports_grow_rare_even_with_no_delay() {
    let mut job = stuck(2, &[], "threads_late").env("HALYARD_DEADLOCK_DELAY", "0").spawn();
    job.wait_for("the job runs on");
    sleep(Duration::from_secs(1));
    std::fs::write(job.directory().join("go"), "").unwrap();
    let outcome = job.finish();
    assert!(outcome.assert_ok().stderr.matches("may be stuck").count() <= 4, "{outcome}");
}

#[test]
fn a_wait_for_another_job_gets_a_report_and_its_chance() {
    let mut server = stuck(1, &[], "server").spawn();
    let greeting = server.wait_for(" .\n");
    let client = stuck(1, &[], "late_client").env("PORT", greeting.split(' ').nth(1).unwrap()).spawn();
    server.wait_for("because rank 0 is connected to processes that cannot be asked");
    std::fs::write(client.directory().join("go"), "").unwrap();
    client.finish().assert_ok();
    server.finish().assert_ok().assert_never_says("deadlock");
}

#[test]
fn with_diagnosis_off_only_the_time_limit_ends_a_deadlock() {
    assert_times_out(
        |seconds| stuck(2, &["--timeout", seconds], "ring").env("HALYARD_DEADLOCK", "off"),
        &["cycle: rank 0 -> rank 1 -> rank 0"],
    );
}

#[test]
fn the_time_limit_tells_ranks_apart_that_compute_stop_poll_and_block() {
    let lines = [
        "rank 0 is not waiting in MPI",
        "rank 1 is stopped",
        "rank 2 runs, last in MPI_Test: receive from rank 0, tag 2",
        "ranks 3-4 MPI_Wait: receive from rank 0, tag 2",
    ];
    assert_times_out(|seconds| stuck(5, &["--timeout", seconds], "everything"), &lines);
}

/// Asks for tables until one holds `text`. Each shows a moment, which a slow rank may not have reached.
#[track_caller]
fn ask_for_table_with(job: &mut Running, text: &str) {
    let mut output = String::new();
    for _ in 0..60 {
        assert!(job.signal(job.id(), libc::SIGQUIT), "the job has ended:\n{output}");
        output = job.wait_for("the job runs on");
        if output.contains(text) {
            return;
        }
        sleep(Duration::from_secs(1));
    }
    panic!("no table holds {text:?}:\n{output}");
}

#[test]
fn sigquit_prints_the_table_and_ends_nothing() {
    let mut job = stuck(2, &[], "gated").spawn();
    job.wait_for("waiting");
    ask_for_table_with(&mut job, "rank 1  MPI_Bcast");
    std::fs::write(job.directory().join("go"), "").unwrap();
    assert_lines(job.finish().assert_ok(), &["rank 0 is not waiting in MPI", "rank 1 MPI_Bcast"]);
}

#[test]
fn a_rank_that_leaves_mpi_init_just_after_sigquit_is_still_asked() {
    // The rank greets as `MPI_Init` does at its end. The helper's parent is mpiexec.
    let script = r#"launcher=$(cut -d' ' -f4 /proc/$PPID/stat); kill -QUIT $launcher
        echo cmd=halyard_watch content=Hello%0012345678 >&$PMI_FD; read -r -t 10 notice <&$PMI_FD; echo $notice"#;
    let job = || Mpi::under_test().mpiexec(1).args(["bash", "-c", script]);
    // A rank that is held up for a second between the two misses the table.
    assert!((0..3).any(|_| job().run().says("content=Survey")));
}

#[test]
fn a_rank_that_a_death_lets_out_of_the_closing_barrier_is_not_taken_for_stalled() {
    // Rank 0 reports as `MPI_Finalize` does, and shows what the launcher says next after the barrier's end.
    let script = r#"say() { echo "$*" >&$PMI_FD; }; hear() { read -r line <&$PMI_FD || exit; }
        if [ $PMI_RANK = 1 ]; then until [ -e waits ]; do sleep 0.01; done; exit 3; fi
        say cmd=halyard_watch content=Hello%0012345678; say cmd=barrier_in
        say cmd=halyard_watch content=Stalled%0012345678; say cmd=get_appnum; hear; touch waits
        until [[ $line = *barrier_out* ]]; do hear; done
        say cmd=get_appnum; hear; echo $line"#;
    let outcome = Mpi::under_test().mpiexec(2).args(["--keep-going", "bash", "-c", script]).run();
    outcome.assert_succeeded().assert_says("cmd=appnum").assert_never_says("Survey");
}

#[test]
fn a_rank_that_is_stopped_before_mpi_init_is_shown_so() {
    let mut job = Mpi::under_test().mpiexec(1).args(["sh", "-c", "echo waiting; kill -STOP $$"]).spawn();
    job.wait_for("waiting");
    ask_for_table_with(&mut job, "rank 0  is stopped");
}

#[test]
fn strict_mode_fails_programs_that_work_by_luck() {
    stuck(2, &[], "small_sends").run().assert_ok();
    assert_deadlock(
        stuck(2, &[], "small_sends").env("HALYARD_STRICT", "on"),
        &["rank 0 MPI_Send: send of 4"],
    );
    stuck(2, &[], "roots").run().assert_ok();
    stuck(2, &[], "roots").env("HALYARD_STRICT", "on").run().assert_failed().assert_says("root 1");
}

#[test]
fn strict_mode_lists_what_is_left_at_finalize_and_nothing_else() {
    let lines = [
        "rank 1: MPI_Finalize: unreceived message of 12 bytes from rank 0, tag 4, on MPI_COMM_WORLD",
        "rank 1: MPI_Finalize: unfinished request: receive from rank 0, tag 9, on MPI_COMM_WORLD",
    ];
    assert_lines(stuck(2, &[], "leftovers").env("HALYARD_STRICT", "on").run().assert_ok(), &lines);
    stuck(2, &[], "leftovers").run().assert_ok().assert_never_says("MPI_Finalize");
    for (ranks, case) in [(3, "traffic"), (2, "undetached")] {
        let outcome = stuck(ranks, &[], case).env("HALYARD_STRICT", "on").run();
        outcome.assert_ok().assert_never_says("MPI_Finalize");
    }
}

#[test]
fn stats_count_each_message_and_name_the_call_that_waited() {
    let outcome = stuck(3, &["--stats"], "traffic").env("HALYARD_BTL", "self,shm").run();
    let lines =
        ["8 B shm: eager", "1 MiB shm: rendezvous", "rank 0 rank 1 100 800 B", "rank 0 rank 2 1 1 MiB"];
    assert_lines(outcome.assert_ok().assert_says("statistics from 3 of 3 ranks"), &lines);
    let row = outcome.stderr.lines().find(|line| line.starts_with("  rank 1 "));
    assert!(row.is_some_and(|row| row.contains("%  MPI_Recv")), "{outcome}");
    stuck(2, &[], "small_sends").run().assert_never_says("statistics");
}

#[test]
fn with_keep_going_the_survivors_talk() {
    let mpi = Mpi::under_test();
    for btls in ["self,shm", "self,tcp"] {
        let job = mpi.mpiexec(3).env("HALYARD_BTL", btls).env("HALYARD_TCP_INTERFACES", "lo");
        let outcome = job.arg("--keep-going").arg(mpi.compile("probes/killed.c")).run();
        outcome
            .assert_succeeded()
            .assert_says("rank 1 is lost")
            .assert_says("survivors can talk")
            .assert_left_nothing();
    }
}

#[test]
fn the_example_finishes_its_sum_after_losing_a_rank() {
    let mpi = Mpi::under_test();
    let outcome = mpi.mpiexec(4).arg("--keep-going").arg(mpi.compile("examples/survivors.c")).run();
    outcome
        .assert_succeeded()
        .assert_says("rank 1 was killed")
        .assert_says("pi is 3.141592654, from 3 ranks");
}
