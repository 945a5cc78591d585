//! A thread that serves puts, gets and atomics while its process computes.
//!
//! It runs a second module with a segment of its own, so it shares nothing with the first. It sleeps unless CMA
//! cannot do a peer's operation. A process lasts as long as any of its threads, so this one runs only while there is
//! an unattended region.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use halyard_host::descriptor::Identity;
use halyard_host::lock::locked;
use halyard_host::shared_memory::broker::Broker;
use halyard_host::shared_memory::{SharedHandle, explain};

use super::doorbell::Doorbell;
use crate::{Btl, Error, PeerId, Sink, Sleep, Token};

/// The key of a region that the thread serves.
pub const UNATTENDED_KEY: u64 = 1;
/// How long the thread outlives the last region, for programs that make and free windows in a loop.
const LINGER: Duration = Duration::from_millis(100);

pub struct ProgressThread {
    segment: SharedHandle,
    shared: Arc<Shared>,
}

struct Shared {
    /// The thread holds this lock while it runs.
    shm: Mutex<Box<dyn Btl>>,
    doorbell: Identity,
    state: Mutex<State>,
}

struct State {
    regions: usize,
    /// When to end, if there is no region by then.
    end: Instant,
    has_thread: bool,
    /// Whether the thread sleeps with no limit, and so would miss its end.
    sleeps_for_good: bool,
}

impl ProgressThread {
    pub fn new(shm: Box<dyn Btl>, segment: SharedHandle, doorbell: Identity) -> Self {
        let state =
            Mutex::new(State { regions: 0, end: Instant::now(), has_thread: false, sleeps_for_good: false });
        Self { segment, shared: Arc::new(Shared { shm: Mutex::new(shm), doorbell, state }) }
    }

    pub fn add_region(&self) -> Result<(), Error> {
        let mut state = locked(&self.shared.state);
        if !state.has_thread {
            let shared = Arc::clone(&self.shared);
            halyard_host::thread::spawn_service("halyard-shm", move || serve(shared))
                .map_err(|error| explain("cannot start a thread", &error))?;
        }
        (state.regions, state.has_thread) = (state.regions + 1, true);
        Ok(())
    }

    pub fn remove_region(&self, doorbell: &Doorbell) {
        let mut state = locked(&self.shared.state);
        (state.regions, state.end) = (state.regions - 1, Instant::now() + LINGER);
        if state.regions == 0 && std::mem::take(&mut state.sleeps_for_good) {
            doorbell.ring(&self.segment);
        }
    }

    /// Returns once the thread no longer touches any region.
    pub fn stop(self, doorbell: &Doorbell) {
        let mut state = locked(&self.shared.state);
        (state.regions, state.end) = (0, Instant::now());
        drop(state);
        doorbell.ring(&self.segment);
        drop(locked(&self.shared.shm));
    }
}

impl Shared {
    /// How long the thread may sleep, if it is to go on.
    fn next_sleep(&self) -> Option<Sleep> {
        let mut state = locked(&self.state);
        let limit = (state.regions == 0).then(|| state.end.saturating_duration_since(Instant::now()));
        (state.has_thread, state.sleeps_for_good) = (limit != Some(Duration::ZERO), limit.is_none());
        state.has_thread.then_some(Sleep { descriptor: None, limit })
    }
}

fn serve(shared: Arc<Shared>) {
    let mut shm = locked(&shared.shm);
    while shared.doorbell.is_intact() {
        let Some(until_end) = shared.next_sleep() else { return };
        while shm.poll(&mut NoEvents) {}
        let sleep = shm.arm();
        if !shm.poll(&mut NoEvents) {
            // An origin that has lost its right to look into this process asks for its memory.
            let queries = Broker::get().filter(|broker| broker.serve()).map(Broker::sleep);
            Sleep::wait(&[sleep, until_end, queries.unwrap_or_default()]);
        }
        if shared.doorbell.is_intact() {
            shm.disarm();
        }
    }
    // The program has closed the module's descriptors, and their numbers may be its own by now.
    drop(shm);
    std::mem::forget(shared);
}

/// The thread posts nothing and is sent nothing but control frames.
struct NoEvents;

impl Sink for NoEvents {
    fn received(&mut self, _: PeerId, _: &[u8], _: &[u8]) {}
    fn completed(&mut self, _: Token, _: Result<(), Error>) {}
    fn failed(&mut self, _: PeerId, _: Error) {}
}
