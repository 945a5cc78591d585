//! The error handlers of freed communicators, for the requests that outlive them.
//!
//! A send or receive holds no reference to its communicator, since that would cost every message.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::{Comm, Lineage, find};
use crate::{ContextId, Errhandler, engine, locked};

/// How many communicators are freed between two looks at all requests.
const BATCH: usize = 64;

struct Freed {
    handlers: BTreeMap<ContextId, Arc<Errhandler>>,
    /// How many the last look kept.
    kept: usize,
}

static FREED: Mutex<Freed> = Mutex::new(Freed { handlers: BTreeMap::new(), kept: 0 });

/// Keeps the handler of `comm` for as long as a request may need it.
pub(super) fn remember(comm: &Comm) {
    let Freed { handlers, kept } = &mut *locked(&FREED);
    if handlers.len() >= 2 * *kept + BATCH {
        let used: BTreeSet<_> = engine::lock().pml.outstanding().map(|it| it.pattern.context()).collect();
        handlers.retain(|&context, _| used.contains(&context) || find(context).is_some());
        *kept = handlers.len();
    }
    handlers.insert(comm.context(), comm.errhandler.get());
}

/// The handler of the freed communicator that a request's `context` belongs to.
pub fn handler_of_freed(context: ContextId) -> Option<Arc<Errhandler>> {
    locked(&FREED).handlers.get(&Lineage(context.0).context()).cloned()
}
