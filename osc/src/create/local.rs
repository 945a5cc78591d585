//! A member's own part of a new window: where it is, and its registrations.

use std::sync::Arc;

use halyard_host::heap::{Mappable, Segment};
use halyard_pml::Pml;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::memory::Memory;
use super::node_group::NodeGroup;
use crate::error::Result;
use crate::layout::Layout;
use crate::region::{Region, Registration};

/// What a member tells the others in the last allgather.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Descriptor {
    /// Zero, [`FAILED`] or [`UNMAPPED`].
    pub failure: u64,
    pub unit: u64,
    pub memory: Region,
    pub metadata: Region,
    /// Where allocated memory is in the node group's segment.
    pub offset: u64,
    /// How to map given memory.
    pub heap: Mappable,
}

pub(super) const FAILED: u64 = 1;
/// It could not make or map a segment that it was to share.
pub(super) const UNMAPPED: u64 = 2;

pub(super) struct LocalPart {
    pub segment: Arc<Segment>,
    pub registrations: Vec<Registration>,
    pub descriptor: Descriptor,
}

impl LocalPart {
    /// Registers the memory and the metadata block of the member at `index` in its `group`.
    ///
    /// # Safety
    /// Given memory must be valid for `size` bytes until it is deregistered.
    pub unsafe fn register(
        pml: &mut Pml,
        segment: Arc<Segment>,
        (group, index, layout): (&NodeGroup, usize, &Layout),
        memory: Memory,
        size: usize,
    ) -> Result<Self> {
        let mut descriptor = Descriptor::default();
        let base = match memory {
            Memory::Given { base, mappable } => {
                descriptor.heap = mappable.unwrap_or_default();
                base
            }
            Memory::Dynamic => std::ptr::null_mut(),
            Memory::Allocated(_) | Memory::Shared(_) => {
                let start = segment.as_ptr().wrapping_add(group.memory_offset(index));
                let slack = start.align_offset(memory.alignment().unwrap_or(1));
                descriptor.offset = (group.memory_offset(index) + slack) as u64;
                start.wrapping_add(slack)
            }
        };
        // What every member maps needs no remote key.
        let segment_routes = if group.is_everyone { &[][..] } else { &group.routes };
        let routes = if memory.is_allocated() { segment_routes } else { &group.routes };
        let block = segment.as_ptr().wrapping_add(group.metadata_offset(index, layout));
        // SAFETY: the window keeps the segment mapped, and the caller vouches for other memory.
        let (memory, metadata) = unsafe {
            let memory = Registration::new(pml, routes, base, size)?;
            match Registration::new(pml, segment_routes, block, layout.len) {
                Ok(metadata) => (memory, metadata),
                Err(error) => {
                    memory.deregister(pml);
                    return Err(error);
                }
            }
        };
        (descriptor.memory, descriptor.metadata) = (memory.region, metadata.region);
        Ok(Self { segment, registrations: vec![memory, metadata], descriptor })
    }

    pub fn deregister(self, pml: &mut Pml) {
        self.registrations.into_iter().for_each(|registration| registration.deregister(pml));
    }
}
