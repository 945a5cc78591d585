//! The progress engine: the state that communication changes, behind one lock.
//!
//! [`Engine`] holds the PML and the services above it: buffered sends, recovery, the watchdog and the windows. Each
//! service is a type of its own that is given the PML. The engine only decides when it runs.
//!
//! | Module | Job |
//! |---|---|
//! | `guard` | The lock |
//! | `progress` | One round of progress, and the calls to the services |
//! | `operations` | The requests that take more than one transfer |
//! | `spin` | Whether ranks share cores, and the lock-free first stage of a wait |
//! | `wait` | Waiting: spinning, then yielding, then sleeping |
//! | `bell` | Waking the thread that sleeps |

pub(crate) mod bell;
mod guard;
mod operations;
mod progress;
mod spin;
mod wait;

pub use guard::{Guard, is_threaded, lock};
pub(crate) use guard::{install, is_interrupted, share_between_threads};
use halyard_btl::Capabilities;
use halyard_pml::Pml;
pub(crate) use operations::Operations;
pub(crate) use spin::set_oversubscribed;
pub use spin::{is_oversubscribed, spin_until};
pub use wait::{poll, wait_until};

use crate::p2p::SendBuffers;
use crate::recovery::Recovery;
use crate::watch::Watchdog;
use crate::window::Windows;

/// Everything that the lock protects.
pub struct Engine {
    /// The point-to-point layer.
    pub pml: Pml,
    pub(crate) operations: Operations,
    pub(crate) send_buffers: SendBuffers,
    pub(crate) collectives: crate::collective::Shared,
    pub(crate) watchdog: Watchdog,
    pub(crate) recovery: Recovery,
    pub(crate) windows: Windows,
    pub(crate) file_waits: crate::file::Waits,
    /// Whether each send needs a closer look: in strict mode, for statistics, or after a revocation.
    pub(crate) checks_sends: bool,
    /// Whether there may be a window, or an operation that progress has to advance.
    pub(crate) has_chores: bool,
    /// Whether a thread sleeps on the transports' descriptors, or is about to.
    has_sleeper: bool,
    /// How many calls of [`Guard::poll`] have moved nothing.
    idle_polls: u32,
    lull: wait::Lull,
}

impl Engine {
    pub(crate) fn new(pml: Pml, watchdog: Watchdog, checks_sends: bool) -> Self {
        Self {
            pml,
            operations: Operations::default(),
            send_buffers: SendBuffers::default(),
            collectives: Default::default(),
            watchdog,
            recovery: Recovery::default(),
            windows: Windows::default(),
            file_waits: Default::default(),
            checks_sends,
            has_chores: false,
            has_sleeper: false,
            idle_polls: 0,
            lull: Default::default(),
        }
    }

    /// Whether this rank reaches the others of its host through shared memory.
    pub(crate) fn shares_memory(&self) -> bool {
        self.pml.modules().any(|(_, limits)| limits.capabilities.contains(Capabilities::SHARED_MEMORY))
    }

    /// Has the sleeping thread, if there is one, check again what it waits for.
    #[inline]
    fn wake_sleeper(&self) {
        if self.has_sleeper {
            bell::ring();
        }
    }
}
