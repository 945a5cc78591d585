//! Dynamic processes where one `mpiexec` does not do: programs started alone, and jobs started apart.

use halyard_harness::{Job, Mpi, Running};

const EVERY_BTL: &str = "self,shm,tcp,verbs";

/// A job of `ranks` on loopback. With none, the program is started alone.
fn job(source: &str, ranks: Option<usize>, btls: &str) -> Job {
    let mpi = Mpi::under_test();
    let program = mpi.compile(source);
    let job = ranks.map_or_else(|| Job::new(&program), |ranks| mpi.mpiexec(ranks).arg(&program));
    job.env_remove("LD_LIBRARY_PATH").env("HALYARD_BTL", btls).env("HALYARD_TCP_INTERFACES", "lo")
}

/// A server in `mode`, and its port's name.
fn server(mode: &str, ranks: Option<usize>, btls: &str) -> (Running, String) {
    let mut server = job("probes/meeting.c", ranks, btls).arg(mode).spawn();
    let port = server.wait_for(" .\n").split(' ').nth(1).expect("the name is the second word").into();
    (server, port)
}

fn client(port: &str, ranks: Option<usize>, btls: &str) -> Job {
    job("probes/meeting.c", ranks, btls).args(["connect", port])
}

fn assert_meet(server_job: (Option<usize>, &str), client_job: (Option<usize>, &str)) {
    let (server, port) = server("accept", server_job.0, server_job.1);
    client(&port, client_job.0, client_job.1).run().assert_ok().assert_left_nothing();
    server.finish().assert_ok().assert_left_nothing();
}

#[test]
fn a_program_started_alone_spawns_and_publishes() {
    for source in ["c/processes/spawn.c", "c/processes/names.c"] {
        job(source, None, EVERY_BTL).run().assert_ok().assert_left_nothing();
    }
}

#[test]
fn a_child_that_aborts_ends_a_parent_that_was_started_alone() {
    let outcome = job("c/processes/child_aborts.c", None, EVERY_BTL).run();
    outcome.assert_failed().assert_says("code 7").assert_left_nothing();
}

#[test]
fn another_users_job_gets_no_shared_memory() {
    let (server, port) = server("accept", None, EVERY_BTL);
    // In a user namespace with no map, a process is nobody.
    let stranger = |btls| {
        let job = Job::new("unshare").arg("-U").arg(Mpi::under_test().compile("probes/meeting.c"));
        job.env("HALYARD_BTL", btls).env("HALYARD_TCP_INTERFACES", "lo").args(["connect", &port]).run()
    };
    stranger("self,shm").assert_failed().assert_says("MPI_Comm_connect");
    stranger(EVERY_BTL).assert_ok();
    server.finish().assert_ok();
}

#[test]
fn jobs_started_apart_meet_through_shared_memory() {
    assert_meet((Some(2), "self,shm"), (Some(3), "self,shm"));
    assert_meet((None, EVERY_BTL), (None, EVERY_BTL));
}

#[test]
fn a_job_on_one_host_opens_the_network_for_a_job_that_needs_it() {
    assert_meet((Some(2), EVERY_BTL), (Some(2), "self,tcp"));
    assert_meet((Some(2), "self,tcp"), (Some(2), EVERY_BTL));
}

#[test]
fn a_caller_with_no_transport_in_common_is_told_so() {
    let (_server, port) = server("accept", None, "self,shm");
    client(&port, Some(2), "self,tcp").run().assert_failed().assert_says("widen HALYARD_BTL");
}

#[test]
fn a_caller_learns_that_the_server_was_killed() {
    for btls in ["self,shm", "self,tcp"] {
        let (server, port) = server("idle", None, btls);
        let mut client = client(&port, Some(2), btls).spawn();
        client.wait_for(" .\n");
        server.signal(server.id(), libc::SIGKILL);
        client.finish().assert_failed().assert_says("the port is closed").assert_left_nothing();
    }
}

#[test]
fn a_server_that_waits_on_any_source_learns_that_its_client_was_killed() {
    for btls in ["self,shm", "self,tcp"] {
        let (mut server, port) = server("listen", Some(2), btls);
        let client = client(&port, None, btls).arg("idle").spawn();
        server.wait_for("listening");
        client.signal(client.id(), libc::SIGKILL);
        server.finish().assert_failed().assert_says("MPI_Recv: rank 0 of another job");
    }
}
