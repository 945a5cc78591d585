//! The calls. Each function serves the MPI call of the same name, and its large-count twin.
//!
//! Their parameters and contracts are the standard's, so they carry no documentation of their own. All are
//! generic over the interface, so that the generated exports can name them alike.

#![allow(missing_docs, clippy::missing_safety_doc, clippy::too_many_arguments)]
#![allow(clippy::extra_unused_type_parameters)]

mod attributes;
mod collectives;
mod communicators;
mod datatypes;
mod environment;
mod errors;
mod faults;
mod files;
mod generalized;
mod gpus;
mod groups;
mod handles;
mod info;
mod keyvals;
mod one_sided;
mod operations;
mod packing;
mod partitioned;
mod point_to_point;
mod processes;
mod requests;
mod send_buffers;
mod sessions;
mod statuses;
mod tools;
mod topologies;
mod type_constructors;
mod type_contents;
mod windows;

pub use attributes::*;
pub use collectives::*;
pub use communicators::*;
pub use datatypes::*;
pub use environment::*;
pub use errors::*;
pub use faults::*;
pub use files::*;
pub use generalized::*;
pub use gpus::*;
pub use groups::*;
pub use halyard_runtime::p2p::Mode;
pub use handles::*;
pub use info::*;
pub use keyvals::*;
pub use one_sided::*;
pub use operations::*;
pub use packing::*;
pub use partitioned::*;
pub use point_to_point::*;
pub use processes::*;
pub use requests::*;
pub use send_buffers::*;
pub use sessions::*;
pub use statuses::*;
pub use tools::*;
pub use topologies::*;
pub use type_constructors::*;
pub use type_contents::*;
pub use windows::*;
