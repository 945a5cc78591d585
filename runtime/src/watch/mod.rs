//! What a rank does so that its job can be explained. All of it happens in waits that have become long, in
//! keep-alive rounds, or when the user has asked.
//!
//! | Module | Job |
//! |---|---|
//! | `waiter` | One thread's wait |
//! | `snapshot` | The queue dump: what this rank waits for, and what else might end the wait |
//! | `watchdog` | Telling the launcher of a stall, and answering its surveys |
//! | `file_calls` | Answering for a thread that is blocked in a file system |
//! | `stats` | The figures of `mpiexec --stats` |
//! | `leftovers` | What strict mode lists at the end |

mod file_calls;
mod leftovers;
mod snapshot;
pub mod stats;
mod waiter;
mod watchdog;

pub(crate) use file_calls::BlockingFileCall;
pub(crate) use leftovers::{STRAGGLERS, list_leftovers};
pub(crate) use snapshot::Queues;
pub(crate) use waiter::{Awaited, Waiter};
pub(crate) use watchdog::Watchdog;
