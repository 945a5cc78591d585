//! The PML's frames, from peers that say anything at any time.
//!
//! Whatever they say, nothing outside a receive's buffer is written, and every request ends once they
//! are lost.

#![no_main]

use std::sync::mpsc::{self, Receiver};

use halyard_btl::{
    Btl, Capabilities, Card, Directory, EndpointState, Error, Fill, HostId, Limits, MAX_HEADER, Outcome,
    PeerId, ProcessName, Secret, Sink, Sleep, Transfer,
};
use halyard_pml::{Buffer, Config, ContextId, Envelope, Pattern, Pml, Rank, SendOptions, Tag};
use libfuzzer_sys::arbitrary::{self, Arbitrary};

const MAX_SEND: usize = 64;
const UNTOUCHED: u8 = 0xa5;
/// Room for the longest buffer, and a margin after it.
const SLOT: usize = 512;

#[derive(Arbitrary, Debug)]
enum Step {
    Frame {
        peer: bool,
        header: Vec<u8>,
        payload: u8,
    },
    /// A header of a real length whose 4-byte words are small, as kinds, ids and lengths mostly are.
    Plausible {
        peer: bool,
        shape: u8,
        terms: u8,
        words: [u8; 12],
        payload: u8,
    },
    Receive {
        peer: Option<bool>,
        tag: Option<bool>,
        len: u8,
    },
    Send {
        peer: bool,
        len: u8,
        synchronous: bool,
    },
    Cancel(u8),
    Lose(bool),
}

enum Event {
    Frame(PeerId, Vec<u8>, u8),
    Loss(PeerId),
}

/// A module that reports what it is told to, and accepts every operation.
struct Puppet(Receiver<Event>);

impl Btl for Puppet {
    fn name(&self) -> &'static str {
        "puppet"
    }

    fn limits(&self) -> Limits {
        let capabilities = Capabilities::GET | Capabilities::PUT;
        Limits { max_inline: 0, max_send: MAX_SEND, max_eager: 2 * MAX_SEND, max_rdma: 100, capabilities }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn add_peer(&mut self, _: PeerId, _: &Card) -> bool {
        true
    }

    fn state(&self, _: PeerId) -> EndpointState {
        EndpointState::Connected
    }

    fn check(&mut self, _: PeerId) {}

    fn close(&mut self, _: PeerId) {}

    fn send(&mut self, _: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        assert!(header.len() <= MAX_HEADER && len <= MAX_SEND);
        fill([0; MAX_SEND].as_mut_ptr());
        Outcome::Done
    }

    unsafe fn put(&mut self, _: PeerId, transfer: Transfer) -> Outcome {
        assert!(transfer.len <= 100);
        Outcome::Done
    }

    unsafe fn get(&mut self, _: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller vouches for the local range.
        unsafe { transfer.local.write_bytes(0, transfer.len) };
        Outcome::Done
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let report = |event| match event {
            Event::Frame(peer, header, len) => sink.received(peer, &header, &[0; 256][..len.into()]),
            Event::Loss(peer) => sink.failed(peer, Error::new("lost")),
        };
        self.0.try_iter().map(report).count() > 0
    }

    fn arm(&mut self) -> Sleep {
        Sleep::default()
    }
}

fn start(events: Receiver<Event>) -> Pml {
    let (name, host, secret) = (|rank| ProcessName { job: 1, rank }, HostId(0), Secret([0; 32]));
    let card = move |rank| Ok(Card { name: name(rank), host, secret, addresses: Vec::new() });
    let mut config = Config::default();
    config.unexpected_budget = 600;
    let module: Box<dyn Btl> = Box::new(Puppet(events));
    Pml::new(Directory::new(name(2), 3, host, secret, card), vec![module.into()], config)
}

libfuzzer_sys::fuzz_target!(|steps: Vec<Step>| {
    let (events, receiver) = mpsc::channel();
    let mut memory = vec![UNTOUCHED; steps.len() * SLOT];
    let (base, mut writable) = (memory.as_mut_ptr(), vec![0; steps.len()]);
    let (mut pml, mut requests) = (start(receiver), Vec::new());
    let id = |peer: bool| PeerId(peer.into());
    for (index, step) in steps.into_iter().enumerate() {
        // SAFETY: each step has a slot of its own, which outlives the PML.
        let buffer = |len: u8| unsafe { Buffer::bytes(base.add(index * SLOT), len.into()) };
        match step {
            Step::Frame { peer, header, payload } => {
                events.send(Event::Frame(id(peer), header, payload)).unwrap()
            }
            Step::Plausible { peer, shape, terms, words, payload } => {
                let mut header: Vec<u8> = words.iter().flat_map(|&word| [word, 0, 0, 0]).collect();
                header[1] = terms;
                header.truncate([1, 24, 40, 48][usize::from(shape % 4)]);
                events.send(Event::Frame(id(peer), header, payload)).unwrap();
            }
            Step::Receive { peer, tag, len } => {
                let (source, tag) = (peer.map(|peer| Rank(peer.into())), tag.map(|tag| Tag(tag.into())));
                let pattern = Pattern::new(ContextId(0), source, tag);
                writable[index] = len.into();
                // SAFETY: as above.
                requests.push(unsafe { pml.receive(pattern, peer.map(id), buffer(len), Default::default()) });
            }
            Step::Send { peer, len, synchronous } => {
                let options = SendOptions { synchronous, ..SendOptions::default() };
                // SAFETY: as above.
                requests.extend(unsafe { pml.send(id(peer), Envelope::default(), buffer(len), options) });
            }
            Step::Cancel(which) => {
                requests.get(usize::from(which)).into_iter().for_each(|&it| pml.cancel(it))
            }
            Step::Lose(peer) => events.send(Event::Loss(id(peer))).unwrap(),
        }
        pml.progress();
    }
    [false, true].into_iter().for_each(|peer| pml.declare_failed(id(peer), "the end"));
    for request in requests {
        pml.cancel(request);
        assert!(pml.take(request).is_some(), "a request outlived every peer");
    }
    drop(pml);
    for (slot, len) in memory.chunks(SLOT).zip(writable) {
        assert!(slot[len..].iter().all(|&byte| byte == UNTOUCHED), "a write went past its buffer");
    }
});
