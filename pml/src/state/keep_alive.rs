//! The state of keep-alive.

use std::time::{Duration, Instant};

use halyard_btl::PeerId;
use hashbrown::HashSet;

/// The time between keep-alive rounds, and so the longest sleep.
pub(crate) const CHECK_INTERVAL: Duration = Duration::from_millis(200);

pub(crate) struct KeepAlive {
    pub polls: u32,
    pub last_round: Instant,
    /// The peers that are waited for outside any request.
    pub watched: HashSet<PeerId>,
    /// The last of them, which a wait names again in every poll.
    pub last_watched: Option<PeerId>,
    pub watches_anyone: bool,
    /// Where the next round starts among all peers, for a wildcard receive.
    pub turn: usize,
}

impl Default for KeepAlive {
    fn default() -> Self {
        Self {
            polls: 0,
            last_round: Instant::now(),
            watched: HashSet::new(),
            last_watched: None,
            watches_anyone: false,
            turn: 0,
        }
    }
}
