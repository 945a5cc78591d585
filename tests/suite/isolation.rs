//! Ranks of one host that namespaces, limits or their own doing keep apart, and launchers that misplace them.

use std::path::PathBuf;
use std::time::Duration;

use halyard_harness::{Job, Mpi, Outcome};

const SHARED: &str = "3 share memory, no port";
/// Makes odd ranks see another kernel's id, as if they ran on a second host.
pub const ON_TWO_HOSTS: &str = "unshare -Urm sh -c 'echo $((PMI_RANK % 2)) >id$PMI_RANK && \
                                mount --bind id$PMI_RANK /proc/sys/kernel/random/boot_id && exec \"$0\"' \"$0\"";

fn program() -> PathBuf {
    Mpi::under_test().compile("probes/isolated.c")
}

/// Each rank runs `script`, in which `$0` is the program.
fn each(launcher: Job, script: &str) -> Outcome {
    launcher
        .limit(Duration::from_secs(30))
        .env("HALYARD_TCP_INTERFACES", "lo")
        .args(["sh", "-c", script])
        .arg(program())
        .run()
}

#[track_caller]
fn assert_three_say(script: &str, text: &str) {
    each(Mpi::under_test().mpiexec(3), script).assert_ok().assert_says(text).assert_left_nothing();
}

fn mock(ranks: usize, mapping: &str) -> Job {
    let launcher = Job::new(Mpi::under_test().compile("probes/mock_launcher.c"));
    launcher.env_remove("LD_LIBRARY_PATH").args([&ranks.to_string(), mapping])
}

#[test]
fn an_ordinary_job_opens_no_port_and_starts_no_thread() {
    assert_three_say("\"$0\" absent", "3 share memory, no port, 1 threads");
}

#[test]
fn ranks_with_namespaces_of_their_own_share_memory() {
    for namespaces in ["-U", "-Ur", "-Urpf", "-Urpfmiu --mount-proc"] {
        assert_three_say(&format!("unshare {namespaces} \"$0\" absent"), SHARED);
    }
}

#[test]
fn ranks_that_a_network_namespace_cuts_off_share_memory() {
    assert_three_say("unshare -Urnpf \"$0\" absent", SHARED);
    assert_three_say("unshare -Urn \"$0\" absent session", SHARED);
    assert_three_say("umask 777; unshare -Un \"$0\" absent", SHARED);
    assert_three_say("[ $PMI_RANK != 1 ] || exec unshare -Urn \"$0\" absent; \"$0\" absent", SHARED);
}

#[test]
fn isolated_ranks_spawn_and_notice_losses() {
    let run = |flags: &[&str], source| {
        // The first process of a PID namespace cannot kill itself.
        let wrapper = ["unshare", "-Urpf", "--mount-proc", "sh", "-c", "\"$0\"; exit $?"];
        Mpi::under_test().mpiexec(3).args(flags).args(wrapper).arg(Mpi::under_test().compile(source)).run()
    };
    run(&[], "c/processes/spawn.c").assert_ok();
    run(&["--keep-going"], "c/faults/point_to_point.c").assert_ok();
    run(&["--keep-going"], "c/faults/forked_child.c").assert_ok();
}

#[test]
fn sessions_in_namespaces_of_their_own_share_memory() {
    assert_three_say("unshare -Urpf --mount-proc \"$0\" absent session", SHARED);
}

#[test]
fn ranks_share_memory_if_some_or_all_have_no_proc() {
    let blind = "exec unshare -Urm sh -c 'mount -t tmpfs none /proc && exec \"$0\" absent' \"$0\"";
    assert_three_say(blind, SHARED);
    assert_three_say(&format!("[ $PMI_RANK != 1 ] || {blind}; \"$0\" absent"), SHARED);
}

#[test]
fn an_unreadable_program_shares_memory() {
    let script = "cp \"$0\" app$PMI_RANK && chmod 111 app$PMI_RANK && \
                  unshare -Ur setpriv --bounding-set=-all --inh-caps=-all ./app$PMI_RANK absent";
    assert_three_say(script, SHARED);
}

#[test]
fn ranks_that_hide_after_starting_share_memory() {
    for words in ["undumpable", "undumpable polling", "nobody", "sandbox"] {
        assert_three_say(&format!("\"$0\" {words}"), SHARED);
    }
}

#[test]
fn isolated_ranks_on_tcp_still_share_windows() {
    assert_three_say("HALYARD_BTL=self,tcp unshare -Urpf \"$0\"", "3 share memory, a port");
    assert_three_say("HALYARD_BTL=self,tcp \"$0\" nobody", "3 share memory, a port");
}

#[test]
fn ranks_that_cannot_share_memory_use_tcp() {
    assert_three_say("unshare -Ur \"$0\" no-passing", "1 share memory, a port");
    assert_three_say("ulimit -f 0; unshare -Uri \"$0\"", "1 share memory, a port");
    assert_three_say("ulimit -f 0; unshare -Uri \"$0\" session", "1 share memory, a port");
}

#[test]
fn isolated_ranks_reach_windows_that_they_make_under_a_late_limit() {
    let program = Mpi::under_test().compile("probes/late_file_limit.c");
    Mpi::under_test().mpiexec(2).args(["unshare", "-Uri"]).arg(program).run().assert_ok();
}

#[test]
fn modest_limits_are_enough() {
    for limit in ["-f 0", "-Sf 0", "-f 4096", "-n 16", "-v 500000"] {
        assert_three_say(&format!("ulimit {limit}; \"$0\" absent"), SHARED);
    }
}

#[test]
fn ranks_of_one_host_find_each_other_whatever_the_launcher_says() {
    for mapping in ["", "(vector,(0,3,1))", "(vector,(0,1,3))", "nonsense"] {
        each(mock(3, mapping), "exec \"$0\"").assert_ok().assert_says(SHARED);
    }
}

#[test]
fn ranks_of_two_hosts_find_each_other_whatever_the_launcher_says() {
    for launcher in [mock(4, "(vector,(0,1,4))"), mock(4, "(vector,(0,2,2))"), Mpi::under_test().mpiexec(4)] {
        each(launcher, ON_TWO_HOSTS).assert_ok().assert_says("2 share memory, a port");
    }
}

#[test]
fn a_rank_asks_its_launcher_for_a_few_values_however_many_ranks_there_are() {
    let outcome = mock(48, "").arg(Mpi::under_test().compile("probes/version.c")).run();
    let gets =
        outcome.assert_succeeded().stdout.lines().find_map(|line| line.strip_suffix(" gets")?.parse().ok());
    assert!(gets.is_some_and(|gets: usize| gets < 48 * 16), "{outcome}");
}
