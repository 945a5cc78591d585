//! The one place that makes a match.
//!
//! Posted, unexpected, claimed and multi-receive paths all come here for the flags and both lengths.
//! Protocols and modules only ever read them, so none can write past a buffer.

use crate::{Envelope, Tag};

bitflags::bitflags! {
    /// What is known of a finished request.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        /// It received a message.
        const RECEIVE = 1;
        /// The message had a tag other than [`Tag::NONE`].
        const TAGGED = 1 << 1;
        /// The message was longer than the room for it.
        const TRUNCATED = 1 << 2;
        /// No later message will use the posted buffer.
        const RELEASED = 1 << 3;
        /// It was withdrawn before it matched.
        const CANCELLED = 1 << 4;
    }
}

/// A message paired with room for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Match {
    pub envelope: Envelope,
    /// The length that was sent.
    pub message_len: usize,
    /// The bytes that may be copied.
    pub len: usize,
    pub flags: Flags,
}

impl Match {
    /// Pairs a message with `room` bytes. A multi-receive goes on while `min_left` bytes remain after it.
    #[inline]
    pub fn new(envelope: Envelope, message_len: usize, room: usize, min_left: Option<usize>) -> Self {
        let len = message_len.min(room);
        let mut flags = Flags::RECEIVE;
        flags.set(Flags::TAGGED, envelope.tag != Tag::NONE);
        flags.set(Flags::TRUNCATED, message_len > room);
        flags.set(Flags::RELEASED, min_left.is_none_or(|min_left| room - len < min_left));
        Self { envelope, message_len, len, flags }
    }

    /// The record of a request that has matched nothing: a send, a one-sided operation, a waiting receive.
    #[inline]
    pub fn none(envelope: Envelope, len: usize) -> Self {
        Self { envelope, message_len: len, len, flags: Flags::empty() }
    }
}
