//! Communicators.
//!
//! | Module | Job |
//! |---|---|
//! | `context` | Context ids, and the communicator that owns each |
//! | `create` | Constructors in which every member knows the groups |
//! | `split` | Constructors that gather every member's wish |
//! | `bridge` | Intercommunicators between groups that do not know each other |
//! | `exchange` | The messages of constructors |
//! | `freed` | What freed communicators leave behind |
//! | `hints` | Info hints |

mod bridge;
mod context;
mod create;
pub(crate) mod exchange;
mod freed;
mod hints;
mod split;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub(crate) use context::all;
pub use context::{Lineage, Plane, find};
pub use freed::handler_of_freed;
pub(crate) use freed::session_of;
pub use hints::{Hint, Hints};
pub use split::Locality;

use crate::attribute::Attributes;
use crate::p2p::buffered::Owner;
use crate::topology::Topology;
use crate::{
    ContextId, Errhandler, ErrhandlerSlot, Error, ErrorClass, Group, Name, ObjectKind, PeerId, Rank, Result,
    Similarity, ensure, error,
};

/// A group, or two, and a context in which they talk.
pub struct Comm {
    context: ContextId,
    rank: Rank,
    /// Whom ranks address: `group` again, or the remote group.
    peers: Group,
    group: Group,
    is_inter: bool,
    children: AtomicU64,
    pub(crate) recovery: crate::recovery::State,
    topology: OnceLock<Arc<Topology>>,
    pub(crate) collective: crate::collective::State,
    /// The info hints in force.
    pub hints: Hints,
    /// The name for messages and tools.
    pub name: Name,
    /// What happens on an error.
    pub errhandler: ErrhandlerSlot,
    /// What the program has cached here.
    pub attributes: Attributes,
}

impl Comm {
    /// A communicator in which this process has `rank` in `group`. With `remote`, an intercommunicator.
    pub fn new(
        context: ContextId,
        rank: Rank,
        group: Group,
        remote: Option<Group>,
        errhandler: Arc<Errhandler>,
    ) -> Result<Arc<Self>> {
        let comm = context::register(context, || Self {
            context,
            rank,
            is_inter: remote.is_some(),
            peers: remote.unwrap_or_else(|| group.clone()),
            group,
            children: AtomicU64::new(0),
            recovery: Default::default(),
            topology: OnceLock::new(),
            collective: Default::default(),
            hints: Hints::default(),
            name: Name::default(),
            errhandler: ErrhandlerSlot::new(ObjectKind::Comm, errhandler),
            attributes: Attributes::default(),
        })?;
        if crate::recovery::is_revoked(context) {
            comm.revoke_collectives();
        }
        Ok(comm)
    }

    /// Another reference, to keep past the call.
    pub fn share(&self) -> Arc<Self> {
        find(self.context).expect("a borrowed communicator is alive")
    }

    /// This process's rank in the local group.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// The size of the local group.
    #[inline]
    pub fn size(&self) -> u32 {
        self.group.size()
    }

    /// How many ranks a message can name: the remote size on an intercommunicator.
    #[inline]
    pub fn peer_count(&self) -> u32 {
        self.peers.size()
    }

    /// The process that a message reaches at `rank`, which must be below [`peer_count`](Self::peer_count).
    #[inline]
    pub fn peer(&self, rank: Rank) -> PeerId {
        self.peers.peer(rank)
    }

    /// The context of the program's own messages.
    #[inline]
    pub fn context(&self) -> ContextId {
        self.context
    }

    /// The context of `plane`.
    #[inline]
    pub fn context_of(&self, plane: Plane) -> ContextId {
        ContextId(self.context.0 | plane as u64)
    }

    /// The local group.
    #[inline]
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// The remote group of an intercommunicator.
    #[inline]
    pub fn remote_group(&self) -> Option<&Group> {
        self.is_inter.then_some(&self.peers)
    }

    /// The local group, and then any remote one.
    pub(crate) fn members(&self) -> Vec<PeerId> {
        self.group.peers().chain(self.remote_group().into_iter().flat_map(Group::peers)).collect()
    }

    /// Whether it joins two groups.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.is_inter
    }

    /// Its topology.
    pub fn topology(&self) -> Option<&Topology> {
        self.topology.get().map(|topology| &**topology)
    }

    /// Refuses an intercommunicator.
    pub fn require_intra(&self) -> Result {
        ensure!(!self.is_inter, Comm, "the call needs an intracommunicator, and was given {self}");
        Ok(())
    }

    /// The remote group, or an error for an intracommunicator.
    pub fn require_remote_group(&self) -> Result<&Group> {
        self.remote_group()
            .ok_or_else(|| error!(Comm, "the call needs an intercommunicator, and was given {self}"))
    }

    /// `rank`, if a message can name it. `role` is its part in the call: "destination", "source" or "root".
    #[inline]
    pub fn check_rank(&self, rank: i32, role: &'static str) -> Result<Rank> {
        if (rank as u32) < self.peer_count() { Ok(Rank(rank as u32)) } else { Err(self.outside(rank, role)) }
    }

    #[cold]
    #[inline(never)]
    fn outside(&self, rank: i32, role: &str) -> Error {
        let class = if role == "root" { ErrorClass::Root } else { ErrorClass::Rank };
        let size = if self.is_inter { "remote size" } else { "size" };
        Error::new(class, format_args!("{role} {rank} is outside {self} ({size} {})", self.peer_count()))
    }

    /// The start of the next child's context id. Every member must ask once for each collective creation.
    pub fn next_child(&self) -> Lineage {
        Lineage(self.context.0).with(self.children.fetch_add(1, Relaxed))
    }

    /// A communicator with the same groups and error handler, and nothing else. It takes no message.
    pub fn sibling(&self) -> Result<Arc<Self>> {
        let (context, remote) = (self.next_child().context(), self.remote_group().cloned());
        Self::new(context, self.rank, self.group.clone(), remote, self.errhandler.get())
    }

    /// The program has freed it: waits for its buffered sends, and drops the registrations that it kept.
    pub fn retire(&self) -> Result {
        self.hints.clear();
        freed::remember(self);
        Owner::from(self).detach().map(drop)
    }

    /// How alike the communicators are.
    pub fn compare(&self, other: &Self) -> Similarity {
        if self.context == other.context {
            Similarity::Identical
        } else if self.is_inter != other.is_inter {
            Similarity::Unequal
        } else {
            self.group.compare(&other.group).max(self.peers.compare(&other.peers)).max(Similarity::Congruent)
        }
    }
}

impl fmt::Display for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.get().as_str() {
            "" if self.is_inter => f.write_str("an unnamed intercommunicator"),
            "" => f.write_str("an unnamed communicator"),
            name => f.write_str(name),
        }
    }
}

impl Drop for Comm {
    fn drop(&mut self) {
        context::unregister(self.context);
    }
}
