//! A point-to-point layer of its own, with a name and a secret of its own, on which two leaders meet.
//!
//! So a port's name gives away nothing of its job, and a closed port refuses at once. There is no message
//! to close it: the other leader sees a lost peer, which ends its wait.

use std::sync::Arc;

use halyard_btl::shm::{Shm, ShmConfig};
use halyard_btl::{Card, Directory, HostId, Module, ProcessName, Secret};
use halyard_pml::{
    Buffer, Config, ContextId, Envelope, Pattern, Pml, Probed, Rank, RequestId, Retention, SendOptions, Tag,
};
use zerocopy::FromBytes;

use super::serve_or_nap;
use crate::bootstrap::transports;
use crate::{Error, PeerId, Result, ensure, error, lifecycle};

/// Where the other end may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    ThisHost,
    AnyHost,
}

/// A caller's first message, which holds its card.
const KNOCK: Tag = Tag(0);
const TALK: Tag = Tag(1);

pub struct PrivatePml {
    pml: Pml,
    directory: Arc<Directory>,
}

impl PrivatePml {
    /// Opens a network port only if `reach` or `HALYARD_BTL` leaves no other way.
    pub fn open(reach: Reach) -> Result<Self> {
        let settings = &lifecycle::process().settings;
        let (job, _) = u64::read_from_prefix(&Secret::random()?.0).expect("a secret is longer than a word");
        let alone = |_| Err(halyard_btl::Error::new("a private PML has no other rank"));
        let directory =
            Directory::new(ProcessName { job, rank: 0 }, 1, HostId::here(), Secret::random()?, alone);

        let mut modules: Vec<Module> = Vec::new();
        let allows = |name| settings.btl.allows(name);
        if allows("shm") || !allows("tcp") {
            modules.push(Shm::new(directory.clone(), ShmConfig::default())?.into());
        }
        // Jobs that talk over verbs meet over TCP too, as a verbs address does not fit in a port's name.
        if (allows("tcp") || allows("verbs")) && (reach == Reach::AnyHost || modules.is_empty()) {
            match transports::tcp_for(directory.clone(), settings) {
                Ok(tcp) => modules.push(tcp.into()),
                Err(_no_network) if !modules.is_empty() && settings.tcp_interfaces.is_none() => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(Self { pml: Pml::new(directory.clone(), modules, Config::default()), directory })
    }

    pub fn card(&self) -> Card {
        self.pml.card()
    }

    /// Calls the private PML that has `card`, and waits until it answers or `is_patient` fails.
    pub fn call(&mut self, card: Card, is_patient: &dyn Fn() -> Result) -> Result<PeerId> {
        let (peer, knock) = (self.directory.learn(card), self.card().encode());
        self.send(peer, KNOCK, &knock, is_patient)?;
        self.hear(peer, is_patient)?;
        self.send(peer, TALK, &[], &|| Ok(()))?;
        Ok(peer)
    }

    /// Waits for the next caller that is still there, or until `is_patient` fails.
    pub fn answer(&mut self, is_patient: &dyn Fn() -> Result) -> Result<PeerId> {
        loop {
            let knock = self.until(None, is_patient, |pml| pml.probe(pattern(KNOCK)))?;
            let greeted = self.receive(knock).and_then(|card| {
                let card = Card::decode(&card)?;
                ensure!(self.directory.learn(card) == knock.peer, Port, "a caller gave another's card");
                self.trade(knock.peer, &[])
            });
            if greeted.is_ok() {
                return Ok(knock.peer);
            }
        }
    }

    /// Sends `bytes` to `peer`, and returns those that it sent.
    pub fn trade(&mut self, peer: PeerId, bytes: &[u8]) -> Result<Vec<u8>> {
        // SAFETY: the send is over before this function returns, since both waits end only with it or the peer.
        let send = unsafe { self.start_send(peer, TALK, bytes) };
        let heard = self.hear(peer, &|| Ok(()));
        self.finish_send(peer, send)?;
        heard
    }

    fn send(&mut self, peer: PeerId, tag: Tag, bytes: &[u8], is_patient: &dyn Fn() -> Result) -> Result {
        // SAFETY: the send is over, or withdrawn before any of it has left, when this function returns.
        let Some(send) = (unsafe { self.start_send(peer, tag, bytes) }) else { return Ok(()) };
        let waited = self.until(None, is_patient, |pml| pml.is_complete(send).then_some(()));
        if waited.is_err() {
            self.pml.cancel(send);
        }
        self.finish_send(peer, Some(send)).and(waited)
    }

    /// # Safety
    /// `bytes` must outlive the send.
    unsafe fn start_send(&mut self, peer: PeerId, tag: Tag, bytes: &[u8]) -> Option<RequestId> {
        let envelope = Envelope { context: ContextId(0), source: Rank(0), tag };
        // SAFETY: the caller's promise, and a send only reads.
        unsafe {
            let buffer = Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len());
            self.pml.send(peer, envelope, buffer, SendOptions::default())
        }
    }

    /// Waits until this PML could be dropped without losing the message.
    fn finish_send(&mut self, peer: PeerId, send: Option<RequestId>) -> Result {
        send.map_or(Ok(()), |send| self.finish(peer, send))?;
        self.until(None, &|| Ok(()), |pml| pml.flush().then_some(()))
    }

    fn hear(&mut self, peer: PeerId, is_patient: &dyn Fn() -> Result) -> Result<Vec<u8>> {
        loop {
            let message = self.until(Some(peer), is_patient, |pml| pml.probe(pattern(TALK)))?;
            // An earlier caller may have died with something unheard.
            match self.receive(message) {
                bytes if message.peer == peer => return bytes,
                _ => {}
            }
        }
    }

    fn receive(&mut self, message: Probed) -> Result<Vec<u8>> {
        let (mut bytes, pattern) = (vec![0; message.len], Pattern::exact(message.envelope));
        // SAFETY: the receive is over before `bytes` is used or dropped.
        let receive = unsafe {
            let buffer = Buffer::bytes(bytes.as_mut_ptr(), bytes.len());
            self.pml.receive(pattern, Some(message.peer), buffer, Retention::default())
        };
        self.finish(message.peer, receive).map(|()| bytes)
    }

    fn finish(&mut self, peer: PeerId, request: RequestId) -> Result {
        let completion = self.until(None, &|| Ok(()), |pml| pml.take(request))?;
        completion.error.map_or(Ok(()), |_| Err(self.loss(peer)))
    }

    /// Makes progress until `ready` gives a value, `needed` is lost, or `is_patient` fails.
    fn until<T>(
        &mut self,
        needed: Option<PeerId>,
        is_patient: &dyn Fn() -> Result,
        mut ready: impl FnMut(&mut Pml) -> Option<T>,
    ) -> Result<T> {
        loop {
            if let Some(value) = ready(&mut self.pml) {
                return Ok(value);
            }
            if let Some(peer) = needed {
                if self.pml.has_failed(peer) {
                    return Err(self.loss(peer));
                }
                self.pml.watch(peer);
            }
            is_patient()?;
            let sleeps = self.pml.arm();
            if !self.pml.progress() {
                serve_or_nap(sleeps);
            }
            self.pml.disarm();
        }
    }

    fn loss(&self, peer: PeerId) -> Error {
        let cause = self.pml.cause(peer).unwrap_or("it has left");
        error!(Port, "the port is closed, or the process at its other end is gone: {cause}")
    }
}

fn pattern(tag: Tag) -> Pattern {
    Pattern::new(ContextId(0), None, Some(tag))
}
