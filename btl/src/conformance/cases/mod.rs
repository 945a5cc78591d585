//! The cases that [`conformance_suite!`](crate::conformance_suite) runs.

pub mod endpoints;
pub mod one_sided;
pub mod sends;
pub mod sleep;
