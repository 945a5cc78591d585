//! Writes frames to any peer, and remembers what is left to do when a ring is full.
//!
//! A user's frame that finds no room is refused, and the user tries again. Only control frames wait here.

use std::collections::VecDeque;

use super::control::Control;
use super::link::{Link, Payload};
use super::ring::MAX_PAYLOAD;
use crate::Outcome;
use crate::shm::bulk::EndpointId;
use crate::shm::endpoints::Endpoints;
use crate::shm::promotion::Traffic;

pub struct Sender {
    pub endpoints: Endpoints,
    /// `None` if this process does without huge pages.
    pub traffic: Option<Traffic>,
    /// Control frames that have found no room yet.
    queued: VecDeque<(EndpointId, Control)>,
    /// Where a frame found no room. No doorbell announces room, so sleeps are short while there are any.
    full: Vec<EndpointId>,
    /// The links that have lines to prefetch.
    prefetching: Vec<EndpointId>,
}

impl Sender {
    pub fn new(endpoints: Endpoints) -> Self {
        Self { endpoints, traffic: None, queued: VecDeque::new(), full: Vec::new(), prefetching: Vec::new() }
    }

    /// Connects if need be, runs `write` on the link, and wakes the peer. `write` answers whether it found room.
    pub fn write(&mut self, to: EndpointId, write: impl FnOnce(&mut Link) -> bool) -> Outcome {
        let (link, doorbell) = match self.endpoints.connect(to) {
            Ok(connection) => connection,
            Err(refusal) => return refusal,
        };
        let is_written = write(link);
        // A full ring needs its reader awake as much as a new frame does.
        link.wake(doorbell);
        if link.prefetch.is_pending() && !self.prefetching.contains(&to) {
            self.prefetching.push(to);
        }
        if !is_written && !self.full.contains(&to) {
            self.full.push(to);
        }
        if is_written { Outcome::Done } else { Outcome::Retry }
    }

    /// Sends a control frame without payload, now or from a later poll.
    pub fn send_or_queue(&mut self, to: EndpointId, control: Control) {
        if self.write(to, |link| link.send_control(control, Payload::EMPTY)) == Outcome::Retry {
            self.queued.push_back((to, control));
            self.endpoints.has_work = true;
        }
    }

    pub fn has_queued(&self) -> bool {
        !self.queued.is_empty()
    }

    pub fn retry_queued(&mut self) {
        for _ in 0..self.queued.len() {
            let (to, control) = self.queued.pop_front().expect("they were counted");
            self.send_or_queue(to, control);
        }
    }

    /// Retries the queued frames that somebody will read. True if none is left.
    pub fn flush(&mut self) -> bool {
        self.queued.retain(|(to, _)| !self.endpoints.has_ended(to.peer()));
        self.retry_queued();
        self.queued.is_empty()
    }

    /// Whether a frame was refused since every link was last seen to have room.
    pub fn awaits_room(&mut self) -> bool {
        let awaited = !self.full.is_empty();
        self.full
            .retain(|&to| self.endpoints.link(to).is_some_and(|link| link.room_for(MAX_PAYLOAD, 1) == 0));
        awaited
    }

    /// Spends a moment of waiting on the next send.
    #[inline]
    pub fn prefetch(&mut self) {
        if let Some(&to) = self.prefetching.last() {
            self.prefetch_for(to);
        }
    }

    #[inline(never)]
    fn prefetch_for(&mut self, to: EndpointId) {
        if !self.endpoints.link(to).is_some_and(Link::prefetch) {
            self.prefetching.pop();
        }
    }
}
