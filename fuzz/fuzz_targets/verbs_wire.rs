//! What two verbs modules tell each other.

#![no_main]

use halyard_btl::MAX_HEADER;
use wire::{BUFFER, Content, Immediate, MAX_SEND, MAX_WINDOW, Offer};
use zerocopy::IntoBytes;

// The crate around this file needs the RDMA headers, and the file does not.
#[allow(dead_code)]
#[path = "../../btl/verbs/src/wire.rs"]
mod wire;

libfuzzer_sys::fuzz_target!(|input: (u32, usize, &[u8])| {
    let (word, len, bytes) = input;
    if let Some(immediate) = Immediate::decode(word, len) {
        assert_eq!(immediate.encode(), word);
        if let Content::Message(header_len) = immediate.content {
            let header_len = usize::from(header_len);
            assert!((1..=MAX_HEADER).contains(&header_len) && len - header_len <= MAX_SEND && len <= BUFFER);
        }
    }
    if let Some(offer) = Offer::decode(bytes) {
        assert_eq!(offer.as_bytes(), bytes);
        assert!((1..=MAX_WINDOW).contains(&offer.window));
    }
});
