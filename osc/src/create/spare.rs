//! The segment of the window that a process freed last, if it holds only metadata.
//!
//! Making and mapping a segment is most of the time of `MPI_Win_create`, so the next window of the same members takes
//! this one over.

use std::sync::{Arc, Mutex};

use halyard_host::heap::Segment;

use crate::driver::Driver;
use crate::window::{Flavor, Window, locked};

/// A process's place for it.
#[derive(Default)]
pub struct SpareSlot(Mutex<Option<Spare>>);

pub(super) struct Spare {
    /// The context of its last window. Members whose spares have the same have the same segment.
    pub context: u64,
    pub members: usize,
    pub segment: Arc<Segment>,
}

impl SpareSlot {
    /// An empty one.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(super) fn take(&self) -> Option<Spare> {
        locked(&self.0).take()
    }
}

impl<D: Driver> Window<D> {
    /// Leaves its segment in `slot`, if that can serve again. Every member must have quiesced the window, and this
    /// one closed it.
    pub fn pass_on(&self, slot: &SpareSlot) {
        if matches!(self.flavor, Flavor::Create | Flavor::Dynamic)
            && self.targets.iter().all(|it| it.is_on_node())
        {
            let segment = self.mappings.0.clone();
            *locked(&slot.0) = Some(Spare { context: self.context.0, members: self.size(), segment });
        }
    }
}
