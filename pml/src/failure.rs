//! Keep-alive for the peers that this process waits on, and what becomes of requests when one is lost.

use std::fmt::Display;
use std::time::Instant;

use halyard_btl::PeerId;

use crate::request::State;
use crate::state::{CHECK_INTERVAL, Core, Work};
use crate::{Error, Pml};

/// A wildcard receive waits on everyone. A round checks this many of them, in turn.
const WILDCARD_CHECKS: usize = 8;

/// Enough to drain a dead peer's messages, and a bound if others keep sending.
const LAST_POLLS: usize = 1 << 16;

impl Pml {
    /// Whether `peer` is known to be lost.
    #[inline]
    pub fn has_failed(&self, peer: PeerId) -> bool {
        self.core.has_failed(peer)
    }

    /// The lost peers, in the order in which that became known.
    #[inline]
    pub fn failures(&self) -> &[PeerId] {
        &self.core.failures
    }

    /// Why `peer` was lost, or else why the last transfer with it failed.
    pub fn cause(&self, peer: PeerId) -> Option<&str> {
        self.core.causes.get(&peer).map(String::as_str)
    }

    /// Has the next keep-alive round check `peer`, which is waited for outside any request.
    #[inline]
    pub fn watch(&mut self, peer: PeerId) {
        if self.keep_alive.last_watched.replace(peer) != Some(peer) {
            self.keep_alive.watched.insert(peer);
        }
    }

    /// As [`watch`](Self::watch), for a wait that any peer can end.
    pub fn watch_anyone(&mut self) {
        self.keep_alive.watches_anyone = true;
    }

    /// Checks `peer` now and makes progress once. A module that can tell at once then reports its loss.
    pub fn check(&mut self, peer: PeerId) {
        if let Some(route) = self.route(peer) {
            self.transports[route].module.check(peer);
        }
        self.progress();
    }

    /// Treats `peer` as lost, when the caller knows that its process has ended.
    pub fn declare_failed(&mut self, peer: PeerId, cause: &str) {
        if self.has_failed(peer) {
            return;
        }
        // What it sent before it ended is still to be received.
        self.check(peer);
        (0..LAST_POLLS).all(|_| self.progress());
        self.core.lose(peer, &cause);
        self.drain_backlogs();
    }

    /// Runs a keep-alive round if one is due.
    ///
    /// Polling does that by itself now and then, which is too seldom for a caller that sleeps in between.
    #[cold]
    pub fn tick(&mut self) {
        let now = Instant::now();
        if now - self.keep_alive.last_round < CHECK_INTERVAL {
            return;
        }
        self.keep_alive.last_round = now;
        self.core.has_event = true;
        self.core.trim();
        self.transports.iter_mut().for_each(|it| it.module.review());
        self.keep_alive.last_watched = None;
        let mut awaited = std::mem::take(&mut self.keep_alive.watched);
        awaited.extend(self.core.requests.pending().filter_map(|(_, request)| request.peer));
        let awaits_anyone = std::mem::take(&mut self.keep_alive.watches_anyone)
            || self.core.requests.pending().any(|(_, request)| request.peer.is_none());
        self.core.watch_pressure(now, &awaited, awaits_anyone);
        awaited.extend(self.core.busy.iter().copied());
        if awaits_anyone {
            let (peers, turn) = (&self.core.peers, &mut self.keep_alive.turn);
            let known = (0..peers.len())
                .map(|step| (*turn + step) % peers.len())
                .filter(|&at| peers[at].route.is_some());
            let chosen: Vec<_> = known.take(WILDCARD_CHECKS).collect();
            *turn = chosen.last().map_or(0, |last| last + 1);
            awaited.extend(chosen.into_iter().map(|at| PeerId(at as u32)));
        }
        let mut awaited: Vec<_> = awaited.into_iter().collect();
        awaited.sort_unstable();
        for peer in awaited {
            if let Some(route) = self.route(peer) {
                self.transports[route].module.check(peer);
            }
        }
    }
}

impl Core {
    pub(crate) fn note_cause(&mut self, peer: PeerId, cause: &dyn Display) {
        if !self.has_failed(peer) {
            self.causes.insert(peer, cause.to_string());
        }
    }

    /// Fails every request that needs `peer`. Whole messages that it sent can still be received.
    #[cold]
    pub(crate) fn lose(&mut self, peer: PeerId, cause: &dyn Display) {
        if self.has_failed(peer) {
            return;
        }
        self.note_cause(peer, cause);
        self.failures.push(peer);
        (self.has_faults, self.has_event) = (true, true);
        let entry = self.peer(peer);
        (entry.failed, entry.allowance, entry.incoming) = (true, 0, None);
        for work in std::mem::take(&mut entry.backlog) {
            if let Work::Fin(id, _) = work {
                // A transfer that broke just before the loss became known broke because of it.
                let error = &mut self.requests[id].error;
                *error = error.map(|_| Error::PeerFailed(peer));
                self.finish(id, None);
            }
        }
        let affected = self.requests.pending().filter(|(_, request)| request.peer == Some(peer));
        for id in affected.map(|(id, _)| id).collect::<Vec<_>>() {
            if self.requests[id].state == State::Posted {
                self.unpost(id);
                self.fail_unmatched(id, Error::PeerFailed(peer));
            } else {
                self.requests[id].flow.fin = None;
                self.abandon(id, Error::PeerFailed(peer));
            }
        }
    }
}
