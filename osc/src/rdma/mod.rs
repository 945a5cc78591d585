//! RDMA to targets that are not mapped: the PML's puts and gets, which need no help from the target's program.
//!
//! On one host they are CMA, and over TCP the target's progress thread serves them.
//!
//! | Module | Job |
//! |---|---|
//! | `strided` | Data with gaps, and a whole fragment |
//! | `post` | Starting a contiguous transfer, through a bounce buffer if need be |
//! | `completion` | Waiting for transfers, and reporting their failures |

mod completion;
mod post;
mod strided;

pub(crate) use post::{Direction, Transfer};
pub(crate) use strided::{MAX_GAP, STAGING_LEN, count_gets};
