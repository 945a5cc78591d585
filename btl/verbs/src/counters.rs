//! Counts of what the module asks of the device. Under emulation they stand in for time.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One thing that is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// Sends that travel inside their work request.
    InlineSends,
    /// Sends that the device fetches from an eager buffer.
    DmaSends,
    /// Puts that travel inside their work request.
    InlineWrites,
    /// Puts that the device fetches from the caller's memory.
    DmaWrites,
    /// Gets.
    Reads,
    /// Atomics.
    Atomics,
    /// Sends that carry only credits.
    Acks,
    /// Empty puts, for keep-alive or to confirm the last sends.
    EmptyWrites,
    /// Completions from send queues.
    SendCompletions,
    /// Completions from receive queues.
    ReceiveCompletions,
    /// Payload bytes that went into an eager buffer or came out of one.
    CopiedBytes,
    /// Registrations of the caller's memory.
    Registrations,
    /// Such registrations that ended.
    Deregistrations,
    /// The most that existed at once.
    MostRegistered,
    /// Queue pairs that were connected.
    Connections,
}

const NAMES: [&str; Counter::Connections as usize + 1] = [
    "inline_sends",
    "dma_sends",
    "inline_writes",
    "dma_writes",
    "reads",
    "atomics",
    "acks",
    "empty_writes",
    "send_completions",
    "receive_completions",
    "copied_bytes",
    "registrations",
    "deregistrations",
    "most_registered",
    "connections",
];

/// One module's counts. They print as `name=count` pairs.
#[derive(Debug, Default)]
pub struct Counters([AtomicU64; NAMES.len()]);

impl Counters {
    /// The count so far.
    #[inline]
    pub fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize].load(Relaxed)
    }

    /// Only the module's owner counts, so this needs no locked instruction.
    #[inline]
    pub(crate) fn add(&self, counter: Counter, amount: usize) {
        self.0[counter as usize].store(self.get(counter) + amount as u64, Relaxed);
    }

    pub(crate) fn raise_to(&self, counter: Counter, value: usize) {
        self.0[counter as usize].fetch_max(value as u64, Relaxed);
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = NAMES.iter().zip(&self.0).map(|(name, count)| format!("{name}={}", count.load(Relaxed)));
        f.write_str(&pairs.collect::<Vec<_>>().join(" "))
    }
}
