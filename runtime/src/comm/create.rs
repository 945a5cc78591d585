//! The constructors in which every member knows the groups.

use std::sync::Arc;

use super::{Comm, Lineage};
use crate::topology::Topology;
use crate::{Errhandler, Group, Result, ensure, error, lifecycle, recovery};

impl Lineage {
    /// Mixes in the members, by the names that all processes agree on.
    pub fn with_group(self, group: &Group) -> Self {
        let directory = &lifecycle::process().directory;
        let names = group.peers().map(|peer| directory.name(peer));
        names.fold(self, |lineage, name| lineage.with(name.job).with(name.rank.into()))
    }

    /// Mixes in two lineages, in either order alike.
    pub fn with_pair(self, one: Self, other: Self) -> Self {
        self.with(one.min(other).0).with(one.max(other).0)
    }
}

impl Comm {
    /// The communicator of `group` and perhaps `remote`, or `None` if this process is not in `group`.
    pub fn of_groups(
        lineage: Lineage,
        group: Group,
        remote: Option<Group>,
        errhandler: Arc<Errhandler>,
    ) -> Result<Option<Arc<Self>>> {
        let Some(rank) = group.rank_of(lifecycle::process().directory.my_id()) else { return Ok(None) };
        let shared = remote.as_ref().map_or(0, |remote| group.intersection(remote).size());
        ensure!(
            shared == 0,
            Group,
            "the groups of an intercommunicator must not overlap, but share {shared}"
        );
        Self::new(lineage.context(), rank, group, remote, errhandler).map(Some)
    }

    /// `MPI_Comm_dup`, but for the attributes.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let duplicate = self.sibling()?;
        if recovery::is_revoked(self.context) {
            return Err(recovery::revoked());
        }
        if let Some(topology) = self.topology.get() {
            duplicate.topology.get_or_init(|| topology.clone());
        }
        Ok(duplicate)
    }

    /// A child of `group`, which all members of this communicator ask for, each with its own group or none.
    pub(super) fn child(&self, group: Group) -> Result<Option<Arc<Self>>> {
        Self::of_groups(self.next_child().with_group(&group), group, None, self.errhandler.get())
    }

    pub(crate) fn shaped(&self, group: Group, topology: Topology) -> Result<Option<Arc<Self>>> {
        Ok(self.child(group)?.inspect(|child| _ = child.topology.set(Arc::new(topology))))
    }

    pub(super) fn require_members(&self, group: &Group) -> Result {
        ensure!(group.is_subset_of(&self.group), Group, "the group has processes from outside {self}");
        Ok(())
    }

    /// `MPI_Comm_create_group`: only the members of `group` take part.
    pub fn create_among(&self, group: &Group, tag: i32) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        self.require_members(group)?;
        ensure!(tag >= 0, Tag, "tag {tag} is negative");
        // The bit keeps this apart from the count in `next_child`.
        let lineage = Lineage(self.context.0).with(1 << 63 | tag as u64).with_group(group);
        Self::of_groups(lineage.made_unique(group)?, group.clone(), None, self.errhandler.get())
    }

    /// `MPI_Comm_create_from_group`.
    pub fn without_parent(tag: &str, group: &Group, errhandler: Arc<Errhandler>) -> Result<Arc<Self>> {
        errhandler.check_kind(crate::ObjectKind::Comm)?;
        let lineage = Lineage::default().with_text(tag).with_group(group).made_unique(group)?;
        let comm = Self::of_groups(lineage, group.clone(), None, errhandler)?;
        comm.ok_or_else(|| error!(Group, "the calling process is not in the group"))
    }
}
