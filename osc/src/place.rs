//! Where an operation goes, and whether it may.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use halyard_datatype::{Buffer, Datatype};

use crate::dynamic::Table;
use crate::epoch::State;
use crate::error::Result;
use crate::region::{self, Region};
use crate::{Driver, Error, Fault, Flavor, Window};

/// The target's side of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// A member.
    pub rank: usize,
    /// Where the data's origin is, in the member's units. In a dynamic window, its address.
    pub displacement: usize,
    /// How many instances of `datatype` are there.
    pub count: usize,
    /// Their layout.
    pub datatype: &'a Datatype,
}

/// A place that has passed its checks.
pub(crate) enum Site {
    /// In this process.
    Mapped(Buffer),
    /// In another, whose addresses the buffer holds.
    Remote(Buffer, Arc<[Region]>),
}

impl<D: Driver> Window<D> {
    /// The address of `len` bytes of `rank`, if an epoch is open and loads and stores reach them.
    /// The general calls explain any other case.
    #[inline(always)]
    pub fn reach(&self, rank: usize, displacement: usize, len: usize) -> Option<*mut u8> {
        let target = self.targets.get(rank)?;
        let offset = displacement.checked_mul(target.unit)?;
        let is_open = State::any_is_open(&target.state, &self.fence);
        (is_open && offset.checked_add(len)?.wrapping_sub(1) < target.reach.load(Relaxed))
            .then(|| target.base.wrapping_add(offset))
    }

    /// Checks an access. `None` if it has no data.
    pub(crate) fn locate(&self, place: Place<'_>) -> Result<Option<Site>> {
        let Place { rank, displacement, count, datatype } = place;
        self.admit(rank)?;
        if count == 0 || datatype.size() == 0 {
            return Ok(None);
        }
        let (target, outside) = (&self.targets[rank], || self.outside(place));
        let offset = displacement.checked_mul(target.unit).ok_or_else(outside)?;
        let span = datatype.span(count).map_err(|_| outside())?;
        let (Some(first), Some(end)) =
            (offset.checked_add_signed(span.start), offset.checked_add_signed(span.end))
        else {
            return Err(outside());
        };
        let at = |base: usize| {
            let origin = std::ptr::with_exposed_provenance_mut(base.wrapping_add(offset));
            // SAFETY: the buffer leaves this function only if it lies within the window.
            unsafe { Buffer::typed(origin, count, datatype) }.map_err(|_| outside())
        };
        if self.flavor == Flavor::Dynamic {
            let buffer = at(0)?;
            let select = |table: &Table| match table.holding(first as u64) {
                Some(region) if end as u64 <= region.end() => Some([*region].into()),
                _ => regions_of(table, &buffer),
            };
            let regions = self.attached(rank, select)?.ok_or_else(outside)?;
            Ok(Some(if rank == self.rank { Site::Mapped(buffer) } else { Site::Remote(buffer, regions) }))
        } else if end > target.size() {
            Err(outside())
        } else if target.is_mapped {
            Ok(Some(Site::Mapped(at(target.base.expose_provenance())?)))
        } else {
            Ok(Some(Site::Remote(at(target.memory[0].address as usize)?, target.memory.clone())))
        }
    }

    #[cold]
    fn outside(&self, Place { rank, displacement, count, datatype }: Place<'_>) -> Error {
        let (target, bytes) = (&self.targets[rank], count as u128 * datatype.size() as u128);
        let message = if self.flavor == Flavor::Dynamic {
            format!(
                "{bytes} bytes at address {displacement:#x} are not all attached to the window at rank {rank}"
            )
        } else {
            let (size, unit) = (target.size(), target.unit);
            format!(
                "{bytes} bytes at displacement {displacement} do not fit in the window of rank {rank} \
                 ({size} bytes, in units of {unit})"
            )
        };
        Error::new(Fault::Range, message)
    }
}

/// The regions that hold `buffer`, in order, if all of it is attached. A datatype may pick from several.
fn regions_of(table: &Table, buffer: &Buffer) -> Option<Arc<[Region]>> {
    let (mut used, mut last) = (BTreeMap::new(), None::<&Region>);
    let mut holding = |address| {
        if !last.is_some_and(|it| (it.address..it.end()).contains(&address)) {
            last = table.holding(address).inspect(|&region| _ = used.insert(region.address, *region));
        }
        last
    };
    // In steps, so that an absurd count is refused at once.
    const STEP: usize = 1 << 20;
    let fits = (0..buffer.len()).step_by(STEP).all(|offset| {
        let mut all_fit = true;
        buffer.for_each_run(offset, STEP.min(buffer.len() - offset), |at, len| {
            all_fit &= region::cover(&mut holding, at.addr() as u64, len);
        });
        all_fit
    });
    fits.then(|| used.into_values().collect())
}
