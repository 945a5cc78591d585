//! What a rank does so that its job can be explained. All of it happens in waits that have become long, in
//! keep-alive rounds, or when the user has asked.
//!
//! | Module | Job |
//! |---|---|
//! | `vigil` | Telling the launcher of a stall, and answering its surveys |
//! | `snapshot` | What this rank waits for, and what else might end the wait |
//! | `sentry` | Answering for a thread that a file system holds |
//! | `stats` | The figures of `mpiexec --stats` |
//! | `leftovers` | What strict mode lists at the end |

mod leftovers;
mod sentry;
mod snapshot;
pub mod stats;
mod vigil;

pub(crate) use leftovers::{STRAGGLERS, list_leftovers};
pub(crate) use sentry::Visit;
pub(crate) use vigil::{Awaited, Vigil, Waiter};
