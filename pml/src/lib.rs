//! The point-to-point layer (PML): tag matching, eager and rendezvous protocols, requests and progress.
//!
//! It knows no module by name and no communicator, owns no global, and never blocks: the caller drives
//! it with [`Pml::progress`].
//!
//! What this documentation shows is supported. Hidden items serve Halyard's own crates, and may change.
//!
//! ```
//! use halyard_btl::{Directory, Error, HostId, Loopback, PeerId, ProcessName, Retention, Secret};
//! use halyard_pml::{Buffer, Config, ContextId, Envelope, Pattern, Pml, Rank, SendOptions, Tag};
//!
//! let name = ProcessName { job: 1, rank: 0 };
//! let directory = Directory::new(name, 1, HostId::here(), Secret::random()?, |_| Err(Error::new("alone")));
//! let modules = vec![Loopback::new(&directory).into()];
//! let mut pml = Pml::new(directory, modules, Config::default());
//!
//! let envelope = Envelope { context: ContextId(0), source: Rank(0), tag: Tag(7) };
//! let (mut sent, mut received) = (*b"ahoy", [0; 4]);
//! // SAFETY: both arrays outlive the transfer.
//! let request = unsafe {
//!     pml.send(PeerId(0), envelope, Buffer::bytes(sent.as_mut_ptr(), 4), SendOptions::default());
//!     let buffer = Buffer::bytes(received.as_mut_ptr(), 4);
//!     pml.receive(Pattern::exact(envelope), None, buffer, Retention::default())
//! };
//! while pml.take(request).is_none() {
//!     pml.progress();
//! }
//! assert_eq!(&received, b"ahoy");
//! # Ok::<(), Error>(())
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `state` | [`Pml`]: what it holds, and the route to each peer |
//! | `envelope`, `request`, `wire` | Ids and patterns; requests and their results; frame headers |
//! | `matching` | The posted and unexpected queues |
//! | `matched` | The one constructor of a match |
//! | `send`, `receive`, `multi_receive`, `one_sided` | Starting operations |
//! | `arrival` | What each incoming frame does |
//! | `backlog`, `transfer` | The per-peer queue of outgoing work, and its puts and gets |
//! | `protocol`, `registration` | Choosing a protocol from a module's limits; leases and pins |
//! | `pressure`, `quiescence` | The budget for unexpected messages; whether only a larger one can end a stall |
//! | `waker`, `trim` | Which operations can go on; giving memory back |
//! | `progress`, `failure` | Polling and sleeping; keep-alive and lost peers |
//! | `revocation`, `census` | Calling off a context; what is under way, to explain a wait |

mod arrival;
mod backlog;
mod census;
mod envelope;
mod failure;
mod matched;
mod matching;
mod multi_receive;
mod one_sided;
mod pressure;
mod progress;
mod protocol;
mod quiescence;
mod receive;
mod registration;
mod request;
mod revocation;
mod send;
mod state;
mod transfer;
mod trim;
mod waker;
mod wire;

#[doc(hidden)]
pub use arrival::unpack_piece;
#[doc(hidden)]
pub use census::{Frames, Outstanding};
pub use envelope::{ContextId, Envelope, Pattern, Rank, Tag};
pub use halyard_btl::{PeerId, Retention};
pub use halyard_datatype::Buffer;
pub use matched::Flags;
pub use multi_receive::Delivery;
pub use protocol::Protocol;
pub use receive::{Claimed, Probed};
pub use registration::Lease;
pub use request::{Completion, Error, RequestId};
pub use send::SendOptions;
pub use state::{Config, Pml};
#[doc(hidden)]
pub use {trim::is_oversized, waker::Waker};
