//! The calls. Each function serves the MPI call of the same name, and its large-count twin.
//!
//! Their parameters and contracts are the standard's, so they carry no documentation of their own. All are
//! generic over the interface, so that the generated exports can name them alike.

#![allow(missing_docs, clippy::missing_safety_doc, clippy::too_many_arguments)]
#![allow(clippy::extra_unused_type_parameters)]

mod attributes;
mod errors;
mod handles;

pub use attributes::*;
pub use errors::*;
pub use handles::*;
