//! Who takes part in a collective, and how they are spread over hosts.

use std::collections::HashMap;
use std::ops::Range;

use halyard_btl::PeerId;
use halyard_pml::ContextId;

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

/// The most ranks in one cell. Work inside a cell may be linear in its size, so a fuller host is split.
pub(crate) const MAX_CELL: usize = 64;

/// How the local group falls into *cells*, which are ranks on one host.
pub(crate) enum Layout {
    OneCell,
    /// No two ranks share a host.
    Apart,
    Cells(Box<Cells>),
}

impl Layout {
    pub fn of(members: &dyn Members) -> Self {
        let size = members.size();
        if size <= MAX_CELL && (1..size).all(|rank| members.host(rank) == members.host(0)) {
            return Self::OneCell;
        }
        let mut cells: Vec<Vec<u32>> = Vec::new();
        let mut filling = HashMap::new();
        for rank in 0..size {
            let cell = filling.entry(members.host(rank)).or_insert(cells.len());
            if cells.get(*cell).is_none_or(|ranks| ranks.len() == MAX_CELL) {
                *cell = cells.len();
                cells.push(Vec::new());
            }
            cells[*cell].push(rank as u32);
        }
        if cells.len() == size {
            Self::Apart
        } else {
            Self::Cells(Box::new(Cells::new(&cells, members.rank())))
        }
    }

    pub fn cells(&self) -> Option<&Cells> {
        match self {
            Self::Cells(cells) => Some(cells),
            Self::OneCell | Self::Apart => None,
        }
    }
}

/// Several cells, at least one of them shared. A cell's lowest rank is its leader.
pub(crate) struct Cells {
    /// All ranks, cell by cell.
    order: Vec<u32>,
    /// Where each rank is in `order`.
    places: Vec<u32>,
    /// Where each cell starts in `order`, and where the last ends.
    starts: Vec<u32>,
    leaders: Vec<u32>,
    rank: usize,
    /// Whether every cell is a run of consecutive ranks.
    pub in_rank_order: bool,
}

/// An operation split into a part within the caller's cell and a part between cells.
pub(crate) struct Levels<'a> {
    pub cell: Team<'a>,
    /// The index in `cell` of the rank that speaks for it: the root if it is there, else the leader.
    pub speaker: usize,
    /// Each cell's speaker, if the caller is one.
    pub speakers: Option<Team<'a>>,
    /// The root's index in `speakers`.
    pub root: usize,
}

impl Cells {
    fn new(cells: &[Vec<u32>], rank: usize) -> Self {
        let order = cells.concat();
        let mut places = vec![0; order.len()];
        for (place, &rank) in (0..).zip(&order) {
            places[rank as usize] = place;
        }
        let leaders: Vec<u32> = cells.iter().map(|cell| cell[0]).collect();
        let starts =
            leaders.iter().map(|&leader| places[leader as usize]).chain([order.len() as u32]).collect();
        Self { in_rank_order: order.is_sorted(), order, places, starts, leaders, rank }
    }

    /// All ranks with those of a cell side by side, so that rings and trees seldom leave a host.
    pub fn by_host(&self) -> Team<'_> {
        Team::listed(&self.order, self.place(self.rank))
    }

    /// The index of `rank` in [`by_host`](Self::by_host).
    pub fn place(&self, rank: usize) -> usize {
        self.places[rank] as usize
    }

    /// The indices in [`by_host`](Self::by_host) of these cells' ranks.
    pub fn span(&self, cells: Range<usize>) -> Range<usize> {
        self.starts[cells.start] as usize..self.starts[cells.end] as usize
    }

    fn cell_of(&self, rank: usize) -> usize {
        self.starts.partition_point(|&start| start <= self.places[rank]) - 1
    }

    pub fn levels(&self, root: usize) -> Levels<'_> {
        let (own, roots) = (self.cell_of(self.rank), self.cell_of(root));
        let span = self.span(own..own + 1);
        let cell = Team::listed(&self.order[span.clone()], self.place(self.rank) - span.start);
        let speaker = if own == roots { self.place(root) - span.start } else { 0 };
        let speakers = Team { stand_in: Some((roots, root)), ..Team::listed(&self.leaders, own) };
        Levels { cell, speaker, speakers: (cell.me == speaker).then_some(speakers), root: roots }
    }
}
