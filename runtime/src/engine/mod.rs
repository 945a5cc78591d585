//! The state that communication changes, behind one lock.
//!
//! | Module | Job |
//! |---|---|
//! | `guard` | The lock |
//! | `spin` | Whether ranks share cores, and the lock-free first stage of a wait |
//! | `wait` | Spinning, yielding and sleeping |
//! | `bell` | Waking the thread that sleeps |

pub(crate) mod bell;
mod guard;
mod spin;
mod wait;

pub use guard::{Guard, is_threaded, lock};
pub(crate) use guard::{if_alone, install, is_interrupted, share_between_threads};
use halyard_pml::Pml;
pub(crate) use spin::set_oversubscribed;
pub use spin::{is_oversubscribed, spin_until};

use self::wait::Waiting;
use crate::p2p::SendBuffers;
use crate::recovery::Recovery;
use crate::request::Operations;
use crate::watch::Vigil;
use crate::window::Windows;

/// Everything that the lock protects.
pub struct Engine {
    /// The point-to-point layer.
    pub pml: Pml,
    pub(crate) operations: Operations,
    pub(crate) send_buffers: SendBuffers,
    pub(crate) collectives: crate::collective::Shared,
    pub(crate) vigil: Vigil,
    pub(crate) recovery: Recovery,
    /// Whether sends must keep off the shortest path: in strict mode, for statistics, or after a revocation.
    pub(crate) screens_sends: bool,
    pub(crate) windows: Windows,
    pub(crate) file_waits: crate::file::Waits,
    /// Whether there may be a window, or an operation that progress has to advance.
    pub(crate) has_chores: bool,
    waiting: Waiting,
}

impl Engine {
    pub(crate) fn new(pml: Pml, vigil: Vigil) -> Self {
        Self {
            pml,
            operations: Operations::default(),
            send_buffers: SendBuffers::default(),
            collectives: Default::default(),
            vigil,
            recovery: Recovery::default(),
            screens_sends: false,
            windows: Windows::default(),
            file_waits: Default::default(),
            has_chores: false,
            waiting: Waiting::default(),
        }
    }

    /// Whether this rank's transports reach its host through shared memory.
    pub(crate) fn shares_memory(&self) -> bool {
        self.pml.modules().any(|(name, _)| name == "shm")
    }
}

impl Guard {
    /// Moves everything that can move without waiting. True if anything did.
    ///
    /// The lock is let go while an operation calls back into the program.
    #[inline(always)]
    pub fn progress(&mut self) -> bool {
        let moved = self.pml.progress() | (self.pml.take_news() && self.heed_news());
        moved | (self.has_chores && self.do_chores())
    }

    #[cold]
    #[inline(never)]
    fn heed_news(&mut self) -> bool {
        self.review_operations();
        self.mind_launcher() | self.recover()
    }

    #[inline(never)]
    fn do_chores(&mut self) -> bool {
        let Engine { windows, pml, .. } = &mut **self;
        let served = windows.serve(pml);
        let advanced = self.advance_operations();
        self.has_chores = self.windows.count() > 0 || self.operations.has_driven();
        served | advanced
    }
}

/// Makes progress until `check` has a result. `check` runs under the lock, and before any progress.
#[inline(always)]
pub fn wait_until<T>(check: impl FnMut(&mut Engine) -> Option<T>) -> T {
    lock().wait_until(check)
}

/// Makes progress once, for a call that programs repeat in a loop.
#[inline]
pub fn poll() {
    lock().poll();
}
