//! The mappable heap: memory that the host's other processes can map, as `MPI_Alloc_mem` hands out.
//!
//! The owner allocates from a [`Heap`] and sends a block's [`Mappable`] to a peer, whose [`PeerHeaps`] maps it.
//!
//! | Module | Job |
//! |---|---|
//! | `peers` | Other processes' heaps, as this process maps them |
//! | `allocator` | This process's heap |
//! | [`snapshot`] | A forked child's own copy of shared memory |
//! | `segment` | One mapping, shared or private |
//! | `pages` | Rounding to pages |

mod allocator;
mod pages;
mod peers;
mod segment;
pub mod snapshot;

pub use allocator::{Heap, Mappable};
pub use pages::PAGE;
pub use peers::{PeerBlock, PeerHeaps};
pub use segment::Segment;
