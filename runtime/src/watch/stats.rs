//! The figures of `mpiexec --stats`.

use std::cell::Cell;
use std::cmp::Reverse;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use halyard_pmi::watch::{Bulletin, MAX_TALKED_TO, Stats, Volume};
use halyard_pml::{Buffer, Pml, Protocol};
use hashbrown::HashMap;

use super::snapshot::name;
use crate::{PeerId, engine, locked};

static IS_ON: AtomicBool = AtomicBool::new(false);
static TALLY: Mutex<Option<Tally>> = Mutex::new(None);

thread_local! {
    /// Whether a stopwatch runs in this thread, so that a call from a callback is not counted twice.
    static IS_TIMED: Cell<bool> = const { Cell::new(false) };
}

struct Tally {
    began: Instant,
    calls: HashMap<&'static str, Duration>,
    /// By module, protocol, and the power of two that the size does not exceed.
    sizes: HashMap<(&'static str, Protocol, u64), Volume>,
    peers: HashMap<PeerId, Volume>,
}

/// Whether calls are to be [timed](Stopwatch).
#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Acquire)
}

pub(crate) fn start() {
    let (calls, sizes, peers) = Default::default();
    *locked(&TALLY) = Some(Tally { began: Instant::now(), calls, sizes, peers });
    IS_ON.store(true, Release);
}

/// Counts the time until it is dropped as spent in one call.
pub struct Stopwatch(Option<(&'static str, Instant)>);

impl Stopwatch {
    /// Starts timing `call`.
    #[inline(never)]
    pub fn start(call: &'static str) -> Self {
        Self((!IS_TIMED.replace(true)).then(|| (call, Instant::now())))
    }
}

impl Drop for Stopwatch {
    #[inline(never)]
    fn drop(&mut self) {
        let Some((call, time)) = self.0.map(|(call, began)| (call, began.elapsed())) else { return };
        IS_TIMED.set(false);
        if let Some(tally) = &mut *locked(&TALLY) {
            *tally.calls.entry(call).or_default() += time;
        }
    }
}

/// Counts one of the program's own messages.
pub(crate) fn count(pml: &mut Pml, peer: PeerId, buffer: &Buffer) {
    let (Some(limits), Some(module)) = (pml.limits(peer), pml.module_name(peer)) else { return };
    let protocol = Protocol::choose(&limits, buffer.len(), buffer.as_contiguous().is_some());
    let bytes = buffer.len() as u64;
    let class = if bytes == 0 { 0 } else { bytes.next_power_of_two() };
    if let Some(tally) = &mut *locked(&TALLY) {
        *tally.sizes.entry((module, protocol, class)).or_default() += Volume { messages: 1, bytes };
        *tally.peers.entry(peer).or_default() += Volume { messages: 1, bytes };
    }
}

/// Sends the figures to the launcher, if it has asked for them.
pub(crate) fn report() {
    let Some(Tally { began, calls, sizes, peers }) = locked(&TALLY).take() else { return };
    let size = |((module, protocol, class), volume)| ((format!("{module}: {protocol}"), class), volume);
    let mut peers: Vec<_> = peers.into_iter().map(|(peer, volume)| (name(peer), volume)).collect();
    peers.sort_by_key(|&(name, volume)| (Reverse(volume.bytes), name));
    peers.truncate(MAX_TALKED_TO);
    let stats = Stats {
        elapsed: began.elapsed().as_nanos() as u64,
        calls: calls.into_iter().map(|(call, time)| (call.into(), time.as_nanos() as u64)).collect(),
        sizes: sizes.into_iter().map(size).collect(),
        peers,
    };
    if let Some(launcher) = &engine::lock().watchdog.launcher {
        launcher.tell(&Bulletin::Stats { stats });
    }
}
