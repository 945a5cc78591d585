//! A node group: the members that share one segment, and where each has its memory and metadata in it.
//!
//! ```text
//! | each member's allocated memory, by rank | each member's metadata block, by rank |
//! ```

use halyard_btl::{Capabilities, PeerId};
use halyard_host::heap::PAGE;
use halyard_pml::Pml;
use hashbrown::{HashMap, HashSet};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::driver::Team;
use crate::error::{Result, ensure};
use crate::layout::{Layout, SPACING};
use crate::region::{MAX_MODULES, module_of};

/// What a member tells the others in the first allgather.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Needs {
    /// Bytes of the segment.
    pub size: u64,
    /// Zero to follow the last rank's memory without a gap.
    pub alignment: u64,
    pub host: u64,
    /// Whether it is willing to share a segment.
    pub shares: u64,
    /// Names the spare segment that it has. Zero if it has none.
    pub spare: u64,
}

/// The most members that one host has.
pub(super) fn most_on_one_host(needs: &[Needs]) -> usize {
    let mut members = HashMap::<u64, usize>::new();
    needs.iter().for_each(|it| *members.entry(it.host).or_default() += 1);
    members.into_values().max().unwrap_or(1)
}

/// The caller's node group. A member's *index* is its position in `ranks`, and the first is the leader.
pub(super) struct NodeGroup {
    pub ranks: Vec<usize>,
    /// Peers that stand for the BTL modules by which others reach the caller.
    pub routes: Vec<PeerId>,
    /// The offset of each member's allocated memory, and then that of the first metadata block.
    offsets: Vec<usize>,
    pub is_everyone: bool,
}

impl NodeGroup {
    pub fn new(team: &impl Team, needs: &[Needs]) -> Self {
        let me = team.rank();
        let is_on_host = |rank: usize| needs[rank].host == needs[me].host;
        let shares = |rank: usize| needs[rank].shares != 0;
        let is_member = |&rank: &usize| rank == me || (is_on_host(rank) && shares(rank) && shares(me));
        let ranks: Vec<_> = (0..needs.len()).filter(is_member).collect();

        let is_packed = needs.iter().all(|it| it.alignment == 0);
        let (mut offsets, mut end) = (Vec::new(), 0usize);
        let align = |end: usize, to| end.checked_next_multiple_of(to).unwrap_or(usize::MAX);
        for &rank in &ranks {
            let (size, alignment) = (needs[rank].size as usize, needs[rank].alignment as usize);
            let spacing = if size < PAGE { alignment.clamp(SPACING, PAGE) } else { PAGE };
            let start = if is_packed { end } else { align(end, spacing) };
            offsets.push(start);
            // Each process maps the segment elsewhere, so alignment past a page needs slack.
            end = start.saturating_add(size).saturating_add(alignment.saturating_sub(PAGE));
        }
        offsets.push(align(end, SPACING));

        // One peer stands for each other host. Those on this host may each use a different module.
        let mut hosts = HashSet::new();
        let others = (0..needs.len()).filter(|&rank| rank != me);
        let routes = others.filter(|&rank| is_on_host(rank) || hosts.insert(needs[rank].host));
        let routes = routes.map(|rank| team.peer(rank)).collect();
        Self { is_everyone: ranks.len() == needs.len(), ranks, routes, offsets }
    }

    /// Keeps one route for each module, and checks that they can do RDMA. True if the atomics of any are not
    /// coherent with the processor's.
    pub fn check_routes(&mut self, pml: &mut Pml) -> Result<bool> {
        let mut modules = HashSet::new();
        self.routes.retain(|&peer| modules.insert(module_of(pml, peer)));
        ensure!(
            self.routes.len() <= MAX_MODULES,
            Transport,
            "a window can span {MAX_MODULES} transports; set HALYARD_BTL"
        );
        let limits = self.routes.iter().filter_map(|&peer| pml.limits(peer));
        let common = limits.fold(Capabilities::all(), |common, it| common & it.capabilities);
        ensure!(
            common.contains(Capabilities::PUT | Capabilities::GET | Capabilities::ATOMIC),
            Transport,
            "the network has no atomic operations, which windows need; set HALYARD_BTL=self,shm,tcp"
        );
        Ok(!common.contains(Capabilities::COHERENT_ATOMIC))
    }

    pub fn index_of(&self, rank: usize) -> Option<usize> {
        self.ranks.binary_search(&rank).ok()
    }

    pub fn memory_offset(&self, index: usize) -> usize {
        self.offsets[index]
    }

    pub fn metadata_offset(&self, index: usize, layout: &Layout) -> usize {
        self.offsets[self.ranks.len()].saturating_add(index * layout.len)
    }

    pub fn segment_len(&self, layout: &Layout) -> usize {
        self.metadata_offset(self.ranks.len(), layout)
    }
}
