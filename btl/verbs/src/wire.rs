//! Everything that two modules tell each other, and the names of work requests.

use std::fmt;

use halyard_btl::{MAX_HEADER, PeerId};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The largest payload of one send.
pub const MAX_SEND: usize = 8192;

/// The size of every eager buffer: a header and a payload, in whole cache lines.
pub const BUFFER: usize = (MAX_HEADER + MAX_SEND).next_multiple_of(64);

/// The largest window.
pub const MAX_WINDOW: u32 = 1024;

/// A kind of network, best first. Only ports on the same kind can reach each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fabric {
    InfiniBand,
    RoceV2Ipv4,
    RoceV2Ipv6,
    RoceV2LinkLocal,
    RoceV1,
}

impl fmt::Display for Fabric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InfiniBand => "InfiniBand",
            Self::RoceV1 => "RoCE v1",
            _ => "RoCE v2",
        })
    }
}

/// The start of a module's address, equal on modules that can reach each other. The address of the
/// set-up channel follows it.
#[derive(Clone, Copy, IntoBytes, Immutable)]
#[repr(C)]
pub struct Network {
    pub fabric: u8,
    /// The InfiniBand subnet, or zero.
    pub subnet: [u8; 8],
}

/// Describes a queue pair to the peer that will connect its own to it.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Offer {
    pub gid: [u8; 16],
    pub queue_pair: u32,
    pub first_packet: u32,
    pub window: u32,
    pub lid: u16,
    /// An `ibv_mtu`.
    pub mtu: u8,
    /// How many reads and atomics the queue pair serves at once.
    pub reads: u8,
}

impl Offer {
    /// Reads an offer from the wire, if every field is in range.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Self::read_from_bytes(bytes).ok().filter(|offer| {
            (offer.queue_pair | offer.first_packet) >> 24 == 0
                && (1..=MAX_WINDOW).contains(&offer.window)
                && (1..=5).contains(&offer.mtu)
        })
    }
}

/// What a send is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A header of this length, then a payload.
    Message(u8),
    Ack,
    Goodbye,
}

/// The immediate word of every send, so that the buffer holds only the caller's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Immediate {
    pub content: Content,
    pub credits: u32,
}

impl Immediate {
    const ACK: u32 = 0;
    const GOODBYE: u32 = 0xff;

    #[inline]
    pub fn encode(self) -> u32 {
        let content = match self.content {
            Content::Message(header_len) => header_len.into(),
            Content::Ack => Self::ACK,
            Content::Goodbye => Self::GOODBYE,
        };
        (self.credits << 8 | content).to_be()
    }

    /// Reads the word that came with `len` bytes, if the two fit each other.
    #[inline]
    pub fn decode(word: u32, len: usize) -> Option<Self> {
        let word = u32::from_be(word);
        let header_len = (word & 0xff) as usize;
        let content = match word & 0xff {
            Self::ACK => Content::Ack,
            Self::GOODBYE => Content::Goodbye,
            _ if header_len <= MAX_HEADER && (header_len..=header_len + MAX_SEND).contains(&len) => {
                Content::Message(header_len as u8)
            }
            _ => return None,
        };
        Some(Self { content, credits: word >> 8 })
    }
}

/// What a work request's completion means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// The receive buffer with this number is filled.
    Receive(u32),
    /// This much room is back, and no more is to be done.
    Retire(u32),
    /// Likewise, and the oldest put, get or atomic is over.
    OneSided(u32),
    /// Likewise, and the goodbye has arrived.
    Goodbye(u32),
    Ack,
}

impl Work {
    /// The work request's id.
    #[inline]
    pub fn encode(self, peer: PeerId) -> u64 {
        let (kind, number) = match self {
            Self::Receive(buffer) => (0, buffer),
            Self::Retire(room) => (1, room),
            Self::OneSided(room) => (2, room),
            Self::Goodbye(room) => (3, room),
            Self::Ack => (4, 0),
        };
        u64::from(peer.0) << 32 | u64::from(number << 8 | kind)
    }

    #[inline]
    pub fn decode(id: u64) -> (PeerId, Self) {
        let number = id as u32 >> 8;
        let work = match id as u8 {
            0 => Self::Receive(number),
            1 => Self::Retire(number),
            2 => Self::OneSided(number),
            3 => Self::Goodbye(number),
            _ => Self::Ack,
        };
        (PeerId((id >> 32) as u32), work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_refused_unless_its_lengths_fit() {
        let accepts = |header_len, len| {
            let sent = Immediate { content: Content::Message(header_len), credits: MAX_WINDOW };
            Immediate::decode(sent.encode(), len) == Some(sent)
        };
        assert!(accepts(1, 1) && accepts(56, 56 + MAX_SEND));
        assert!(!accepts(8, 7) && !accepts(57, 100) && !accepts(8, 9 + MAX_SEND));
    }

    #[test]
    fn an_offer_is_refused_unless_every_field_is_in_range() {
        let good =
            Offer { gid: [1; 16], queue_pair: 17, first_packet: 5, window: 1, lid: 0, mtu: 5, reads: 1 };
        assert!(Offer::decode(good.as_bytes()).is_some());
        assert!(Offer::decode(&good.as_bytes()[1..]).is_none());
        for bad in [
            Offer { window: 0, ..good },
            Offer { window: MAX_WINDOW + 1, ..good },
            Offer { mtu: 6, ..good },
            Offer { queue_pair: 1 << 24, ..good },
        ] {
            assert!(Offer::decode(bad.as_bytes()).is_none(), "{bad:?}");
        }
    }
}
