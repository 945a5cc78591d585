//! Checks an operation's target buffer against the epoch and the window's bounds, and finds its address.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use halyard_datatype::{Buffer, Datatype};

use crate::driver::Driver;
use crate::error::{Error, ErrorKind, Result};
use crate::region::{self, Region};
use crate::window::attachments::Table;
use crate::window::{Flavor, Window};

/// The target's side of an operation.
#[derive(Clone, Copy, Debug)]
pub struct TargetBuffer<'a> {
    /// A member.
    pub rank: usize,
    /// The offset of the data, in the member's displacement units. In a dynamic window, its address.
    pub displacement: usize,
    /// How many instances of `datatype` are there.
    pub count: usize,
    /// Their layout.
    pub datatype: &'a Datatype,
}

/// A target buffer that has passed its checks.
pub(crate) enum Location {
    /// In this process.
    Mapped(Buffer),
    /// In another process. The buffer holds that one's addresses, and the regions cover them.
    Remote(Buffer, Arc<[Region]>),
}

impl<D: Driver> Window<D> {
    /// The address of `len` bytes of `rank`, if an epoch is open and loads and stores reach them.
    /// In any other case the caller takes the general path, which also reports errors.
    #[inline(always)]
    pub fn direct_address(&self, rank: usize, displacement: usize, len: usize) -> Option<*mut u8> {
        let target = self.targets.get(rank)?;
        let offset = displacement.checked_mul(target.unit)?;
        let is_open = self.epochs.allows(&target.access);
        (is_open && offset.checked_add(len)?.wrapping_sub(1) < target.direct_len.load(Relaxed))
            .then(|| target.base.wrapping_add(offset))
    }

    /// Checks an access. `None` if it has no data.
    pub(crate) fn locate(&self, buffer: TargetBuffer<'_>) -> Result<Option<Location>> {
        let TargetBuffer { rank, displacement, count, datatype } = buffer;
        self.require_epoch(rank)?;
        if count == 0 || datatype.size() == 0 {
            return Ok(None);
        }
        let (target, outside) = (&self.targets[rank], || self.outside(buffer));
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
            Ok(Some(if rank == self.rank {
                Location::Mapped(buffer)
            } else {
                Location::Remote(buffer, regions)
            }))
        } else if end > target.size() {
            Err(outside())
        } else if target.is_mapped {
            Ok(Some(Location::Mapped(at(target.base.expose_provenance())?)))
        } else {
            Ok(Some(Location::Remote(at(target.memory[0].address as usize)?, target.memory.clone())))
        }
    }

    #[cold]
    fn outside(&self, TargetBuffer { rank, displacement, count, datatype }: TargetBuffer<'_>) -> Error {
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
        Error::new(ErrorKind::Range, message)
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
