//! The FIFO: frames from one process to another, in order.
//!
//! A sender starts in the receiver's shared FIFO, which costs the receiver no memory for it. A busy sender moves to a
//! ring of its own, which needs no lock.
//!
//! ```text
//!              the receiver's segment
//! sender A ──> ring 0 ──────────────┐
//! sender B ──> ring 1 ──────────────┼──> receiver ──> the module's user, or the bulk transfer
//! the rest ──> shared FIFO (locked) ┘
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `ring`, `shared`, `bounce` | The structures in shared memory |
//! | `control` | The module's own frames |
//! | `link`, `prefetch` | Writing to one peer |
//! | `sender` | Writing to any peer, and what to do when there is no room |
//! | `receiver` | Reading from all peers |

pub mod bounce;
pub mod control;
pub mod link;
mod prefetch;
pub mod receiver;
pub mod ring;
pub mod sender;
pub mod shared;
