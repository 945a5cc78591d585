//! Active messages: the target executes an operation for the origin, if it happens to be in MPI.
//!
//! By RDMA an accumulate takes four round trips, a put with gaps one transfer for each run, and a small put by
//! CMA a system call. As an active message each is one request and one reply. But a passive target may be
//! computing, so an origin that gets no reply in time cancels its requests and executes them by RDMA.
//!
//! Each request must be executed exactly once. So both sides race for it with a compare-and-swap on the *claim*,
//! a word that the target's metadata block has for each origin. It is `2n` while request `n` is the next.
//!
//! ```text
//!  origin                  target in MPI        origin                  target computing
//!    │ ──── request n ────> │                     │ ──── request n ────> ┆
//!    │                      │ claim 2n → 2n+1     │ no reply in time     ┆
//!    │                      │ execute             │ ─ claim 2n → 2n+2 ─> ┆
//!    │                      │ claim = 2n+2        │ ── lock, get, put ─> ┆
//!    │ <─── executed n ──── │                     │                      │ back in MPI: claim ≠ 2n
//!                                                 │ <─── declined n ──── │
//! ```
//!
//! One compare-and-swap cancels all outstanding requests. The origin then uses only RDMA until the target has
//! replied to them. If the target wins the race but leaves MPI before its reply is out, the origin reads what was
//! fetched from a reply buffer in the metadata block.
//!
//! | Module | Job |
//! |---|---|
//! | `dispatch` | Receiving the messages of all windows |
//! | `target` | Executing a request |
//! | `origin` | Sending requests, reading replies, and falling back to RDMA |

mod dispatch;
mod origin;
mod target;

pub use dispatch::Dispatcher;
