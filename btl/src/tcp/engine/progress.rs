//! Polling: which sockets to ask and how often, for the owner and for the progress thread.

use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use super::Engine;
use crate::tcp::link::Surroundings;
use crate::tcp::socket::{Ready, Role};
use crate::{PeerId, Sink, Sleep};

/// For this long after any traffic, every poll asks the kernel.
const LIVELY: Duration = Duration::from_micros(200);
/// Otherwise polls ask this often, which is soon enough after so long a wait.
const QUIET_REST: Duration = Duration::from_micros(4);
/// Without a connection, there are only callers to miss.
const UNCONNECTED_REST: Duration = Duration::from_micros(50);
/// How long the other sockets may go unasked while a favourite is read directly.
const SURVEY_INTERVAL: Duration = Duration::from_micros(4);
/// This many reads in a row from one peer make it the favourite.
const STREAK: u32 = 4;
/// No event tells that the peer's kernel has acknowledged everything, so a flush looks this often.
const FLUSH_INTERVAL: Duration = Duration::from_millis(1);

/// What recent traffic says about the next.
pub struct Pace {
    /// `None` stands for just now, which spares a send a look at the clock.
    last_traffic: Option<Instant>,
    last_survey: Instant,
    last_sender: PeerId,
    streak: u32,
}

impl Pace {
    pub fn new() -> Self {
        Self { last_traffic: None, last_survey: Instant::now(), last_sender: PeerId(0), streak: 0 }
    }

    #[inline]
    pub fn expect_an_answer(&mut self) {
        self.last_traffic = None;
    }

    fn heard(&mut self, peer: PeerId) {
        self.streak = if peer == self.last_sender { self.streak.saturating_add(1) } else { 1 };
        self.last_sender = peer;
    }

    fn is_lively(&mut self, now: Instant) -> bool {
        now - *self.last_traffic.get_or_insert(now) < LIVELY
    }

    /// The peer whose socket is read without asking epoll first, which saves a system call a message.
    fn favourite(&mut self, now: Instant) -> Option<PeerId> {
        (self.is_lively(now) && self.streak >= STREAK).then_some(self.last_sender)
    }
}

impl Engine {
    #[inline]
    pub fn poll(&mut self, sink: &mut dyn Sink, now: Instant) -> bool {
        self.burst.polled(now, !self.held.is_empty());
        self.release_held();
        let mut moved = self.postponed.has_news();
        if moved {
            if self.postponed.is_full() {
                self.pause_senders(false);
            }
            std::mem::take(&mut self.postponed).replay(sink);
        }
        let favourite = self.pace.favourite(now).filter(|_| self.blocked == 0 && !self.is_armed);
        let heard_favourite = favourite.is_some_and(|peer| self.read(peer, sink));
        // A message in hand is not kept waiting for a survey, unless the others have waited long.
        let interval = if heard_favourite { LIVELY } else { SURVEY_INTERVAL };
        if favourite.is_none() || now - self.pace.last_survey >= interval {
            self.pace.last_survey = now;
            moved |= self.survey(sink, now);
        }
        if moved || heard_favourite {
            self.pace.expect_an_answer();
        }
        moved || heard_favourite
    }

    /// How long polls may skip the kernel from `now` on.
    #[inline]
    pub fn rest(&mut self, now: Instant) -> Option<Duration> {
        let rest = if self.linked.is_empty() { UNCONNECTED_REST } else { QUIET_REST };
        (!self.pace.is_lively(now) && !self.is_armed).then_some(rest)
    }

    /// Serves every socket that is ready.
    fn survey(&mut self, sink: &mut dyn Sink, now: Instant) -> bool {
        let mut room = [MaybeUninit::uninit(); 64];
        let (mut moved, mut shook_hands) = (false, false);
        for Ready { role, readable, writable } in self.poller.ready(&mut room) {
            moved = true;
            shook_hands |= !matches!(role, Role::Link(_));
            match role {
                Role::Link(peer) => {
                    if writable {
                        self.write(peer);
                    }
                    if readable {
                        self.read(peer, sink);
                    }
                }
                Role::Attempt(peer, attempt) => self.advance_call(peer, attempt, sink),
                Role::Listener => self.reception.accept(),
                Role::Caller(caller) => {
                    if let Some((name, socket)) = self.reception.advance(caller) {
                        self.admit(name, socket, sink);
                    }
                }
            }
        }
        if shook_hands {
            self.update_deadline();
        }
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            self.meet_deadline(now, sink);
            moved = true;
        }
        moved
    }

    #[cold]
    pub(super) fn read_between_polls(&mut self, peer: PeerId) {
        self.postponing(|engine, postponed| postponed.moved |= engine.read(peer, postponed));
    }

    #[inline]
    fn read(&mut self, peer: PeerId, sink: &mut dyn Sink) -> bool {
        let entry = &mut self.peers[peer.index()];
        let Some(link) = &mut entry.link else { return false };
        match link.read(&mut Surroundings { pool: &mut self.pool, regions: &self.regions, sink }) {
            Ok(false) => return false,
            Ok(true) => {
                self.pace.heard(peer);
                let heard_goodbye = link.heard_goodbye;
                if heard_goodbye {
                    entry.endpoint.close();
                }
                if !link.outbox.is_empty() && !link.is_blocked {
                    self.write(peer);
                }
                if heard_goodbye && self.peer(peer).link.as_ref().is_some_and(|link| link.is_spent()) {
                    self.unlink(peer);
                }
            }
            Err(error) => self.end_link(peer, error, sink),
        }
        true
    }

    pub fn arm(&mut self) -> Sleep {
        self.is_armed = true;
        self.release_held();
        let mut sleep = self.sleep();
        if self.is_flushing {
            sleep.limit = Some(sleep.limit.map_or(FLUSH_INTERVAL, |limit| limit.min(FLUSH_INTERVAL)));
        }
        sleep
    }

    pub fn disarm(&mut self) {
        self.is_armed = false;
    }

    fn sleep(&self) -> Sleep {
        let limit = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        Sleep { descriptor: Some(self.poller.descriptor()), limit }
    }

    /// True if something must move even if the owner stops polling. An owner that sleeps will wake for it.
    #[inline]
    pub fn needs_stand_in(&self) -> bool {
        !self.held.is_empty()
            || (!self.is_armed
                && (self.blocked > 0
                    || self.regions.any_unattended()
                    || self.dialer.owes_a_hello()
                    || self.linked.len() < self.links_needed))
    }

    /// One round of progress in the owner's absence. Says what to wait for, or `None` for a short while.
    pub fn stand_in(&mut self) -> Option<Sleep> {
        if !self.held.is_empty() {
            self.burst.abandoned();
            self.release_held();
        }
        if self.is_armed || !self.needs_stand_in() {
            return None;
        }
        self.postponing(|engine, postponed| postponed.moved |= engine.survey(postponed, Instant::now()));
        // Leaving the sockets unread would also hold up the one-sided operations behind the sends.
        if self.postponed.is_full() {
            self.pause_senders(true);
        }
        Some(self.sleep())
    }

    #[cold]
    fn pause_senders(&mut self, pause: bool) {
        for index in 0..self.linked.len() {
            let peer = self.linked[index];
            let link = self.peers[peer.index()].link.as_mut().expect("a linked peer has a link");
            if link.pause_peer(&mut self.pool, pause) {
                self.write(peer);
            }
        }
    }
}
