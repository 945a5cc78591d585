//! What travels on an established connection. Requests are answered in order, so they need no numbers.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{AtomicOp, MAX_HEADER, RemoteMemory};

/// The largest payload of a send.
pub const MAX_PAYLOAD: usize = 64 << 10;
/// The most data that follows a put or a reply.
pub const MAX_DATA: usize = 1 << 30;
/// The most bytes that [`Frame::parse`] needs to see at once.
pub const MAX_FRAME: usize = size_of::<Prefix>() + MAX_HEADER + MAX_PAYLOAD;

const SEND: u16 = 1;
const PUT: u16 = 2;
const GET: u16 = 3;
const ADD: u16 = 4;
const COMPARE_SWAP: u16 = 5;
const REPLY: u16 = 6;
const REFUSAL: u16 = 7;
const GOODBYE: u16 = 8;
const PAUSE: u16 = 9;
const RESUME: u16 = 10;

/// Starts every frame, and is followed by `header_len` bytes whose meaning depends on `kind`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Prefix {
    kind: u16,
    header_len: u16,
    len: u32,
}

/// One frame, without the `len` bytes that follow a send, a put or a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    Send {
        header: &'a [u8],
        len: usize,
    },
    Put {
        remote: RemoteMemory,
        len: usize,
    },
    Get {
        remote: RemoteMemory,
        len: usize,
    },
    Atomic {
        remote: RemoteMemory,
        op: AtomicOp,
    },
    /// The oldest open request succeeded.
    Reply {
        len: usize,
    },
    /// The oldest open request named memory that it may not touch.
    Refusal,
    /// No request or send follows.
    Goodbye,
    /// Asks for no more sends until a resume. Requests and replies go on.
    Pause,
    Resume,
}

/// Bytes that no frame starts with.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

impl<'a> Frame<'a> {
    /// The first frame of `bytes` and what comes after it, or `None` if more bytes are needed. A send
    /// is given only once its whole payload is there.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Option<(Self, &'a [u8])>, Malformed> {
        let Ok((prefix, rest)) = Prefix::read_from_prefix(bytes) else { return Ok(None) };
        let (header_len, len) = (usize::from(prefix.header_len), prefix.len as usize);
        let (header_lens, max_len) = match prefix.kind {
            SEND => (1..=MAX_HEADER, MAX_PAYLOAD),
            PUT | GET => (16..=16, MAX_DATA),
            ADD => (24..=24, 0),
            COMPARE_SWAP => (32..=32, 0),
            REPLY => (0..=0, MAX_DATA),
            REFUSAL | GOODBYE | PAUSE | RESUME => (0..=0, 0),
            _ => return Err(Malformed),
        };
        if !header_lens.contains(&header_len) || len > max_len {
            return Err(Malformed);
        }
        let Some((header, rest)) = rest.split_at_checked(header_len) else { return Ok(None) };
        let word = |at: usize| u64::from_ne_bytes(header.as_chunks().0[at]);
        let remote = || RemoteMemory { address: word(0), key: word(1) };
        let frame = match prefix.kind {
            SEND if rest.len() < len => return Ok(None),
            SEND => Self::Send { header, len },
            PUT => Self::Put { remote: remote(), len },
            GET => Self::Get { remote: remote(), len },
            ADD => Self::Atomic { remote: remote(), op: AtomicOp::Add(word(2)) },
            COMPARE_SWAP => Self::Atomic {
                remote: remote(),
                op: AtomicOp::CompareSwap { expected: word(2), new: word(3) },
            },
            REPLY => Self::Reply { len },
            REFUSAL => Self::Refusal,
            PAUSE => Self::Pause,
            RESUME => Self::Resume,
            _ => Self::Goodbye,
        };
        Ok(Some((frame, rest)))
    }

    /// Appends the frame, whose lengths must be within the limits.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        let mut emit = |kind, header: &[u8], len: usize| {
            out.extend_from_slice(
                Prefix { kind, header_len: header.len() as u16, len: len as u32 }.as_bytes(),
            );
            out.extend_from_slice(header);
        };
        match self {
            Self::Send { header, len } => emit(SEND, header, len),
            Self::Put { remote, len } => emit(PUT, remote.as_bytes(), len),
            Self::Get { remote, len } => emit(GET, remote.as_bytes(), len),
            Self::Atomic { remote: RemoteMemory { address, key }, op } => match op {
                AtomicOp::Add(addend) => emit(ADD, [address, key, addend].as_bytes(), 0),
                AtomicOp::CompareSwap { expected, new } => {
                    emit(COMPARE_SWAP, [address, key, expected, new].as_bytes(), 0);
                }
            },
            Self::Reply { len } => emit(REPLY, &[], len),
            Self::Refusal => emit(REFUSAL, &[], 0),
            Self::Goodbye => emit(GOODBYE, &[], 0),
            Self::Pause => emit(PAUSE, &[], 0),
            Self::Resume => emit(RESUME, &[], 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_frame_reads_back_once_it_is_whole() {
        let remote = RemoteMemory { address: 1 << 40, key: 77 };
        for frame in [
            Frame::Send { header: b"abc", len: 0 },
            Frame::Put { remote, len: MAX_DATA },
            Frame::Get { remote, len: 5 },
            Frame::Atomic { remote, op: AtomicOp::Add(9) },
            Frame::Atomic { remote, op: AtomicOp::CompareSwap { expected: 1, new: 2 } },
            Frame::Reply { len: 8 },
            Frame::Refusal,
            Frame::Goodbye,
            Frame::Pause,
            Frame::Resume,
        ] {
            let mut bytes = Vec::new();
            frame.write(&mut bytes);
            assert_eq!(Frame::parse(&bytes), Ok(Some((frame, &[][..]))));
            (0..bytes.len()).for_each(|len| assert_eq!(Frame::parse(&bytes[..len]), Ok(None)));
        }
    }

    #[test]
    fn lengths_past_the_limits_are_refused_from_the_prefix_alone() {
        let (payload, data) = (MAX_PAYLOAD as u32, MAX_DATA as u32);
        for (kind, header_len, len) in
            [(SEND, 0, 0), (SEND, 57, 0), (SEND, 1, payload + 1), (PUT, 16, data + 1), (GET, 8, 1), (0, 0, 0)]
        {
            assert_eq!(Frame::parse(Prefix { kind, header_len, len }.as_bytes()), Err(Malformed));
        }
    }
}
