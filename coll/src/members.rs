//! Who takes part in a collective, and how they are spread over hosts.

use std::collections::HashMap;
use std::ops::Range;

use halyard_pml::{ContextId, PeerId};

use crate::choose::{Nodes, Topology};

/// The processes of a communicator, numbered as *members*: the local group, then any remote group.
pub trait Members {
    /// The caller's rank in the local group.
    fn rank(&self) -> usize;

    /// The size of the local group.
    fn size(&self) -> usize;

    /// The size of the remote group, or 0 if there is none.
    fn remote_size(&self) -> usize;

    /// The process that is `member`.
    fn peer(&self, member: usize) -> PeerId;

    /// A number that is equal for the ranks of one host. Every rank must see the same equalities.
    fn host(&self, rank: usize) -> u64;

    /// A context that only this communicator's collectives use.
    fn context(&self) -> ContextId;
}

/// The members that run one algorithm, numbered from 0.
#[derive(Clone, Copy)]
pub(crate) struct Team<'a> {
    pub me: usize,
    pub size: usize,
    /// The member at each index, unless they are the same.
    pub members: Option<&'a [u32]>,
    /// An index and the member that stands in for the listed one.
    pub stand_in: Option<(usize, usize)>,
}

impl<'a> Team<'a> {
    /// The local group in rank order.
    pub fn group(members: &dyn Members) -> Self {
        Self { me: members.rank(), size: members.size(), members: None, stand_in: None }
    }

    fn listed(members: &'a [u32], me: usize) -> Self {
        Self { me, size: members.len(), members: Some(members), stand_in: None }
    }

    pub fn member(&self, index: usize) -> usize {
        match self.stand_in {
            Some((at, member)) if at == index => member,
            _ => self.members.map_or(index, |members| members[index] as usize),
        }
    }

    /// The index `distance` after the caller's, around the ring.
    pub fn ahead(&self, distance: usize) -> usize {
        let index = self.me + distance;
        if index < self.size { index } else { index - self.size }
    }

    /// The index `distance` before the caller's, around the ring.
    pub fn behind(&self, distance: usize) -> usize {
        self.ahead(self.size - distance)
    }

    /// The powers of two below the team's size, rising.
    pub fn doublings(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.size.next_power_of_two().ilog2()).map(|bit| 1 << bit)
    }
}

/// The most ranks in one node group. Work inside one may be linear in its size, so a fuller host is split.
pub(crate) const MAX_NODE_GROUP: usize = 64;

/// How the local group falls into *node groups*, which are ranks on one host.
pub(crate) enum Layout {
    OneNode,
    /// No two ranks share a host.
    Apart,
    NodeGroups(Box<NodeGroups>),
}

impl Layout {
    pub fn of(members: &dyn Members) -> Self {
        let size = members.size();
        if size <= MAX_NODE_GROUP && (1..size).all(|rank| members.host(rank) == members.host(0)) {
            return Self::OneNode;
        }
        let mut groups: Vec<Vec<u32>> = Vec::new();
        let mut filling = HashMap::new();
        for rank in 0..size {
            let node = filling.entry(members.host(rank)).or_insert(groups.len());
            if groups.get(*node).is_none_or(|ranks| ranks.len() == MAX_NODE_GROUP) {
                *node = groups.len();
                groups.push(Vec::new());
            }
            groups[*node].push(rank as u32);
        }
        if groups.len() == size {
            Self::Apart
        } else {
            Self::NodeGroups(Box::new(NodeGroups::new(&groups, members.rank())))
        }
    }

    /// The caller's node group, unless it is alone there.
    pub fn node(&self, members: &dyn Members) -> Option<Team<'_>> {
        let node = match self {
            Self::OneNode => Team::group(members),
            Self::NodeGroups(groups) => groups.levels(0).node,
            Self::Apart => return None,
        };
        (node.size > 1).then_some(node)
    }

    pub fn node_groups(&self) -> Option<&NodeGroups> {
        match self {
            Self::NodeGroups(groups) => Some(groups),
            Self::OneNode | Self::Apart => None,
        }
    }
}

/// Several node groups, at least one of them shared.
pub(crate) struct NodeGroups {
    /// All ranks, group by group.
    order: Vec<u32>,
    /// Where each rank is in `order`.
    places: Vec<u32>,
    /// Where each node group starts in `order`, and where the last ends.
    starts: Vec<u32>,
    /// Each node group's lowest rank.
    lowest: Vec<u32>,
    rank: usize,
    /// Whether every node group is a run of consecutive ranks.
    pub in_rank_order: bool,
}

/// An operation split into a part within the caller's node group and a part between node groups.
pub(crate) struct Levels<'a> {
    pub node: Team<'a>,
    /// The index in `node` of its leader: the root if it is there, else the lowest rank.
    pub leader: usize,
    /// Each node group's leader, if the caller is one.
    pub leaders: Option<Team<'a>>,
    /// The root's index in `leaders`.
    pub root: usize,
}

impl NodeGroups {
    fn new(groups: &[Vec<u32>], rank: usize) -> Self {
        let order = groups.concat();
        let mut places = vec![0; order.len()];
        for (place, &rank) in (0..).zip(&order) {
            places[rank as usize] = place;
        }
        let lowest: Vec<u32> = groups.iter().map(|node| node[0]).collect();
        let starts = lowest.iter().map(|&rank| places[rank as usize]).chain([order.len() as u32]).collect();
        Self { in_rank_order: order.is_sorted(), order, places, starts, lowest, rank }
    }

    pub fn topology(&self) -> Topology {
        let nodes = if self.in_rank_order { Nodes::InRankOrder } else { Nodes::Interleaved };
        Topology { nodes, ..Topology::flat(self.order.len()) }
    }

    /// All ranks with those of a node group side by side, so that rings and trees seldom leave a host.
    pub fn by_host(&self) -> Team<'_> {
        Team::listed(&self.order, self.place(self.rank))
    }

    /// The index of `rank` in [`by_host`](Self::by_host).
    pub fn place(&self, rank: usize) -> usize {
        self.places[rank] as usize
    }

    /// The indices in [`by_host`](Self::by_host) of these node groups' ranks.
    pub fn span(&self, groups: Range<usize>) -> Range<usize> {
        self.starts[groups.start] as usize..self.starts[groups.end] as usize
    }

    fn group_of(&self, rank: usize) -> usize {
        self.starts.partition_point(|&start| start <= self.places[rank]) - 1
    }

    pub fn levels(&self, root: usize) -> Levels<'_> {
        let (own, roots) = (self.group_of(self.rank), self.group_of(root));
        let span = self.span(own..own + 1);
        let node = Team::listed(&self.order[span.clone()], self.place(self.rank) - span.start);
        let leader = if own == roots { self.place(root) - span.start } else { 0 };
        let leaders = Team { stand_in: Some((roots, root)), ..Team::listed(&self.lowest, own) };
        Levels { node, leader, leaders: (node.me == leader).then_some(leaders), root: roots }
    }
}
