//! One-sided communication: windows, their epochs, and the operations on them.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows no handle or communicator, owns no global, and reaches the PML only
//! through a [`Driver`].
//!
//! A target is *mapped* if its memory is in the origin's address space. Operations on it are loads and
//! stores; those on any other target are the PML's puts, gets and atomics. None needs the target's help.
//!
//! | Module | Job |
//! |---|---|
//! | `window`, `create` | What a window holds, and how its members set it up |
//! | `control`, `region` | Each member's block of locks and flags; memory as peers name it |
//! | `place`, `dynamic` | Checking where an operation goes; attached memory |
//! | `transfer`, `accumulate` | Put and get; the atomic operations |
//! | `traffic`, `bounce` | What is in flight to a target; buffers that cannot be registered |
//! | `errand`, `dispatch` | Work that a target does for an origin if it happens to be in MPI; how it finds its window |
//! | `epoch` | Fence, post and start, lock and flush |
//! | `lock` | The algorithms of `MPI_Win_lock`, and of the lock that makes accumulates atomic |
//! | `memory` | Memory that windows can map, and what a fork makes of it |
//! | `driver`, `error` | What the caller provides, and what can go wrong |

mod accumulate;
mod bounce;
mod control;
mod create;
mod dispatch;
mod driver;
mod dynamic;
mod epoch;
mod errand;
mod error;
mod lock;
mod memory;
mod place;
mod region;
#[cfg(test)]
mod tests;
mod traffic;
mod transfer;
mod window;

pub use accumulate::{Action, Change, Hold};
pub use create::{Flavor, Memory};
pub use dispatch::Dispatcher;
pub use driver::{Driver, Team};
pub use epoch::Assertion;
pub use error::{Error, Fault};
pub use lock::LockKind;
pub use memory::{Heap, Mappable, PeerBlock, PeerHeaps, snapshot};
pub use place::Place;
pub use traffic::Ticket;
pub use window::{Part, Window};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. A panic ends the job, so poison means nothing here.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
