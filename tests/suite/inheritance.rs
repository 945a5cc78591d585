//! What ranks inherit from the shell that ran `mpiexec`, and what their own children inherit from them.

use halyard_harness::Mpi;

use crate::mpiexec::with_remote_shell;
use crate::output::shell;

#[test]
fn ranks_ignore_and_block_the_signals_that_a_shell_would_have_them() {
    let script = "show='env --list-signal-handling true'; \
        for how in --default-signal '--ignore-signal=HUP,INT,PIPE,CHLD,USR1,TERM --block-signal=USR2,ALRM'; do \
            for host in localhost a; do \
                diff <(env $how $show 2>&1) <(env $how mpiexec \"$@\" -host $host $show 2>&1) || exit; \
            done; \
        done; echo ok";
    with_remote_shell(shell(script)).run().assert_ok();
}

#[test]
fn a_signal_that_was_ignored_at_the_start_does_not_end_the_job() {
    let script = "trap '' HUP TERM; mpiexec bash -c 'trap \"touch go\" USR1; touch ready; await go; echo ok' & \
                  await ready; kill -HUP $!; kill -TERM $!; sleep 0.3; kill -USR1 $!; wait $!";
    shell(script).run().assert_ok().assert_never_says("passing");
}

#[test]
fn a_job_runs_with_standard_streams_closed_and_leaves_the_small_descriptors_to_a_wrapper() {
    let script = "mpiexec -n 2 sh -c 'exec 3>&1 4>&1 5>&1 6>&1 7>&1 8>&1 9>&1 \"$0\"' \"$1\" <&- >&- 2>&- && \
                  mpiexec sh -c 'echo ok >&3' 3>&1 >&-";
    shell(script).arg(Mpi::under_test().compile("probes/everyone.c")).run().assert_ok();
}

#[test]
fn a_child_of_a_program_started_alone_holds_nothing_of_it_and_outlives_it() {
    let program = Mpi::under_test().compile("probes/lone_parent.c");
    for streams in ["", "<&- 2>&-"] {
        let script = format!("(\"$1\" {streams} && touch parent_has_ended) | cat");
        shell(&script).arg(&program).run().assert_ok().assert_left_nothing();
    }
}
