//! How links begin and end.

use std::io;
use std::time::Instant;

use super::Engine;
use crate::tcp::dialer::{Dialed, Route};
use crate::tcp::handshake::Verdict;
use crate::tcp::link::Link;
use crate::tcp::socket::{Socket, explain};
use crate::tcp::{Tcp, interfaces};
use crate::{Card, EndpointState, Error, PeerId, ProcessName, Sink};

impl Engine {
    pub fn add_peer(&mut self, peer: PeerId, card: &Card) -> bool {
        let addresses = card.address(Tcp::NAME).and_then(interfaces::decode);
        let Some(addresses) = addresses.filter(|_| card.name != self.directory.me()) else { return false };
        let addresses = interfaces::worth_dialing(addresses, card.host == self.directory.host());
        self.peer(peer).route = Some(Box::new(Route { name: card.name, secret: card.secret, addresses }));
        true
    }

    #[cold]
    pub(super) fn dial(&mut self, peer: PeerId) {
        let dialed = match self.peer(peer).route.clone() {
            Some(route) => self.dialer.call(peer, *route),
            None => Some(Dialed::Failed(Error::new("the peer has no TCP address"))),
        };
        self.postponing(|engine, sink| engine.finish_call(peer, dialed, sink));
        self.update_deadline();
    }

    pub(super) fn advance_call(&mut self, peer: PeerId, attempt: usize, sink: &mut dyn Sink) {
        let dialed = self.dialer.advance(peer, attempt);
        self.finish_call(peer, dialed, sink);
    }

    fn finish_call(&mut self, peer: PeerId, dialed: Option<Dialed>, sink: &mut dyn Sink) {
        match dialed {
            None => {}
            Some(Dialed::Welcomed(socket)) => self.begin_link(peer, socket),
            Some(Dialed::Goodbye) => self.peer(peer).endpoint.close(),
            Some(Dialed::Failed(cause)) => self.lose(peer, cause, sink),
        }
    }

    /// Decides on a caller that has proved its name. If both sides have sent proofs, the call of the
    /// lower name is kept.
    pub(super) fn admit(&mut self, name: ProcessName, socket: Socket, sink: &mut dyn Sink) {
        let peer = self.directory.peer(name);
        let verdict = match self.state(peer) {
            EndpointState::Closing => Verdict::Goodbye,
            EndpointState::Failed => Verdict::Lost,
            EndpointState::Connected => Verdict::Crossed,
            _ if self.dialer.is_committed(peer) && self.directory.me() < name => Verdict::Crossed,
            EndpointState::Idle | EndpointState::Connecting => {
                self.dialer.hang_up(peer);
                self.reception.restock().map_or_else(
                    |error| {
                        let cause = format!("cannot accept a TCP connection: {}", explain(&error));
                        self.lose(peer, Error::new(cause), sink);
                        Verdict::Exhausted
                    },
                    |()| Verdict::Welcome,
                )
            }
        };
        // If the caller has gone, reading from the link tells whether it said goodbye.
        let _ = socket.say(&[verdict as u8]);
        if verdict == Verdict::Welcome {
            self.begin_link(peer, socket);
        }
    }

    fn begin_link(&mut self, peer: PeerId, socket: Socket) {
        socket.establish(peer, self.timeout);
        self.peer(peer).link = Some(Box::new(Link::new(peer, socket)));
        self.peer(peer).endpoint.connected();
        self.linked.push(peer);
    }

    /// Takes the link of `peer` out of service.
    pub(super) fn unlink(&mut self, peer: PeerId) -> Option<Box<Link>> {
        let link = self.peer(peer).link.take()?;
        self.linked.retain(|linked| *linked != peer);
        self.blocked -= usize::from(link.is_blocked);
        if link.heard_goodbye {
            self.peer(peer).endpoint.close();
        }
        Some(link)
    }

    #[cold]
    pub(super) fn end_link(&mut self, peer: PeerId, error: io::Error, sink: &mut dyn Sink) {
        if let Some(link) = self.unlink(peer) {
            let cause = link.end(error, sink);
            self.lose(peer, cause, sink);
        }
    }

    fn lose(&mut self, peer: PeerId, cause: Error, sink: &mut dyn Sink) {
        let endpoint = &mut self.peer(peer).endpoint;
        if endpoint.state() != EndpointState::Closing && endpoint.fail() {
            sink.failed(peer, cause);
        }
    }

    /// Does what handshakes had put off until `now`.
    #[cold]
    pub(super) fn meet_deadline(&mut self, now: Instant, sink: &mut dyn Sink) {
        self.reception.tidy(now);
        let due: Vec<_> = self.dialer.pauses().filter(|(until, ..)| *until <= now).collect();
        for (_, peer, attempt) in due {
            self.advance_call(peer, attempt, sink);
        }
        self.update_deadline();
    }

    pub(super) fn update_deadline(&mut self) {
        self.deadline = self.dialer.pauses().map(|(until, ..)| until).chain(self.reception.deadline()).min();
    }
}
