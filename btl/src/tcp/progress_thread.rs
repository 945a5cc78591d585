//! The thread that stands in for an owner that computes: it finishes writes that were taken, and
//! serves unattended regions. It starts when first needed, and leaves the sockets alone while the owner polls.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use halyard_host::descriptor::{Identity, adopt};
use halyard_host::lock::locked;
use halyard_host::thread::spawn_service;

use super::engine::Engine;
use super::socket::explain;
use crate::{Error, Sleep};

/// An owner that has not polled for this long is away.
const TICK: Sleep = Sleep { descriptor: None, limit: Some(Duration::from_millis(1)) };
/// The thread parks after this many ticks without being needed.
const TICKS_BEFORE_PARKING: u32 = 16;

/// What the thread waits for.
#[derive(Clone, Copy, PartialEq)]
enum Posture {
    /// Only its bell.
    Parked,
    /// The next tick.
    Ticking,
    /// The sockets, which would wake it in vain once the owner is back.
    Serving,
}

struct Guarded {
    engine: Engine,
    posture: Posture,
}

struct Shared {
    guarded: Mutex<Guarded>,
    bell: OwnedFd,
    /// The thread outlives `MPI_Finalize`, after which the program may close and reuse any descriptor.
    witnesses: [Identity; 2],
    polls: AtomicU64,
    was_needed: AtomicBool,
    is_stopping: AtomicBool,
}

/// The owner's handle on the engine and its thread.
pub struct ProgressThread {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl ProgressThread {
    pub fn new(engine: Engine) -> Result<Self, Error> {
        // SAFETY: the call takes no pointer, and makes a descriptor that nothing else owns.
        let bell = unsafe { adopt(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK)) }
            .map_err(|error| Error::new(format!("cannot start TCP: {}", explain(&error))))?;
        let shared = Shared {
            witnesses: [Identity::of(&bell), engine.witness()],
            guarded: Mutex::new(Guarded { engine, posture: Posture::Parked }),
            bell,
            polls: AtomicU64::new(0),
            was_needed: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
        };
        Ok(Self { shared: Arc::new(shared), thread: None })
    }

    /// Lets the thread know that the owner is here.
    #[inline]
    pub fn note_poll(&self) {
        // Only the owner writes, so no locked instruction is needed.
        self.shared.polls.store(self.shared.polls.load(Relaxed) + 1, Relaxed);
    }

    pub fn inspect<T>(&self, question: impl FnOnce(&Engine) -> T) -> T {
        question(&self.shared.lock().engine)
    }

    /// Runs `action` on the engine, and alerts the thread if that leaves work that cannot wait for a poll.
    #[inline]
    pub fn with<T>(&mut self, action: impl FnOnce(&mut Engine) -> T) -> T {
        let mut guarded = self.shared.lock();
        let result = action(&mut guarded.engine);
        let is_needed = guarded.engine.needs_stand_in();
        if is_needed {
            self.shared.was_needed.store(true, Relaxed);
        }
        if guarded.posture == Posture::Serving || (is_needed && guarded.posture == Posture::Parked) {
            guarded.posture = Posture::Ticking;
            drop(guarded);
            self.alert();
        }
        result
    }

    #[cold]
    fn alert(&mut self) {
        if self.start().is_ok() {
            self.shared.ring();
        } else {
            // Without a thread nothing is held back, and a full socket waits for the next poll.
            let mut guarded = self.shared.lock();
            guarded.engine.release_held();
            guarded.posture = Posture::Parked;
        }
    }

    /// Starts the thread unless it runs.
    pub fn start(&mut self) -> Result<(), Error> {
        if self.thread.is_some() {
            return Ok(());
        }
        let shared = self.shared.clone();
        let spawned = spawn_service("halyard-tcp", move || shared.run());
        self.thread = Some(spawned.map_err(|error| {
            Error::new(format!(
                "cannot start the TCP progress thread: {error}; raise the limit with `ulimit -u`"
            ))
        })?);
        Ok(())
    }
}

impl Drop for ProgressThread {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take() {
            self.shared.is_stopping.store(true, Release);
            self.shared.ring();
            let _ = thread.join();
        }
    }
}

impl Shared {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, Guarded> {
        locked(&self.guarded)
    }

    fn ring(&self) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::eventfd_write(self.bell.as_raw_fd(), 1) };
    }

    /// Waits for `sleep` to end or the bell to ring. True for the bell, and `None` if the thread must end.
    fn wait(&self, sleep: Sleep) -> Option<bool> {
        let mut entries = [self.bell.as_raw_fd(), sleep.descriptor.unwrap_or(-1)].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        let limit = sleep.limit.map_or(-1, |limit| limit.as_micros().div_ceil(1000) as i32);
        // SAFETY: the kernel is given two valid entries.
        unsafe { libc::poll(entries.as_mut_ptr(), 2, limit) };
        let goes_on = !self.is_stopping.load(Acquire) && self.witnesses.iter().all(Identity::is_intact);
        // SAFETY: the kernel is given a word to write the bell's count to.
        goes_on.then(|| entries[0].revents != 0 && unsafe { libc::eventfd_read(entries[0].fd, &mut 0) } == 0)
    }

    fn run(&self) {
        let (mut sleep, mut idle_ticks) = (TICK, 0);
        while !self.is_stopping.load(Acquire) {
            let polls = self.polls.load(Relaxed);
            let Some(has_rung) = self.wait(sleep) else { return };
            if has_rung {
                (sleep, idle_ticks) = (TICK, 0);
                continue;
            }
            idle_ticks = if self.was_needed.swap(false, Relaxed) { 0 } else { idle_ticks + 1 };
            let is_away = self.polls.load(Relaxed) == polls;
            // While the owner polls, taking its lock would only hold it up.
            if !is_away && sleep == TICK && idle_ticks < TICKS_BEFORE_PARKING {
                continue;
            }
            let Guarded { engine, posture } = &mut *self.lock();
            let sockets = if is_away { engine.stand_in() } else { None };
            (*posture, sleep) = match sockets {
                _ if !engine.needs_stand_in() => (Posture::Parked, Sleep::default()),
                Some(sockets) => (Posture::Serving, sockets),
                None => (Posture::Ticking, TICK),
            };
        }
    }
}
