//! Runs one program of `mpi-tests/c` as its directives say.

use std::time::Duration;

use halyard_harness::Mpi;

/// What valgrind prints before each finding, even in a job that fails as it should.
const FINDING: &str = "valgrind-finding";
/// It cannot see what another process writes to this one, so it would take received bytes for undefined.
const VALGRIND: [&str; 8] = [
    "valgrind",
    "--quiet",
    "--vgdb=no", // A killed rank would leave its pipes behind.
    "--undef-value-errors=no",
    "--fair-sched=try",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--error-markers=valgrind-finding",
];

/// A program and its directives.
pub struct Case {
    pub source: &'static str,
    pub seconds: Option<u64>,
    /// `NAME=value` pairs.
    pub env: &'static [&'static str],
    pub mpiexec: &'static [&'static str],
    pub cflags: &'static [&'static str],
    /// What the job must say as it fails. If empty, it must print `ok`.
    pub fails: &'static [&'static str],
}

/// One way to run a program.
#[derive(Clone, Copy, PartialEq)]
#[allow(dead_code, reason = "a run has either the peer variant or the others")]
pub enum Variant {
    Shm,
    Tcp,
    Verbs,
    StandardAbi,
    /// Shared memory where the kernel refuses copies between processes.
    NoCma,
    Peer,
}

impl Case {
    pub fn run(&self, variant: Variant, ranks: usize) {
        let mpi = if variant == Variant::StandardAbi { Mpi::standard_abi() } else { Mpi::under_test() };
        let btls = match variant {
            Variant::Tcp => "self,tcp",
            Variant::Verbs => "self,verbs",
            _ => "self,shm",
        };
        let mut job = mpi.mpiexec(ranks).env("HALYARD_BTL", btls).env("HALYARD_TCP_INTERFACES", "lo");
        for pair in self.env {
            let (name, value) = pair.split_once('=').expect("`env:` takes NAME=value");
            job = job.env(name, value);
        }
        if let Some(seconds) = self.seconds {
            job = job.limit(Duration::from_secs(seconds));
        }
        job = job.args(self.mpiexec);
        if std::env::var_os("MPI_TEST_VALGRIND").is_some() {
            job = job.args(VALGRIND).limit(Duration::from_secs(20 * self.seconds.unwrap_or(120)));
        }
        let wrapper = (variant == Variant::NoCma).then(|| mpi.compile("probes/nocma.c"));
        let outcome = job.args(wrapper).arg(mpi.compile_with(self.source, self.cflags)).run();
        outcome.assert_never_says(FINDING);

        if self.fails.is_empty() {
            outcome.assert_ok();
        }
        for text in self.fails {
            outcome.assert_failed().assert_says(text);
        }
        if variant != Variant::Peer {
            outcome.assert_left_nothing();
        }
    }
}
