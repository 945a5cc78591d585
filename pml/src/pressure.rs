//! Back-pressure: a budget for unexpected messages.
//!
//! Past the budget, senders are asked to hold data back. That blocks their sends, while envelopes still
//! get through, so every receive can match. The budget grows when nothing else can end the stall, so a
//! program that relies on buffering slows down and does not hang.

use std::time::{Duration, Instant};

use halyard_btl::PeerId;
use hashbrown::HashSet;

use crate::state::{Body, Core, Idle, LONG_STALL, Message, Work};
use crate::wire::{self, Control};

/// The least time between two raises of the budget.
const STALL: Duration = Duration::from_secs(1);

impl Core {
    /// Counts a message that joins the unexpected queue.
    pub(crate) fn charge(&mut self, message: &Message) {
        let pressure = &mut self.pressure;
        pressure.held += message.cost();
        if message.is_parked() {
            *pressure.parked.entry(message.peer).or_default() += 1;
        }
        if pressure.held > pressure.budget && !pressure.throttled.contains(&message.peer) {
            pressure.throttled.push(message.peer);
            self.enqueue(message.peer, Work::Frame(Control::new(wire::THROTTLE, 0, 0)));
        }
    }

    /// Counts a message that has left the unexpected queue.
    pub(crate) fn discharge(&mut self, message: &Message) {
        let pressure = &mut self.pressure;
        pressure.held -= message.cost();
        if message.is_parked() {
            pressure.unpark(message.peer);
        } else if message.cost() > 0 {
            pressure.stalled_since = None;
        }
        if pressure.held <= pressure.step / 2 {
            (pressure.budget, pressure.stall_limit) = (pressure.step, LONG_STALL);
        }
        if !pressure.throttled.is_empty() && pressure.held <= pressure.budget / 2 {
            self.relieve();
        }
    }

    /// Called now and then while the process waits: for the `awaited` peers, and perhaps for `anyone`.
    pub(crate) fn watch_pressure(&mut self, now: Instant, awaited: &HashSet<PeerId>, anyone: bool) {
        let (pressure, verdict) = (&mut self.pressure, self.quiescence.verdict.take());
        if pressure.parked.is_empty() {
            pressure.stalled_since = None;
            return;
        }
        if pressure.throttled.is_empty() {
            // These were on their way when their senders were told to resume.
            return self.relieve();
        }
        let stalled = now - *pressure.stalled_since.get_or_insert(now);
        let mut others = awaited.iter().filter(|&peer| !pressure.parked.contains_key(peer)).peekable();
        let waits_only_for_senders = !anyone && !awaited.is_empty() && others.peek().is_none();
        let idle = if waits_only_for_senders {
            Some(self.quiescence.own_idleness())
        } else if others.all(|&peer| self.quiescence.covers(peer)) {
            verdict
        } else {
            verdict.min(Some(Idle::Polling))
        };
        let raise = match idle.filter(|_| stalled >= STALL) {
            Some(Idle::Blocked) => pressure.step,
            Some(Idle::Polling) => pressure.step / 4,
            None if stalled >= pressure.stall_limit => {
                pressure.stall_limit *= 2;
                pressure.step
            }
            None if waits_only_for_senders || stalled.is_zero() => return,
            None => return self.send_token(),
        };
        pressure.budget = pressure.budget.max(pressure.held).saturating_add(raise);
        pressure.stalled_since = None;
        self.relieve();
    }

    /// Resumes the throttled senders, and fetches the parked messages that the budget allows.
    #[cold]
    fn relieve(&mut self) {
        for peer in std::mem::take(&mut self.pressure.throttled) {
            self.enqueue(peer, Work::Frame(Control::new(wire::RESUME, 0, 0)));
        }
        let parked = self.unexpected.iter().filter(|(.., message)| message.is_parked());
        let parked: Vec<_> = parked.take(self.pressure.parked.values().sum()).map(|(key, ..)| key).collect();
        for key in parked {
            let (envelope, &mut Message { peer, len, .. }) = self.unexpected.get(key);
            let Some(staged) = self.stage(peer, envelope, len) else { continue };
            let fetched = || Message { peer, len, waiting: None, body: Body::Staged(staged) };
            let rts = std::mem::replace(self.unexpected.get(key).1, fetched());
            self.deliver(staged, rts);
            self.pressure.unpark(peer);
            self.charge(&fetched());
            if self.pressure.held > self.pressure.budget {
                break;
            }
        }
    }
}
