//! Making a window, in three allgathers.
//!
//! | Each member sends | Then |
//! |---|---|
//! | Its `Needs` | All work out the node groups. Each leader makes one segment for its group. |
//! | A `SegmentInfo` | Each member maps its leader's segment, and registers its own part. |
//! | Its `Descriptor` | Each member knows how to reach every target. |
//!
//! So a member maps one segment, however large its group. If a group cannot share its segment, all start again,
//! and each of its members becomes a group of one that the others reach through a transport.

mod local;
mod memory;
mod node_group;
mod spare;

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use halyard_btl::PeerId;
use halyard_host::heap::Segment;
use halyard_host::shared_memory::SharedHandle;
pub use memory::Memory;
pub use spare::SpareSlot;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use self::local::{Descriptor, FAILED, LocalPart, UNMAPPED};
use self::node_group::{Needs, NodeGroup, most_on_one_host};
use crate::driver::{Driver, Team};
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::layout::Layout;
use crate::window::bounce::BounceBuffer;
use crate::window::{Flavor, Target, Window};

/// The address space that a window may take on one host for reply buffers. Little of it is touched.
const REPLY_ROOM: usize = 16 << 20;
/// Windows past this number get no shared segment, which leaves half of `vm.max_map_count` to the program.
const MAPPED_WINDOWS: usize = 32_000;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct SegmentInfo {
    /// All zero unless the member made a shared segment.
    handle: SharedHandle,
    has_incoherent_atomics: u64,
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
        let mut shares = team.shares_memory() && team.open_windows() < MAPPED_WINDOWS;
        loop {
            // SAFETY: the caller's promise.
            if let Some(window) = unsafe { Self::try_create(team, memory, size, unit, &mut shares) }? {
                return Ok(window);
            }
        }
    }

    /// `None` if some node group could not share its segment. `shares` is then false for its members.
    unsafe fn try_create<T: Team>(
        team: &T,
        memory: Memory,
        size: usize,
        unit: usize,
        shares: &mut bool,
    ) -> Result<Option<Self>, T::Error> {
        let must_share = memory.flavor() == Flavor::Shared;
        let spare = if memory.is_allocated() { None } else { team.spare().take() };
        let needs = team.gather(Needs {
            size: if memory.is_allocated() { size as u64 } else { 0 },
            alignment: memory.alignment().unwrap_or(0) as u64,
            host: team.host().0,
            shares: (*shares || must_share).into(),
            spare: spare.as_ref().map_or(0, |it| it.context),
        })?;
        let mut group = NodeGroup::new(team, &needs);
        ensure!(
            !must_share || group.is_everyone,
            Shared,
            "the ranks are on several hosts; split them with MPI_Comm_split_type and MPI_COMM_TYPE_SHARED"
        );

        // From here on a member that fails must still take part in each allgather.
        let incoherent = D::with(|pml| group.check_routes(pml));
        let index = group.index_of(team.rank()).expect("a member is in its own group");
        let is_all_mapped = group.is_everyone && memory.is_allocated();
        let reply_room = if is_all_mapped { 0 } else { REPLY_ROOM / most_on_one_host(&needs) };
        let is_shared = group.ranks.len() > 1 || must_share;
        let is_everyones = |it: &spare::Spare| {
            group.is_everyone
                && it.members == needs.len()
                && needs.iter().all(|other| other.spare == it.context)
        };
        let spare = spare.filter(is_everyones).map(|it| it.segment);
        let made = (index == 0 && spare.is_none()).then(|| -> Result<Segment> {
            // The layout is not known yet, so there must be room for the largest.
            let len = group.segment_len(&Layout::new(needs.len(), 2, reply_room));
            Segment::require_room(len)?;
            Ok(if is_shared { Segment::shared(len) } else { Segment::private(len) }?)
        });
        let handle = made.iter().flatten().find_map(Segment::handle).unwrap_or_default();
        let infos = team
            .gather(SegmentInfo { handle, has_incoherent_atomics: matches!(incoherent, Ok(true)).into() })?;

        // Origin and target race for an active message with atomics, so two domains rule those out.
        let has_two_domains = !group.is_everyone && infos.iter().any(|it| it.has_incoherent_atomics != 0);
        let (domains, reply_room) = if has_two_domains { (2, 0) } else { (1, reply_room) };
        let layout = Layout::new(needs.len(), domains, reply_room);
        let segment = match spare {
            Some(segment) => {
                // SAFETY: the segment had this layout, and nobody uses this member's block before the next allgather.
                unsafe {
                    segment
                        .as_ptr()
                        .add(group.metadata_offset(index, &layout))
                        .write_bytes(0, layout.reply(0))
                };
                Ok(segment)
            }
            None => {
                made.unwrap_or_else(|| attach(&infos[group.ranks[0]].handle, group.ranks[0])).map(Arc::new)
            }
        };
        let failure = if segment.is_err() && is_shared && !must_share { UNMAPPED } else { FAILED };
        let local = incoherent.and(segment).and_then(|segment| {
            // SAFETY: the caller vouches for the memory.
            D::with(|pml| unsafe {
                LocalPart::register(pml, segment, (&group, index, &layout), memory, size)
            })
        });
        let own = local.as_ref().map_or(Descriptor { failure, ..Descriptor::default() }, |it| it.descriptor);
        match (local, team.gather(Descriptor { unit: unit as u64, ..own })) {
            (Ok(local), Ok(all)) if all.iter().all(|it| it.failure == 0) => {
                let window = Self::assemble(team, memory.flavor(), group, layout, local, &all);
                Ok(Some(Self { uses_active_messages: !has_two_domains && !is_all_mapped, ..window }))
            }
            (local, all) => {
                let own = local.map(|local| D::with(|pml| local.deregister(pml)));
                let all = all?;
                if let Some(rank) = all.iter().position(|it| it.failure == FAILED) {
                    return Err(own.err().unwrap_or_else(|| failed_elsewhere(rank)).into());
                }
                *shares &= group.ranks.iter().all(|&rank| all[rank].failure == 0);
                Ok(None)
            }
        }
    }

    /// Maps what can be mapped of the other members' memory, and builds the window.
    fn assemble(
        team: &impl Team,
        flavor: Flavor,
        group: NodeGroup,
        layout: Layout,
        LocalPart { mut segment, registrations, .. }: LocalPart,
        descriptors: &[Descriptor],
    ) -> Self {
        // Its last window may still hold a spare, which is sealed already.
        Arc::get_mut(&mut segment).into_iter().for_each(Segment::seal);
        let (mut blocks, in_segment) = (Vec::new(), |offset| segment.as_ptr().wrapping_add(offset));
        let target = |(rank, descriptor): (usize, &Descriptor)| {
            let index = group.index_of(rank);
            let base = index.and_then(|_| match flavor {
                Flavor::Dynamic => None,
                _ if rank == team.rank() => Some(descriptor.memory.address as *mut u8),
                Flavor::Allocate | Flavor::Shared => Some(in_segment(descriptor.offset as usize)),
                Flavor::Create if descriptor.memory.len == 0 => Some(std::ptr::null_mut()),
                Flavor::Create => {
                    blocks.push(team.peer_heaps().block(&descriptor.heap)?);
                    blocks.last().map(|block| block.as_ptr())
                }
            });
            let metadata = index.and_then(|it| NonNull::new(in_segment(group.metadata_offset(it, &layout))));
            new_target(team.peer(rank), descriptor, base, metadata)
        };
        let targets: Box<[_]> = descriptors.iter().enumerate().map(target).collect();
        Self {
            is_all_mapped: targets.iter().all(|target| target.is_mapped),
            uses_active_messages: false,
            targets,
            rank: team.rank(),
            flavor,
            layout,
            context: team.context(),
            epochs: Default::default(),
            queues: Default::default(),
            bounce: Mutex::new(D::with(|pml| BounceBuffer::new(pml, &group.routes))),
            channels: Default::default(),
            bundles: Default::default(),
            small_transfers: Default::default(),
            attachments: Default::default(),
            routes: group.routes,
            registrations: Mutex::new(registrations),
            polling: Default::default(),
            mappings: (segment, blocks),
            _driver: PhantomData,
        }
    }
}

fn new_target(
    peer: PeerId,
    descriptor: &Descriptor,
    base: Option<*mut u8>,
    metadata: Option<NonNull<u8>>,
) -> Target {
    Target {
        direct_len: base.map_or(0, |_| descriptor.memory.len as usize).into(),
        base: base.unwrap_or_default(),
        unit: descriptor.unit as usize,
        metadata,
        access: Default::default(),
        is_mapped: base.is_some(),
        has_failed: false.into(),
        is_guarded: false.into(),
        checked_at: 0.into(),
        peer,
        memory: Arc::new([descriptor.memory]),
        metadata_region: descriptor.metadata,
    }
}

fn attach(handle: &SharedHandle, leader: usize) -> Result<Segment> {
    if *handle == SharedHandle::default() {
        return Err(failed_elsewhere(leader));
    }
    Ok(Segment::attach(handle)?)
}

fn failed_elsewhere(rank: usize) -> Error {
    Error::new(
        ErrorKind::NoMemory,
        format_args!("rank {rank} could not set up the window's memory, and says why"),
    )
}
