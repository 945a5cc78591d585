//! The queues of posted receives and unexpected messages, in MPI's order and at constant cost.
//!
//! Most programs match near the front of a queue, where a scan is cheapest at any depth. So a queue is
//! indexed only once a scan of its first few entries has missed.

mod posted;
#[cfg(test)]
mod tests;
mod unexpected;

pub use posted::Posted;
pub use unexpected::Unexpected;

/// How many entries a search scans before it turns to the index.
const SCAN: usize = 8;
/// Ends a linked list.
const NIL: u32 = u32::MAX;
const EMPTY: Ends = Ends { older: NIL, newer: NIL };

/// The two ends of a list, or a node's two neighbours in one.
#[derive(Clone, Copy)]
struct Ends {
    older: u32,
    newer: u32,
}
