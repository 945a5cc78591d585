//! The host as Halyard finds it: its processors and memory, and the process that Halyard shares with the program.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows nothing of peers, messages or MPI, and depends on no other crate of Halyard.
//!
//! | Module | Job |
//! |---|---|
//! | [`activity`] | Whether the program's threads or timers can still do anything |
//! | [`copy`] | Loops that copy to and from shared memory |
//! | [`descriptor`] | Keeping Halyard's descriptors apart from the program's |
//! | [`heap`] | An allocator whose blocks other processes can map |
//! | [`huge_pages`], [`mappings`] | Giving the program's buffers huge pages; the kernel's list of its memory |
//! | [`isolation`], [`local_socket`] | What keeps a host's processes apart; sockets between them |
//! | [`library`] | The file that this code was loaded from |
//! | [`lock`] | A lock that costs a lone thread next to nothing |
//! | [`secret`] | Random secrets |
//! | [`shared_memory`] | Memory that other processes can map |
//! | [`sync`] | Atomics and fences that loom can model |
//! | [`system`] | The size of a page, and a process's parent |
//! | [`thread`] | Threads that the library starts for itself |
//! | [`topology`] | Affinity masks, and which CPUs share a core, a cache or a package |
//! | [`tuning`] | Every choice that depends on the processor |

pub mod activity;
pub mod copy;
pub mod descriptor;
mod error;
pub mod heap;
pub mod huge_pages;
pub mod isolation;
pub mod library;
pub mod local_socket;
pub mod lock;
pub mod mappings;
pub mod secret;
pub mod shared_memory;
mod sleep;
pub mod sync;
pub mod system;
pub mod thread;
pub mod topology;
pub mod tuning;

pub use error::Error;
pub use secret::Secret;
pub use sleep::Sleep;
