//! MPI's objects and rules in Rust types.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows no C type and no ABI's values: the shim translates.
//!
//! | Module | Job |
//! |---|---|
//! | `error`, `error_class` | What went wrong, and MPI's name for it |
//! | `errhandler` | What a program wants done about errors |
//! | `call` | Which MPI call is running |
//! | `lifecycle` | Whether MPI is running, for the world or for sessions |
//! | `bootstrap` | Joining the job and leaving it |
//! | `engine` | The lock, progress and waiting |
//! | `rebalancing` | Spreading ranks that outnumber the cores |
//! | `request`, `p2p` | Requests, and point-to-point communication |
//! | `group`, `comm` | Ordered sets of processes, and communicators |
//! | `collective` | Collective calls, blocking or behind a request |
//! | `datatype`, `op` | Datatypes, packing, and reduction operations |
//! | `info`, `attribute`, `name` | What programs attach to objects |
//! | `watch`, `recovery` | Explaining a job that hangs; carrying on after a process fails |
//! | `dynamic` | Spawning, ports and published names |
//! | `session` | Sessions and their process sets |
//! | `window` | Windows for one-sided communication, and `MPI_Alloc_mem` |
//! | `file` | Files, their views and their pointers |
//! | `topology` | Grids and graphs of processes |
//! | `environment`, `hardware` | The host, its clock, and the resources this process is bound to |

pub mod attribute;
pub mod bootstrap;
pub mod call;
pub mod collective;
pub mod comm;
pub mod datatype;
pub mod dynamic;
pub mod engine;
pub mod environment;
mod errhandler;
mod error;
mod error_class;
pub mod file;
mod group;
pub mod hardware;
mod info;
pub mod lifecycle;
mod name;
pub mod op;
pub mod p2p;
mod rebalancing;
mod recovery;
pub mod request;
pub mod session;
pub mod topology;
pub mod watch;
pub mod window;

pub use comm::Comm;
pub use errhandler::{Errhandler, ErrhandlerSlot, ObjectKind};
pub use error::{Error, Result};
pub use error_class::ErrorClass;
pub use group::{Group, Similarity};
pub use halyard_btl::PeerId;
pub use halyard_pml::{ContextId, Rank};
pub use info::{Info, SharedInfo};
pub use name::Name;
pub use session::Session;

pub use halyard_host::lock::locked;
