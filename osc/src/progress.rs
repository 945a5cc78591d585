//! Noticing failed members, and making progress in calls that need not wait.
//!
//! Loads and stores never enter the PML, and a failed member's memory stays mapped. So a window polls, and asks
//! whether its targets are alive, now and then.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use halyard_btl::PeerId;
use halyard_pml::{Pml, RequestId};

use crate::driver::Driver;
use crate::error::{Error, ErrorKind, Result};
use crate::window::Window;

/// The milliseconds between two checks that a member is alive.
const CHECK_INTERVAL: u32 = 100;
/// At least one in so many calls polls.
const CALLS_PER_POLL: u32 = 256;
/// If two polls are this many milliseconds apart, the program computes in between, and every call polls.
const SLOW_POLLS: u32 = 10;

impl<D: Driver> Window<D> {
    /// Marks the members that the PML knows to have failed, and stops loads and stores to them.
    #[cold]
    pub(crate) fn note_failures(&self, pml: &Pml) {
        if self.polling.known_failures.swap(pml.failures().len(), Relaxed) == pml.failures().len() {
            return;
        }
        for target in self.targets.iter().filter(|target| pml.has_failed(target.peer)) {
            target.has_failed.store(true, Relaxed);
            target.direct_len.store(0, Relaxed);
        }
    }

    /// Whether `rank` has failed. It asks the transport if the last check is old.
    #[inline]
    pub(crate) fn has_failed(&self, rank: usize) -> bool {
        let target = &self.targets[rank];
        if rank != self.rank && is_check_due(&target.checked_at) {
            D::with(|pml| self.check(pml, target.peer));
        }
        target.has_failed.load(Relaxed)
    }

    #[cold]
    fn check(&self, pml: &mut Pml, peer: PeerId) {
        pml.check(peer);
        self.note_failures(pml);
    }

    /// Fails if `rank` [has failed](Self::has_failed).
    #[inline]
    pub(crate) fn check_alive(&self, rank: usize) -> Result {
        self.has_failed(rank);
        self.require_alive(rank)
    }

    /// Fails if `rank` is already known to have failed.
    #[inline]
    pub(crate) fn require_alive(&self, rank: usize) -> Result {
        if self.targets[rank].has_failed.load(Relaxed) {
            Err(D::with(|pml| self.failure_of(pml, rank)))
        } else {
            Ok(())
        }
    }

    #[cold]
    fn failure_of(&self, pml: &Pml, rank: usize) -> Error {
        let peer = self.targets[rank].peer;
        let cause = pml.cause(peer).unwrap_or("it has left");
        Error::new(ErrorKind::Lost(peer), format_args!("rank {rank} of the window has failed: {cause}"))
    }

    /// The result of a PML request to or from `rank`, if it has ended.
    pub(crate) fn test_request(&self, pml: &mut Pml, rank: usize, request: RequestId) -> Option<Result> {
        let target = &self.targets[rank];
        let Some(error) = pml.take(request)?.error else { return Some(Ok(())) };
        // A transfer can break a moment before its module reports the peer's failure.
        self.check(pml, target.peer);
        if target.has_failed.load(Relaxed) || matches!(error, halyard_pml::Error::PeerFailed(_)) {
            return Some(Err(self.failure_of(pml, rank)));
        }
        let cause = pml.cause(target.peer).unwrap_or("the transport gave no reason");
        let message = format_args!("cannot reach the window of rank {rank}: {cause}");
        Some(Err(Error::new(ErrorKind::Transport, message)))
    }

    /// Waits for a PML request to or from `rank`. `None` stands for one that completed at once.
    pub(crate) fn wait_request(&self, rank: usize, request: Option<RequestId>) -> Result {
        request.map_or(Ok(()), |request| D::wait(|pml| self.test_request(pml, rank, request)))
    }

    /// Polls now and then, for programs that spin on a window while their messages need progress.
    #[inline(always)]
    pub(crate) fn poll_occasionally(&self) {
        // Threads may lose counts, which does no harm.
        match self.polling.countdown.load(Relaxed) {
            0 => self.poll(),
            left => self.polling.countdown.store(left - 1, Relaxed),
        }
    }

    /// Makes progress, and checks the mapped targets that are in an epoch if that is due.
    #[cold]
    #[inline(never)]
    pub(crate) fn poll(&self) {
        let (polling, now) = (&self.polling, milliseconds());
        let is_slow = now.wrapping_sub(polling.polled_at.load(Relaxed)) >= SLOW_POLLS;
        let interval =
            if is_slow { 0 } else { (2 * polling.interval.load(Relaxed) + 1).min(CALLS_PER_POLL - 1) };
        polling.polled_at.store(now, Relaxed);
        polling.interval.store(interval, Relaxed);
        polling.countdown.store(interval, Relaxed);
        D::poll();
        if is_check_due(&polling.checked_all_at) {
            for (rank, target) in self.targets.iter().enumerate() {
                if target.is_mapped && target.access.get().is_open() {
                    self.has_failed(rank);
                }
            }
        }
    }
}

/// A clock that wraps. The coarse clock costs a few nanoseconds, since it only reads a variable of the kernel's.
#[inline]
fn milliseconds() -> u32 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    (time.tv_sec as u32).wrapping_mul(1000).wrapping_add(time.tv_nsec as u32 / 1_000_000)
}

/// Whether [`CHECK_INTERVAL`] has passed since `last`, which is then set to now.
#[inline]
fn is_check_due(last: &AtomicU32) -> bool {
    let now = milliseconds();
    let is_due = now.wrapping_sub(last.load(Relaxed)) >= CHECK_INTERVAL;
    if is_due {
        last.store(now, Relaxed);
    }
    is_due
}
