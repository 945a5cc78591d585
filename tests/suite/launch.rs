//! How MPI programs start and end: under `mpiexec`, alone, and under launchers that cannot serve them.

use std::path::PathBuf;
use std::time::Duration;

use halyard_harness::{Job, Mpi};

use crate::mpiexec::with_remote_shell;

fn everyone() -> PathBuf {
    Mpi::under_test().compile("probes/everyone.c")
}

fn alone() -> Job {
    Job::new(everyone()).env_remove("LD_LIBRARY_PATH")
}

#[test]
fn sixty_four_ranks_run_on_however_few_cores() {
    let outcome = Mpi::under_test().mpiexec(64).arg(everyone()).run();
    outcome.assert_ok().assert_says("64 ranks on 1 hosts with Halyard").assert_left_nothing();
}

#[test]
fn a_program_started_alone_is_a_job_of_one() {
    alone().run().assert_ok().assert_says("1 ranks on 1 hosts").assert_left_nothing();
}

#[test]
fn ranks_started_through_a_remote_shell_form_one_job() {
    let mpiexec = with_remote_shell(Mpi::under_test().mpiexec(5)).env("HALYARD_TCP_INTERFACES", "lo");
    let outcome = mpiexec.args(["-host", "a:2,b,localhost"]).arg(everyone()).run();
    outcome.assert_ok().assert_says("5 ranks").assert_left_nothing();
}

#[test]
fn a_script_can_run_one_program_after_another() {
    let outcome = Mpi::under_test().mpiexec(3).args(["sh", "-c", "\"$0\" && \"$0\""]).arg(everyone()).run();
    assert_eq!(outcome.assert_ok().stdout.matches("3 ranks on 1 hosts").count(), 2, "{outcome}");
}

#[test]
fn a_rank_that_is_killed_in_a_job_is_named_and_nothing_is_left() {
    let mpi = Mpi::under_test();
    let outcome = mpi.mpiexec(3).arg(mpi.compile("probes/killed.c")).run();
    outcome.assert_failed().assert_says("rank 1 was killed by SIGKILL").assert_left_nothing();
}

#[test]
fn nothing_is_left_of_a_job_whose_mpiexec_is_killed() {
    let mut running = Mpi::under_test().mpiexec(4).arg(everyone()).arg("100").spawn();
    running.wait_for("4 ranks");
    assert!(running.signal(running.id(), libc::SIGKILL));
    running.finish().assert_failed().assert_left_nothing();
}

#[test]
fn under_a_launcher_that_cannot_serve_it_a_program_says_so() {
    let under_srun = alone().env("SLURM_STEP_NUM_TASKS", "4").run();
    under_srun.assert_failed().assert_says("srun --mpi=pmi2").assert_never_says("1 ranks");
    alone().env("PMI_FD", "99").run().assert_failed().assert_says("PMI_FD=99 is not an open socket");
}

#[test]
fn open_mpis_variables_mean_its_launcher_only_when_it_has_set_them() {
    let theirs = alone().env("OMPI_COMM_WORLD_SIZE", "4").env("OMPI_NUM_APP_CTX", "1").run();
    theirs.assert_failed().assert_says("started by Open MPI's launcher");
    let ours = |wrapper: &str| Mpi::under_test().mpiexec(2).args(wrapper.split(' ')).arg(everyone()).run();
    let outcome = ours("env -u PMI_FD -u PMI_SIZE");
    assert_eq!(outcome.assert_ok().stdout.matches("1 ranks on 1 hosts").count(), 2, "{outcome}");
    ours("env -u PMI_FD").assert_failed().assert_says("(PMI_SIZE=2)").assert_never_says("Open MPI");
}

#[test]
fn ranks_find_their_place_in_open_mpis_variables_on_every_host_and_in_a_spawned_job() {
    let show = "echo $ON $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE \
                $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE $OMPI_COMM_WORLD_NODE_RANK $OMPI_UNIVERSE_SIZE; \
                exec \"$@\"";
    let sorted = |job: Job| {
        let mut lines: Vec<_> =
            job.file("show", show).run().assert_succeeded().stdout.lines().map(String::from).collect();
        lines.sort();
        lines
    };
    let dealt = "-host a:3,b:3 --map-by node sh show : -n 2 sh show".split(' ');
    assert_eq!(
        sorted(with_remote_shell(Mpi::under_test().mpiexec(3)).args(dealt)),
        ["a 0/5 0/3 0 6", "a 2/5 1/3 1 6", "a 4/5 2/3 2 6", "b 1/5 0/2 0 6", "b 3/5 1/2 1 6"]
    );
    let spawner = Mpi::under_test().compile("probes/spawner.c");
    assert_eq!(
        sorted(
            Mpi::under_test()
                .mpiexec(1)
                .args(["-usize", "9", "sh", "show"])
                .arg(&spawner)
                .args(["sh", "show"])
                .arg(&spawner)
        ),
        ["0/1 0/1 0 9", "0/2 0/2 1 9", "1/2 1/2 2 9"]
    );
}

#[test]
fn a_wrong_setting_is_named_once_with_or_without_mpiexec() {
    for (name, value, message, stops) in [
        ("HALYARD_BLT", "shm", "HALYARD_BLT is not a setting; did you mean HALYARD_BTL?", true),
        ("HALYARD_BTL", "smh", "HALYARD_BTL=smh is not valid", true),
        ("HALYARD_NOTHING_LIKE_IT", "1", "HALYARD_NOTHING_LIKE_IT is not a setting", false),
    ] {
        for job in [alone(), Mpi::under_test().mpiexec(3).arg(everyone())] {
            let outcome = job.env(name, value).run();
            assert_eq!(
                (outcome.stderr.matches(message).count(), outcome.succeeded()),
                (1, !stops),
                "{outcome}"
            );
        }
    }
}

#[test]
fn an_abort_ends_the_job_and_flushes_its_files_whatever_locks_other_threads_hold() {
    let mpi = Mpi::under_test();
    let program = mpi.compile("probes/abort.c");
    let jobs =
        [("abort", 7), ("error", 1), ("signal", 7), ("early", 7)].into_iter().flat_map(|(how, status)| {
            let ranks = if how == "early" { 1 } else { 2 };
            [Job::new(&program).env_remove("LD_LIBRARY_PATH"), mpi.mpiexec(ranks).arg(&program)]
                .map(|job| (job.arg(how).limit(Duration::from_secs(30)).spawn(), status))
        });
    for (mut running, status) in jobs.collect::<Vec<_>>() {
        running.wait_for("MPI_");
        assert_eq!(std::fs::read(running.directory().join("results")).unwrap(), b"saved");
        let outcome = running.finish();
        outcome.assert_says("last words").assert_left_nothing();
        assert_eq!(outcome.status.and_then(|status| status.code()), Some(status), "{outcome}");
    }
}
