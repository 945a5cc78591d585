//! Debian's HPC Challenge, which checks its own answers.

use std::fs;

use halyard_harness::Job;

use crate::Result;
use crate::environment::Environment;
use crate::setup::Setup;

/// The program reports only to a file, which goes with the job's directory. So rank 0 prints that.
const WRAPPER: &str = r#""$0" && if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then cat hpccoutf.txt; fi"#;

/// Every benchmark of it, sized for a matrix of this `order`.
pub fn job(setup: &Setup, ranks: usize, order: usize) -> Result<Job> {
    let debian = Environment::debian_open_mpi()?;
    let example = debian.prefix.join("share/doc/hpcc/examples/_hpccinf.txt");
    let example = fs::read_to_string(&example).map_err(|error| format!("{}: {error}", example.display()))?;
    let rows = (1..=ranks.isqrt()).rfind(|&rows| ranks.is_multiple_of(rows)).unwrap_or(1);
    let resized = |line: &str| match line.split_whitespace().nth(1) {
        Some("Ns") => format!("{order} Ns\n"),
        Some("Ps") => format!("{rows} Ps\n"),
        Some("Qs") => format!("{} Qs\n", ranks / rows),
        _ => format!("{line}\n"),
    };
    let job = debian.mpiexec(setup, ranks)?.args(["sh", "-c", WRAPPER]).arg(debian.prefix.join("bin/hpcc"));
    Ok(job.file("hpccinf.txt", example.lines().map(resized).collect::<String>()))
}

/// Whether one job of `ranks` passed every check.
///
/// RandomAccess may have one entry in a hundred wrong. On ranks that share cores it has a few, on Open MPI too.
pub fn is_right(output: &str, ranks: usize) -> bool {
    let value =
        |name| output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    let limits = [
        ("MPIRandomAccess_ErrorsFraction", 0.01),
        ("MPIRandomAccess_LCG_ErrorsFraction", 0.01),
        ("MPIFFT_maxErr", 1e-12),
    ];
    value("Success") == Some(1.0)
        && value("CommWorldProcs") == Some(ranks as f64)
        && limits.into_iter().all(|(name, limit)| value(name).is_some_and(|error| error <= limit))
        && !output.contains("FAILED")
}
