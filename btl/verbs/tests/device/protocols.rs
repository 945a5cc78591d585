//! The PML over verbs: what each protocol costs, truncation, and who keeps a registration.

use std::sync::Arc;
use std::time::{Duration, Instant};

use halyard_btl::conformance::{Cards, pattern};
use halyard_btl::{Btl, Module, PeerId, Registrations, Retention};
use halyard_datatype::{Constructor, Datatype};
use halyard_pml::{
    Buffer, Completion, Config, ContextId, Envelope, Error, Pattern, Pml, Rank, SendOptions, Tag,
};
use halyard_verbs::Counter::{self, *};
use halyard_verbs::Counters;

use crate::open;

const ENVELOPE: Envelope = Envelope { context: ContextId(0), source: Rank(0), tag: Tag(0) };
const WINDOW: u32 = 32;

/// Past the eager limit, so that it goes by RDMA.
const LARGE: usize = 40_000;

/// A sender and a receiver.
struct Pair {
    pmls: [Pml; 2],
    counters: [Arc<Counters>; 2],
    /// For the source and for the destination.
    retentions: [Retention; 2],
}

impl Pair {
    fn new() -> Self {
        let cards = Cards::new(2);
        let [(sender, sent), (receiver, received)] = [0, 1].map(|rank| {
            let directory = cards.directory(rank);
            let verbs = open(&directory, WINDOW);
            cards.publish(directory.own_card(vec![(verbs.name().into(), verbs.address())]));
            let counters = verbs.counters();
            let module = Module::from(Box::new(verbs) as Box<dyn Btl>);
            (Pml::new(directory, vec![module], Config::default()), counters)
        });
        Self { pmls: [sender, receiver], counters: [sent, received], retentions: Default::default() }
    }

    fn until<T>(&mut self, mut done: impl FnMut(&mut Self) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(result) = done(self) {
                return result;
            }
            if !(self.pmls[0].progress() | self.pmls[1].progress()) {
                std::thread::yield_now();
            }
            assert!(start.elapsed() < Duration::from_secs(60), "the transfer hangs");
        }
    }

    /// Moves one message, whose send must succeed. The receive is posted `early`, or once it has arrived.
    fn transfer(&mut self, source: &Buffer, destination: &Buffer, early: bool) -> Completion {
        let ([retention, kept], pattern) = (self.retentions, Pattern::exact(ENVELOPE));
        // SAFETY: every buffer here is leaked.
        let receive =
            |pml: &mut Pml| unsafe { pml.receive(pattern, Some(PeerId(0)), destination.clone(), kept) };
        let posted = early.then(|| receive(&mut self.pmls[1]));
        let options = SendOptions { retention, ..SendOptions::default() };
        // SAFETY: as above.
        let send = unsafe { self.pmls[0].send(PeerId(1), ENVELOPE, source.clone(), options) };
        let posted = posted.unwrap_or_else(|| {
            self.until(|pair| pair.pmls[1].probe(pattern));
            receive(&mut self.pmls[1])
        });
        if let Some(send) = send {
            assert_eq!(self.until(|pair| pair.pmls[0].take(send)).error, None);
        }
        self.until(|pair| pair.pmls[1].take(posted))
    }

    /// The counts of both sides together.
    fn count(&self, counters: &[Counter]) -> u64 {
        self.counters.iter().flat_map(|side| counters.iter().map(|counter| side.get(*counter))).sum()
    }

    fn registrations(&self) -> [(u64, u64); 2] {
        [0, 1].map(|rank| {
            let Registrations { made, live } = self.pmls[rank].registrations();
            let device =
                [Counter::Registrations, Deregistrations].map(|count| self.counters[rank].get(count));
            assert_eq!(device, [made, made - live], "the leases and the device disagree");
            (made, live)
        })
    }
}

/// Leaked, so that a failing test frees nothing that the device still uses.
struct Memory(*mut u8, usize);

impl Memory {
    fn new(seed: usize, len: usize) -> Self {
        Self(pattern(seed, len).leak().as_mut_ptr(), len)
    }

    fn first(&self, len: usize) -> Buffer {
        assert!(len <= self.1);
        // SAFETY: the memory is leaked.
        unsafe { Buffer::bytes(self.0, len) }
    }

    /// `len` bytes in blocks of 8, with a gap after each.
    fn gapped(&self, len: usize) -> Buffer {
        assert!(2 * len <= self.1);
        let blocks = Constructor::Vector { count: len / 8, block_len: 8, stride: 16, inner: Datatype::BYTE };
        // SAFETY: the memory is leaked.
        unsafe { Buffer::typed(self.0, 1, &Datatype::new(blocks).unwrap()) }.unwrap()
    }

    fn read(&self) -> Vec<u8> {
        // SAFETY: the memory is leaked, and no transfer is under way.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }.to_vec()
    }
}

/// What one message costs both sides together, without ACKs and keep-alive.
#[derive(Debug, Default, PartialEq)]
struct Cost {
    inline_sends: u64,
    dma_sends: u64,
    reads: u64,
    copies: u64,
    registrations: u64,
}

/// Sends a window of messages. Also checks that each send is one receive completion, that one in a
/// quarter window is signalled, and that ACKs stay below one for each half window.
fn cost(source: &Buffer, destination: &Buffer) -> Cost {
    let (mut pair, messages) = (Pair::new(), u64::from(WINDOW));
    for _ in 0..messages {
        assert_eq!(pair.transfer(source, destination, true).error, None);
    }
    let (sends, quarter) = (pair.count(&[InlineSends, DmaSends]), u64::from(WINDOW / 4));
    pair.until(|pair| (pair.count(&[ReceiveCompletions]) == sends + pair.count(&[Acks])).then_some(()));
    assert!(pair.count(&[Acks]) <= sends / (2 * quarter + 1));
    let signalled = pair.count(&[Reads, Acks, EmptyWrites]) + sends / quarter;
    assert!(pair.count(&[SendCompletions]) <= signalled, "{} and {}", pair.counters[0], pair.counters[1]);
    assert_eq!(pair.count(&[InlineWrites, DmaWrites, Atomics]), 0);
    let each = |counter, unit: u64| {
        assert_eq!(pair.count(&[counter]) % (messages * unit), 0, "{counter:?} differs between messages");
        pair.count(&[counter]) / (messages * unit)
    };
    Cost {
        inline_sends: each(InlineSends, 1),
        dma_sends: each(DmaSends, 1),
        reads: each(Reads, 1),
        copies: each(CopiedBytes, source.len() as u64),
        registrations: each(Counter::Registrations, 1),
    }
}

fn contiguous_cost(len: usize) -> Cost {
    cost(&Memory::new(1, len).first(len), &Memory::new(2, len).first(len))
}

#[test]
fn an_8_byte_message_is_one_inline_request() {
    assert_eq!(contiguous_cost(8), Cost { inline_sends: 1, copies: 2, ..Cost::default() });
}

#[test]
fn an_eager_message_is_one_dma_request_for_each_buffer() {
    assert_eq!(contiguous_cost(8192), Cost { dma_sends: 1, copies: 2, ..Cost::default() });
    assert_eq!(contiguous_cost(32768), Cost { dma_sends: 4, copies: 2, ..Cost::default() });
}

#[test]
fn a_large_message_is_one_read_and_copies_nothing() {
    assert_eq!(
        contiguous_cost(LARGE),
        Cost { inline_sends: 2, reads: 1, registrations: 2, ..Cost::default() }
    );
}

#[test]
fn a_large_message_with_gaps_is_pipelined_and_registers_nothing() {
    let len = 8 * 8192;
    let cost = cost(&Memory::new(1, 2 * len).gapped(len), &Memory::new(2, 2 * len).gapped(len));
    assert_eq!(cost, Cost { inline_sends: 2, dma_sends: 8, copies: 2, ..Cost::default() });
}

#[test]
fn a_truncated_rendezvous_writes_nothing_past_the_buffer_and_completes_the_sender() {
    let (mut pair, source) = (Pair::new(), Memory::new(1, 2 * LARGE));
    for (room, early) in
        [0, 1, LARGE + 1, 2 * LARGE - 1].into_iter().flat_map(|room| [(room, true), (room, false)])
    {
        let destination = Memory::new(2, 2 * LARGE);
        // With all of it registered, the device would allow a longer read.
        // SAFETY: the memory is leaked.
        unsafe { pair.pmls[1].register(destination.0, destination.1) }.unwrap();
        let expected = [&source.read()[..room], &destination.read()[room..]].concat();
        let done = pair.transfer(&source.first(2 * LARGE), &destination.first(room), early);
        assert_eq!((done.error, done.message_len, done.len), (Some(Error::Truncated), 2 * LARGE, room));
        assert!(destination.read() == expected, "wrong bytes with room for {room}");
    }
    assert_eq!((pair.count(&[Reads]), pair.count(&[CopiedBytes])), (6, 0));
}

#[test]
fn source_and_destination_each_keep_their_registration_only_if_asked() {
    use Retention::{Dereg, NoDereg};
    let (source, destination) = (Memory::new(1, LARGE), Memory::new(2, LARGE));
    for (retentions, count, expected) in [
        ([Dereg, Dereg], 10, [(10, 0), (10, 0)]),
        ([NoDereg, Dereg], 10, [(1, 1), (10, 0)]),
        ([Dereg, NoDereg], 10, [(10, 0), (1, 1)]),
        ([NoDereg, NoDereg], 1000, [(1, 1), (1, 1)]),
    ] {
        let mut pair = Pair { retentions, ..Pair::new() };
        for _ in 0..count {
            assert_eq!(pair.transfer(&source.first(LARGE), &destination.first(LARGE), true).error, None);
        }
        assert_eq!((pair.registrations(), pair.count(&[Reads])), (expected, count));
        pair.pmls[0].forget(source.0, LARGE);
        pair.pmls[1].forget(destination.0, LARGE);
        assert_eq!(pair.registrations().map(|(_, live)| live), [0, 0]);
    }
    assert!(source.read() == destination.read());
}

#[test]
fn memory_registered_in_advance_serves_transfers_of_any_part() {
    let (mut pair, ends) = (Pair::new(), [1, 2].map(|seed| Memory::new(seed, 2 * LARGE)));
    for (pml, memory) in pair.pmls.iter_mut().zip(&ends) {
        // SAFETY: the memory is leaked.
        unsafe { pml.register(memory.0, memory.1) }.unwrap();
    }
    assert_eq!(pair.registrations(), [(1, 1); 2]);
    for len in [LARGE, 2 * LARGE] {
        assert_eq!(pair.transfer(&ends[0].first(len), &ends[1].first(len), true).error, None);
    }
    assert_eq!((pair.registrations(), pair.count(&[Reads])), ([(1, 1); 2], 2));
}
