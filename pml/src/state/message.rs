//! A message that arrived before its receive.

use halyard_btl::{PeerId, RemoteMemory};

use crate::RequestId;
use crate::wire::Terms;

/// Roughly what an unexpected message costs beside its payload.
pub(crate) const MESSAGE_OVERHEAD: usize = 128;
/// Payloads up to this size need no allocation.
const SMALL: usize = 32;

pub(crate) struct Message {
    pub peer: PeerId,
    pub len: usize,
    /// The sender's request, if it waits to hear of the match.
    pub waiting: Option<u32>,
    pub body: Body,
}

/// Where the data is.
pub(crate) enum Body {
    Small([u8; SMALL]),
    Heap(Vec<u8>),
    /// An internal receive holds it, or is collecting it.
    Staged(RequestId),
    /// It is still with the sender.
    Rts(Terms, RemoteMemory),
}

impl Body {
    pub fn copy_of(payload: &[u8]) -> Self {
        let mut small = [0; SMALL];
        let Some(room) = small.get_mut(..payload.len()) else { return Self::Heap(payload.to_vec()) };
        room.copy_from_slice(payload);
        Self::Small(small)
    }
}

impl Message {
    /// What it counts against the budget for unexpected messages.
    pub fn cost(&self) -> usize {
        if matches!(self.body, Body::Rts(..)) { 0 } else { self.len + MESSAGE_OVERHEAD }
    }

    /// Whether it would have been eager, had its sender not been throttled.
    pub fn is_parked(&self) -> bool {
        matches!(self.body, Body::Rts(terms, _) if terms.contains(Terms::BUFFERABLE))
    }
}
