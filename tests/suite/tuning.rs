//! Every tuning runs real jobs, whichever processor runs the tests.

use halyard_harness::Mpi;
use halyard_host::tuning::Tuning;

/// Programs that move every size of message, in each way that a tuning changes.
const PROGRAMS: [&str; 6] = [
    "c/p2p/sizes.c",
    "c/p2p/mapped_buffers.c",
    "c/p2p/random_traffic.c",
    "c/coll/movement.c",
    "c/coll/large.c",
    "c/rma/datatypes.c",
];

#[test]
fn every_tuning_gives_right_results() {
    let mpi = Mpi::under_test();
    for program in PROGRAMS.map(|source| mpi.compile(source)) {
        for tuning in Tuning::ALL {
            mpi.mpiexec(2).env("HALYARD_TUNING", tuning.name).arg(&program).run().assert_ok();
        }
    }
}

#[test]
fn the_ranks_of_one_job_may_have_different_tunings() {
    let mpi = Mpi::under_test();
    for program in PROGRAMS.map(|source| mpi.compile(source)) {
        for [first, second] in [[Tuning::INTEL, Tuning::ZEN], [Tuning::ZEN_5, Tuning::INTEL]] {
            let job = mpi.mpiexec(1).args(["env", &format!("HALYARD_TUNING={}", first.name)]).arg(&program);
            let job = job.args([":", "-n", "1", "env", &format!("HALYARD_TUNING={}", second.name)]);
            job.arg(&program).run().assert_ok();
        }
    }
}

#[test]
fn an_unknown_tuning_is_refused_with_the_names_of_all() {
    let mpi = Mpi::under_test();
    let outcome = mpi.mpiexec(2).env("HALYARD_TUNING", "fastest").arg(mpi.compile(PROGRAMS[0])).run();
    outcome.assert_failed().assert_says("HALYARD_TUNING");
    Tuning::ALL.iter().for_each(|tuning| _ = outcome.assert_says(tuning.name));
}
