//! Questions about GPU memory, which Halyard cannot use.

use crate::prelude::*;

pub fn no_gpu_support<A: Abi>() -> c_int {
    0
}

pub fn gpu_query_support<A: Abi>(_kind: c_int, is_supported: IntOut) -> Result {
    is_supported.set(false)
}
