//! What a member brings to a new window.

use halyard_host::heap::Mappable;

use crate::window::Flavor;

/// One member's part of a new window.
#[derive(Clone, Copy, Debug)]
pub enum Memory {
    /// The program's own.
    Given {
        /// Its first byte.
        base: *mut u8,
        /// How others can map it, if it is from the mappable heap.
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
    pub(super) fn flavor(&self) -> Flavor {
        match self {
            Self::Given { .. } => Flavor::Create,
            Self::Allocated(_) => Flavor::Allocate,
            Self::Shared(_) => Flavor::Shared,
            Self::Dynamic => Flavor::Dynamic,
        }
    }

    /// Whether it lies in the node group's segment.
    pub(super) fn is_allocated(&self) -> bool {
        matches!(self, Self::Allocated(_) | Self::Shared(_))
    }

    pub(super) fn alignment(&self) -> Option<usize> {
        match *self {
            Self::Allocated(alignment) | Self::Shared(Some(alignment)) => Some(alignment),
            _ => None,
        }
    }
}
