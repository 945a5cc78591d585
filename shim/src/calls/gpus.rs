//! Questions about GPU memory, which Halyard cannot use.

use crate::prelude::*;

/// `MPIX_Query_cuda_support`, `MPIX_Query_hip_support`, `MPIX_Query_rocm_support`, `MPIX_Query_ze_support`
pub fn no_gpu_support<A: Abi>() -> c_int {
    0
}

/// `MPIX_GPU_query_support`
pub fn gpu_query_support<A: Abi>(_kind: c_int, is_supported: IntOut) -> Result {
    is_supported.set(false)
}
