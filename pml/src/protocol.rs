//! Which protocol a message gets. The choice follows from a module's limits alone.

use std::fmt;

use halyard_btl::{Capabilities, Limits};

/// The longest message that a receiver holds without a receive for it, whatever a module allows.
pub(crate) const EAGER_CEILING: usize = 4 << 20;

/// How a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// At once, inside the transport's descriptor.
    Inline,
    /// At once, copied through the transport's buffers.
    Eager,
    /// After the match, fetched by the receiver.
    Get,
    /// After the match, written by the sender.
    Put,
    /// After the match, in pipelined sends.
    Pipeline,
}

impl Protocol {
    /// The protocol for `len` bytes. `contiguous` says that the buffers have no gaps. A sender knows that only of its
    /// own, so the receiver may still ask for pipelined sends.
    pub fn choose(limits: &Limits, len: usize, contiguous: bool) -> Self {
        if len.saturating_add(size_of::<crate::wire::Eager>()) <= limits.max_inline {
            Self::Inline
        } else if len <= limits.max_eager.min(EAGER_CEILING) {
            Self::Eager
        } else if contiguous && limits.capabilities.contains(Capabilities::GET) {
            Self::Get
        } else if contiguous && limits.capabilities.contains(Capabilities::PUT) {
            Self::Put
        } else {
            Self::Pipeline
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Inline => "eager, inline",
            Self::Eager => "eager, copied",
            Self::Get => "rendezvous by get",
            Self::Put => "rendezvous by put",
            Self::Pipeline => "rendezvous by pipelined sends",
        })
    }
}
