//! Ending MPI, and leaving the job when the process exits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use halyard_pml::Outstanding;

use super::{PROCESS, Process, abort};
use crate::comm::Plane;
use crate::engine::{self, Engine};
use crate::watch::{self, Awaited, Waiter, stats};
use crate::{PeerId, Result, lifecycle};

/// How long an exiting process tries to get its last frames out.
const FAREWELL: Duration = Duration::from_secs(2);
/// How long a process in the closing barrier goes on polling after the last thing moved.
const LINGER: Duration = Duration::from_micros(200);
/// How long a closing process waits for a transfer that does not move. Its message may never be received.
const STALLED_TRANSFER: Duration = Duration::from_millis(500);

static HAS_MET_TO_CLOSE: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static HAS_LEFT: AtomicBool = AtomicBool::new(false);

pub(super) fn has_left() -> bool {
    HAS_LEFT.load(Relaxed)
}

/// Waits, while serving peers, until every rank of the job has come here. It happens once in a process.
pub(crate) fn meet_to_close() -> Result {
    let process = lifecycle::process();
    if HAS_MET_TO_CLOSE.swap(true, Relaxed) {
        return Ok(());
    }
    stats::report();
    // Other jobs are not at the barrier, so it does not hold this process until they have its messages.
    if process.directory.foreign_peers().next().is_some() {
        finish_sends(|peer| peer.0 >= process.size);
    }
    finish_transfers(STALLED_TRANSFER, |it| !it.is_posted);
    if process.size > 1 {
        await_everyone(process)?;
        finish_transfers(watch::STRAGGLERS, |it| it.is_receive);
    }
    if process.settings.strict {
        watch::list_leftovers();
    }
    Ok(())
}

/// Polls until none of the program's transfers `is_awaited`, or nothing has moved for `patience`.
///
/// If both sides have freed their requests, nothing else waits before the program takes its buffers back.
fn finish_transfers(patience: Duration, is_awaited: impl Fn(Outstanding) -> bool) {
    let (mut engine, mut last_move) = (engine::lock(), Instant::now());
    let is_open = |it: Outstanding| Plane::User.holds(it.pattern.context());
    if !engine.pml.unfinished().any(is_open) {
        return;
    }
    loop {
        if engine.progress() {
            last_move = Instant::now();
        } else if last_move.elapsed() < patience
            && engine.pml.unfinished().any(|it| is_open(it) && is_awaited(it))
        {
            engine.unlocked(|| std::thread::sleep(LINGER));
        } else {
            break;
        }
    }
}

fn await_everyone(process: &Process) -> Result {
    let mut waiter = Waiter::new(Awaited::Everyone);
    let mut barrier = process.pmi.begin_barrier()?;
    let outcome = loop {
        match barrier.is_over() {
            Ok(false) => std::thread::sleep(Duration::from_millis(1)),
            outcome => break outcome.map(drop),
        }
        let mut last_move = None;
        loop {
            let mut engine = engine::lock();
            engine.pml.flush();
            if engine.progress() {
                last_move = Some(Instant::now());
            } else if last_move.is_none_or(|last_move| last_move.elapsed() > LINGER) {
                engine.keep_vigil(&mut waiter);
                break;
            }
        }
    };
    engine::lock().vigil.end(waiter);
    Ok(outcome?)
}

/// Waits until no send to a peer that `matters` needs this process any more, where no barrier does that.
pub(crate) fn finish_sends(matters: impl Fn(PeerId) -> bool) {
    let is_awaited = |it: Outstanding| !it.is_receive && it.peer.is_some_and(&matters);
    engine::wait_until(|Engine { pml, .. }| (pml.flush() && !pml.unfinished().any(is_awaited)).then_some(()));
}

/// MPI has ended, at least for now.
pub(crate) fn rest() {
    lifecycle::process().pmi.announce(false);
    crate::dynamic::close_all_ports();
    if IS_EXITING.load(Relaxed) {
        leave();
    }
}

/// A handler that the program registered earlier runs later, and may be the one to finalize.
pub(super) extern "C" fn at_exit() {
    IS_EXITING.store(true, Relaxed);
    let is_forked_child = PROCESS.get().is_none_or(|process| process.pid != std::process::id());
    if !is_forked_child && !lifecycle::is_running() {
        leave();
    }
}

fn leave() {
    if HAS_LEFT.swap(true, Relaxed) {
        return;
    }
    if !lifecycle::is_initialized() && matches!(lifecycle::process().pmi.parent_data(), Ok(Some(_))) {
        abort(1, "a spawned process ended without calling MPI_Init, which its parents wait for");
    }
    // Errors from here on have nobody to go to, and mean that the launcher is ending the job anyway.
    let _ = meet_to_close();
    // SAFETY: MPI is not running, so no call has or makes a guard, and `HAS_LEFT` keeps it from starting.
    let mut engine = unsafe { engine::uninstall() };
    engine.pml.close_all();
    let deadline = Instant::now() + FAREWELL;
    while !engine.pml.flush() && Instant::now() < deadline {
        engine.pml.progress();
        std::thread::yield_now();
    }
    engine.pml.shut_down();
    // What the program left unfinished would call back into it, or take the lock, if it were dropped.
    std::mem::forget(engine);
    let _ = lifecycle::process().pmi.finalize();
}
