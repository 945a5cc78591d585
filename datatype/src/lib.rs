//! Type maps, resumable pack and unpack, and reduction kernels.
//!
//! This crate does no I/O and knows no handle, communicator or transport. [`Buffer`], [`Datatype`]
//! and the items needed to build them are supported, since the PML takes them. Hidden items, such as the
//! reductions, serve Halyard's own crates, and may change.
//!
//! | Module | Job |
//! |---|---|
//! | `buffer` | [`Buffer`]: user memory seen as a stream of packed bytes |
//! | `datatype` | [`Datatype`] and what can be asked of it |
//! | `predefined` | The table of named types |
//! | `constructor` | [`Constructor`]: how a derived type is described |
//! | `array` | Subarrays and distributed arrays |
//! | `type_map` | What a description compiles to: bounds, signature and plan |
//! | `bounds` | Where a type starts and ends |
//! | `signature` | The order of the basic types in the packed stream |
//! | `plan` | Where the bytes are, and the loops that move them |
//! | `strides` | A buffer's addresses, for another process |
//! | `section` | Datatypes over sections of Fortran arrays |
//! | `external32`, `scaled` | The portable representation; a type's layout where its elements have other sizes |
//! | `reduce` | The predefined operations, and their kernels |
//! | `error` | Why a datatype or a buffer was refused |

mod array;
mod bounds;
mod buffer;
mod bytes;
mod constructor;
mod datatype;
mod error;
mod external32;
mod plan;
mod predefined;
mod reduce;
mod scaled;
mod section;
mod signature;
#[doc(hidden)]
pub mod strides;
mod type_map;

pub use array::{Dimension, Distribution, Order, Slice};
pub use buffer::Buffer;
#[doc(hidden)]
pub use bytes::{copy_bytes, move_bytes};
pub use constructor::{Constructor, Field};
pub use datatype::{Datatype, MAX_NESTING};
pub use error::Error;
pub use predefined::Predefined;
#[doc(hidden)]
pub use reduce::{Kernel, Op};
#[doc(hidden)]
pub use section::Section;
