//! The two locks that each member of a window has.
//!
//! Origins take them with atomics alone, so neither needs the target to be in MPI. Each records who holds it,
//! so a rank that dies blocks nobody.
//!
//! A network card's atomics may not be atomic against a processor's. The lock then has two *domains*, each with
//! words of its own. A rank changes only the words of its domain, and reads those of both.
//!
//! | Module | Job |
//! |---|---|
//! | `rw` | The window lock: the fair reader-writer lock of `MPI_Win_lock` |
//! | `mutex` | The accumulate lock, which makes accumulates atomic |
//! | `memory` | How a rank reaches a lock's words |
//! | `models` | Loom's check of both locks |

mod memory;
#[cfg(all(test, loom))]
mod models;
mod mutex;
mod rw;
#[cfg(all(test, not(loom)))]
mod tests;

pub(crate) use memory::{LockMemory, Word, apply, read};
pub use mutex::AccumulateGuard;
pub(crate) use mutex::{Mutex, MutexWords};
pub use rw::LockKind;
pub(crate) use rw::RwLock;
