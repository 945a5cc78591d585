//! How the members set a window up, in three rounds: wishes, segments and cards.
//!
//! Members that share memory form a *cell*. Its lowest rank makes one segment for all their control blocks
//! and allocated memory, so a member maps one segment however many they are. If any of them cannot, the rounds
//! begin again, and each is a cell of its own that the others reach through a transport.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use halyard_btl::{Capabilities, PeerId, SharedHandle};
use halyard_pml::Pml;
use hashbrown::{HashMap, HashSet};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::bounce::Bounce;
use crate::control::{Layout, SPACING};
use crate::error::{Result, ensure};
use crate::memory::{Mappable, PAGE, Segment};
use crate::region::{Exposure, ROUTES, Region, module_of};
use crate::window::Target;
use crate::{Driver, Error, Fault, PeerHeaps, Team, Window};

/// The address space that a window may take on one host for what errands fetch. Little of it is touched.
const ANSWER_ROOM: usize = 16 << 20;
/// Windows past this number get no shared segment, which leaves half of `vm.max_map_count` to the program.
const MAPPED_WINDOWS: usize = 32_000;

/// How a window was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Over the program's memory.
    Create,
    /// With memory of its own.
    Allocate,
    /// With memory that every member can load from and store to.
    Shared,
    /// With no memory until some is attached.
    Dynamic,
}

/// One member's share of a new window.
#[derive(Clone, Copy, Debug)]
pub enum Memory {
    /// The program's own.
    Given {
        /// Its first byte.
        base: *mut u8,
        /// How others can map it, if it is from a [`Heap`](crate::Heap).
        mappable: Option<Mappable>,
    },
    /// To be allocated at a multiple of this power of two.
    Allocated(usize),
    /// To be allocated for all to use: at a multiple of this power of two, or else right after the last rank's.
    Shared(Option<usize>),
    /// None.
    Dynamic,
}

impl Memory {
    fn flavor(&self) -> Flavor {
        match self {
            Self::Given { .. } => Flavor::Create,
            Self::Allocated(_) => Flavor::Allocate,
            Self::Shared(_) => Flavor::Shared,
            Self::Dynamic => Flavor::Dynamic,
        }
    }

    fn alignment(&self) -> Option<usize> {
        match *self {
            Self::Allocated(alignment) | Self::Shared(Some(alignment)) => Some(alignment),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Wish {
    /// Bytes of the segment.
    size: u64,
    /// Zero to follow the last rank's memory without a gap.
    alignment: u64,
    host: u64,
    /// Whether it wants to be in a cell with others.
    joins: u64,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Card {
    /// Zero, [`FAILED`] or [`UNMAPPED`].
    failure: u64,
    unit: u64,
    memory: Region,
    block: Region,
    /// Where the memory is in the cell's segment, or else in `heap`.
    offset: u64,
    /// All zero unless the memory is from a heap.
    heap: SharedHandle,
}

const FAILED: u64 = 1;
/// It could not make or map a segment that it was to share.
const UNMAPPED: u64 = 2;

/// What a member tells the others in the second round.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Offer {
    /// All zero unless it made a segment.
    segment: SharedHandle,
    is_incoherent: u64,
}

/// The caller's cell, and where each of its members has its things in the segment.
struct Cell {
    ranks: Vec<usize>,
    /// A peer for each module that leads to this member.
    routes: Vec<PeerId>,
    /// The offset of each member's allocated memory, and that of the first block.
    starts: Vec<usize>,
    is_everyone: bool,
}

impl Cell {
    fn new(team: &impl Team, wishes: &[Wish]) -> Self {
        let me = team.rank();
        let (is_local, joins) =
            (|rank: usize| wishes[rank].host == wishes[me].host, |rank: usize| wishes[rank].joins != 0);
        let is_near = |&rank: &usize| rank == me || (is_local(rank) && joins(rank) && joins(me));
        let ranks: Vec<_> = (0..wishes.len()).filter(is_near).collect();

        let is_packed = wishes.iter().all(|wish| wish.alignment == 0);
        let (mut starts, mut end) = (Vec::new(), 0usize);
        let align = |end: usize, to| end.checked_next_multiple_of(to).unwrap_or(usize::MAX);
        for &rank in &ranks {
            let (size, alignment) = (wishes[rank].size as usize, wishes[rank].alignment as usize);
            let spacing = if size < PAGE { alignment.clamp(SPACING, PAGE) } else { PAGE };
            let start = if is_packed { end } else { align(end, spacing) };
            starts.push(start);
            // Each process maps the segment elsewhere, so alignment past a page needs slack.
            end = start.saturating_add(size).saturating_add(alignment.saturating_sub(PAGE));
        }
        starts.push(align(end, SPACING));

        let mut kinds = HashSet::new();
        let others = (0..wishes.len()).filter(|&rank| rank != me);
        // Whether shared memory reaches a neighbour shows only in its address.
        let routes = others.filter(|&rank| is_local(rank) || kinds.insert(wishes[rank].host));
        let routes = routes.map(|rank| team.peer(rank)).collect();
        Self { is_everyone: ranks.len() == wishes.len(), ranks, routes, starts }
    }

    /// Keeps one route for each module, and says whether the atomics of any are not the processor's.
    fn survey(&mut self, pml: &mut Pml) -> Result<bool> {
        let mut modules = HashSet::new();
        self.routes.retain(|&peer| modules.insert(module_of(pml, peer)));
        ensure!(
            self.routes.len() <= ROUTES,
            Transport,
            "a window can span {ROUTES} transports; set HALYARD_BTL"
        );
        let mut abilities = self.routes.iter().filter_map(|&peer| pml.limits(peer)).map(|it| it.capabilities);
        let common = abilities.by_ref().fold(Capabilities::all(), |common, one| common & one);
        ensure!(
            common.contains(Capabilities::PUT | Capabilities::GET | Capabilities::ATOMIC),
            Transport,
            "the network has no atomic operations, which windows need; set HALYARD_BTL=self,shm,tcp"
        );
        Ok(!common.contains(Capabilities::COHERENT_ATOMIC))
    }

    fn place(&self, rank: usize) -> Option<usize> {
        self.ranks.binary_search(&rank).ok()
    }

    fn block(&self, place: usize, layout: &Layout) -> usize {
        self.starts[self.ranks.len()].saturating_add(place * layout.len)
    }
}

/// What a member has set up before the last round.
struct Draft {
    segment: Segment,
    exposures: Vec<Exposure>,
    card: Card,
}

impl Draft {
    /// # Safety
    /// As for [`Window::create`].
    unsafe fn new(
        pml: &mut Pml,
        segment: Segment,
        (cell, place, layout): (&Cell, usize, &Layout),
        memory: Memory,
        size: usize,
    ) -> Result<Self> {
        let mut card = Card::default();
        let base = match memory {
            Memory::Given { base, mappable } => {
                (card.heap, card.offset) =
                    mappable.map_or_else(Default::default, |it| (it.handle, it.offset as u64));
                base
            }
            Memory::Dynamic => std::ptr::null_mut(),
            Memory::Allocated(_) | Memory::Shared(_) => {
                let start = segment.as_ptr().wrapping_add(cell.starts[place]);
                let slack = start.align_offset(memory.alignment().unwrap_or(1));
                card.offset = (cell.starts[place] + slack) as u64;
                start.wrapping_add(slack)
            }
        };
        let is_allocated = matches!(memory, Memory::Allocated(_) | Memory::Shared(_));
        let routes = if is_allocated && cell.is_everyone { &[][..] } else { &cell.routes };
        let block = segment.as_ptr().wrapping_add(cell.block(place, layout));
        // SAFETY: the window keeps the segment mapped, and the caller vouches for other memory.
        let (memory, block) = unsafe {
            let memory = Exposure::new(pml, routes, base, size)?;
            match Exposure::new(pml, if cell.is_everyone { &[] } else { routes }, block, layout.len) {
                Ok(block) => (memory, block),
                Err(error) => {
                    memory.withdraw(pml);
                    return Err(error);
                }
            }
        };
        (card.memory, card.block) = (memory.region, block.region);
        Ok(Self { segment, exposures: vec![memory, block], card })
    }
}

impl<D: Driver> Window<D> {
    /// Makes a window together with the rest of `team`. If one member fails to, all do.
    ///
    /// # Safety
    /// Given memory must be valid for `size` bytes until the window is closed.
    pub unsafe fn create<T: Team>(
        team: &T,
        memory: Memory,
        size: usize,
        unit: usize,
    ) -> Result<Self, T::Error> {
        let mut joins = team.shares_memory() && team.open_windows() < MAPPED_WINDOWS;
        loop {
            // SAFETY: the caller's promise.
            if let Some(window) = unsafe { Self::attempt(team, memory, size, unit, &mut joins) }? {
                return Ok(window);
            }
        }
    }

    /// `None` if some cell could not share its segment. Its members then want to join none.
    unsafe fn attempt<T: Team>(
        team: &T,
        memory: Memory,
        size: usize,
        unit: usize,
        joins: &mut bool,
    ) -> Result<Option<Self>, T::Error> {
        let flavor = memory.flavor();
        let wishes = team.gather(Wish {
            size: if matches!(flavor, Flavor::Allocate | Flavor::Shared) { size as u64 } else { 0 },
            alignment: memory.alignment().unwrap_or(0) as u64,
            host: team.host().0,
            joins: (*joins || flavor == Flavor::Shared).into(),
        })?;
        let mut cell = Cell::new(team, &wishes);
        ensure!(
            flavor != Flavor::Shared || cell.is_everyone,
            Shared,
            "the ranks are on several hosts; split them with MPI_Comm_split_type and MPI_COMM_TYPE_SHARED"
        );
        let survey = D::with(|pml| cell.survey(pml));
        let place = cell.place(team.rank()).expect("a member is in its own cell");
        let is_all_local = cell.is_everyone && matches!(flavor, Flavor::Allocate | Flavor::Shared);
        let answer_room = if is_all_local { 0 } else { ANSWER_ROOM / fullest_host(&wishes) };
        let roomiest = Layout::new(wishes.len(), 2, answer_room);
        let is_shared = cell.ranks.len() > 1 || flavor == Flavor::Shared;
        let made = (place == 0).then(|| {
            let len = cell.block(cell.ranks.len(), &roomiest);
            Segment::require_room(len)?;
            if is_shared { Segment::shared(len) } else { Segment::private(len) }
        });
        let segment = made.iter().flatten().find_map(Segment::handle).unwrap_or_default();
        let offers = team.gather(Offer { segment, is_incoherent: matches!(survey, Ok(true)).into() })?;

        let is_split = !cell.is_everyone && offers.iter().any(|offer| offer.is_incoherent != 0);
        let layout = if is_split {
            Layout::new(wishes.len(), 2, 0)
        } else {
            Layout::new(wishes.len(), 1, answer_room)
        };
        let segment = made.unwrap_or_else(|| attach(&offers[cell.ranks[0]].segment, cell.ranks[0]));
        let failure =
            if segment.is_err() && is_shared && flavor != Flavor::Shared { UNMAPPED } else { FAILED };
        let draft = survey.and(segment).and_then(|segment| {
            // SAFETY: the caller vouches for the memory.
            D::with(|pml| unsafe { Draft::new(pml, segment, (&cell, place, &layout), memory, size) })
        });
        let card = draft.as_ref().map_or(Card { failure, ..Card::default() }, |draft| draft.card);
        let (Draft { mut segment, exposures, .. }, cards) =
            match (draft, team.gather(Card { unit: unit as u64, ..card })) {
                (Ok(draft), Ok(cards)) if cards.iter().all(|card| card.failure == 0) => (draft, cards),
                (draft, cards) => {
                    let own = draft
                        .map(|it| D::with(|pml| it.exposures.into_iter().for_each(|it| it.withdraw(pml))));
                    let cards = cards?;
                    if let Some(rank) = cards.iter().position(|card| card.failure == FAILED) {
                        return Err(own.err().unwrap_or_else(|| failed_elsewhere(rank)).into());
                    }
                    *joins &= cell.ranks.iter().all(|&rank| cards[rank].failure == 0);
                    return Ok(None);
                }
            };
        segment.seal();

        let mut mappings = Vec::new();
        let mut target = |rank: usize, card: &Card| {
            let place = cell.place(rank);
            let base = place.and_then(|_| match flavor {
                Flavor::Dynamic => None,
                _ if rank == team.rank() => Some(card.memory.address as *mut u8),
                Flavor::Allocate | Flavor::Shared => {
                    Some(segment.as_ptr().wrapping_add(card.offset as usize))
                }
                Flavor::Create => map_heap(card, team.peer_heaps(), &mut mappings),
            });
            let block = place
                .and_then(|place| NonNull::new(segment.as_ptr().wrapping_add(cell.block(place, &layout))));
            Target::new(team.peer(rank), card, base, block)
        };
        let targets: Box<[_]> = cards.iter().enumerate().map(|(rank, card)| target(rank, card)).collect();
        mappings.push(segment.into());
        Ok(Some(Self {
            is_all_mapped: targets.iter().all(|target| target.is_mapped),
            has_errands: !is_split && !is_all_local,
            targets,
            rank: team.rank(),
            flavor,
            layout,
            context: team.context(),
            fence: Default::default(),
            epochs: Default::default(),
            traffic: Default::default(),
            bounce: Mutex::new(D::with(|pml| Bounce::new(pml, &cell.routes))),
            mail: Default::default(),
            attachments: Default::default(),
            routes: cell.routes,
            exposures: Mutex::new(exposures),
            vigil: Default::default(),
            _mappings: mappings,
            _driver: PhantomData,
        }))
    }
}

impl Target {
    fn new(peer: PeerId, card: &Card, base: Option<*mut u8>, block: Option<NonNull<u8>>) -> Self {
        Self {
            reach: base.map_or(0, |_| card.memory.len as usize).into(),
            base: base.unwrap_or_default(),
            unit: card.unit as usize,
            block,
            state: Default::default(),
            is_mapped: base.is_some(),
            is_lost: false.into(),
            is_engaged: false.into(),
            checked_at: 0.into(),
            peer,
            memory: Arc::new([card.memory]),
            block_region: card.block,
        }
    }
}

/// The most members that one host has.
fn fullest_host(wishes: &[Wish]) -> usize {
    let mut members = HashMap::<u64, usize>::new();
    wishes.iter().for_each(|wish| *members.entry(wish.host).or_default() += 1);
    members.into_values().max().unwrap_or(1)
}

fn attach(segment: &SharedHandle, maker: usize) -> Result<Segment> {
    if *segment == SharedHandle::default() {
        return Err(failed_elsewhere(maker));
    }
    Segment::attach(segment)
}

/// Where a neighbour's given memory is in this process, if it can be mapped.
fn map_heap(card: &Card, heaps: &PeerHeaps, mappings: &mut Vec<Arc<Segment>>) -> Option<*mut u8> {
    if card.memory.len == 0 {
        return Some(std::ptr::null_mut());
    }
    let heap = Some(&card.heap).filter(|heap| **heap != SharedHandle::default())?;
    mappings.push(heaps.map(heap)?);
    mappings.last().map(|mapping| mapping.as_ptr().wrapping_add(card.offset as usize))
}

fn failed_elsewhere(rank: usize) -> Error {
    Error::new(
        Fault::NoMemory,
        format_args!("rank {rank} could not set up the window's memory, and says why"),
    )
}
