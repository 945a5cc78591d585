//! What freed communicators leave behind: requests that need to know of them, and unreceived messages.
//!
//! A send or receive holds no reference to its communicator, since that would cost every message.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use halyard_pml::Pml;

use super::{Comm, Lineage, Plane, find};
use crate::session::SessionId;
use crate::{ContextId, Errhandler, engine, lifecycle, locked};

/// The fewest communicators that are freed between two sweeps.
const BATCH: usize = 64;
/// A message may arrive after its communicator is freed, or before it is made. It is known for the former
/// until at least this many more have been freed.
const REMEMBERED: usize = 1 << 13;

#[derive(Clone)]
struct Remains {
    handler: Arc<Errhandler>,
    session: Option<SessionId>,
}

struct Freed {
    remains: BTreeMap<ContextId, Remains>,
    /// The number of remains at which the next sweep is due.
    limit: usize,
    /// The latest contexts, and those before them.
    contexts: [BTreeSet<ContextId>; 2],
}

/// A thread that needs the engine's lock too takes that one first.
static FREED: Mutex<Freed> =
    Mutex::new(Freed { remains: BTreeMap::new(), limit: BATCH, contexts: [const { BTreeSet::new() }; 2] });

/// Keeps the handler and the session of `comm` for as long as a request may need them.
pub(super) fn remember(comm: &Comm) {
    let remains = Remains { handler: comm.errhandler.get(), session: comm.group().session() };
    let (mut engine, mut freed) = (engine::lock(), locked(&FREED));
    if freed.remains.len() >= freed.limit {
        freed.sweep(&mut engine.pml);
    }
    freed.remains.insert(comm.context(), remains);
    freed.contexts[0].insert(comm.context());
}

impl Freed {
    fn sweep(&mut self, pml: &mut Pml) {
        let mut looked_at = 0;
        let requests = pml.outstanding().chain(pml.unfinished()).inspect(|_| looked_at += 1);
        let used: BTreeSet<_> = requests.map(|it| Lineage(it.pattern.context().0).context()).collect();
        self.remains.retain(|&context, _| used.contains(&context) || find(context).is_some());
        // Strict mode lists such messages at the end.
        if !lifecycle::process().settings.strict {
            looked_at += pml.discard_unexpected(|context| self.is_dead(context));
        }
        // A long sweep is followed by a long pause, so that freeing costs the same however much else there is.
        self.limit = 2 * self.remains.len() + BATCH + looked_at / 16;
        if self.contexts[0].len() >= REMEMBERED {
            self.contexts[1] = std::mem::take(&mut self.contexts[0]);
        }
    }

    /// Whether no receive can ever be posted in `context` again.
    fn is_dead(&self, context: ContextId) -> bool {
        let comm = Lineage(context.0).context();
        (Plane::User.holds(context) || Plane::Collective.holds(context))
            && self.contexts.iter().any(|freed| freed.contains(&comm))
            && find(comm).is_none()
    }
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
