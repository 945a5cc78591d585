//! A BTL between the threads of one process. It can only send, which is all that the PML needs.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use halyard_btl::{
    Btl, Capabilities, Card, Directory, Endpoint, EndpointState, Error, Fill, Gate, Limits, Outcome, PeerId,
    Sink, Sleep,
};

/// Sends are refused while this many letters wait in the peer's box.
const ROOM: usize = 32;

enum Letter {
    Message { header: Vec<u8>, payload: Vec<u8> },
    Goodbye,
}

/// Each living rank's letters, with their senders.
type Boxes = HashMap<PeerId, VecDeque<(PeerId, Letter)>>;

/// Stands in for the network. Clones share it.
#[derive(Clone, Default)]
pub struct PostOffice(Arc<Mutex<Boxes>>);

impl PostOffice {
    /// Opens the module of the rank that owns `directory`.
    pub fn open(&self, directory: &Directory) -> Mailbox {
        self.boxes().insert(directory.my_id(), VecDeque::new());
        Mailbox { office: self.clone(), me: directory.my_id(), endpoints: HashMap::new(), gone: Vec::new() }
    }

    fn boxes(&self) -> MutexGuard<'_, Boxes> {
        self.0.lock().unwrap()
    }
}

/// One rank's module.
pub struct Mailbox {
    office: PostOffice,
    me: PeerId,
    endpoints: HashMap<PeerId, Endpoint>,
    /// Peers found gone, to report after their last letters.
    gone: Vec<PeerId>,
}

impl Mailbox {
    fn endpoint(&mut self, peer: PeerId) -> &mut Endpoint {
        self.endpoints.entry(peer).or_default()
    }
}

impl Btl for Mailbox {
    fn name(&self) -> &'static str {
        "mailbox"
    }

    fn limits(&self) -> Limits {
        let capabilities = Capabilities::empty();
        Limits { max_inline: 0, max_send: 16 << 10, max_eager: 16 << 10, max_rdma: 0, capabilities }
    }

    /// Ranks of one job agree on their numbers, so there is nothing more to tell.
    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn add_peer(&mut self, _peer: PeerId, card: &Card) -> bool {
        card.address(self.name()).is_some()
    }

    fn state(&self, peer: PeerId) -> EndpointState {
        self.endpoints.get(&peer).map(Endpoint::state).unwrap_or_default()
    }

    fn check(&mut self, peer: PeerId) {
        if !self.office.boxes().contains_key(&peer) {
            self.gone.push(peer);
        }
    }

    fn close(&mut self, peer: PeerId) {
        self.endpoint(peer).close();
        if let Some(letters) = self.office.boxes().get_mut(&peer) {
            letters.push_back((self.me, Letter::Goodbye));
        }
    }

    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        match self.endpoint(peer).gate() {
            Gate::Open => {}
            Gate::Connect => {
                // A real transport would start its handshake here, and finish it in `poll`.
                self.endpoint(peer).connected();
                return Outcome::Retry;
            }
            Gate::Wait => return Outcome::Retry,
            Gate::Shut => return Outcome::Failed,
        }
        match self.office.boxes().get_mut(&peer) {
            Some(letters) if letters.len() < ROOM => {
                let mut payload = vec![0; len];
                fill(payload.as_mut_ptr());
                letters.push_back((self.me, Letter::Message { header: header.to_vec(), payload }));
                return Outcome::Done;
            }
            Some(_) => {}
            None => self.gone.push(peer),
        }
        Outcome::Retry
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let letters = std::mem::take(self.office.boxes().entry(self.me).or_default());
        let moved = !letters.is_empty() || !self.gone.is_empty();
        for (peer, letter) in letters {
            match letter {
                Letter::Message { header, payload } => sink.received(peer, &header, &payload),
                Letter::Goodbye => self.endpoint(peer).close(),
            }
        }
        for peer in std::mem::take(&mut self.gone) {
            if self.endpoint(peer).fail() {
                sink.failed(peer, Error::new("its mailbox is gone"));
            }
        }
        moved
    }

    /// With no descriptor to wait on, a sleep has to be short.
    fn arm(&mut self) -> Sleep {
        Sleep { descriptor: None, limit: Some(Duration::from_micros(200)) }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        self.office.boxes().remove(&self.me);
    }
}
