//! The point-to-point layer (PML): tag matching, eager and rendezvous protocols, requests and progress.
//!
//! It moves bytes through BTLs, which the code calls modules. It knows none by name and no communicator,
//! owns no global, and never blocks: the caller drives it with [`Pml::progress`].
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
//! The source files, lowest first. Those down to `state` hold the types, and the rest add methods to [`Pml`].
//!
//! | File | Job |
//! |---|---|
//! | `envelope`, `wire` | Ranks, tags and patterns; the header of each frame |
//! | `protocol` | Choosing a protocol from a module's limits |
//! | `matching`, `matched` | The posted and unexpected queues; the one constructor of a match |
//! | `request` | Requests, their states and their results |
//! | `transport`, `lease` | A module with its limits; registered and pinned memory |
//! | `copy`, `capacity` | Copying a payload out of a frame; when a table shrinks |
//! | `state` | What [`Pml`] holds: peers, backlogs and unexpected messages |
//! | `routing` | Making a PML, and finding the module that reaches a peer |
//! | `send`, `receive`, `multi_receive`, `one_sided` | Starting operations. `send` has the diagram of the eager protocol. |
//! | `rendezvous` | RTS, CTS and FIN, with their diagram |
//! | `arrival` | What each incoming frame does |
//! | `backlog`, `transfer` | Draining a peer's queue of outgoing work; posting puts and gets |
//! | `completion`, `cancel`, `waker` | Ending a request; cancelling one; telling the caller which have ended |
//! | `registration` | Registering and pinning memory |
//! | `pressure`, `quiescence` | The budget for unexpected messages; detecting that only a larger one can end a stall |
//! | `progress`, `failure`, `revocation` | Polling and sleeping; keep-alive and lost peers; revoking a context |
//! | `queue_dump`, `trim` | Listing what is under way; giving memory back |
//! | `internal` | The hidden methods |

mod arrival;
mod backlog;
mod cancel;
mod capacity;
mod completion;
mod copy;
mod envelope;
mod failure;
mod internal;
mod lease;
mod matched;
mod matching;
mod multi_receive;
mod one_sided;
mod pressure;
mod progress;
mod protocol;
mod queue_dump;
mod quiescence;
mod receive;
mod registration;
mod rendezvous;
mod request;
mod revocation;
mod routing;
mod send;
mod state;
mod transfer;
mod transport;
mod trim;
mod waker;
mod wire;

pub use envelope::{ContextId, Envelope, Pattern, Rank, Tag};
pub use halyard_btl::{PeerId, Retention};
pub use halyard_datatype::Buffer;
pub use lease::Lease;
pub use matched::Flags;
pub use multi_receive::Delivery;
pub use protocol::Protocol;
pub use queue_dump::Outstanding;
pub use receive::{Claimed, Probed};
pub use request::{Completion, Error, RequestId, Waker};
pub use send::SendOptions;
pub use state::{Config, Frames, Pml};
#[doc(hidden)]
pub use {capacity::is_oversized, copy::unpack_piece};
