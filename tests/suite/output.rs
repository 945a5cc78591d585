//! What ranks print and read, and what they leave running.

use halyard_harness::{Job, Mpi};

use crate::mpiexec::with_remote_shell;

/// Runs `script` in bash, which finds `mpiexec` first on its path.
pub fn shell(script: &str) -> Job {
    let script = format!(
        "set -o pipefail; PATH=$0/bin:$PATH; await() {{ until [ -e $1 ]; do sleep 0.02; done; }}; \
                          export -f await; {script}"
    );
    Job::new("bash").env_remove("LD_LIBRARY_PATH").args(["-c", &script]).arg(Mpi::under_test().prefix())
}

/// A job on this host and on another, as `run`.
fn on_both_hosts(script: &str) -> Job {
    with_remote_shell(shell(&format!(
        "flags=(\"$@\"); run() {{ mpiexec \"${{flags[@]}}\" -host localhost,a \"$@\"; }}; {script}"
    )))
}

#[test]
fn a_detached_child_outlives_a_job_that_succeeds() {
    let script = "run bash -c 'setsid bash -c \"await go; touch done$PMI_RANK\" &>/dev/null &' && touch go && \
                  await done0 && await done1 && echo ok";
    on_both_hosts(script).run().assert_ok().assert_left_nothing();
}

#[test]
fn a_slow_filters_output_has_arrived_when_mpiexec_returns() {
    let script = "run bash -c 'echo $PMI_RANK > >(sleep 1; cat)' >out && sort out | xargs";
    assert_eq!(on_both_hosts(script).run().assert_succeeded().assert_left_nothing().stdout, "0 1\n");
}

#[test]
fn a_child_that_keeps_the_output_open_does_not_hold_mpiexec_and_can_still_print() {
    let script = "run bash -c '(await go; echo late $PMI_RANK) &' | cat >out & \
                  run bash -c '(await go; echo error $PMI_RANK >&2) >/dev/null &' 2>errors | cat && \
                  touch go && wait $! && until [ $(wc -l <errors) = 2 ]; do sleep 0.02; done; sort out errors | xargs";
    let outcome = on_both_hosts(script).run();
    assert_eq!(outcome.assert_succeeded().assert_left_nothing().stdout, "error 0 error 1 late 0 late 1\n");
    let script = "run bash -c '(await go; echo late; touch done$PMI_RANK) &' >out && touch go && \
                  await done0 && await done1 && until [ $(wc -l <out) = 2 ]; do sleep 0.02; done; echo ok";
    on_both_hosts(script).run().assert_ok().assert_left_nothing();
}

#[test]
fn binary_data_passes_through_rank_zero_unchanged() {
    let script = "head -c 20000003 /dev/urandom >data && for host in localhost a; do \
                  cat data | mpiexec \"$@\" -host $host -n 2 cat | (sleep 0.3; cmp - data) || exit; done; echo ok";
    with_remote_shell(shell(script)).run().assert_ok();
}

#[test]
fn no_byte_is_added_to_output_that_has_no_line_ends() {
    let script = "run -n 4 head -c 50000001 /dev/zero | wc -c; run -n 4 printf x";
    assert_eq!(on_both_hosts(script).run().assert_succeeded().stdout, "200000004\nxxxx");
}

#[test]
fn output_just_before_a_crash_reaches_a_slow_reader_with_and_without_a_terminal() {
    let script = "echo 'head -c 1500001 /dev/zero; kill -9 $$' >rank; count() { sleep 1; tr -dc '\\0' | wc -c; }; \
                  mpiexec sh rank | count; script -qec 'mpiexec sh rank' /dev/null | count";
    assert_eq!(shell(script).run().stdout, "1500001\n1500001\n");
}
