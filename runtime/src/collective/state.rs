//! What a communicator and the process keep for collectives.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{LazyLock, OnceLock};

use halyard_coll::{Budget, Collectives, Config, Kind, Members, Poller, Schedule, Status};
use halyard_host::tuning::Tuning;
use halyard_pml::Pml;

use super::neighbourhood::Routes;
use crate::comm::Plane;
use crate::{Comm, ContextId, Error, PeerId, Rank, Result, engine, error, lifecycle};

/// So many collective segments may be mapped at a time. Past that, collectives use messages.
const MAX_SEGMENTS: usize = 64;

/// So many finished schedules are kept for the next collectives.
const MAX_SPARES: usize = 16;

/// The settings that collectives go by now. The first call takes the lock.
pub(super) fn config() -> Config {
    static SEGMENTS: LazyLock<Budget> =
        LazyLock::new(|| Budget::new(if engine::lock().shares_memory() { MAX_SEGMENTS } else { 0 }));
    Config {
        strict: lifecycle::process().settings.strict,
        shm_requests: lifecycle::process().settings.shm_requests,
        is_oversubscribed: engine::is_oversubscribed(),
        tuning: Tuning::current(),
        segments: Some(&SEGMENTS),
    }
}

/// One communicator's part. It allocates nothing until it is used.
#[derive(Default)]
pub(crate) struct State {
    collectives: UnsafeCell<Collectives>,
    /// Zero unless there is a loan. Where threads may overlap, it names the one that has it.
    borrower: AtomicUsize,
    /// How many threads wait for the loan.
    contenders: AtomicUsize,
    is_revoked: AtomicBool,
    routes: OnceLock<Box<Routes>>,
}

// SAFETY: only a `Loan` reaches `collectives`, and one exists at a time.
unsafe impl Sync for State {}

/// One call's use of a communicator's [`Collectives`], which needs no engine lock.
pub(super) struct Loan<'a>(&'a State);

impl Deref for Loan<'_> {
    type Target = Collectives;

    #[inline]
    fn deref(&self) -> &Collectives {
        // SAFETY: this is the only loan.
        unsafe { &*self.0.collectives.get() }
    }
}

impl DerefMut for Loan<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Collectives {
        // SAFETY: this is the only loan.
        unsafe { &mut *self.0.collectives.get() }
    }
}

impl Drop for Loan<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.borrower.store(0, Release);
        if self.0.contenders.load(Relaxed) != 0 {
            wake_contenders();
        }
    }
}

/// Whoever lets go of the lock wakes the threads that sleep in a wait.
#[cold]
#[inline(never)]
fn wake_contenders() {
    drop(engine::lock());
}

impl Comm {
    /// Fails if this thread is in the callback of a collective call on this communicator.
    #[inline(always)]
    pub(super) fn collectives(&self) -> Result<Loan<'_>> {
        if engine::is_threaded() {
            return self.borrow_among_threads();
        }
        if self.collective.borrower.load(Relaxed) != 0 {
            return Err(self.in_use());
        }
        self.collective.borrower.store(1, Relaxed);
        Ok(Loan(&self.collective))
    }

    /// The standard forbids threads to overlap their collectives on one communicator, but other MPIs let
    /// them and `osu_latency_mt` does. So they take turns, except in strict mode.
    #[inline(never)]
    fn borrow_among_threads(&self) -> Result<Loan<'_>> {
        // SAFETY: the call takes nothing and cannot fail.
        let me = unsafe { libc::pthread_self() } as usize;
        let State { borrower, contenders, .. } = &self.collective;
        let borrow = || borrower.compare_exchange(0, me, Acquire, Relaxed);
        if let Err(other) = borrow() {
            if other == me || lifecycle::process().settings.strict {
                return Err(self.in_use());
            }
            contenders.fetch_add(1, Relaxed);
            engine::wait_until(|_| borrow().ok());
            contenders.fetch_sub(1, Relaxed);
        }
        Ok(Loan(&self.collective))
    }

    /// Ends its running and future collectives with `MPIX_ERR_REVOKED`.
    pub(crate) fn revoke_collectives(&self) {
        self.collective.is_revoked.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn are_collectives_revoked(&self) -> bool {
        self.collective.is_revoked.load(Relaxed)
    }

    /// Takes every step of one of its collectives that needs no waiting.
    #[inline]
    pub(crate) fn advance(&self, schedule: &mut Schedule, pml: &mut Pml) -> Status {
        if self.are_collectives_revoked() {
            schedule.fail(halyard_coll::Error::Revoked);
        }
        schedule.advance(pml, self)
    }

    #[cold]
    #[inline(never)]
    fn in_use(&self) -> Error {
        error!(
            Comm,
            "another collective call is running on {self}; give each thread its own with MPI_Comm_dup"
        )
    }

    pub(super) fn routes(&self) -> Result<&Routes> {
        if let Some(routes) = self.collective.routes.get() {
            return Ok(routes);
        }
        let routes = Box::new(self.neighbours()?.into());
        Ok(self.collective.routes.get_or_init(|| routes))
    }
}

impl Members for Comm {
    #[inline]
    fn rank(&self) -> usize {
        self.rank().0 as usize
    }

    #[inline]
    fn size(&self) -> usize {
        self.size() as usize
    }

    #[inline]
    fn remote_size(&self) -> usize {
        self.remote_group().map_or(0, |remote| remote.size() as usize)
    }

    #[inline]
    fn peer(&self, member: usize) -> PeerId {
        match (member as u32).checked_sub(self.size()) {
            Some(rank) => self.peer(Rank(rank)),
            None => self.group().peer(Rank(member as u32)),
        }
    }

    fn host(&self, rank: usize) -> u64 {
        lifecycle::process().host_of(self.group().peer(Rank(rank as u32))).0
    }

    #[inline]
    fn context(&self) -> ContextId {
        self.context_of(Plane::Collective)
    }
}

/// A collective that waits for a write to its segment, which no request shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SegmentWait {
    /// The context of its communicator.
    pub context: ContextId,
    pub kind: Kind,
    /// Who is to write.
    pub peer: PeerId,
}

/// The process's part, which lives in the engine.
#[derive(Default)]
pub(crate) struct Shared {
    #[expect(clippy::vec_box, reason = "a schedule is large, and changes hands in every collective")]
    spares: Vec<Box<Schedule>>,
    /// Those of the blocking calls.
    pub segment_waits: Vec<SegmentWait>,
    /// Finds the requests that a write to a segment lets go on.
    pub poller: Poller,
    /// Set when a request gets further on a segment, which no message shows.
    pub has_moved: bool,
}

impl Shared {
    /// An empty schedule.
    pub(super) fn lend(&mut self) -> Box<Schedule> {
        self.spares.pop().unwrap_or_default()
    }

    /// Takes back a schedule that is not running.
    pub(crate) fn take_back(&mut self, mut schedule: Box<Schedule>) {
        if self.spares.len() < MAX_SPARES {
            schedule.clear();
            // Only the next one to be lent keeps large temporaries.
            self.spares.last_mut().into_iter().for_each(|last| last.trim());
            self.spares.push(schedule);
        }
    }
}
