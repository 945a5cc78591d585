//! The table of peers: gates every operation, routes completions, and reports losses in order.

use std::io;
use std::mem::{self, MaybeUninit};
use std::sync::Arc;

use halyard_btl::{Card, Endpoint, EndpointState, Error, Gate, Outcome, PeerId, Sink};
use rdma_sys::{ibv_wc, ibv_wc_status};

use crate::connector::{Connector, News};
use crate::counters::Counters;
use crate::device::CompletionQueue;
use crate::link::Link;
use crate::wire::Work;

/// Completions taken from a queue in one poll.
const BATCH: usize = 32;

#[derive(Default)]
struct Peer {
    endpoint: Endpoint,
    /// Where its set-up channel listens. Given to the connector when first needed.
    card: Option<Box<Card>>,
    link: Option<Box<Link>>,
    /// Its queue pair is known to receive.
    ready: bool,
}

pub struct Peers {
    table: Vec<Peer>,
    queues: Vec<Arc<CompletionQueue>>,
    /// Losses that the next poll reports.
    lost: Vec<(PeerId, Error)>,
    /// Some endpoint changed outside a poll, which the next one must own up to.
    changed: bool,
    pub connector: Connector,
    counters: Arc<Counters>,
}

impl Peers {
    pub fn new(connector: Connector, counters: Arc<Counters>) -> Self {
        Self { table: Vec::new(), queues: Vec::new(), lost: Vec::new(), changed: false, connector, counters }
    }

    pub fn add(&mut self, peer: PeerId, card: Card) {
        self.entry(peer).card = Some(Box::new(card));
    }

    pub fn state(&self, peer: PeerId) -> EndpointState {
        self.table.get(peer.index()).map(|entry| entry.endpoint.state()).unwrap_or_default()
    }

    /// Runs `operation` if `peer`'s endpoint allows it, and starts the connection if there is none.
    #[inline]
    pub fn gated(
        &mut self,
        peer: PeerId,
        operation: impl FnOnce(&mut Link) -> io::Result<Outcome>,
    ) -> Outcome {
        let entry = self.entry(peer);
        match entry.endpoint.gate() {
            Gate::Open => self.on_link(peer, operation).unwrap_or(Outcome::Failed),
            Gate::Connect => {
                match entry.card.take() {
                    Some(card) => self.connector.connect(peer, *card),
                    // The peer started, and the connector has its news waiting.
                    None if entry.link.is_some() => {}
                    None => self.lose(peer, &io::Error::other("it is on no network that this port reaches")),
                }
                Outcome::Retry
            }
            Gate::Wait => Outcome::Retry,
            Gate::Shut => Outcome::Failed,
        }
    }

    /// An idle peer is connected first, since only a connection can show that it has ended.
    pub fn check(&mut self, peer: PeerId) {
        if self.state(peer) != EndpointState::Idle || self.entry(peer).card.is_some() {
            _ = self.gated(peer, |link| link.keep_alive().map(|()| Outcome::Done));
        }
    }

    pub fn close(&mut self, peer: PeerId) {
        self.read_news();
        let entry = self.entry(peer);
        entry.endpoint.close();
        if entry.ready {
            self.on_link(peer, Link::say_goodbye);
        }
    }

    pub fn flush(&mut self) -> bool {
        self.read_news();
        let mut flushed = true;
        for index in 0..self.table.len() {
            flushed &= match &self.table[index] {
                Peer { link: None, .. } => true,
                // A goodbye waits for the end of the handshake.
                Peer { ready: false, endpoint, .. } => endpoint.state() != EndpointState::Closing,
                _ => self.on_link(PeerId(index as u32), Link::flush).unwrap_or(false),
            };
        }
        flushed
    }

    #[inline]
    pub fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.read_news();
        let mut moved = false;
        for queue in 0..self.queues.len() {
            moved |= self.poll_queue(queue, sink);
        }
        if !self.lost.is_empty() {
            self.report_losses(sink);
        }
        moved | mem::take(&mut self.changed)
    }

    /// Asks every completion queue for an event. False if one refuses.
    pub fn arm(&self) -> bool {
        self.queues.iter().all(|queue| queue.arm())
    }

    #[inline]
    fn poll_queue(&mut self, queue: usize, sink: &mut dyn Sink) -> bool {
        let mut space = [const { MaybeUninit::uninit() }; BATCH];
        let completions = self.queues[queue].poll(&mut space);
        if completions.is_empty() {
            return false;
        }
        // A pair is handed over before its peer may send, so this finds the link of every completion.
        self.read_news();
        completions.iter().for_each(|completion| self.complete(completion, sink));
        true
    }

    #[inline]
    fn complete(&mut self, completion: &ibv_wc, sink: &mut dyn Sink) {
        let (peer, work) = Work::decode(completion.wr_id);
        // A message may overtake the word that its sender is ready.
        if !self.entry(peer).ready && completion.status == ibv_wc_status::IBV_WC_SUCCESS {
            self.set_ready(peer);
        }
        let peer_left =
            self.on_link(peer, |link| link.complete(work, completion, sink).map(|()| link.peer_left()));
        if peer_left == Some(true) {
            self.entry(peer).endpoint.close();
        }
    }

    #[inline]
    fn read_news(&mut self) {
        while let Some(news) = self.connector.news() {
            self.changed = true;
            match news {
                News::Joined(queues, _) if self.state(queues.peer) == EndpointState::Failed => {}
                News::Joined(queues, peer_window) => {
                    if !self.queues.iter().any(|known| Arc::ptr_eq(known, &queues.pair.completions)) {
                        self.queues.push(queues.pair.completions.clone());
                    }
                    let peer = queues.peer;
                    let link = Link::new(queues, peer_window, self.counters.clone());
                    self.entry(peer).link = Some(Box::new(link));
                }
                News::Ready(peer) => self.set_ready(peer),
                News::Failed(peer, error) => self.lose(peer, &error),
            }
        }
    }

    #[cold]
    fn set_ready(&mut self, peer: PeerId) {
        let entry = self.entry(peer);
        entry.ready = true;
        entry.endpoint.connected();
        if entry.endpoint.state() == EndpointState::Closing {
            self.on_link(peer, Link::say_goodbye);
        }
    }

    /// `None` if there is no link, or if it broke.
    #[inline]
    fn on_link<T>(&mut self, peer: PeerId, action: impl FnOnce(&mut Link) -> io::Result<T>) -> Option<T> {
        action(self.entry(peer).link.as_mut()?).map_err(|error| self.lose(peer, &error)).ok()
    }

    #[cold]
    fn lose(&mut self, peer: PeerId, error: &io::Error) {
        if self.lost.iter().all(|(known, _)| *known != peer) {
            self.entry(peer).link.iter().for_each(|link| link.halt());
            self.lost.push((peer, Error::new(format!("over verbs, {error}"))));
        }
    }

    /// A loss comes after the peer's last message, which may be its goodbye, so the queues drain first.
    #[cold]
    fn report_losses(&mut self, sink: &mut dyn Sink) {
        let halted = self.lost.len();
        for queue in 0..self.queues.len() {
            let batches = (self.queues[queue].capacity as usize).div_ceil(BATCH);
            (0..batches).all(|_| self.poll_queue(queue, sink));
        }
        for (peer, cause) in self.lost.drain(..halted) {
            let entry = &mut self.table[peer.index()];
            if let Some(link) = entry.link.take() {
                link.abandon(&cause, sink);
            }
            if entry.endpoint.fail() {
                sink.failed(peer, cause);
            }
        }
        self.changed = true;
    }

    #[inline]
    fn entry(&mut self, peer: PeerId) -> &mut Peer {
        if peer.index() >= self.table.len() {
            self.table.resize_with(peer.index() + 1, Peer::default);
        }
        &mut self.table[peer.index()]
    }
}
