//! Runs one program of `mpi-tests/c` or `mpi-tests/fortran` as its directives say.

use std::path::PathBuf;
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
    /// The C file of the same name, which is linked into a Fortran program.
    pub c_part: Option<&'static str>,
    /// The flag that selects a Fortran binding.
    pub binding: Option<&'static str>,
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
#[allow(dead_code, reason = "a run has the peer variant, the swapped one or the others")]
pub enum Variant {
    Shm,
    Tcp,
    Verbs,
    StandardAbi,
    /// Compiled with the headers of this major version of Open MPI.
    OpenMpi(u8),
    /// Shared memory where the kernel refuses copies between processes.
    NoCma,
    Peer,
    /// Built with another MPI, and run on Halyard.
    Swapped,
}

impl Case {
    pub fn run(&self, variant: Variant, ranks: usize) {
        let mpi = match variant {
            Variant::StandardAbi => Mpi::standard_abi(),
            Variant::OpenMpi(version) => crate::open_mpi::compiling_for(version),
            _ => Mpi::under_test(),
        };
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
        job = job.args((variant == Variant::Swapped).then_some("--swap-in")).args(self.mpiexec);
        if std::env::var_os("MPI_TEST_VALGRIND").is_some() {
            job = job.args(VALGRIND).limit(Duration::from_secs(20 * self.seconds.unwrap_or(120)));
        }
        let wrapper = (variant == Variant::NoCma).then(|| mpi.compile("probes/nocma.c"));
        let program = self.build(if variant == Variant::Swapped { Mpi::built_with() } else { mpi });
        let outcome = job.args(wrapper).arg(program).run();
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

    fn build(&self, mpi: &Mpi) -> PathBuf {
        let object = self.c_part.map(|source| mpi.compile_with(source, &["-c"]));
        let mut flags = self.cflags.to_vec();
        flags.extend(self.binding);
        flags
            .extend(object.as_ref().map(|path| path.to_str().expect("the target directory's name is UTF-8")));
        mpi.compile_with(self.source, &flags)
    }
}
