//! The threads that run nonblocking calls, so that those go on while the program computes.
//!
//! A job is the blocking call's own code. Its thread never runs a function of the program, so where it waits for
//! other ranks it polls the PML alone, and advances no other request.

use std::any::Any;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use halyard_host::thread::spawn_service;
use slab::Slab;

use crate::call::CallName;
use crate::engine::{self, Engine, bell};
use crate::request::{Operation, Request, Status, Step};
use crate::{Comm, ContextId, Error, Result, locked};

/// How long a thread stays for another job.
const LINGER: Duration = Duration::from_millis(200);

/// The workers that have a job.
static BUSY_WORKERS: AtomicUsize = AtomicUsize::new(0);
static FINISHED_JOBS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

type Job = Box<dyn FnOnce() + Send>;

/// Runs jobs in order, on a thread that exists while there are any.
#[derive(Default)]
pub(super) struct Worker(Arc<Queue>);

#[derive(Default)]
struct Queue {
    jobs: Mutex<Jobs>,
    arrival: Condvar,
    /// With the one that runs.
    unfinished: AtomicUsize,
    /// The first error of a call whose request the program has freed.
    unclaimed: Mutex<Option<Error>>,
}

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Job>,
    has_thread: bool,
    /// No more will come.
    is_closed: bool,
}

impl Worker {
    /// A request for `work`, which is `call` on the file with this `comm`.
    pub fn start(
        &self,
        comm: Arc<Comm>,
        call: CallName,
        work: impl FnOnce() -> Status + Send + 'static,
    ) -> Request {
        let ending = self.ending(None);
        let operation = Box::new(Pending { ending: ending.clone(), comm, call });
        self.push(Box::new(move || {
            let status = work();
            let ending = &mut *locked(&ending);
            ending.status = Some(status);
            ending.keep_unclaimed_error();
        }));
        engine::lock().submit(operation)
    }

    /// A request for a call that has ended with `status`.
    pub fn finished(&self, comm: Arc<Comm>, call: CallName, status: Status) -> Request {
        engine::lock().submit(Box::new(Pending { ending: self.ending(Some(status)), comm, call }))
    }

    fn ending(&self, status: Option<Status>) -> Arc<Mutex<Ending>> {
        Arc::new(Mutex::new(Ending { status, is_abandoned: false, queue: self.0.clone() }))
    }

    /// Fails once if a call has failed whose request the program freed.
    pub fn claim_error(&self) -> Result {
        locked(&self.0.unclaimed).take().map_or(Ok(()), Err)
    }

    fn push(&self, job: Job) {
        if self.0.unfinished.fetch_add(1, SeqCst) == 0 {
            BUSY_WORKERS.fetch_add(1, SeqCst);
        }
        let had_thread = {
            let jobs = &mut *locked(&self.0.jobs);
            jobs.waiting.push_back(job);
            std::mem::replace(&mut jobs.has_thread, true)
        };
        if had_thread {
            return self.0.arrival.notify_one();
        }
        let queue = self.0.clone();
        let serve = move || {
            IS_WORKER.set(true);
            queue.serve(LINGER);
        };
        if spawn_service("halyard-file", serve).is_err() {
            self.0.serve(Duration::ZERO);
        }
    }

    /// Waits for all its jobs.
    pub fn drain(&self) {
        let is_idle = || self.0.unfinished.load(SeqCst) == 0;
        if !is_idle() {
            engine::wait_until(|_| is_idle().then_some(()));
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let jobs = &mut *locked(&self.0.jobs);
        jobs.is_closed = true;
        if jobs.has_thread {
            self.0.arrival.notify_one();
        }
    }
}

impl Queue {
    fn serve(&self, linger: Duration) {
        while let Some(job) = self.next(linger) {
            job();
            FINISHED_JOBS.fetch_add(1, SeqCst);
            if self.unfinished.fetch_sub(1, SeqCst) == 1 {
                BUSY_WORKERS.fetch_sub(1, SeqCst);
            }
            bell::ring();
        }
    }

    fn next(&self, linger: Duration) -> Option<Job> {
        let is_idle = |jobs: &mut Jobs| jobs.waiting.is_empty() && !jobs.is_closed;
        let waited = self.arrival.wait_timeout_while(locked(&self.jobs), linger, is_idle);
        let jobs = &mut *waited.unwrap_or_else(PoisonError::into_inner).0;
        jobs.has_thread = !jobs.waiting.is_empty();
        jobs.waiting.pop_front()
    }
}

/// Whether the caller is a worker's thread.
pub(super) fn is_this_thread() -> bool {
    IS_WORKER.get()
}

/// Whether any job is under way. Its thread may share a core with the program's.
#[inline]
pub(crate) fn has_jobs() -> bool {
    BUSY_WORKERS.load(SeqCst) > 0
}

/// How many jobs have ended. No message shows that they have.
pub(crate) fn finished_jobs() -> u64 {
    FINISHED_JOBS.load(SeqCst)
}

/// Waits for every file's jobs, since the program may have freed their requests and left the file open.
pub(crate) fn finish_all() {
    engine::wait_until(|_| (!has_jobs()).then_some(()));
}

/// What a job and its request share.
struct Ending {
    status: Option<Status>,
    is_abandoned: bool,
    queue: Arc<Queue>,
}

impl Ending {
    fn keep_unclaimed_error(&self) {
        if let (true, Some(Status { error: Some(error), .. })) = (self.is_abandoned, &self.status) {
            locked(&self.queue.unclaimed).get_or_insert_with(|| error.clone());
        }
    }
}

/// The request of a nonblocking call.
struct Pending {
    ending: Arc<Mutex<Ending>>,
    /// Its handler gets the errors.
    comm: Arc<Comm>,
    call: CallName,
}

impl Operation for Pending {
    fn advance(&mut self, _: &mut Engine) -> Step {
        let Some(status) = locked(&self.ending).status.clone() else { return Step::Waiting };
        Step::Done(Status { error: status.error.map(|it| it.in_context(self.comm.context())), ..status })
    }

    /// The standard lets a cancellation come too late.
    fn cancel(&mut self, _: &mut Engine) -> crate::Result {
        Ok(())
    }

    fn abandon(&mut self) {
        let ending = &mut *locked(&self.ending);
        ending.is_abandoned = true;
        ending.keep_unclaimed_error();
    }

    fn is_driven(&self) -> bool {
        false
    }
}

/// The context of the file and the call, if `operation` is a file's and has yet to end.
pub(crate) fn describe(operation: &(dyn Operation + 'static)) -> Option<(ContextId, CallName)> {
    let pending: &Pending = (operation as &dyn Any).downcast_ref()?;
    locked(&pending.ending).status.is_none().then(|| (pending.comm.context(), pending.call))
}

/// The file calls that wait for other ranks. It lives in the engine.
#[derive(Default)]
pub(crate) struct Waits(Slab<Wait>);

struct Wait {
    context: ContextId,
    call: CallName,
    /// For a worker's thread, the PML's activity when it last found that it has to wait.
    stalled_at: Option<u64>,
}

impl Waits {
    /// The call that waits on the file whose communicator has this `context`.
    pub fn call_in(&self, context: ContextId) -> Option<CallName> {
        self.0.iter().find(|(_, wait)| wait.context == context).map(|(_, wait)| wait.call)
    }

    /// Whether `call` is among those that wait on it.
    pub fn has(&self, context: ContextId, call: CallName) -> bool {
        self.0.iter().any(|(_, wait)| wait.context == context && wait.call == call)
    }

    /// Whether every job waits for other ranks, and none for a disk, at this `activity` of the PML.
    pub fn are_all_stalled(&self, activity: u64) -> bool {
        self.0.iter().filter(|(_, wait)| wait.stalled_at == Some(activity)).count()
            == BUSY_WORKERS.load(SeqCst)
    }
}

/// Makes progress until `check` has a result, for `call` on the file whose communicator has this `context`.
pub(super) fn wait<T>(
    context: ContextId,
    call: CallName,
    mut check: impl FnMut(&mut Engine) -> Option<T>,
) -> T {
    let mut engine = engine::lock();
    let key = engine.file_waits.0.insert(Wait { context, call, stalled_at: None });
    let result = if is_this_thread() {
        let began = Instant::now();
        loop {
            let moved = engine.pml.progress();
            if let Some(result) = check(&mut engine) {
                break result;
            }
            engine.file_waits.0[key].stalled_at = Some(engine.pml.activity());
            engine.pause((!moved).then(|| began.elapsed()));
            engine.pml.tick();
        }
    } else {
        engine.wait_until(check)
    };
    engine.file_waits.0.remove(key);
    result
}
