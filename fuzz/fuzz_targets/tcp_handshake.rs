//! What a process reads before a TCP connection stands: a peer's card, and the handshake.

#![no_main]

use halyard_btl::Card;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    halyard_btl::tcp_fuzz::handshake(bytes);
    if let Ok(card) = Card::decode(bytes) {
        let again = Card::decode(&card.encode()).expect("a card reads back");
        assert_eq!((again.name, again.host, again.addresses), (card.name, card.host, card.addresses));
    }
});
