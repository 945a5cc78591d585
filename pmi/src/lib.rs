//! The protocol between ranks and their launcher: how a process learns its rank and finds its peers.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows nothing of MPI's objects or of transports.
//!
//! | Module | Job |
//! |---|---|
//! | `client` | A rank's side, the same under every launcher |
//! | `abort` | Ending a process, whatever its threads hold |
//! | [`mod@wire`] | PMI-1's lines |
//! | [`mapping`] | Which ranks share a host |
//! | [`spawn`] | The request to start more processes |
//! | [`watch`] | What Halyard's launcher asks and tells ranks, to explain a job |
//! | [`codec`] | Structs and enums as bytes |

mod abort;
mod client;
pub mod codec;
pub mod mapping;
pub mod spawn;
pub mod watch;
pub mod wire;

use std::fmt;

pub use abort::{abort, exit_status};
pub use client::{Barrier, Client, Placement, Watcher};

/// What went wrong with the launcher, in words for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    fn new(message: impl Into<String>) -> Error {
        Error(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The result of talking to the launcher.
pub type Result<T> = std::result::Result<T, Error>;
