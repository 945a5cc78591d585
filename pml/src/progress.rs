//! Polling, sleeping, and leaving.

use std::time::Instant;

use halyard_btl::{PeerId, Sleep};

use crate::Pml;
use crate::state::CHECK_INTERVAL;

/// Polls between looks at the clock.
const POLLS_PER_TICK: u32 = 256;

impl Pml {
    /// Polls every module once and drains the backlogs. True if anything moved.
    #[inline]
    pub fn progress(&mut self) -> bool {
        self.core.satisfied = false;
        let mut moved = false;
        for transport in &mut self.transports {
            moved |= transport.module.poll(&mut self.core);
        }
        if self.core.has_work {
            moved |= self.drain_backlogs();
        }
        self.activity += u64::from(moved);
        self.keep_alive.polls = self.keep_alive.polls.wrapping_add(1);
        if self.keep_alive.polls.is_multiple_of(POLLS_PER_TICK) {
            self.tick();
        }
        moved
    }

    /// Prepares to sleep. Call [`progress`](Self::progress) once more, pass the result to [`Sleep::wait`]
    /// only if nothing moved, and in any case call [`disarm`](Self::disarm).
    pub fn arm(&mut self) -> Vec<Sleep> {
        self.core.quiescence.last_sleep = Some(Instant::now());
        self.tick();
        let keep_alive = Sleep { descriptor: None, limit: Some(CHECK_INTERVAL) };
        self.transports.iter_mut().map(|it| it.module.arm()).chain([keep_alive]).collect()
    }

    /// Undoes [`arm`](Self::arm).
    pub fn disarm(&mut self) {
        self.transports.iter_mut().for_each(|it| it.module.disarm());
    }

    /// Pushes out what is queued. True once the process could exit without losing a frame.
    pub fn flush(&mut self) -> bool {
        self.drain_backlogs();
        self.transports.iter_mut().fold(!self.core.has_work, |flushed, it| it.module.flush() & flushed)
    }

    /// Closes the connection to `peer`, if there is one, so that it does not report this process lost.
    pub fn close(&mut self, peer: PeerId) {
        let Some(entry) = self.core.peers.get_mut(peer.index()) else { return };
        entry.allowance = 0;
        if let Some(route) = entry.route {
            self.transports[usize::from(route)].module.close(peer);
        }
    }

    /// Closes every connection. [`flush`](Self::flush) afterwards.
    pub fn close_all(&mut self) {
        // Other jobs live on, and may have sent to this process without ever being answered.
        self.directory.foreign_peers().for_each(|peer| _ = self.route(peer));
        (0..self.core.peers.len()).for_each(|peer| self.close(PeerId(peer as u32)));
    }

    /// Drops the modules. No peer can be reached afterwards.
    pub fn shut_down(&mut self) {
        self.core.peers.iter_mut().for_each(|peer| (peer.route, peer.allowance) = (None, 0));
        self.transports.clear();
    }
}
