//! `mpiexec` itself, with shell scripts as ranks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use halyard_harness::{Job, Mpi, Outcome};

/// Sends a PMI request and leaves the reply in `$reply`.
const PMI: &str = r#"pmi() { echo "$*" >&"$PMI_FD"; read -r reply <&"$PMI_FD"; }; init() { pmi cmd=init pmi_version=1 pmi_subversion=1; }; "#;

fn job(ranks: usize, flags: &[&str], script: &str) -> Job {
    Mpi::under_test().mpiexec(ranks).args(flags).args(["bash", "-c", &format!("{PMI}{script}"), "bash"])
}

fn sorted_lines(outcome: &Outcome) -> Vec<&str> {
    let mut lines: Vec<_> = outcome.assert_succeeded().stdout.lines().collect();
    lines.sort();
    lines
}

#[track_caller]
fn assert_exits(outcome: Outcome, status: i32, message: &str) {
    outcome.assert_says(message).assert_left_nothing();
    assert_eq!(outcome.status.and_then(|status| status.code()), Some(status), "{outcome}");
}

/// Stands in for ssh: it hands the words after the host to a shell, which starts with no environment.
pub fn with_remote_shell(job: Job) -> Job {
    let script = "echo Welcome; [ $1 != down ] || exit 255; [ $1 != mute ] || exec sleep 600\n\
                  host=$1; shift; exec env -i PATH=/usr/bin:/bin ON=$host sh -c \"$*\"";
    job.file("rsh", script).args(["--launcher", "sh rsh"])
}

#[test]
fn three_hundred_ranks_start_within_a_low_limit_on_descriptors_and_get_that_limit() {
    let mpiexec = Mpi::under_test().prefix().join("bin/mpiexec");
    let script = r#"ulimit -Sn 256; exec "$0" -n 300 sh -c 'echo $PMI_RANK/$PMI_SIZE $(ulimit -Sn)'"#;
    let outcome = Job::new("sh").args(["-c", script]).arg(mpiexec).run();
    let mut expected: Vec<_> = (0..300).map(|rank| format!("{rank}/300 256")).collect();
    expected.sort();
    assert_eq!(sorted_lines(&outcome), expected);
}

#[test]
fn lines_written_in_pieces_come_out_whole_with_their_tags() {
    let outcome = job(3, &["-l"], "printf a$PMI_RANK; sleep 0.3; echo b; printf e >&2").run();
    assert_eq!(sorted_lines(&outcome), ["[0] a0b", "[1] a1b", "[2] a2b"]);
    outcome.assert_says("[2] e");
}

#[test]
fn megabytes_of_output_all_arrive() {
    let outcome = job(4, &[], "yes $PMI_RANK-0123456789-$PMI_RANK | head -n 100000").run();
    let lines = sorted_lines(&outcome);
    let runs: Vec<_> = lines.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
    assert_eq!(runs, [100_000; 4]);
}

#[test]
fn input_goes_to_rank_zero_alone() {
    let outcome = job(2, &[], "echo $PMI_RANK $(wc -c)").input(vec![0xff; 1 << 20]).run();
    assert_eq!(sorted_lines(&outcome), ["0 1048576", "1 0"]);
}

#[test]
fn a_prompt_is_shown_before_its_line_ends() {
    job(2, &[], "[ $PMI_RANK = 1 ] || printf 'how many? '; sleep 600").spawn().wait_for("how many? ");
}

#[test]
fn ranks_write_to_a_terminal_only_if_mpiexec_does() {
    let script = "seq 5000; [ -t 1 ] && echo terminal || echo pipe";
    job(2, &[], script).run().assert_says("pipe").assert_never_says("terminal");
    let on_terminal =
        Job::new("script").args(["-qec", "\"$MPIEXEC\" -n 2 sh ranks", "/dev/null"]).file("ranks", script);
    let outcome = on_terminal.env("MPIEXEC", Mpi::under_test().prefix().join("bin/mpiexec")).run();
    let lines = sorted_lines(outcome.assert_never_says("\r\r").assert_left_nothing());
    assert_eq!((lines.len(), &lines[10_000..]), (10_002, &["terminal"; 2][..]));
}

#[test]
fn a_reader_that_stops_reading_ends_the_job() {
    let mpiexec = Mpi::under_test().prefix().join("bin/mpiexec");
    let outcome = Job::new("sh").args(["-c", "\"$0\" -n 2 yes | head -n 1"]).arg(mpiexec).run();
    assert_eq!(
        (outcome.assert_succeeded().assert_left_nothing().stdout.as_str(), outcome.stderr.as_str()),
        ("y\n", "")
    );
}

#[test]
fn output_that_cannot_be_written_fails_the_job() {
    let mpiexec = Mpi::under_test().prefix().join("bin/mpiexec");
    assert_exits(
        Job::new("sh").args(["-c", "\"$0\" echo a >/dev/full"]).arg(mpiexec).run(),
        1,
        "No space left",
    );
}

#[test]
fn programs_after_a_colon_join_the_job_with_their_own_variables() {
    let script = format!("{PMI}pmi cmd=get_appnum; echo $PMI_RANK $PMI_SIZE ${{reply##*=}} $ALL$OWN $PWD");
    let second = [":", "-n", "2", "-env", "OWN", "b", "-wdir", "/usr", "bash", "-c", &script];
    let outcome = job(1, &["-x", "ALL=a", "-wdir", "/"], &script).args(second).run();
    assert_eq!(sorted_lines(&outcome), ["0 3 0 a /", "1 3 1 ab /usr", "2 3 1 ab /usr"]);
}

#[test]
fn ranks_are_pinned_apart_only_when_they_fit() {
    let cores = std::thread::available_parallelism().unwrap().get();
    let script = "init; echo $(grep Cpus_allowed_list /proc/self/status) ${reply##* }; pmi cmd=finalize";
    let distinct = |ranks, flags: &[&str], expected: &str| {
        let outcome = job(ranks, flags, script).run();
        let mut lines = sorted_lines(outcome.assert_says(expected));
        lines.dedup();
        lines.len()
    };
    assert_eq!(distinct(cores, &[], "oversubscribed=0"), cores);
    assert_eq!(distinct(cores, &["-bind-to", "none"], "oversubscribed=0"), 1);
    assert_eq!(distinct(cores + 1, &[], "oversubscribed=1"), 1);
}

#[test]
fn a_killed_rank_is_named_and_the_rest_are_ended_even_if_they_resist() {
    let script =
        "trap '' TERM; setsid sleep 600 & pmi cmd=barrier_in; [ $PMI_RANK != 1 ] || kill -9 $$; sleep 600";
    let outcome = job(3, &[], script).run();
    outcome.assert_never_says("rank 0").assert_never_says("rank 2");
    assert_exits(outcome, 137, "rank 1 was killed by SIGKILL");
}

#[test]
fn each_way_of_failing_has_its_message_and_status() {
    for (failure, status, message) in [
        ("exit 7", 7, "rank 1 exited with status 7"),
        ("init", 1, "rank 1 exited without calling MPI_Finalize"),
        ("true", 1, "rank 1 exited without calling MPI_Init"),
        ("pmi cmd=abort exitcode=9", 9, "rank 1 aborted the job with code 9"),
        ("pmi cmd=abort exitcode=256", 1, "rank 1 aborted the job with code 256"),
        ("pmi nonsense", 1, "rank 1 sent the launcher something it cannot read"),
    ] {
        let script =
            format!("if [ $PMI_RANK = 1 ]; then {failure}; else init; pmi cmd=barrier_in; sleep 600; fi");
        assert_exits(job(2, &[], &script).run(), status, message);
    }
}

#[test]
fn a_death_sets_the_status_even_if_a_peers_error_is_reported_first() {
    // The helper is held until both ranks have ended, and then reports them in the order of their ranks.
    let script = "init; touch ready$PMI_RANK; wait_for() { until [ -e $1 ]; do sleep 0.01; done; }; \
        if [ $PMI_RANK = 1 ]; then echo $$ >pid; wait_for held; exit 3; fi; \
        wait_for ready1; kill -STOP $PPID; echo cmd=abort exitcode=1 >&$PMI_FD; touch held; \
        (until grep -qs ') Z' /proc/$(cat pid)/stat && grep -q ') Z' /proc/$$/stat; do sleep 0.01; done; kill -CONT $PPID) &";
    let outcome = job(2, &[], script).run();
    assert!(outcome.stderr.starts_with("mpiexec: rank 0 aborted"), "{outcome}");
    assert_exits(outcome, 3, "rank 1 exited with status 3");
}

#[test]
fn leaving_out_finalize_is_only_remarked_on_if_every_rank_exits_with_zero() {
    assert_exits(
        job(2, &[], "init; pmi cmd=barrier_in; sleep $PMI_RANK").run(),
        0,
        "without calling MPI_Finalize",
    );
    let one_waits =
        "trap 'exit 0' TERM; init; pmi cmd=barrier_in; [ $PMI_RANK = 0 ] || { sleep 600 & wait; }";
    assert_exits(job(2, &[], one_waits).run(), 1, "rank 0 exited without calling MPI_Finalize");
}

#[test]
fn a_rank_that_fails_after_finalizing_lets_the_others_finish() {
    let script = "init; pmi cmd=finalize; [ $PMI_RANK = 0 ] || exit 3; sleep 1; echo results";
    assert_exits(job(2, &[], script).run(), 3, "results");
}

#[test]
fn a_program_that_cannot_start_is_named_once() {
    let mpiexec = || Mpi::under_test().mpiexec(4);
    let outcome = mpiexec().arg("./absent").run();
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    assert_exits(outcome, 127, "cannot run ./absent");
    assert_exits(mpiexec().file("text", "").arg("./text").run(), 126, "Permission denied");
    assert_exits(mpiexec().args(["-wdir", "/absent", "true"]).run(), 1, "there is no directory /absent");
    assert_exits(mpiexec().args(["-x", "HALYARD_BLT=shm", "true"]).run(), 1, "did you mean HALYARD_BTL?");
}

#[test]
fn signals_reach_every_rank() {
    let script = "trap 'echo usr1 $PMI_RANK' USR1; trap 'echo term $PMI_RANK; exit' TERM; pmi cmd=barrier_in; echo ready; while :; do sleep 0.05; done";
    let mut running = job(2, &[], script).env("HALYARD_SIGNAL_GRACE", "100").spawn();
    running.wait_for("ready");
    running.signal(running.id(), libc::SIGUSR1);
    running.wait_for("usr1 0");
    running.wait_for("usr1 1");
    running.signal(running.id(), libc::SIGTERM);
    let outcome = running.finish();
    outcome.assert_says("term 0");
    assert_exits(outcome, 143, "term 1");
}

#[test]
fn ranks_that_ignore_an_interrupt_are_killed_after_the_grace() {
    let mut running = job(2, &[], "trap '' INT; pmi cmd=barrier_in; echo ready; sleep 600")
        .env("HALYARD_SIGNAL_GRACE", "0.1")
        .spawn();
    running.wait_for("ready");
    running.signal(running.id(), libc::SIGINT);
    assert_exits(running.finish(), 130, "SIGINT");
}

#[test]
fn nothing_is_left_when_mpiexec_or_its_helper_is_killed() {
    for kills_helper in [false, true] {
        let detach = if kills_helper { "" } else { "setsid" };
        let mut running =
            job(2, &[], &format!("{detach} sleep 600 & pmi cmd=barrier_in; echo $PPID ready; wait")).spawn();
        let helper = running.wait_for("ready").split(' ').next().unwrap().parse().unwrap();
        assert!(running.signal(if kills_helper { helper } else { running.id() }, libc::SIGKILL));
        running.finish().assert_failed().assert_left_nothing();
    }
}

#[test]
fn with_keep_going_a_barrier_does_not_wait_for_the_dead() {
    let script =
        "init; [ $PMI_RANK != 1 ] || kill -9 $$; pmi cmd=barrier_in; echo $PMI_RANK; pmi cmd=finalize";
    let outcome = job(3, &["--keep-going"], script).run();
    assert_eq!(sorted_lines(outcome.assert_says("rank 1 was killed by SIGKILL")), ["0", "2"]);
    assert_exits(job(2, &["--keep-going"], "exit 5").run(), 5, "exited with status 5");
}

#[test]
fn with_keep_going_a_rank_that_leaves_out_mpi_init_is_named_once_and_announced_as_lost() {
    let script = "[ $PMI_RANK = 0 ] || exit 0; init; pmi cmd=barrier_in; pmi cmd=barrier_in; \
                  pmi cmd=halyard_watch content=Hello%0012345678; echo $reply; pmi cmd=finalize";
    let outcome = job(2, &["--keep-going"], script).run();
    assert_eq!(outcome.stderr.matches("rank 1 exited without calling MPI_Init").count(), 1, "{outcome}");
    assert_exits(outcome, 0, "content=Lost");
}

#[test]
fn hosts_fill_slot_by_slot_and_then_again() {
    let mpiexec =
        with_remote_shell(Mpi::under_test().mpiexec(5)).file("hosts", "\u{feff}a:2\r\n# spare\r\nb\r\n");
    let outcome = mpiexec.args(["-f", "hosts", "sh", "-c", "echo $PMI_RANK$ON"]).run();
    assert_eq!(sorted_lines(outcome.assert_left_nothing()), ["0a", "1a", "2b", "3a", "4a"]);
}

#[test]
fn mapped_by_node_each_host_with_a_slot_left_takes_a_rank_in_turn() {
    let mpiexec =
        with_remote_shell(Mpi::under_test().mpiexec(5)).args(["-host", "a:3,b", "--map-by", "node"]);
    let outcome = mpiexec.args(["sh", "-c", "echo $PMI_RANK$ON"]).run();
    assert_eq!(sorted_lines(&outcome), ["0a", "1b", "2a", "3a", "4a"]);
}

#[test]
fn a_spawn_succeeds_only_if_its_processes_all_reach_mpi_init() {
    let spawn = |child: &str| {
        let request = "mcmd=spawn\nnprocs=2\nexecname=bash\ntotspawns=1\nspawnssofar=1\nargcnt=1\narg1=child\n\
                       preput_num=0\ninfo_num=0\nendcmd";
        let parent = format!("init; pmi '{request}'; echo $reply; pmi cmd=finalize");
        job(1, &[], &parent).file("child", format!("{PMI}{child}")).run()
    };
    spawn("init; pmi cmd=barrier_in; pmi cmd=finalize")
        .assert_succeeded()
        .assert_says("cmd=spawn_result rc=0");
    for (failure, told) in [("exit 0", "status%200"), ("kill -9 $$", "SIGKILL")] {
        let outcome = spawn(&format!("[ $PMI_RANK = 0 ] || {failure}; init; sleep 600"));
        outcome.assert_succeeded().assert_says("rc=-1").assert_says(told).assert_left_nothing();
    }
}

#[test]
fn arguments_and_variables_reach_another_host_verbatim() {
    let text = OsStr::from_bytes(b"a  b'\"$(touch x)`;*\\\n\xff");
    let script =
        r#"[ "$1" = "$TEXT" ] && [ $# = 2 ] && [ "$2" = "" ] && printf %s "$1" | cmp - text && echo ok"#;
    let mpiexec =
        with_remote_shell(Mpi::under_test().mpiexec(1)).file("text", text.as_bytes()).env("TEXT", text);
    mpiexec.args(["-host", "a", "sh", "-c", script, "sh"]).arg(text).arg("").run().assert_ok();
}

#[test]
fn a_host_that_refuses_or_stays_silent_is_named_and_no_rank_starts() {
    for (hosts, limit, message) in [
        ("localhost,down", "600", "cannot reach host down"),
        ("localhost,mute", "0.5", "cannot reach host mute: no answer for 0.5 s"),
    ] {
        let mpiexec = with_remote_shell(Mpi::under_test().mpiexec(2)).env("HALYARD_HOST_TIMEOUT", limit);
        let outcome = mpiexec.args(["-host", hosts, "echo", "started"]).limit(Duration::from_secs(60)).run();
        outcome.assert_never_says("started\n");
        assert_exits(outcome, 1, message);
    }
}

#[test]
fn a_host_that_falls_silent_ends_the_job() {
    let mpiexec = with_remote_shell(Mpi::under_test().mpiexec(2)).env("HALYARD_HOST_TIMEOUT", "5");
    // Past the barrier, mpiexec has heard that both ranks started.
    let script = format!("{PMI}pmi cmd=barrier_in; [ -z \"$ON\" ] || kill -STOP $PPID; exec sleep 600");
    let outcome = mpiexec.args(["-host", "localhost,a", "bash", "-c", &script]).run();
    assert_exits(outcome, 1, "lost host a, with rank 1: no answer for 5 s");
}

#[test]
fn a_helper_ends_its_ranks_if_mpiexec_falls_silent_at_once() {
    // The remote shell is mpiexec's child, and becomes the helper.
    let rank = "kill -STOP $(cut -d' ' -f4 /proc/$PPID/stat); echo $$ >pid; exec sleep 600";
    let script = "\"$0\" --launcher 'sh rsh' -host a sh -c \"$1\" & until [ -s pid ]; do sleep 0.05; done; \
                  while [ -e /proc/$(cat pid) ]; do sleep 0.05; done; kill -KILL $!; echo ok";
    let job =
        Job::new("sh").args(["-c", script]).arg(Mpi::under_test().prefix().join("bin/mpiexec")).arg(rank);
    job.file("rsh", "exec sh").env("HALYARD_HOST_TIMEOUT", "5").run().assert_ok().assert_left_nothing();
}

#[test]
fn a_wrong_hostfile_line_is_named() {
    let outcome = Mpi::under_test()
        .mpiexec(1)
        .file("hosts", "localhost\nlocalhost:x\n")
        .args(["-hostfile", "hosts", "true"])
        .run();
    assert_exits(outcome, 2, "hostfile hosts: line 2: \"x\" is not a number of slots");
}
