//! Handles to and from integers. The number of every valid handle fits in one.

use crate::prelude::*;

pub fn handle_to_int<A: Abi, K: Kind>(handle: Handle<A, K>) -> c_int {
    handle.bits() as c_int
}

pub fn handle_from_int<A: Abi, K: Kind>(int: c_int) -> Handle<A, K> {
    Handle::new(int as u32)
}
