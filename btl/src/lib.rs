//! Byte-transfer modules (BTLs): move bytes between two endpoints.
//!
//! A module knows no tag, communicator or datatype, keeps no backlog and owns no global.
//!
//! | Module | Job |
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
mod service_thread;
mod shared_memory;
pub mod shm;
pub mod sim;
mod tcp;

pub use directory::{Card, Directory, HostId, PeerId, ProcessName, Secret};
pub use endpoint::{Endpoint, EndpointState, Gate};
pub use interface::{Btl, Error, Fill, MAX_HEADER, Outcome, Sink, Sleep, Token};
pub use lease::{Lease, Leases, Registrations, Retention};
pub use limits::{Capabilities, Limits};
pub use loopback::Loopback;
pub use memory::{Access, Atomic, AtomicOp, LocalKey, Region, RemoteMemory, Transfer};
pub use module::Module;
#[doc(hidden)]
pub use service_thread::spawn_service;
pub use shared_memory::{SharedHandle, SharedMemory};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use tcp::fuzz as tcp_fuzz;
pub use tcp::{Tcp, TcpConfig};
