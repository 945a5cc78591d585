//! Starts this process as a job of one.

use std::sync::{Arc, OnceLock};

use halyard_btl::{Directory, HostId, ProcessName, Secret};

use crate::{PeerId, Result};

/// How many threads may call MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

/// This process's place in its job.
pub struct Process {
    /// Its peers.
    pub directory: Arc<Directory>,
}

impl Process {
    /// The number of the host of `peer`.
    pub fn host_of(&self, _peer: PeerId) -> u32 {
        0
    }
}

/// Starts MPI.
pub fn start(_: ThreadLevel) -> Result<&'static Process> {
    static PROCESS: OnceLock<Process> = OnceLock::new();
    let (me, secret) = (ProcessName { job: 0, rank: 0 }, Secret::random()?);
    let alone = |_| Err(halyard_btl::Error::new("a job of one has no peers"));
    Ok(PROCESS.get_or_init(|| Process { directory: Directory::new(me, 1, HostId::here(), secret, alone) }))
}

/// Ends MPI.
pub fn finish() -> Result {
    Ok(())
}

/// Prints `message` and ends the job with `code`.
pub fn abort(code: i32, message: &str) -> ! {
    eprintln!("{message}");
    std::process::exit(code)
}
