//! The names of the collectives, and the tags that keep their messages apart.

use halyard_pml::Tag;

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
pub(crate) struct Serial(u32);

impl Serial {
    const BITS: u32 = 26;

    /// Each form has numbers of its own, so no wrapping count meets one that a persistent collective keeps.
    pub fn new(count: u32, form: Form) -> Self {
        Self((count << 2 | form as u32) & ((1 << Self::BITS) - 1))
    }

    /// Ranks in different collectives never take each other's data, because the tags differ.
    pub fn data_tag(self, kind: Kind) -> Tag {
        Tag(((kind as u32) << Self::BITS | self.0) as i32)
    }

    pub fn service_tag(self, service: Service) -> Tag {
        Tag(((service as u32) << Self::BITS | self.0) as i32)
    }
}
