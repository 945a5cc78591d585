//! Collective operations.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows no handle, request or error class, takes no lock and owns no global.
//!
//! A collective is *planned* into a [`Schedule`] of sends, receives, local steps and steps on shared memory, which
//! then runs at once, behind a request, or many times. Nothing here waits by itself: a blocking call has a [`Driver`].
//!
//! | Module | Job |
//! |---|---|
//! | `collectives` | A communicator's state, and the way in |
//! | `call`, `data`, `kind`, `config` | What the caller asks for |
//! | `members` | Who takes part, and in which node groups |
//! | `choose` | Which algorithm a call gets |
//! | `plan` | The algorithms that send messages |
//! | `shm` | The collective segment, and the algorithms on it |
//! | `schedule`, `scratch` | The engine that runs a plan, and its temporaries |
//! | `blocking` | The driver, and a blocking call that is a single step on the segment |
//! | `tree` | The order of reduction that every algorithm keeps |
//! | `signature`, `error` | What ranks must agree on, and what can go wrong |

mod blocking;
mod call;
mod choose;
mod collectives;
mod config;
mod data;
mod error;
mod kind;
mod members;
mod plan;
mod schedule;
mod scratch;
mod shm;
mod signature;
mod tree;

pub use blocking::Driver;
pub use call::{Call, Collective, Operator, Reduction};
pub use choose::{Algorithm, Messages, Nodes, Profile, Shm, Topology, choose, wants_segment};
pub use collectives::Collectives;
pub use config::{Budget, Config};
pub use data::{Array, Blocks};
pub use error::Error;
pub use kind::{Form, Kind};
pub use members::Members;
pub use schedule::{Schedule, Status, UserCall};
pub use shm::Poller;
pub use signature::Signature;
