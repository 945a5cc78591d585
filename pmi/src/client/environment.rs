//! The variables by which a process finds its launcher.
//!
//! A rank's children inherit them, but the place in the job is taken. So a rank overwrites them once it has joined,
//! and an MPI program that it runs is a job of its own.

use std::env;

use crate::{Error, Result};

pub(super) const PMI_FD: &str = "PMI_FD";
pub(super) const PMI_PORT: &str = "PMI_PORT";
pub(super) const PMIX_NAMESPACE: &str = "PMIX_NAMESPACE";
const ADDRESSES: [&str; 3] = [PMI_FD, PMI_PORT, PMIX_NAMESPACE];
/// Followed by the rank's pid.
const TAKEN: &str = "taken-by-";

pub(super) fn number(name: &str) -> Option<u32> {
    env::var(name).ok()?.parse().ok()
}

/// The variable `name`, unless a rank has taken it.
pub(super) fn address(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.starts_with(TAKEN))
}

pub(super) fn take_addresses() {
    ADDRESSES.iter().for_each(|name| replace(name, &format!("{TAKEN}{}", std::process::id())));
}

/// Changes a variable if it is set.
pub(super) fn replace(name: &str, value: &str) {
    if env::var_os(name).is_some() {
        // SAFETY: for a variable that exists, the GNU C library stores one pointer and frees nothing, so a thread
        // that reads the environment meanwhile sees the old value or the new.
        unsafe { env::set_var(name, value) };
    }
}

/// Fails if a process that found no launcher is one of a job's ranks all the same. Without this check, each would
/// run as rank 0 of its own job.
pub(super) fn check_is_alone() -> Result<()> {
    const OURS: &str = "start the program with Halyard's mpiexec";
    const OPEN_MPI_SIZE: &str = "OMPI_COMM_WORLD_SIZE";
    const SIGNS: [(&str, &str, &str); 6] = [
        (OPEN_MPI_SIZE, "Open MPI's launcher", OURS),
        ("MV2_COMM_WORLD_SIZE", "MVAPICH's mpirun_rsh", OURS),
        ("JSM_NAMESPACE_SIZE", "jsrun", OURS),
        ("PALS_LOCAL_SIZE", "PALS", OURS),
        ("SLURM_STEP_NUM_TASKS", "srun", "use `srun --mpi=pmi2`"),
        ("PMI_SIZE", "a launcher", OURS),
    ];
    let taker = |name: &&str| env::var(name).ok()?.strip_prefix(TAKEN)?.parse::<u32>().ok();
    match ADDRESSES.iter().find_map(taker) {
        Some(pid) if pid == std::process::id() => {
            return Err(Error::new(
                "this rank has started MPI before, and then called exec; run one program after the other from a script",
            ));
        }
        Some(_) => return Ok(()),
        None => {}
    }
    // Halyard's launcher sets Open MPI's variable too, but not this one.
    let is_open_mpi = env::var_os("OMPI_NUM_APP_CTX").is_some();
    for (variable, launcher, remedy) in
        SIGNS.into_iter().filter(|sign| is_open_mpi || sign.0 != OPEN_MPI_SIZE)
    {
        if let Some(size @ 2..) = number(variable) {
            return Err(Error::new(format!(
                "this process was started by {launcher} ({variable}={size}) with neither PMI-1 nor PMIx, \
                 so it cannot find the other ranks; {remedy}"
            )));
        }
    }
    Ok(())
}
