//! Entry points for fuzzers (cargo feature `fuzzing`). Each panics if a parser breaks its promises.

use zerocopy::FromBytes;

use super::frame::{Frame, MAX_FRAME};
use super::handshake::{Challenge, Hello, Verdict};
use super::interfaces;
use crate::{ProcessName, Secret};

/// Reads `bytes` as a stream of frames.
pub fn frames(mut bytes: &[u8]) {
    while let Ok(parsed) = Frame::parse(bytes) {
        let Some((frame, rest)) = parsed else { return assert!(bytes.len() < MAX_FRAME) };
        let mut written = Vec::new();
        frame.write(&mut written);
        assert_eq!(written, bytes[..bytes.len() - rest.len()]);
        bytes = match frame {
            Frame::Send { len, .. } => &rest[len..],
            Frame::Put { len, .. } | Frame::Reply { len } => &rest[len.min(rest.len())..],
            _ => rest,
        };
    }
}

/// Reads `bytes` as each message of a handshake, none of which may pass, and as a card's addresses.
pub fn handshake(bytes: &[u8]) {
    let secret = Secret::random().expect("the kernel has random bytes");
    let [me, other] = [0, 1].map(|rank| ProcessName { job: 0, rank });
    if let Ok((hello, _)) = Hello::read_from_prefix(bytes) {
        assert!(hello.challenge(me, [0; 32], &secret).is_none());
    }
    if let Ok((challenge, _)) = Challenge::read_from_prefix(bytes) {
        assert!(Hello::new(me, other, [0; 32], &secret).prove(&challenge, &secret).is_none());
    }
    if let Some(verdict) = bytes.first().and_then(|byte| Verdict::parse(*byte)) {
        assert_eq!(verdict as u8, bytes[0]);
    }
    if let Some(addresses) = interfaces::decode(bytes) {
        assert_eq!(interfaces::encode(addresses.into_iter()), bytes);
    }
}
