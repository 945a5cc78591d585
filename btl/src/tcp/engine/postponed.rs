//! Events that happened outside a poll, kept for the next one.

use crate::{Error, PeerId, Sink, Token};

/// Past this many bytes, senders are asked to wait for the owner.
const MAX_BYTES: usize = 32 << 20;

enum Event {
    Received { peer: PeerId, header_len: usize, payload_len: usize },
    Completed(Token, Result<(), Error>),
    Failed(PeerId, Error),
}

/// A sink that records.
#[derive(Default)]
pub struct Postponed {
    events: Vec<Event>,
    bytes: Vec<u8>,
    /// Something changed that may let a refused operation through, with or without an event.
    pub moved: bool,
}

impl Postponed {
    pub fn is_full(&self) -> bool {
        self.bytes.len() + self.events.len() * size_of::<Event>() >= MAX_BYTES
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.moved || !self.events.is_empty()
    }

    pub fn holds_loss_of(&self, peer: PeerId) -> bool {
        self.events.iter().any(|event| matches!(event, Event::Failed(lost, _) if *lost == peer))
    }

    #[cold]
    pub fn replay(self, sink: &mut dyn Sink) {
        let mut bytes = self.bytes.as_slice();
        for event in self.events {
            match event {
                Event::Received { peer, header_len, payload_len } => {
                    let (message, rest) = bytes.split_at(header_len + payload_len);
                    sink.received(peer, &message[..header_len], &message[header_len..]);
                    bytes = rest;
                }
                Event::Completed(token, result) => sink.completed(token, result),
                Event::Failed(peer, cause) => sink.failed(peer, cause),
            }
        }
    }
}

impl Sink for Postponed {
    fn received(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        self.events.push(Event::Received { peer, header_len: header.len(), payload_len: payload.len() });
        self.bytes.extend_from_slice(header);
        self.bytes.extend_from_slice(payload);
    }

    fn completed(&mut self, token: Token, result: Result<(), Error>) {
        self.events.push(Event::Completed(token, result));
    }

    fn failed(&mut self, peer: PeerId, cause: Error) {
        self.events.push(Event::Failed(peer, cause));
    }
}
