//! The header of each frame. Every header starts with its kind, and every id in one is checked on arrival.

use halyard_btl::{MAX_HEADER, RemoteMemory};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Envelope;

/// A whole message in one frame.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Eager {
    pub kind: u64,
    pub envelope: Envelope,
}

/// The header of an RTS, and of the first frame of an eager message that is long or synchronous.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Start {
    pub kind: u8,
    pub terms: Terms,
    pub padding: u16,
    /// The sender's request.
    pub send: u32,
    pub envelope: Envelope,
    pub len: u64,
    pub source: RemoteMemory,
}

/// The header of CTS, FIN and rendezvous data, and of the frames that belong to no message.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Control {
    pub kind: u64,
    /// The sender's request.
    pub send: u32,
    /// The receiver's request.
    pub receive: u32,
    /// The bytes wanted, or the offset of the payload.
    pub bytes: u64,
    pub destination: RemoteMemory,
}

const _: () = assert!(size_of::<Start>() <= MAX_HEADER && cfg!(target_endian = "little"));

/// What the sender of a [`Start`] asks and allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Terms(u8);

bitflags::bitflags! {
    impl Terms: u8 {
        /// In `FIRST`: the sender waits for a `FIN` that says that a receive has matched.
        const SYNCHRONOUS = 1;
        /// In `RTS`: the receiver may get the data from `source`.
        const GET = 1 << 1;
        /// In `RTS`: the sender can put the data.
        const PUT = 1 << 2;
        /// In `RTS`: only back-pressure holds the data back, so the receiver may fetch it before a match.
        const BUFFERABLE = 1 << 3;
    }
}

/// A whole message, with an [`Eager`] header.
pub const EAGER: u8 = 1;
/// The first bytes of an eager message, with a [`Start`] header.
pub const FIRST: u8 = 2;
/// The next bytes of the sender's latest eager message. The header is this byte alone.
pub const MORE: u8 = 3;
/// Request to send: a [`Start`] header and no data. Every later kind has a [`Control`] header.
pub const RTS: u8 = 4;
/// Clear to send: asks for `bytes` bytes in `DATA` frames.
pub const CTS: u8 = 5;
/// Clear to send: asks for `bytes` bytes by put to `destination`.
pub const PUT_CTS: u8 = 6;
/// The data of a rendezvous from offset `bytes` on.
pub const DATA: u8 = 7;
/// To the sender: the send has matched, and its buffer is no longer needed.
pub const FIN: u8 = 8;
/// As `FIN`, but a get has failed.
pub const FIN_ERROR: u8 = 9;
/// To the receiver: every put is complete.
pub const PUT_FIN: u8 = 10;
/// As `PUT_FIN`, but a put has failed.
pub const PUT_FIN_ERROR: u8 = 11;
/// Asks to withdraw a send that has not matched.
pub const CANCEL: u8 = 12;
/// The send is withdrawn.
pub const CANCELLED: u8 = 13;
/// The receiver's budget for unexpected messages is spent: send an RTS in place of eager data.
pub const THROTTLE: u8 = 14;
/// Undoes `THROTTLE`.
pub const RESUME: u8 = 15;
/// Asks to revoke the context in `bytes`.
pub const REVOKE: u8 = 16;
/// The token of rank `send`, with how ranks wait in `receive`, and the sum of their frames in `bytes`.
pub const TOKEN: u8 = 17;

impl Eager {
    #[inline]
    pub fn new(envelope: Envelope) -> Self {
        Self { kind: EAGER.into(), envelope }
    }
}

impl Start {
    pub fn new(kind: u8, terms: Terms, send: u32, envelope: Envelope, len: usize) -> Self {
        Self { kind, terms, padding: 0, send, envelope, len: len as u64, source: RemoteMemory::default() }
    }
}

impl Control {
    pub fn new(kind: u8, send: u32, receive: u32) -> Self {
        Self { kind: kind.into(), send, receive, ..Self::default() }
    }
}
