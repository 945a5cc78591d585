//! Ending MPI, and leaving the job when the process exits.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use halyard_pml::{Outstanding, Pml};

use super::{PROCESS, Process, abort};
use crate::comm::{self, Plane};
use crate::engine::{self, Engine, bell};
use crate::session::SessionId;
use crate::watch::{self, Awaited, stats};
use crate::{PeerId, Result, ensure, file, lifecycle};

/// How long an exiting process tries to get its last frames out.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a closing process waits for a transfer that does not move. Its message may never be received.
const STALLED_TRANSFER: Duration = Duration::from_millis(500);

static HAS_MET_TO_CLOSE: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static HAS_LEFT: AtomicBool = AtomicBool::new(false);

pub(super) fn check_can_start() -> Result {
    ensure!(!HAS_LEFT.load(Acquire), Other, "MPI cannot start again while the process exits");
    ensure!(
        !bell::has_lost_descriptors(),
        Other,
        "MPI cannot start again, since the program has closed its descriptors; close them after the last session"
    );
    Ok(())
}

/// Waits, while serving peers, until every rank of the job has come here. It happens once in a process.
pub(crate) fn meet_to_close() -> Result {
    let process = lifecycle::process();
    if process.is_forked_child() || HAS_MET_TO_CLOSE.swap(true, AcqRel) {
        return Ok(());
    }
    file::finish_all();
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

/// Waits until none of the program's transfers `is_awaited`, or nothing has moved for `timeout`.
///
/// If both sides have freed their requests, nothing else waits before the program takes its buffers back.
fn finish_transfers(timeout: Duration, is_awaited: impl Fn(Outstanding) -> bool) {
    let mut engine = engine::lock();
    let is_open = |it: Outstanding| Plane::User.holds(it.pattern.context());
    if !engine.pml.unfinished().any(is_open) {
        return;
    }
    loop {
        while engine.progress() {}
        let activity = engine.pml.activity();
        if !engine.pml.unfinished().any(|it| is_open(it) && is_awaited(it))
            || !engine.wait_with_timeout(timeout, |engine| engine.pml.activity() != activity)
        {
            return;
        }
    }
}

fn await_everyone(process: &Process) -> Result {
    let mut barrier = process.pmi.begin_barrier()?;
    let outcome = engine::lock().wait_on(Some(barrier.descriptor()), Awaited::Everyone, |engine| {
        engine.pml.flush();
        barrier.is_over().map(|is_over| (is_over || engine.watchdog.is_ending()).then_some(())).transpose()
    });
    Ok(outcome?)
}

/// Waits for the transfers of `session`, freed ones included, since the program takes their buffers back.
pub(crate) fn finish_session(session: SessionId) {
    engine::wait_until(|engine| {
        let mut file_calls = engine.operations.pending().filter_map(file::describe);
        file_calls.all(|(context, _)| comm::session_of(context) != Some(session)).then_some(())
    });
    let is_awaited = |pml: &Pml, it: &Outstanding| {
        let is_programs =
            [Plane::User, Plane::Partitioned].iter().any(|plane| plane.holds(it.pattern.context()));
        is_programs && !(it.is_posted && pml.is_live(it.id))
    };
    let contexts = |pml: &Pml| -> BTreeSet<_> {
        pml.unfinished().filter(|it| is_awaited(pml, it)).map(|it| it.pattern.context()).collect()
    };
    let mut own = contexts(&engine::lock().pml);
    own.retain(|&context| comm::session_of(context) == Some(session));
    engine::wait_until(|Engine { pml, .. }| {
        (!pml.unfinished().any(|it| own.contains(&it.pattern.context()) && is_awaited(pml, &it)))
            .then_some(())
    });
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
    halyard_host::thread::exit_with_last_thread();
    halyard_host::isolation::set_running(false);
    if HAS_MET_TO_CLOSE.load(Acquire) {
        lifecycle::process().pmi.step_out();
    }
    if IS_EXITING.load(Acquire) {
        leave();
    }
}

/// A destructor runs after the program's exit handlers, which may still open sessions. The number puts it behind
/// the destructors of a program that holds Halyard.
#[used]
#[unsafe(link_section = ".fini_array.00102")]
static AT_EXIT: extern "C" fn() = at_exit;

/// The destructor of a library that does not link to this one may run later still, and be the one to finalize.
extern "C" fn at_exit() {
    IS_EXITING.store(true, Release);
    if PROCESS.get().is_some_and(|process| !process.is_forked_child()) && !lifecycle::is_running() {
        leave();
    }
}

fn leave() {
    if HAS_LEFT.swap(true, AcqRel) {
        return;
    }
    if !lifecycle::is_initialized() && matches!(lifecycle::process().pmi.parent_data(), Ok(Some(_))) {
        abort(1, "a spawned process ended without calling MPI_Init, which its parents wait for");
    }
    // Errors from here on have nobody to go to, and mean that the launcher is ending the job anyway.
    if !bell::has_lost_descriptors() {
        let _ = meet_to_close();
        close_transports();
    }
    let _ = lifecycle::process().pmi.finalize();
}

fn close_transports() {
    let mut engine = engine::lock();
    engine.pml.close_all();
    engine.wait_with_timeout(FLUSH_TIMEOUT, |engine| engine.pml.flush());
    engine.pml.shut_down();
}
