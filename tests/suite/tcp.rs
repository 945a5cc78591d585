//! What a job over TCP does about its interfaces, its descriptors and a lost peer.

use halyard_harness::{Job, Mpi};

fn job(ranks: usize, flags: &[&str], source: &str, interfaces: &str) -> Job {
    let mpi = Mpi::under_test();
    let job = mpi.mpiexec(ranks).args(flags).arg(mpi.compile(source));
    job.env("HALYARD_BTL", "self,tcp").env("HALYARD_TCP_INTERFACES", interfaces)
}

#[test]
fn a_job_runs_over_ipv6_or_says_that_the_host_has_none() {
    let outcome = job(2, &[], "c/processes/spawn.c", "::1/128").run();
    if std::net::TcpListener::bind("[::1]:0").is_ok() {
        outcome.assert_ok();
    } else {
        outcome.assert_failed().assert_says("matches no interface");
    }
}

#[test]
fn a_wrong_interface_is_named_with_those_that_there_are() {
    let outcome = job(2, &[], "c/cases/zero_length.c", "no-such0").run();
    outcome.assert_failed().assert_says("=no-such0 matches no interface").assert_says("lo (127.0.0.1)");
}

#[test]
fn a_rank_out_of_descriptors_ends_the_job_with_the_remedy_whichever_side_calls() {
    for sender in ["0", "1"] {
        let outcome = job(2, &[], "probes/descriptors.c", "lo").arg(sender).run();
        outcome.assert_failed().assert_says("ulimit -n").assert_left_nothing();
    }
}

#[test]
fn a_receive_from_a_killed_peer_fails_and_the_others_still_talk() {
    let outcome = job(3, &["--keep-going"], "probes/killed.c", "lo").run();
    outcome.assert_says("receive returned").assert_never_says("no error").assert_says("survivors can talk");
}
