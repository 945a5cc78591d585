//! Which algorithm a collective gets. Every threshold is here.
//!
//! [`choose`] is pure, and reads only what all ranks agree on, so they all choose alike. A new algorithm is a variant,
//! a rule here, and one function: in `plan` if it sends messages, and otherwise in `shm`.

use std::fmt;

use halyard_host::tuning::{CopyLoop, Tuning};

use crate::{Form, Kind, Operator, Reduction};

/// Up to this many ranks, one round of direct messages beats a tree.
const FEW_RANKS: usize = 8;
/// From this size on, saving bandwidth in a broadcast is worth twice the rounds.
const LARGE_BCAST: usize = 256 << 10;
/// Blocks of this size go straight to or from the root, whose link is the limit anyway.
const LARGE_ROOTED_BLOCK: usize = 2 << 10;
/// Blocks of this size go round a ring, which needs no temporary and crosses each link once.
const LARGE_RING_BLOCK: usize = 32 << 10;
/// A ring is as slow as its largest block, which may be this many times the mean.
const MAX_RING_SKEW: usize = 4;
/// Up to this size, passing a block on several times is cheaper than a message of its own.
const SMALL_ALLTOALL_BLOCK: usize = 256;
/// From this size on, ranks split an array between them and each reduces a part.
const LARGE_REDUCTION: usize = 16 << 10;
/// Parts of this size are worth a message from every rank.
const LARGE_PART: usize = 16 << 10;
/// A pipelined scan passes the array on in chunks of about this size.
pub(crate) const SCAN_CHUNK: usize = 64 << 10;

/// From this size on, a message may take one copy where a segment takes two.
const SINGLE_COPY_BLOCK: usize = 256 << 10;
/// From this size on, two ranks broadcast faster by a message, despite the round on the segment that compares their calls.
const LONG_PAIR_BCAST: usize = 32 << 10;
/// With this much in all ranks' blocks together, none is still in a cache when the call ends.
const OUTGROWS_CACHES: usize = 16 << 20;
/// Reading this many more bytes than a split reduction would costs as much as its second round.
const ROUND_IN_BYTES: usize = 4 << 10;
/// The same where ranks share cores.
const OVERSUBSCRIBED_ROUND_IN_BYTES: usize = 48 << 10;
/// The same for an oversubscribed reduce, which then takes the combining tree. Successive calls no longer overlap
/// there, so the limit is higher.
const OVERLAP_IN_BYTES: usize = 512 << 10;

/// The most that one rank publishes of blocks whose lengths only their two ranks know.
pub(crate) const MAX_PAIRWISE_PIECE: usize = 32 << 10;
/// The most that the last rank of a scan reads on a segment.
const MAX_SCAN_ON_SEGMENT: usize = 64 << 10;

/// From this size on, a nonblocking allreduce gains more on a segment than it loses by waiting for earlier ones.
const LARGE_IALLREDUCE: usize = 64 << 10;
/// A rank publishes all its blocks of this size as soon as it starts.
const SMALL_PERSISTENT_BLOCK: usize = 2 << 10;

/// What the choice knows of a call.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The function.
    pub kind: Kind,
    /// Its form.
    pub form: Form,
    /// The bytes in the mean block or part, or in the whole buffer of a call that has none.
    pub len: usize,
    /// The bytes in the largest block or part.
    pub largest: usize,
    /// The elements of a reduction, which cannot be cut any finer.
    pub count: usize,
    /// Whether the input is in the output buffer.
    pub in_place: bool,
    /// Whether a reduction calls the program.
    pub has_user_operation: bool,
    /// Whether a reduction may combine ranks out of order.
    pub commutes: bool,
    /// Whether the caller's block of an allgather is shorter than its room. The others find out in the segment.
    pub has_short_block: bool,
}

impl Profile {
    /// A blocking call with equal blocks of `len` bytes and a predefined operation.
    #[inline]
    pub fn new(kind: Kind, len: usize) -> Self {
        Self {
            kind,
            form: Form::Blocking,
            len,
            largest: len,
            count: len,
            in_place: false,
            has_user_operation: false,
            commutes: true,
            has_short_block: false,
        }
    }

    pub(crate) fn reduction(kind: Kind, reduction: &Reduction<'_>) -> Self {
        Self {
            count: reduction.input.count,
            has_user_operation: matches!(reduction.operator, Operator::User { .. }),
            commutes: reduction.operator.commutes(),
            ..Self::new(kind, reduction.len())
        }
    }
}

/// How ranks fall into node groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nodes {
    /// All are in one, or no two are.
    Flat,
    /// There are several, and each is a run of consecutive ranks.
    InRankOrder,
    /// There are several, in some other order.
    Interleaved,
}

/// What the choice knows of the ranks.
#[derive(Clone, Copy, Debug)]
pub struct Topology {
    /// How many there are.
    pub ranks: usize,
    /// Where they are.
    pub nodes: Nodes,
    /// Whether a node group has a collective segment.
    pub has_segment: bool,
    /// Whether ranks of that segment share cores, which makes a round cost far more than a copy.
    pub is_oversubscribed: bool,
}

impl Topology {
    /// So many ranks that have only messages, and no hierarchy.
    pub fn flat(ranks: usize) -> Self {
        Self { ranks, nodes: Nodes::Flat, has_segment: false, is_oversubscribed: false }
    }
}

/// A way to do a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Through the segment.
    Shm(Shm),
    /// Through the segment within each node group, and by messages between leaders. Each level chooses again.
    ShmAndLeaders,
    /// By messages.
    Messages(Messages),
}

macro_rules! algorithms {
    ($(#[$doc:meta])* $family:ident { $($variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $family {
            $(#[doc = $name] $variant,)*
        }

        impl $family {
            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

algorithms! {
    /// The algorithms on a collective segment.
    Shm {
        Barrier "all meet in one round",
        Bcast "through the root's ring buffer",
        Allgather "each reads every block",
        Alltoall "each reads its parts",
        NonTemporalAlltoall "each reads its parts, and stores them past the caches",
        Reduce "each receiver reduces all inputs",
        SplitReduce "each reduces a share",
        ReduceScatter "each reduces its parts",
        Scan "each reduces the inputs before it",
        Pairwise "each sender publishes its blocks, or sends them if they are long",
        CombiningTree "combining tree in the scratch area",
    }
}

algorithms! {
    /// The algorithms that send messages.
    Messages {
        Leaders "within node groups, and between their leaders",
        Linear "directly between ranks",
        Dissemination "dissemination",
        Binomial "binomial tree",
        ScatterAllgather "scatter, then allgather",
        Bruck "Bruck",
        Ring "ring",
        PairwiseInPlace "pairwise exchange in place",
        RecursiveDoubling "recursive doubling",
        Rabenseifner "recursive halving (Rabenseifner)",
        ReduceScatterRing "reduce-scatter, then ring",
        Allreduce "allreduce",
        Pipeline "pipeline",
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shm(algorithm) => write!(f, "segment: {}", algorithm.name()),
            Self::ShmAndLeaders => f.write_str("segment within node groups, messages between their leaders"),
            Self::Messages(algorithm) => write!(f, "messages: {}", algorithm.name()),
        }
    }
}

/// The algorithm for `call` within one group of ranks.
#[inline(always)]
pub fn choose(call: &Profile, topology: &Topology, tuning: &Tuning) -> Algorithm {
    let shared = match topology.nodes {
        _ if !topology.has_segment || call.has_user_operation => None,
        Nodes::Flat => on_segment(call, topology, tuning).map(Algorithm::Shm),
        // Nonblocking calls take turns on their segment, so their trips between hosts would no longer overlap.
        _ if call.form == Form::Nonblocking => None,
        _ => matches!(call.kind, Kind::Barrier | Kind::Bcast | Kind::Allreduce)
            .then_some(Algorithm::ShmAndLeaders),
    };
    shared.unwrap_or_else(|| Algorithm::Messages(by_messages(call, topology)))
}

/// Whether `call` is to use a segment at all, unless the user asks that for every request.
///
/// Messages leave when a request starts. On a segment it waits for earlier requests, and once for all ranks to set the
/// segment up. So a request goes there only if it needs every rank anyway, and overlaps no less with computation.
pub fn wants_segment(call: &Profile) -> bool {
    match (call.form, call.kind) {
        (Form::Blocking, _) | (Form::Persistent, Kind::Barrier) => true,
        (Form::Nonblocking, Kind::Allreduce) => call.len >= LARGE_IALLREDUCE,
        (Form::Persistent, Kind::Allreduce) => call.len > 0,
        (Form::Persistent, Kind::Allgather | Kind::Alltoall) => {
            (1..=SMALL_PERSISTENT_BLOCK).contains(&call.len)
        }
        _ => false,
    }
}

/// `None` if messages are better, or the only way.
#[inline(always)]
fn on_segment(call: &Profile, topology: &Topology, tuning: &Tuning) -> Option<Shm> {
    let (len, Topology { ranks, is_oversubscribed, .. }) = (call.len, *topology);
    // A large block with one reader can take one copy as a message.
    let has_single_copy = len >= SINGLE_COPY_BLOCK;
    Some(match call.kind {
        Kind::Barrier => Shm::Barrier,
        Kind::Bcast => match (ranks, is_oversubscribed) {
            (2, false) if len >= LONG_PAIR_BCAST && (tuning.prefers_cma || tuning.bounce_large) => {
                return None;
            }
            (2, _) if has_single_copy => return None,
            _ => Shm::Bcast,
        },
        Kind::Allgather if call.has_short_block || ranks == 2 && has_single_copy => return None,
        Kind::Allgather => Shm::Allgather,
        // Between ranks that share cores, two copies beat CMA if the second need not read the lines that it replaces.
        Kind::Alltoall => match (is_oversubscribed && ranks > 2, len.saturating_mul(ranks * ranks)) {
            (true, OUTGROWS_CACHES..) if !tuning.prefers_cma => Shm::NonTemporalAlltoall,
            (true, _) if tuning.copy_loop == CopyLoop::RepMovsb => Shm::Alltoall,
            _ if has_single_copy => return None,
            _ => Shm::Alltoall,
        },
        kind if kind.is_pairwise_on_segment() && call.form == Form::Blocking => Shm::Pairwise,
        Kind::ReduceScatterBlock => Shm::ReduceScatter,
        Kind::Scan | Kind::Exscan if len.saturating_mul(ranks) <= MAX_SCAN_ON_SEGMENT => Shm::Scan,
        // The surplus is what a rank reads beyond a split. A root that shares its core gains nothing from helpers.
        Kind::Reduce | Kind::Allreduce => {
            match (call.kind, is_oversubscribed, (ranks - 2).saturating_mul(len)) {
                (Kind::Reduce, true, surplus) if surplus > OVERLAP_IN_BYTES => Shm::CombiningTree,
                (Kind::Reduce, false, surplus) if surplus > ROUND_IN_BYTES && ranks > 3 => Shm::SplitReduce,
                (Kind::Allreduce, true, surplus) if surplus > OVERSUBSCRIBED_ROUND_IN_BYTES => {
                    Shm::CombiningTree
                }
                (Kind::Allreduce, false, surplus) if surplus > ROUND_IN_BYTES => Shm::SplitReduce,
                _ => Shm::Reduce,
            }
        }
        _ => return None,
    })
}

/// The part of [`choose`] for ranks that have no segment, or have declined it.
#[inline(never)]
pub(crate) fn by_messages(call: &Profile, topology: &Topology) -> Messages {
    use Kind::*;
    let (len, Topology { ranks, nodes, .. }) = (call.len, *topology);
    let has_leaders = nodes != Nodes::Flat;
    // Reducing within node groups first reorders the ranks, unless each group is a run of them.
    let may_reduce_by_node = has_leaders && (call.commutes || nodes == Nodes::InRankOrder);
    let is_worth_splitting = len >= LARGE_REDUCTION && call.count >= ranks;
    match call.kind {
        Barrier | Bcast if has_leaders => Messages::Leaders,
        Barrier => Messages::Dissemination,
        Bcast if len >= LARGE_BCAST && ranks > 4 => Messages::ScatterAllgather,
        Bcast => Messages::Binomial,

        Gather | Scatter if ranks > FEW_RANKS && len < LARGE_ROOTED_BLOCK => Messages::Binomial,
        // Only the root knows the lengths of irregular blocks, so nobody can pass them on.
        Gather | Scatter | Gatherv | Scatterv => Messages::Linear,

        Allgather | Allgatherv if ranks <= FEW_RANKS && !has_leaders => Messages::Linear,
        Allgather | Allgatherv if len >= LARGE_RING_BLOCK && call.largest / MAX_RING_SKEW <= len => {
            Messages::Ring
        }
        Allgather | Allgatherv if has_leaders => Messages::Leaders,
        Allgather | Allgatherv => Messages::Bruck,

        Alltoall if ranks > FEW_RANKS && len <= SMALL_ALLTOALL_BLOCK => Messages::Bruck,
        Alltoall | Alltoallv | Alltoallw if call.in_place => Messages::PairwiseInPlace,
        Alltoall | Alltoallv | Alltoallw => Messages::Linear,

        Reduce | Allreduce if may_reduce_by_node => Messages::Leaders,
        Reduce if is_worth_splitting && ranks > 3 => Messages::Rabenseifner,
        Reduce => Messages::Binomial,
        // Halving makes the ranks beyond a power of two move the whole array twice more.
        Allreduce if !ranks.is_power_of_two() && len / ranks >= LARGE_PART => Messages::ReduceScatterRing,
        Allreduce if is_worth_splitting => Messages::Rabenseifner,
        Allreduce => Messages::RecursiveDoubling,

        ReduceScatter | ReduceScatterBlock if ranks <= FEW_RANKS => Messages::Linear,
        ReduceScatter | ReduceScatterBlock if len >= LARGE_PART && call.largest / 2 <= len => {
            Messages::Linear
        }
        ReduceScatter | ReduceScatterBlock => Messages::Allreduce,

        // A pipeline moves the array once, but first it must fill.
        Scan | Exscan if ranks > 2 && (len / SCAN_CHUNK).min(call.count) >= ranks => Messages::Pipeline,
        Scan | Exscan => Messages::RecursiveDoubling,

        NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw => {
            Messages::Linear
        }
    }
}
