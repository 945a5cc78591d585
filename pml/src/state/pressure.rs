//! The state of back-pressure, and of the token that detects a stall.

use std::time::{Duration, Instant};

use halyard_btl::PeerId;
use hashbrown::HashMap;

use super::keep_alive::CHECK_INTERVAL;
use super::message::MESSAGE_OVERHEAD;

/// Ranks may wait for each other in ways that the PML cannot see, as through a file. So the budget also grows
/// after a stall of this length, and then of twice the last.
pub(crate) const LONG_STALL: Duration = Duration::from_secs(15);

pub(crate) struct Pressure {
    /// The configured budget, which is also how much it grows at a time.
    pub step: usize,
    pub budget: usize,
    /// The cost of all unexpected messages.
    pub held: usize,
    /// The peers that were asked to hold data back.
    pub throttled: Vec<PeerId>,
    /// How many unexpected messages of each peer have their data held back.
    pub parked: HashMap<PeerId, usize>,
    /// Since when messages have been parked with none received.
    pub stalled_since: Option<Instant>,
    /// How long a stall that nothing explains may last.
    pub stall_limit: Duration,
}

impl Pressure {
    pub fn new(budget: usize) -> Self {
        let (step, (throttled, parked)) = (budget.max(MESSAGE_OVERHEAD), Default::default());
        Self { step, budget: step, held: 0, throttled, parked, stalled_since: None, stall_limit: LONG_STALL }
    }

    pub fn unpark(&mut self, peer: PeerId) {
        match self.parked.get_mut(&peer) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.parked.remove(&peer),
        }
    }
}

/// How ranks wait.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Idle {
    /// Some only poll, and may be computing in between.
    Polling,
    /// All of them sleep.
    Blocked,
}

pub(crate) struct Quiescence {
    pub me: PeerId,
    pub job_size: u32,
    pub last_sleep: Option<Instant>,
    /// The frames that carried tokens, which do not count as movement.
    pub token_frames: u64,
    /// While this rank's token is out, how many peers had been lost when it left.
    pub token: Option<usize>,
    pub last_sum: Option<u64>,
    /// What the last round found.
    pub verdict: Option<Idle>,
}

impl Quiescence {
    pub fn new(me: PeerId, job_size: u32) -> Self {
        Self { me, job_size, last_sleep: None, token_frames: 0, token: None, last_sum: None, verdict: None }
    }

    /// Whether the token comes by `peer`.
    pub fn covers(&self, peer: PeerId) -> bool {
        peer.0 < self.job_size
    }

    /// How this rank waits, if it does.
    pub fn own_idleness(&self) -> Idle {
        let sleeps = self.last_sleep.is_some_and(|time| time.elapsed() < 2 * CHECK_INTERVAL);
        if sleeps { Idle::Blocked } else { Idle::Polling }
    }
}
