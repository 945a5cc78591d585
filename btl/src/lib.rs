//! Byte-transfer modules (BTLs): move bytes between two endpoints.
//!
//! A module knows no tag, communicator or datatype, keeps no backlog and owns no global. This
//! sends one message over the simulated network; `docs/writing-a-btl.md` shows how to write a module.
//!
//! ```
//! use halyard_btl::sim::{Network, SimConfig};
//! use halyard_btl::{Btl, Error, Outcome, PeerId, Sink, Token};
//!
//! struct Received(Vec<u8>);
//!
//! impl Sink for Received {
//!     fn received(&mut self, _: PeerId, header: &[u8], payload: &[u8]) {
//!         self.0 = [header, payload].concat();
//!     }
//!     fn completed(&mut self, _: Token, _: Result<(), Error>) {}
//!     fn failed(&mut self, _: PeerId, _: Error) {}
//! }
//!
//! let network = Network::new(2, SimConfig::hostile(1));
//! let (mut sender, mut receiver, mut sink) = (network.module(0), network.module(1), Received(vec![]));
//! let card = network.directory(0).card(PeerId(1))?.expect("a rank of the same job has a card");
//! assert!(sender.add_peer(PeerId(1), &card));
//!
//! // SAFETY: the module gives room for the 3 bytes that it is told of.
//! let mut fill = |place: *mut u8| unsafe { place.write_bytes(b'!', 3) };
//! // The first answer is retry: it starts the connection.
//! while sender.send(PeerId(1), b"ahoy", 3, &mut fill) == Outcome::Retry {
//!     sender.poll(&mut sink);
//! }
//! while !receiver.poll(&mut sink) {}
//! assert_eq!(sink.0, b"ahoy!!!");
//! # Ok::<(), Error>(())
//! ```
//!
//! What this documentation shows is supported. Hidden items serve Halyard's own crates, and may change.
//!
//! | File | Job |
//! |---|---|
//! | `interface` | The [`Btl`] trait and the [`Sink`] that receives its events |
//! | `endpoint` | The one state machine that gates every operation |
//! | `limits` | What a module can do, as data |
//! | `memory` | Registered memory and the operations on it |
//! | `directory` | Who the peers are and how to reach them |
//! | `tcp` | [`Tcp`], the module for any network |
//! | [`plugin`] | Loads the verbs module, which is a crate of its own |
//! | `lease` | Counted registrations, kept or released as the user says |
//! | `module` | Dispatch over the modules |
//! | `loopback`, [`shm`] | The modules `self` and `shm` |
//! | [`sim`] | A seeded network in virtual time, for tests |
//! | `conformance` | The test suite that every module passes (cargo feature `conformance`) |

#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod directory;
mod endpoint;
mod interface;
mod lease;
mod limits;
mod loopback;
mod memory;
mod module;
pub mod plugin;
pub mod shm;
pub mod sim;
mod tcp;

pub use directory::{Card, Directory, PeerId, ProcessName};
pub use endpoint::{Endpoint, EndpointState, Gate};
#[doc(inline)]
pub use halyard_host::{Error, Secret, Sleep, isolation::HostId};
pub use interface::{Btl, Fill, MAX_HEADER, Outcome, Sink, Token};
#[doc(hidden)]
pub use lease::{Lease, Leases};
pub use lease::{Registrations, Retention};
pub use limits::{Capabilities, Limits};
pub use loopback::Loopback;
pub use memory::{Access, Atomic, AtomicOp, LocalKey, Region, RemoteMemory, Transfer};
pub use module::Module;
#[cfg(feature = "fuzzing")]
pub use tcp::fuzz as tcp_fuzz;
pub use tcp::{Tcp, TcpConfig};
