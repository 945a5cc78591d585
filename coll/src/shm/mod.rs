//! Collectives through a *collective segment*: shared memory that the ranks of one node group all map.
//!
//! ```text
//! | header       | per-rank flags  | per-rank rings    | bounce buffers | scratch area       |
//! | who sleeps,  | position, cause | pieces too large  | two ranks only | a 1 MiB slice for  |
//! | tree nodes   | and 64 slots    | for their slot    |                | each rank          |
//! ```
//!
//! An *operation* takes numbered *rounds*. In a round each rank may publish one *piece*, which any other may fetch.
//! A rank's *position* is the first round that it has not finished, so the memory of a piece is free once every
//! position is past its round. Nothing is ever locked, so a rank may die at any point.
//!
//! An algorithm is an `async fn` that never waits: it suspends, and the segment records what for. A blocking call
//! resumes it from its own stack, and a schedule as one of its steps. Dropping it gives the operation up.
//!
//! | Module | Job |
//! |---|---|
//! | `segment` | The layout, and what a suspended operation waits for |
//! | `operation` | The protocol: reserve, publish, fetch, finish |
//! | `arguments` | A call in a form that outlives its caller |
//! | `movement`, `reduction`, `combining`, `pairwise`, `dispatch` | The algorithms, and the function for each choice |
//! | `set_up` | Creating a segment, and voting on it |
//! | `channel`, `step` | The order in which schedules use a segment, and their steps |

mod arguments;
mod channel;
mod combining;
mod dispatch;
#[cfg(all(test, loom))]
mod models;
mod movement;
mod operation;
mod pairwise;
mod reduction;
mod segment;
mod set_up;
mod step;

pub(crate) use arguments::Arguments;
pub use channel::Poller;
pub(crate) use channel::{Access, Channel};
pub(crate) use dispatch::{Outcome, Runner, dispatch, resume};
pub(crate) use operation::Operation;
pub(crate) use pairwise::Pairwise;
pub(crate) use segment::{Awaited, Segment};
pub(crate) use set_up::{Offer, PendingSegment, SetUpMessage, VOTES};
pub(crate) use step::{Step, Tickets};
