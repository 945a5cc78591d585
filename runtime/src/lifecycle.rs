//! Whether MPI is running: from `MPI_Init` to `MPI_Finalize`, and while any session is open.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::{Comm, Error, error, locked};

/// The predefined communicators.
#[derive(Clone)]
pub struct World {
    /// `MPI_COMM_WORLD`.
    pub everyone: Arc<Comm>,
    /// `MPI_COMM_SELF`.
    pub myself: Arc<Comm>,
}

static RUNNING: AtomicBool = AtomicBool::new(false);
static WORLD: Mutex<Option<World>> = Mutex::new(None);

/// Whether calls that need MPI may be made.
#[inline(always)]
pub fn is_running() -> bool {
    RUNNING.load(Relaxed)
}

/// The error for a call that is made while MPI is not running.
#[cold]
#[inline(never)]
pub fn not_running() -> Error {
    error!(Other, "called before MPI_Init or MPI_Session_init")
}

/// The predefined communicators, between `MPI_Init` and `MPI_Finalize`.
pub fn world() -> Option<World> {
    locked(&WORLD).clone()
}

/// This process's rank in its job, for messages.
pub fn rank() -> Option<u32> {
    world().map(|world| world.everyone.rank().0)
}

/// Prints `message` and ends the job with `code`.
pub fn abort(code: i32, message: &str) -> ! {
    eprintln!("{message}");
    std::process::exit(code)
}
