//! The first stage of every wait, which needs no lock: spin on a core of one's own, or else yield.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::rebalancing;

/// How often [`spin_until`] looks at its flag while the rank has a core of its own.
const SPINS: u32 = 200;
/// How often it looks, with a yield in between, while ranks share cores.
const YIELDS: u32 = 4;

static IS_OVERSUBSCRIBED: AtomicBool = AtomicBool::new(false);

/// Whether this host's processes outnumber its cores. A spawn can make it true, and it never goes back.
///
/// Ranks learn of a spawn at different times, so they must vote before they base a shared decision on it.
#[inline]
pub fn is_oversubscribed() -> bool {
    IS_OVERSUBSCRIBED.load(Relaxed)
}

/// Makes waits yield instead of spin from now on.
pub(crate) fn set_oversubscribed() {
    IS_OVERSUBSCRIBED.store(true, Relaxed);
}

/// Polls a flag in shared memory for a short time, without the lock and without progress.
///
/// If it returns false, the caller goes on with [`wait_until`](super::wait_until).
#[inline(always)]
pub fn spin_until(mut is_ready: impl FnMut() -> bool) -> bool {
    let must_yield = is_oversubscribed();
    for _ in 0..if must_yield { YIELDS } else { SPINS } {
        if is_ready() {
            return true;
        }
        if must_yield { rebalancing::yield_core() } else { std::hint::spin_loop() }
    }
    false
}
