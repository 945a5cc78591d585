//! Collective operations.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows no handle, request or error class, takes no lock and owns no global.
//!
//! A collective is *planned* into a [`Schedule`] of sends, receives and local steps, which then runs over
//! the PML: at once, behind a request, or many times. Blocking calls within a host go *direct* through
//! shared memory instead, once their communicator has proved busy.
//!
//! | Module | Job |
//! |---|---|
//! | `collectives` | A communicator's state, and the way in |
//! | `call`, `data`, `kind` | What the caller asks for |
//! | `members` | Who takes part, and on which hosts |
//! | `plan` | The algorithms |
//! | `schedule`, `scratch` | The engine that runs a plan, and its temporaries |
//! | `direct` | The path through shared memory |
//! | `tree` | The order of reduction that every algorithm keeps |
//! | `signature`, `error` | What ranks must agree on, and what can go wrong |

mod call;
mod collectives;
mod data;
mod direct;
mod error;
mod kind;
mod members;
mod plan;
mod schedule;
mod scratch;
mod signature;
mod tree;

pub use call::{Call, Collective, Operator, Reduction};
pub use collectives::{Collectives, Config, Driver};
pub use data::{Array, Blocks};
pub use error::Error;
pub use kind::{Form, Kind};
pub use members::Members;
pub use schedule::{Schedule, Status, UserCall};
pub use signature::Signature;
