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

/// Opens any other message.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Start {
    pub kind: u8,
    pub terms: Terms,
    pub padding: u16,
    pub send: u32,
    pub envelope: Envelope,
    pub len: u64,
    pub source: RemoteMemory,
}

/// Everything that follows a start, and the frames that belong to no message.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Control {
    pub kind: u64,
    pub send: u32,
    pub receive: u32,
    /// The bytes wanted, or the offset of the payload.
    pub bytes: u64,
    pub destination: RemoteMemory,
}

const _: () = assert!(size_of::<Start>() <= MAX_HEADER && cfg!(target_endian = "little"));

/// What the sender of a [`Start`] does and allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Terms(u8);

bitflags::bitflags! {
    impl Terms: u8 {
        /// The data follows unasked, in this frame and in `MORE` frames.
        const PUSHED = 1;
        /// The sender waits to hear of the match.
        const ANSWER = 1 << 1;
        /// The receiver may get the data from `source`.
        const GET = 1 << 2;
        /// The sender can put the data.
        const PUT = 1 << 3;
        /// Only back-pressure holds the data back, so the receiver may fetch it before a match.
        const BUFFERABLE = 1 << 4;
    }
}

pub const EAGER: u8 = 1;
pub const START: u8 = 2;
/// The next bytes of the sender's latest pushed message. The header is this byte alone.
pub const MORE: u8 = 3;
/// The send is matched and its buffer is no longer needed.
pub const DONE: u8 = 4;
/// As `DONE`, but the data could not be fetched.
pub const DONE_BADLY: u8 = 5;
/// Asks for the data in `DATA` frames.
pub const SEND_DATA: u8 = 6;
/// Asks for the data by put, and then `PUT_DONE`.
pub const PUT_DATA: u8 = 7;
pub const DATA: u8 = 8;
pub const PUT_DONE: u8 = 9;
pub const PUT_FAILED: u8 = 10;
/// Asks to withdraw a send that has not matched.
pub const CANCEL: u8 = 11;
pub const CANCELLED: u8 = 12;
/// The receiver's budget is spent: hold data back.
pub const THROTTLE: u8 = 13;
pub const RESUME: u8 = 14;
/// Asks to revoke the context in `bytes`.
pub const REVOKE: u8 = 15;
/// The token of rank `send`, with how ranks wait in `receive`, and the sum of their frames in `bytes`.
pub const TOKEN: u8 = 16;

impl Control {
    pub fn new(kind: u8, send: u32, receive: u32) -> Self {
        Self { kind: kind.into(), send, receive, ..Self::default() }
    }
}
