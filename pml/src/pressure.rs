//! Back-pressure: a budget for unexpected messages.
//!
//! Past the budget, senders are asked to hold data back. That blocks their sends, while envelopes still
//! get through, so every receive can match. If that stalls both sides the budget grows, so a program
//! that relies on buffering slows down and does not hang.

use std::time::{Duration, Instant};

use halyard_btl::PeerId;

use crate::arrival::{Body, Message};
use crate::backlog::Work;
use crate::state::Core;
use crate::wire::{self, Control, Terms};

/// Roughly what an unexpected message costs beside its payload.
pub(crate) const MESSAGE_OVERHEAD: usize = 128;
const STALL: Duration = Duration::from_secs(1);

pub(crate) struct Pressure {
    step: usize,
    budget: usize,
    held: usize,
    /// The peers that were asked to hold data back.
    throttled: Vec<PeerId>,
    /// Unexpected messages whose data is held back.
    pub parked: usize,
    /// Since when messages have been parked with none received.
    stalled_since: Option<Instant>,
}

impl Pressure {
    pub fn new(budget: usize) -> Self {
        let step = budget.max(MESSAGE_OVERHEAD);
        Self { step, budget: step, held: 0, throttled: Vec::new(), parked: 0, stalled_since: None }
    }
}

impl Message {
    fn cost(&self) -> usize {
        if matches!(self.body, Body::Offer(..)) { 0 } else { self.len + MESSAGE_OVERHEAD }
    }

    fn is_parked(&self) -> bool {
        matches!(self.body, Body::Offer(terms, _) if terms.contains(Terms::BUFFERABLE))
    }
}

impl Core {
    /// Counts a message that joins the unexpected queue.
    pub(crate) fn charge(&mut self, message: &Message) {
        let pressure = &mut self.pressure;
        pressure.held += message.cost();
        pressure.parked += usize::from(message.is_parked());
        if pressure.held > pressure.budget && !pressure.throttled.contains(&message.peer) {
            pressure.throttled.push(message.peer);
            self.enqueue(message.peer, Work::Frame(Control::new(wire::THROTTLE, 0, 0)));
        }
    }

    /// Counts a message that has left the unexpected queue.
    pub(crate) fn discharge(&mut self, message: &Message) {
        let pressure = &mut self.pressure;
        pressure.held -= message.cost();
        pressure.parked -= usize::from(message.is_parked());
        if message.cost() > 0 {
            pressure.stalled_since = None;
        }
        if pressure.held == 0 {
            pressure.budget = pressure.step;
        }
        if !pressure.throttled.is_empty() && pressure.held <= pressure.budget / 2 {
            self.relieve();
        }
    }

    /// Called now and then while the process waits.
    pub(crate) fn watch_pressure(&mut self, now: Instant) {
        let pressure = &mut self.pressure;
        if pressure.parked == 0 {
            pressure.stalled_since = None;
        } else if pressure.throttled.is_empty() {
            // These were on their way when their senders were told to resume.
            self.relieve();
        } else if now - *pressure.stalled_since.get_or_insert(now) >= STALL {
            pressure.budget = pressure.budget.max(pressure.held).saturating_add(pressure.step);
            pressure.stalled_since = None;
            self.relieve();
        }
    }

    /// Lets the senders go on, and fetches the parked messages that the budget allows.
    #[cold]
    fn relieve(&mut self) {
        for peer in std::mem::take(&mut self.pressure.throttled) {
            self.enqueue(peer, Work::Frame(Control::new(wire::RESUME, 0, 0)));
        }
        let parked = self.unexpected.iter().filter(|(.., message)| message.is_parked());
        let parked: Vec<_> = parked.take(self.pressure.parked).map(|(key, ..)| key).collect();
        for key in parked {
            let (envelope, &mut Message { peer, len, .. }) = self.unexpected.get(key);
            let Some(staged) = self.stage(peer, envelope, len) else { continue };
            let fetched = || Message { peer, len, waiting: None, body: Body::Staged(staged) };
            let offer = std::mem::replace(self.unexpected.get(key).1, fetched());
            self.deliver(staged, offer);
            self.pressure.parked -= 1;
            self.charge(&fetched());
            if self.pressure.held > self.pressure.budget {
                break;
            }
        }
    }
}
