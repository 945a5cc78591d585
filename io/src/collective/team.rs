//! What a collective access needs from its caller.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The kinds of message between two ranks. Those of one kind match in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    /// How long the next request is.
    Length,
    /// Offsets for an aggregator, and for a write their data.
    Request,
    /// The data that was read for a request.
    Reply,
}

/// The ranks that have a file open. Once a method has failed at one, no other may wait in any for ever.
pub trait Team {
    /// Why ranks could not talk.
    type Error;
    /// A message on its way. It owns its bytes, and may be dropped only after an error.
    type Transfer;

    /// The caller's rank.
    fn rank(&self) -> usize;

    /// For each rank a number that is equal for those of one host.
    fn hosts(&self) -> Vec<u64>;

    /// Whether the caller may share memory with the ranks of its host.
    fn shares_memory(&self) -> bool;

    /// Every rank's value.
    fn gather<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>, Self::Error>;

    /// The least that any rank has at each place.
    fn least<const N: usize>(&self, mine: [u64; N]) -> Result<[u64; N], Self::Error>;

    /// Starts to send `bytes`.
    fn send(&self, to: usize, tag: Tag, bytes: Vec<u8>) -> Self::Transfer;

    /// Starts to receive `len` bytes.
    fn receive(&self, from: usize, tag: Tag, len: usize) -> Self::Transfer;

    /// Waits for the end of `transfer`, and returns its bytes.
    fn finish(&self, transfer: Self::Transfer) -> Result<Vec<u8>, Self::Error>;
}
