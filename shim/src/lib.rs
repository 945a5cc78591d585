//! C in, Rust out: MPI's calls, each written once for every binary interface.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It checks arguments and turns handles into objects and errors into codes; MPI's
//! logic is the runtime's. The crates in `mpich`, `abi` and `openmpi` expand it into the libraries.
//!
//! To add a call, mark it `+` in `table/calls` and write a function of its name in [`calls`]:
//!
//! ```text
//! pub fn comm_size<A: Abi>(comm: &Comm, size: IntOut) -> Result {
//!     size.set(comm.size())
//! }
//! ```
//!
//! The generated export checks that MPI is running, converts each C argument to the [`Param`] type that
//! the function asks for, and gives an error to the right handler.
//!
//! | Module | Job |
//! |---|---|
//! | `calls` | The calls, a file for each family |
//! | `abi` | What differs between the binary interfaces |
//! | `param` | Checked views of C arguments |
//! | `handle`, `handle_table`, `objects` | Handles, their look-up, and the objects behind them |
//! | `hold` | Keeping a call's objects alive under threads |
//! | `request`, `status` | `MPI_Request` and `MPI_Status` |
//! | `sections` | What the Fortran library asks for an array section with gaps |
//! | `entry` | What every call does first |
//! | `raise`, `codes` | Error handlers, and error codes with their messages |
//! | `allocator` | What the libraries say when memory runs out |

mod abi;
mod allocator;
pub mod calls;
mod codes;
pub mod entry;
mod handle;
mod handle_table;
mod hold;
pub mod objects;
mod param;
pub mod raise;
mod request;
mod sections;
mod status;

pub use abi::{Abi, ExportedObject, Mpich, OpenMpi, Standard};
pub use allocator::Allocator;
pub use halyard_fortran::SectionCalls;
pub use halyard_runtime::watch::stats;
pub use handle::{Handle, kind};
pub use hold::CallScope;
pub use param::{Callback, FortranCallback, Param};
pub use sections::section_calls;
pub use status::RawStatus;

/// What nearly every file of calls needs.
pub mod prelude {
    pub use std::ffi::{c_char, c_int, c_void};
    pub use std::sync::Arc;

    pub use halyard_runtime::attribute::Value;
    pub use halyard_runtime::datatype::Type;
    pub use halyard_runtime::op::Operator;
    pub use halyard_runtime::{Comm, Error, ErrorClass, Group, Info, Rank, Result, ensure, error};

    pub use crate::abi::{Abi, decode, encode};
    pub use crate::handle::{Handle, HandleOut, Kind, Object, kind};
    pub use crate::handle_table::HandleTable;
    pub use crate::param::{
        Array, ArrayOut, Callback, IntOut, Ints, IntsOut, Out, Param, Procedure, State, TextOut, ValueOut,
    };
    pub use crate::request::{RequestHandle, RequestOut};
    pub use crate::status::{RawStatus, StatusOut, StatusesOut};
}
