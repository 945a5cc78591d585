//! The released mpi4py wheel, under the tests of its source package. It holds a build for each interface.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use halyard_harness::{Job, repository};

use super::Runner;
use crate::Result;
use crate::mpi4py::{self, SOURCE};
use crate::setup::{Interface, Setup};

const SUITE: &str = "mpi4py 4.1.2 suite";

pub fn run(runner: &mut Runner, interface: Interface) -> Result {
    let home = mpi4py::home()?;
    for ranks in [1, 2, 3] {
        suite(runner, interface, &home, ranks)?;
    }
    // One rank spawns its workers; three share the roles among themselves.
    for (ranks, module) in [(1, &[][..]), (3, &["-m", "mpi4py.futures"])] {
        let job = python(&runner.setup, interface, &home, ranks)?
            .args(module)
            .arg(repository().join("mpi-tests/outside/pool.py"));
        let (row, label) =
            (named("MPIPoolExecutor", interface), named(&format!("pool -n {ranks}"), interface));
        runner.check_watching(&row, &label, job, |outcome, _| outcome.stdout == "ok\n")?;
    }
    Ok(())
}

/// Tells the rows and runs of the build for Open MPI from the others.
fn named(name: &str, interface: Interface) -> String {
    format!("{name}{}", if interface == Interface::OpenMpi { " for Open MPI" } else { "" })
}

fn python(setup: &Setup, interface: Interface, home: &Path, ranks: usize) -> Result<Job> {
    Ok(mpi4py::python(setup.mpiexec_for_spawning(ranks), setup, interface, home)?
        // Without this MPICH takes hours once ranks outnumber cores.
        .env("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1"))
}

fn suite(runner: &mut Runner, interface: Interface, home: &Path, ranks: usize) -> Result {
    let (row, label) = (named(SUITE, interface), named(&format!("mpi4py -n {ranks}"), interface));
    if !runner.wants(&label) {
        return Ok(());
    }
    let job = python(&runner.setup, interface, home, ranks)?
        .args([repository().join("mpi-tests/outside/mpi4py_suite.py"), home.join(SOURCE).join("test")])
        // The workers that some tests spawn import those tests.
        .env("PYTHONPATH", home.join(SOURCE).join("test"))
        .limit(Duration::from_secs(3600));
    let mut report = String::new();
    runner.check_watching(&row, &label, job, |outcome, _| {
        report.clone_from(&outcome.stdout);
        let verdicts = Verdicts::read(&report);
        verdicts.count("passed") > 0 && verdicts.count("failed") == 0
    })?;

    // Each MPI's verdicts are kept, so that MPICH need be run only once.
    let record =
        |name: &str, interface: Interface| home.join(format!("{name}-{ranks}-for-{}.tsv", interface.peer()));
    fs::write(record(&runner.setup.name, interface), &report)?;
    let mpich_report = fs::read_to_string(record("mpich", Interface::Mpich)).unwrap_or_default();
    let (ours, mpich) = (Verdicts::read(&report), Verdicts::read(&mpich_report));
    let notes = &mut runner.row(&row).notes;
    if mpich.0.is_empty() {
        notes.push(format!(
            "-n {ranks}: {} (for MPICH's counts, run `--peer mpich mpi4py` once)",
            ours.summary()
        ));
    } else {
        notes.push(format!("-n {ranks}: {}; MPICH: {}", ours.summary(), mpich.summary()));
        let mut extra_skips = BTreeMap::<_, usize>::new();
        for (test, reason) in ours.with("skipped") {
            if mpich.0.get(test).is_some_and(|(verdict, _)| *verdict != "skipped") {
                *extra_skips.entry((test.split('.').next().unwrap_or(test), reason)).or_default() += 1;
            }
        }
        notes.extend(
            extra_skips.iter().map(|((file, why), count)| format!("  {count} more skipped in {file}: {why}")),
        );
    }
    notes.extend(ours.with("failed").map(|(test, reason)| format!("  {test} failed: {reason}")));
    Ok(())
}

/// Each test's verdict and its reason, as `mpi4py_suite.py` prints them.
struct Verdicts<'a>(BTreeMap<&'a str, (&'a str, &'a str)>);

impl<'a> Verdicts<'a> {
    fn read(report: &'a str) -> Self {
        let entry = |line: &'a str| match line.split('\t').collect::<Vec<_>>()[..] {
            [verdict, test, reason] => Some((test, (verdict, reason))),
            _ => None,
        };
        Verdicts(report.lines().filter_map(entry).collect())
    }

    fn with(&self, wanted: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0
            .iter()
            .filter(move |(_, (verdict, _))| *verdict == wanted)
            .map(|(test, (_, reason))| (*test, *reason))
    }

    fn count(&self, verdict: &'a str) -> usize {
        self.with(verdict).count()
    }

    fn summary(&self) -> String {
        ["passed", "failed", "skipped"].map(|verdict| format!("{} {verdict}", self.count(verdict))).join(", ")
    }
}
