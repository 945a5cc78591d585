//! The mappable heap: memory that the host's other processes can map, as `MPI_Alloc_mem` hands out.
//!
//! The owner allocates from a [`Heap`] and sends a block's [`Mappable`] to a peer, whose [`PeerHeaps`] maps it.
//! A transport knows only addresses, so its [`PeerArenas`] looks them up in the owner's [`ArenaTable`].
//!
//! | Module | Job |
//! |---|---|
//! | `peers` | Other processes' heaps, as this process maps them |
//! | `allocator` | This process's heap |
//! | `table` | Its arenas, listed in shared memory |
//! | [`snapshot`] | A forked child's own copy of shared memory |
//! | `segment` | One mapping, shared or private |
//! | `pages` | Rounding to pages |

mod allocator;
mod pages;
mod peers;
mod segment;
pub mod snapshot;
mod table;

pub use allocator::{Heap, Mappable, TableHolder};
pub use pages::PAGE;
pub use peers::{PeerArenas, PeerBlock, PeerHeaps, write_mapped};
pub use segment::Segment;
pub use table::ArenaTable;
