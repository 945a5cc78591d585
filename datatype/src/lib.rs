//! Type maps, resumable pack and unpack, and reduction kernels.
//!
//! This crate does no I/O and knows no handle, communicator or transport. What rustdoc shows is supported.
//! The hidden module `internal` serves Halyard's own crates, and may change.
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
//! | `strides` | A buffer's addresses, in a form that can be sent to another process |
//! | `section` | Datatypes over sections of Fortran arrays |
//! | `external32`, `scaled` | The portable representation; a type's layout where its elements have other sizes |
//! | `reduce` | The predefined operations, and their kernels |
//! | `bytes` | Plain copies that avoid `memcpy`'s slow cases |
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
mod strides;
mod type_map;

pub use array::{Dimension, Distribution, Order, Slice};
pub use buffer::Buffer;
pub use constructor::{Constructor, Field};
pub use datatype::Datatype;
pub use error::{Error, MAX_NESTING};
pub use predefined::Predefined;
pub use reduce::{Kernel, Op, PackedKernel};
pub use section::Section;

/// For Halyard's own crates. It is not a supported interface.
#[doc(hidden)]
pub mod internal {
    pub use crate::bytes::{copy_bytes, move_bytes};

    /// The addresses of a buffer's bytes, in a form that can be sent to another process.
    pub mod strides {
        pub use crate::strides::{Stride, count, len, of, push, runs};
    }
}
