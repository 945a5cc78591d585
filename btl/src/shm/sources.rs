//! Which of the peers' buffers are rewritten between one get and the next.
//!
//! The kernel's copy leaves the source's lines in two caches, so their owner must win each back before it writes
//! there again. For a buffer that is refilled while it is still cached, two copies through the ring cost less.
//! A wrong guess costs only time.

use super::ports::PortId;

/// The buffers remembered. The oldest makes way.
const SOURCES: usize = 16;
/// The bytes in which a change is looked for are this many runs of eight.
const SAMPLES: usize = 4;
/// An owner that left a get to its origin is not counted on for so many more.
const GRUDGE: u8 = 32;

struct Source {
    port: PortId,
    address: u64,
    samples: [u64; SAMPLES],
    was_rewritten: bool,
    grudge: u8,
}

#[derive(Default)]
pub struct Sources(Vec<Source>);

impl Sources {
    fn find(&mut self, port: PortId, address: u64) -> Option<&mut Source> {
        self.0.iter_mut().find(|source| (source.port, source.address) == (port, address))
    }

    /// Whether a get from here is likely to find fresh data, and an owner that sends it.
    pub fn favours_ring(&mut self, port: PortId, address: u64) -> bool {
        self.find(port, address).is_some_and(|source| source.was_rewritten && source.grudge == 0)
    }

    /// Notes that the owner was waited for in vain.
    pub fn note_absence(&mut self, port: PortId, address: u64) {
        self.find(port, address).into_iter().for_each(|source| source.grudge = GRUDGE);
    }

    /// Notes the `bytes` that a get has brought, which are at least a page.
    pub fn note_arrival(&mut self, port: PortId, address: u64, bytes: &[u8]) {
        // An odd stride does not land on the same field of every record.
        let stride = (bytes.len() / (2 * SAMPLES)) | 1;
        let samples = std::array::from_fn(|index| {
            bytes[..bytes.len() - index * stride].last_chunk().map_or(0, |&run| u64::from_ne_bytes(run))
        });
        if let Some(source) = self.find(port, address) {
            source.was_rewritten = std::mem::replace(&mut source.samples, samples) != samples;
            source.grudge = source.grudge.saturating_sub(1);
            return;
        }
        self.0.truncate(SOURCES - 1);
        self.0.insert(0, Source { port, address, samples, was_rewritten: false, grudge: 0 });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PeerId;

    /// Whether the get after one that brought `value` would take the ring.
    fn after(sources: &mut Sources, address: u64, value: u8) -> bool {
        sources.note_arrival(PortId::of(PeerId(1)), address, &[value; 4096]);
        sources.favours_ring(PortId::of(PeerId(1)), address)
    }

    #[test]
    fn only_a_known_buffer_that_changes_takes_the_ring() {
        let mut sources = Sources::default();
        let gets = [(8, 1), (16, 2), (8, 2), (16, 2), (8, 3), (8, 3)];
        let ways = gets.map(|(address, value)| after(&mut sources, address, value));
        assert_eq!(ways, [false, false, true, false, true, false]);
        assert!((100..200).all(|address| !after(&mut sources, address, address as u8)));
        assert!(!after(&mut sources, 8, 4), "it is forgotten by now");
    }

    #[test]
    fn an_absent_owner_gets_another_chance_later() {
        let mut sources = Sources::default();
        after(&mut sources, 8, 0);
        sources.note_absence(PortId::of(PeerId(1)), 8);
        assert_eq!((1..100).find(|&value| after(&mut sources, 8, value)), Some(GRUDGE));
    }
}
