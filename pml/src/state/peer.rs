//! What the PML keeps for each peer.

use std::collections::VecDeque;

use halyard_btl::AtomicOp;

use crate::RequestId;
use crate::wire::{Control, Terms};

#[derive(Default)]
pub(crate) struct Peer {
    /// Bytes that `send_immediate` may still send before a send has to poll. It is zero while the peer has a
    /// backlog, is throttled or has failed, so that one comparison covers all of those.
    pub allowance: usize,
    /// The largest payload of one frame.
    pub max_send: usize,
    /// The index of the transport that reaches it.
    pub route: Option<u8>,
    pub frames: Frames,
    pub backlog: VecDeque<Work>,
    /// The receive that this peer's `MORE` frames fill.
    pub incoming: Option<RequestId>,
    /// The peer asked this process to hold data back.
    pub throttled: bool,
    /// A module has been asked to reach this peer.
    pub tried: bool,
    pub failed: bool,
}

/// How many frames have passed between this process and a peer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frames {
    /// Those that a module has accepted for the peer.
    pub sent: u64,
    /// Those that have arrived from it.
    pub received: u64,
}

/// An entry of a peer's backlog.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    /// Choose a send's protocol, and send its first frame.
    Start { send: RequestId, synchronous: bool },
    /// Send the rest of an eager message.
    More(RequestId),
    /// Send the data that a CTS asked for.
    Data(RequestId),
    /// Answer an RTS that has matched, with gets or a CTS.
    AnswerRts { receive: RequestId, terms: Terms },
    /// Post a request's puts or gets.
    Transfer(RequestId, Direction),
    /// Post an atomic operation.
    Atomic(RequestId, AtomicOp),
    /// Send a frame with no payload.
    Frame(Control),
    /// Send a FIN, and then complete the request.
    Fin(RequestId, Control),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Direction {
    Put,
    Get,
}

impl Work {
    pub fn request(&self) -> Option<RequestId> {
        match *self {
            Self::Start { send: id, .. }
            | Self::More(id)
            | Self::Data(id)
            | Self::AnswerRts { receive: id, .. }
            | Self::Transfer(id, _)
            | Self::Fin(id, _)
            | Self::Atomic(id, _) => Some(id),
            Self::Frame(_) => None,
        }
    }
}
