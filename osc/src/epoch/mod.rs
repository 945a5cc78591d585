//! Epochs: when an origin may access which target, and when its operations are complete.
//!
//! | Module | Job |
//! |---|---|
//! | `active` | Active target: fence, and post, start, complete and wait |
//! | `passive` | Passive target: lock, unlock and flush |
//! | `access` | What both share: opening an epoch lazily, and completing operations |
//! | `notify` | The empty messages of post and complete |

mod access;
mod active;
mod notify;
mod passive;

pub use passive::Assertion;
