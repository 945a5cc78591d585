//! Halyard in a process that loads and unloads it.

use halyard_harness::{Job, Mpi, repository};

#[test]
fn a_thread_may_unload_the_plugin_that_ran_mpi_and_then_end() {
    let mpi = Mpi::under_test();
    let plugin = mpi.compile_with("probes/plugin/plugin.c", &["-shared", "-fPIC"]);
    // `mpicc` would tie the library to the host, and nothing would be unloaded.
    let (source, host) = (repository().join("mpi-tests/probes/plugin/host.c"), plugin.with_extension("host"));
    Job::new("cc").arg(source).args(["-pthread", "-ldl", "-o"]).arg(&host).run().assert_succeeded();
    for btls in ["self,shm", "self,tcp"] {
        let job = mpi.mpiexec(2).env("HALYARD_BTL", btls).env("HALYARD_TCP_INTERFACES", "lo");
        job.arg(&host).arg(&plugin).run().assert_ok();
    }
}
