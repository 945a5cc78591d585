//! What a window holds, and how it learns that a member has failed.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use halyard_btl::PeerId;
use halyard_pml::{ContextId, Pml};

use crate::bounce::Bounce;
use crate::control::Layout;
use crate::dynamic::Attachments;
use crate::epoch::{Epochs, State};
use crate::errand::Mail;
use crate::error::Result;
use crate::memory::Segment;
use crate::region::{Exposure, Region};
use crate::traffic::Traffic;
use crate::{Driver, Error, Fault, Flavor, locked};

/// The milliseconds between two checks that a member is alive.
const VIGIL_INTERVAL: u32 = 100;
/// At least one in so many calls that need no progress makes some, and every one if they come slowly.
const CALLS_PER_POLL: u32 = 256;
/// Calls come slowly if this many milliseconds pass between two that make progress.
const SLOW: u32 = 10;
/// A wait for something that sends no message polls this often before it starts to nap.
const POLLS_BEFORE_NAPS: u32 = 2000;
const LONGEST_NAP: Duration = Duration::from_millis(2);

/// One member's view of a window. Threads may share it. It ends with [`close`](Self::close).
pub struct Window<D> {
    pub(crate) targets: Box<[Target]>,
    pub(crate) rank: usize,
    pub(crate) flavor: Flavor,
    pub(crate) layout: Layout,
    pub(crate) context: ContextId,
    /// Whether every target is mapped, so that nothing is ever in flight.
    pub(crate) is_all_mapped: bool,
    /// Whether members may send each other errands.
    pub(crate) has_errands: bool,
    /// The [`State`] of every target as far as fences go.
    pub(crate) fence: AtomicU8,
    pub(crate) epochs: Epochs,
    pub(crate) traffic: Mutex<Traffic>,
    pub(crate) bounce: Mutex<Bounce>,
    pub(crate) mail: Mutex<Mail>,
    pub(crate) attachments: Mutex<Attachments>,
    /// A peer behind each module that leads here.
    pub(crate) routes: Vec<PeerId>,
    pub(crate) exposures: Mutex<Vec<Exposure>>,
    pub(crate) vigil: Vigil,
    pub(crate) _mappings: Vec<Arc<Segment>>,
    pub(crate) _driver: PhantomData<D>,
}

// SAFETY: the pointers are to memory that the window keeps mapped, and all else is atomic or locked.
unsafe impl<D> Send for Window<D> {}
// SAFETY: as above.
unsafe impl<D> Sync for Window<D> {}

/// A member, as the target of this one's operations.
#[repr(C, align(64))]
pub(crate) struct Target {
    /// How many bytes at `base` loads and stores may use: none unless it is mapped and alive.
    pub reach: AtomicUsize,
    pub base: *mut u8,
    pub unit: usize,
    /// Its control block, if that is mapped.
    pub block: Option<NonNull<u8>>,
    /// The [`State`] of this member's access to it, fences aside.
    pub state: AtomicU8,
    pub is_mapped: bool,
    pub is_lost: AtomicBool,
    /// Whether a thread is sending it errands or changing its memory from afar.
    pub is_engaged: AtomicBool,
    pub checked_at: AtomicU32,
    pub peer: PeerId,
    /// Its memory, which is one region unless the window is dynamic.
    pub memory: Arc<[Region]>,
    pub block_region: Region,
}

#[derive(Default)]
pub(crate) struct Vigil {
    /// The calls until the next poll, how many it was at the last one, and when that was.
    calls_left: AtomicU32,
    calls: AtomicU32,
    polled_at: AtomicU32,
    checked_all_at: AtomicU32,
    /// How many of the PML's failures have been looked at.
    failures: AtomicUsize,
}

/// One member's share of a window.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Where it is in this process, if it is mapped.
    pub base: Option<*mut u8>,
    /// Its size in bytes.
    pub size: usize,
    /// The bytes in one unit of displacement.
    pub unit: usize,
}

impl Target {
    pub fn size(&self) -> usize {
        self.memory[0].len as usize
    }

    pub fn state(&self) -> State {
        State::of(&self.state)
    }
}

impl<D: Driver> Window<D> {
    /// How many members it has.
    #[inline]
    pub fn size(&self) -> usize {
        self.targets.len()
    }

    /// How it was made.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// The share of `rank`.
    pub fn part(&self, rank: usize) -> Part {
        let target = &self.targets[rank];
        Part { base: target.is_mapped.then_some(target.base), size: target.size(), unit: target.unit }
    }

    /// What names it to its [`Dispatcher`](crate::Dispatcher).
    pub fn context(&self) -> ContextId {
        self.context
    }

    /// Waits until nothing of this member's is in flight. All members must do so before any closes.
    pub fn quiesce(&self) -> Result {
        let flushed = self.finish_all();
        self.await_all_answers();
        flushed
    }

    /// Ends the registrations. Nothing may use the window afterwards.
    pub fn close(&self) {
        let bounce = std::mem::take(&mut *locked(&self.bounce));
        D::with(|pml| {
            bounce.withdraw(pml);
            locked(&self.exposures).drain(..).for_each(|exposure| exposure.withdraw(pml));
            locked(&self.attachments).withdraw(pml);
            locked(&self.traffic).withdraw(pml);
            locked(&self.mail).abandon(pml);
        });
    }

    /// Closes the way to every member that the PML knows to have failed.
    #[cold]
    pub(crate) fn note_failures(&self, pml: &Pml) {
        if self.vigil.failures.swap(pml.failures().len(), Relaxed) == pml.failures().len() {
            return;
        }
        for target in self.targets.iter().filter(|target| pml.has_failed(target.peer)) {
            target.is_lost.store(true, Relaxed);
            target.reach.store(0, Relaxed);
        }
    }

    /// Whether `rank` has failed. Its memory stays mapped if so, which is why this asks now and then.
    #[inline]
    pub(crate) fn is_lost(&self, rank: usize) -> bool {
        let target = &self.targets[rank];
        if rank != self.rank && is_due(&target.checked_at) {
            self.check(target.peer);
        }
        target.is_lost.load(Relaxed)
    }

    #[cold]
    fn check(&self, peer: PeerId) {
        D::with(|pml| {
            pml.check(peer);
            self.note_failures(pml);
        });
    }

    /// Refuses a target that is known to have failed.
    #[inline]
    pub(crate) fn require_alive(&self, rank: usize) -> Result {
        if self.targets[rank].is_lost.load(Relaxed) {
            Err(D::with(|pml| self.loss(pml, rank)))
        } else {
            Ok(())
        }
    }

    #[cold]
    pub(crate) fn loss(&self, pml: &Pml, rank: usize) -> Error {
        let peer = self.targets[rank].peer;
        let cause = pml.cause(peer).unwrap_or("it has left");
        Error::new(Fault::Lost(peer), format_args!("rank {rank} of the window has failed: {cause}"))
    }

    /// Now and then makes progress, for programs that spin on a window while messages are due.
    #[inline(always)]
    pub(crate) fn breathe(&self) {
        // Threads may lose counts, which does no harm.
        match self.vigil.calls_left.load(Relaxed) {
            0 => self.look_around(),
            left => self.vigil.calls_left.store(left - 1, Relaxed),
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn look_around(&self) {
        let (vigil, now) = (&self.vigil, milliseconds());
        let is_slow = now.wrapping_sub(vigil.polled_at.load(Relaxed)) >= SLOW;
        let calls = if is_slow { 0 } else { (2 * vigil.calls.load(Relaxed) + 1).min(CALLS_PER_POLL - 1) };
        vigil.polled_at.store(now, Relaxed);
        vigil.calls.store(calls, Relaxed);
        vigil.calls_left.store(calls, Relaxed);
        D::poll();
        if is_due(&self.vigil.checked_all_at) {
            let is_in_use = |rank: &usize| self.targets[*rank].state().is_open();
            let mapped = (0..self.size()).filter(|&rank| self.targets[rank].is_mapped);
            mapped.filter(is_in_use).for_each(|rank| _ = self.is_lost(rank));
        }
    }

    /// One step of a wait that no message ends.
    pub(crate) fn pause(round: u32) {
        D::poll();
        if let Some(naps) = round.checked_sub(POLLS_BEFORE_NAPS) {
            std::thread::sleep(Duration::from_micros(naps.into()).min(LONGEST_NAP));
        }
    }
}

/// A clock that wraps. It costs a few nanoseconds, since it only reads a variable of the kernel's.
#[inline]
fn milliseconds() -> u32 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    (time.tv_sec as u32).wrapping_mul(1000).wrapping_add(time.tv_nsec as u32 / 1_000_000)
}

/// Whether [`VIGIL_INTERVAL`] has passed since `last`, which is then set to now.
#[inline]
fn is_due(last: &AtomicU32) -> bool {
    let now = milliseconds();
    let is_due = now.wrapping_sub(last.load(Relaxed)) >= VIGIL_INTERVAL;
    if is_due {
        last.store(now, Relaxed);
    }
    is_due
}
