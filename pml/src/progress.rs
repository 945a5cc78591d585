//! Polling, sleeping, and leaving.

use std::time::Instant;

use halyard_btl::{PeerId, Sleep};

use crate::Pml;
use crate::failure::CHECK_INTERVAL;

/// Polls between looks at the clock.
const POLLS_PER_TICK: u32 = 256;

impl Pml {
    /// Polls every module once and works off the backlog. True if anything moved.
    #[inline]
    pub fn progress(&mut self) -> bool {
        self.core.satisfied = false;
        let mut moved = false;
        for lane in &mut self.lanes {
            moved |= lane.module.poll(&mut self.core);
        }
        if self.core.has_work {
            moved |= self.work_off();
        }
        self.activity += u64::from(moved);
        self.keep_alive.polls = self.keep_alive.polls.wrapping_add(1);
        if self.keep_alive.polls.is_multiple_of(POLLS_PER_TICK) {
            self.tick();
        }
        moved
    }

    /// How many polls have moved something, those that a send makes by itself included.
    #[doc(hidden)]
    #[inline]
    pub fn activity(&self) -> u64 {
        self.activity
    }

    /// Prepares to sleep. Call [`progress`](Self::progress) once more, pass the result to [`Sleep::wait`]
    /// only if nothing moved, and in any case call [`disarm`](Self::disarm).
    pub fn arm(&mut self) -> Vec<Sleep> {
        self.core.quiescence.last_sleep = Some(Instant::now());
        self.tick();
        let keep_alive = Sleep { descriptor: None, limit: Some(CHECK_INTERVAL) };
        self.lanes.iter_mut().map(|lane| lane.module.arm()).chain([keep_alive]).collect()
    }

    /// Undoes [`arm`](Self::arm).
    pub fn disarm(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.module.disarm());
    }

    /// Ends the sleep of a peer on this host, after a write to shared memory that it may be waiting for.
    #[doc(hidden)]
    #[inline]
    pub fn wake(&mut self, peer: PeerId) {
        if let Some(lane) = self.route(peer) {
            self.lanes[lane].module.wake(peer);
        }
    }

    /// Whether frames wait in a backlog, so that a peer may be waiting for this process to poll.
    #[doc(hidden)]
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.core.has_work
    }

    /// Pushes out what is queued. True once the process could exit without losing a frame.
    pub fn flush(&mut self) -> bool {
        self.work_off();
        self.lanes.iter_mut().fold(!self.core.has_work, |flushed, lane| lane.module.flush() & flushed)
    }

    /// Says goodbye to `peer`, if it was ever reached, so that it does not report this process lost.
    pub fn close(&mut self, peer: PeerId) {
        let Some(entry) = self.core.peers.get_mut(peer.index()) else { return };
        entry.allowance = 0;
        if let Some(lane) = entry.lane {
            self.lanes[usize::from(lane)].module.close(peer);
        }
    }

    /// Says goodbye to every peer. [`flush`](Self::flush) afterwards.
    pub fn close_all(&mut self) {
        // Other jobs live on, and may have sent to this process without ever being answered.
        self.directory.foreign_peers().for_each(|peer| _ = self.route(peer));
        (0..self.core.peers.len()).for_each(|peer| self.close(PeerId(peer as u32)));
    }

    /// Drops the modules. No peer can be reached afterwards.
    pub fn shut_down(&mut self) {
        self.core.peers.iter_mut().for_each(|peer| (peer.lane, peer.allowance) = (None, 0));
        self.lanes.clear();
    }
}
