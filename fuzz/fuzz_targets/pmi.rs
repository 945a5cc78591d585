//! What the launcher reads: PMI messages, and the frames of the link to its helpers.

#![no_main]

use std::fmt::Debug;

use halyard::internal::{Order, Report, Wire, read_frame, write_frame};
use halyard_pmi::mapping;
use halyard_pmi::spawn::SpawnRequest;
use halyard_pmi::watch::{self, Bulletin, Notice};
use halyard_pmi::wire::{self, MAX_MESSAGE, Message};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut rest = bytes;
    while let Ok(Some((message, len))) = Message::parse(rest) {
        assert!((1..=MAX_MESSAGE).contains(&len));
        if let Ok(request) = SpawnRequest::parse(&message) {
            assert!(request.command.arguments.len() + request.values.len() < len);
        }
        if let Some(bulletin) = watch::unwrap::<Bulletin>(&message) {
            assert_eq!(watch::unwrap(&watch::wrap(&bulletin)), Some(bulletin));
        }
        rest = &rest[len..];
    }
    let text = String::from_utf8_lossy(bytes);
    assert!(wire::unescape(&text).len() <= text.len());
    assert_eq!(wire::unescape(&wire::escape(bytes)), bytes);
    if let Some(hosts) = mapping::parse(&text, 12) {
        assert_eq!(mapping::parse(&mapping::format(&hosts), 12), Some(hosts));
    }
    frame_reads_back::<Order>(bytes);
    frame_reads_back::<Report>(bytes);
    frame_reads_back::<Notice>(bytes);
    frame_reads_back::<Bulletin>(bytes);
});

fn frame_reads_back<T: Wire + PartialEq + Debug>(mut bytes: &[u8]) {
    if let Ok(Some(message)) = read_frame::<T>(&mut bytes) {
        let mut written = Vec::new();
        write_frame(&message, &mut written);
        assert_eq!(read_frame(&mut &written[..]).expect("a frame reads back"), Some(message));
    }
}
