//! The constructors that begin by gathering every member's wish.

use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Comm, Lineage};
use crate::hardware::{self, RESOURCES};
use crate::{Group, PeerId, Result, lifecycle, session};

/// What `MPI_Comm_split_type` groups by.
#[derive(Clone, Copy)]
pub enum Locality<'a> {
    /// Nothing: this process wants no communicator.
    None,
    /// The resource at this position in [`RESOURCES`].
    Resource(usize),
    /// The largest resource that divides the communicator.
    Largest,
    /// The process set of this name.
    ProcessSet(&'a str),
}

/// The colour of a process that wants no communicator.
const ABSENT: u64 = u64::MAX;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Wish<Colour> {
    key: i32,
    colour: Colour,
}

/// The wishes of the local group, and of the remote group if there is one.
struct Wishes<'a, Colour> {
    comm: &'a Comm,
    lineage: Lineage,
    local: Vec<(PeerId, Wish<Colour>)>,
    remote: Vec<(PeerId, Wish<Colour>)>,
}

impl<'a, Colour: Copy + FromBytes + IntoBytes + Immutable> Wishes<'a, Colour> {
    fn gather(comm: &'a Comm, key: i32, colour: Colour) -> Result<Self> {
        let both_sides = comm.is_inter.then(|| comm.both_sides()).transpose()?;
        let everyone = both_sides.as_deref().unwrap_or(comm);
        let wishes = everyone.group.peers().zip(everyone.gather_from_all(Wish { key, colour })?);
        let (local, remote) = wishes.partition(|(peer, _)| comm.group.contains(*peer));
        Ok(Self { comm, lineage: comm.next_child(), local, remote })
    }

    /// The communicator of those who `belong`, ordered by key and then by rank.
    fn grant(&self, belongs: impl Fn(PeerId, Colour) -> bool) -> Result<Option<Arc<Comm>>> {
        let [group, remote] = [&self.local, &self.remote].map(|side| {
            let mut members: Vec<_> =
                side.iter().filter(|(peer, wish)| belongs(*peer, wish.colour)).collect();
            members.sort_by_key(|(_, wish)| wish.key);
            self.comm.group.derive(members.into_iter().map(|(peer, _)| *peer))
        });
        if self.comm.is_inter && remote.size() == 0 {
            return Ok(None);
        }
        let lineage =
            self.lineage.with_pair(self.lineage.with_group(&group), self.lineage.with_group(&remote));
        Comm::of_groups(lineage, group, self.comm.is_inter.then_some(remote), self.comm.errhandler.get())
    }
}

impl Comm {
    /// `MPI_Comm_split`.
    pub fn split(&self, colour: Option<u32>, key: i32) -> Result<Option<Arc<Self>>> {
        let mine = colour.map_or(ABSENT, u64::from);
        Wishes::gather(self, key, mine)?.grant(|_, colour| colour == mine && mine != ABSENT)
    }

    /// `MPI_Comm_create`.
    pub fn create(&self, group: &Group) -> Result<Option<Arc<Self>>> {
        self.require_members(group)?;
        if !self.is_inter {
            return self.child(group.clone());
        }
        let rank = group.rank_of(self.group.peer(self.rank));
        self.split(rank.map(|_| 0), rank.map_or(0, |rank| rank.0 as i32))
    }

    /// `MPI_Comm_split_type`. It also gives the position in [`RESOURCES`] of the resource that decided.
    pub fn split_by(&self, locality: Locality, key: i32) -> Result<(Option<Arc<Self>>, usize)> {
        let mut mine = [ABSENT; RESOURCES.len()];
        match locality {
            Locality::None => {}
            Locality::Resource(0) => mine[0] = 0,
            Locality::Resource(_) | Locality::Largest => {
                mine = hardware::bindings().map(|it| it.map_or(ABSENT, u64::from))
            }
            Locality::ProcessSet(name) => {
                mine[0] =
                    session::process_set(name).map_or(ABSENT, |set| Lineage::default().with_group(&set).0);
            }
        }
        let wishes = Wishes::gather(self, key, mine)?;
        let process = lifecycle::process();
        let here = process.host_of(process.directory.my_id());
        let shares = |level: usize, peer, theirs: [u64; RESOURCES.len()]| {
            let is_near = matches!(locality, Locality::ProcessSet(_)) || process.host_of(peer) == here;
            mine[level] != ABSENT && theirs[level] == mine[level] && is_near
        };
        let everyone = || wishes.local.iter().chain(&wishes.remote).map(|(peer, wish)| (*peer, wish.colour));
        let divides = |&level: &usize| {
            everyone().any(|(_, theirs)| theirs[level] != ABSENT)
                && !everyone().all(|(peer, theirs)| shares(level, peer, theirs))
        };
        let level = match locality {
            Locality::Resource(level) => Some(level),
            Locality::Largest => (0..RESOURCES.len()).find(divides),
            Locality::None | Locality::ProcessSet(_) => Some(0),
        };
        let comm = wishes.grant(|peer, theirs| level.is_some_and(|level| shares(level, peer, theirs)))?;
        Ok((comm, level.unwrap_or(0)))
    }

    /// `MPI_Intercomm_merge`: the side that is `high` comes last.
    pub fn merge(&self, high: bool) -> Result<Option<Arc<Self>>> {
        let remote = self.require_remote_group()?;
        let wishes = Wishes::gather(self, high.into(), ())?;
        let (ours, theirs) = (wishes.local[0].1.key, wishes.remote[0].1.key);
        let is_first = if ours == theirs { self.is_first_side() } else { ours < theirs };
        self.child(if is_first { self.group.union(remote) } else { remote.union(&self.group) })
    }

    /// An order of the two groups that both agree on.
    fn is_first_side(&self) -> bool {
        let leader =
            |group: &Group| group.peers().next().map(|peer| lifecycle::process().directory.name(peer));
        leader(&self.group) < leader(&self.peers)
    }

    /// An intracommunicator of both groups, which all their members must ask for. It takes no message.
    pub fn both_sides(&self) -> Result<Arc<Self>> {
        let (first, second) =
            if self.is_first_side() { (&self.group, &self.peers) } else { (&self.peers, &self.group) };
        Ok(self.child(first.union(second))?.expect("this process is in its own group"))
    }
}
