//! Carrying on after a process has failed: the calls of ULFM.
//!
//! Revocations and decisions spread alike. Their origin tells every member, and each member that has heard
//! remembers from whom. Only if that one then fails does the member pass the news on, so the usual cost is
//! one message for each member.
//!
//! | Module | Job |
//! |---|---|
//! | `failures` | Which members have failed, and what that means for wildcard receives |
//! | `revocation` | Calling off everything on a communicator |
//! | `agreement` | One decision among the survivors |
//! | `deciding` | Agreeing and shrinking by such a decision |

mod agreement;
mod deciding;
mod failures;
mod revocation;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, AtomicUsize};

pub(crate) use revocation::{is_revoked, revoked};

use crate::engine::Engine;
use crate::{ContextId, PeerId};

/// One communicator's part.
#[derive(Default)]
pub(crate) struct State {
    /// How many of the process's failures the program has acknowledged here.
    acknowledged: AtomicUsize,
    /// How many agreements have begun, and how many have ended.
    begun: AtomicU32,
    concluded: AtomicU32,
}

/// The process's part, which lives in the engine.
#[derive(Default)]
pub(crate) struct Recovery {
    /// Who told of each revocation, until that one fails or the communicator is freed.
    informants: Vec<(PeerId, ContextId)>,
    /// The latest decision on each of the communicators that agreed most recently.
    decisions: VecDeque<agreement::Decided>,
    outbox: agreement::Outbox,
}

impl Engine {
    /// Acts on revocations and failures that have become known. True if waits may have ended.
    pub(crate) fn recover(&mut self) -> bool {
        self.relay_decisions();
        self.spread_revocations()
    }
}
