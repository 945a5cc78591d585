//! Rust programs reach Halyard through the `mpi` crate from crates.io, with no change to either.

use std::time::Duration;

use halyard_harness::{Job, Mpi, repository, target_directory};

#[test]
fn a_program_on_the_mpi_crate_passes_messages_round_a_ring_and_reduces() {
    let mpi = Mpi::under_test();
    let target = target_directory().join("mpi-tests/rust");
    // mpi-sys does not notice by itself that the header or the installation has changed.
    for step in [&["clean", "--package", "mpi-sys"][..], &["build", "--locked"]] {
        Job::new(env!("CARGO"))
            .args(step)
            .arg("--manifest-path")
            .arg(repository().join("mpi-tests/rust/Cargo.toml"))
            .env("CARGO_TARGET_DIR", &target)
            .env("MPICC", mpi.prefix().join("bin/mpicc"))
            .limit(Duration::from_secs(1200))
            .run()
            .assert_succeeded();
    }
    for ranks in [1, 4] {
        mpi.mpiexec(ranks).arg(target.join("debug/ring")).run().assert_succeeded().assert_says("ok: Halyard");
    }
}
