//! The names of the collectives, and the tags that keep their messages apart.

use halyard_pml::{ContextId, Tag};

use crate::Members;

macro_rules! kinds {
    ($($kind:ident $name:literal,)*) => {
        /// One of MPI's collective operations.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $(#[doc = concat!("`MPI_", $name, "`.")] $kind,)*
        }

        impl Kind {
            /// Every kind, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)*
                }
            }
        }
    };
}

kinds! {
    Barrier "Barrier",
    Bcast "Bcast",
    Gather "Gather",
    Scatter "Scatter",
    Allgather "Allgather",
    Alltoall "Alltoall",
    Reduce "Reduce",
    Allreduce "Allreduce",
    ReduceScatterBlock "Reduce_scatter_block",
    ReduceScatter "Reduce_scatter",
    Scan "Scan",
    Exscan "Exscan",
    Gatherv "Gatherv",
    Scatterv "Scatterv",
    Allgatherv "Allgatherv",
    Alltoallv "Alltoallv",
    Alltoallw "Alltoallw",
    NeighborAllgather "Neighbor_allgather",
    NeighborAllgatherv "Neighbor_allgatherv",
    NeighborAlltoall "Neighbor_alltoall",
    NeighborAlltoallv "Neighbor_alltoallv",
    NeighborAlltoallw "Neighbor_alltoallw",
}

impl Kind {
    /// Whether only the two ends of each message know its length.
    pub(crate) fn is_pairwise(self) -> bool {
        self as u8 >= Self::Gatherv as u8 && self != Self::Allgatherv
    }

    /// Whether a blocking call on a segment leaves each block to its two ranks. A block may be shorter than its room.
    #[inline(always)]
    pub(crate) fn is_pairwise_on_segment(self) -> bool {
        use Kind::*;
        matches!(self, Gather | Gatherv | Scatter | Scatterv | Allgatherv | Alltoallv | Alltoallw)
    }

    /// The name of the C function.
    pub fn function(self, form: Form) -> String {
        match form {
            Form::Blocking => format!("MPI_{}", self.name()),
            Form::Nonblocking => format!("MPI_I{}", self.name().to_lowercase()),
            Form::Persistent => format!("MPI_{}_init", self.name()),
        }
    }

    /// The collective that a message with `tag` belongs to, if it carries data.
    pub fn of_tag(tag: Tag) -> Option<Self> {
        Self::ALL.get((tag.0 >> Serial::BITS) as usize).copied()
    }
}

/// How a collective is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It returns with the result.
    Blocking,
    /// It returns a request that runs once.
    Nonblocking,
    /// It returns a request that runs each time it is started.
    Persistent,
}

/// What a message is for, if not for a collective's data.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    SetUp = 28,
    Comparison,
    /// An empty notice: the member named as its source has died.
    Lost,
    /// An empty notice: its source has given up.
    Abandoned,
}

/// Tells one collective on a communicator from those before and after it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Serial {
    /// The part that fits in a tag.
    low: u32,
    /// How often that has wrapped.
    epoch: u64,
}

impl Serial {
    const BITS: u32 = 26;

    /// Each form has numbers of its own. Those of blocking calls may come back, since each ends before the next.
    pub fn new(count: u64, form: Form) -> Self {
        let number = count << 2 | form as u64;
        let epoch = if form == Form::Blocking { 0 } else { number >> Self::BITS };
        Self { low: number as u32 % (1 << Self::BITS), epoch }
    }

    /// The number of the set-up ahead of this collective, which must not hear of the collective's own failures.
    pub fn for_set_up(self) -> Self {
        let number = u64::from(self.low) << 2 | 3;
        Self { low: number as u32 % (1 << Self::BITS), epoch: self.epoch << 2 | number >> Self::BITS }
    }

    /// Each epoch has a context of its own in the same plane, so no tag meets one that a request still uses.
    #[inline]
    pub fn context(self, members: &dyn Members) -> ContextId {
        const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15 << 8;
        ContextId(members.context().0 ^ self.epoch.wrapping_mul(SCATTER))
    }

    /// Ranks in different collectives never take each other's data, because the tags differ.
    pub fn data_tag(self, kind: Kind) -> Tag {
        Tag(((kind as u32) << Self::BITS | self.low) as i32)
    }

    pub fn service_tag(self, service: Service) -> Tag {
        Tag(((service as u32) << Self::BITS | self.low) as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_whose_tag_comes_back_is_in_another_epoch() {
        for form in [Form::Nonblocking, Form::Persistent] {
            let serials = [5, 5 + (1 << 24), 5 + (1 << 32)].map(|count| Serial::new(count, form));
            assert_eq!(serials.map(|it| it.data_tag(Kind::Bcast)), [serials[0].data_tag(Kind::Bcast); 3]);
            assert_eq!(serials.map(|it| it.epoch), [0, 1, 256]);
        }
    }
}
