//! What requests need to know of the freed communicators that they outlive.
//!
//! A send or receive holds no reference to its communicator, since that would cost every message.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::{Comm, Lineage, find};
use crate::session::SessionId;
use crate::{ContextId, Errhandler, engine, locked};

/// How many communicators are freed between two looks at all requests.
const BATCH: usize = 64;

#[derive(Clone)]
struct Remains {
    handler: Arc<Errhandler>,
    session: Option<SessionId>,
}

struct Freed {
    remains: BTreeMap<ContextId, Remains>,
    /// How many the last look kept.
    kept: usize,
}

static FREED: Mutex<Freed> = Mutex::new(Freed { remains: BTreeMap::new(), kept: 0 });

/// Keeps the handler and the session of `comm` for as long as a request may need them.
pub(super) fn remember(comm: &Comm) {
    let Freed { remains, kept } = &mut *locked(&FREED);
    if remains.len() >= 2 * *kept + BATCH {
        let used = used_contexts();
        remains.retain(|&context, _| used.contains(&context) || find(context).is_some());
        *kept = remains.len();
    }
    remains
        .insert(comm.context(), Remains { handler: comm.errhandler.get(), session: comm.group().session() });
}

fn used_contexts() -> BTreeSet<ContextId> {
    let pml = &engine::lock().pml;
    pml.outstanding().chain(pml.unfinished()).map(|it| Lineage(it.pattern.context().0).context()).collect()
}

fn remains_of(context: ContextId) -> Option<Remains> {
    locked(&FREED).remains.get(&Lineage(context.0).context()).cloned()
}

/// The handler of the freed communicator that a request's `context` belongs to.
pub fn handler_of_freed(context: ContextId) -> Option<Arc<Errhandler>> {
    remains_of(context).map(|it| it.handler)
}

/// The session of the communicator, freed or not, that a request's `context` belongs to.
pub(crate) fn session_of(context: ContextId) -> Option<SessionId> {
    find(context).map_or_else(|| remains_of(context)?.session, |comm| comm.group().session())
}
