//! Keeps the ranks of an oversubscribed host spread evenly over its cores, without pinning them.
//!
//! To the kernel's load balancer, a rank that yields in a loop is busy and has a warm cache. So the kernel can leave
//! six ranks on one core and two on the next for tens of milliseconds, and a collective runs at the pace of the
//! fullest core. Here each waiting rank publishes its core in a shared table, and migrates if another core has at
//! least two ranks fewer. It then restores its affinity mask.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use halyard_host::shared_memory::{SharedHandle, SharedMemory};
use halyard_host::topology::{self, CpuSet};
use smallvec::SmallVec;

/// An older entry is ignored: its rank sleeps, computes or has exited.
const RECENT_MILLIS: u32 = 30;

/// How long a rank tries to map the table. An isolated owner passes it on only while it is in MPI.
const ATTACH_TIMEOUT: Duration = Duration::from_millis(200);

static TABLE: OnceLock<Table> = OnceLock::new();

/// One [`Entry`] for each rank of the host.
struct Table {
    memory: SharedMemory,
    me: usize,
}

/// Where a rank last waited, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Entry {
    core: u32,
    millis: u32,
}

/// Creates the table for `ranks`, on the host's first rank. Without shared memory, the kernel alone places ranks.
pub(crate) fn create(ranks: usize) -> Option<SharedHandle> {
    let memory = SharedMemory::create(ranks * size_of::<AtomicU64>()).ok()?;
    Some(TABLE.get_or_init(|| Table { memory, me: 0 }).memory.handle())
}

/// Maps the table, in which this rank has entry number `me`.
pub(crate) fn join(handle: &SharedHandle, me: usize) {
    let has_my_entry = |memory: &SharedMemory| me < memory.len() / size_of::<AtomicU64>();
    if let Some(memory) = SharedMemory::attach_within(handle, ATTACH_TIMEOUT).filter(has_my_entry) {
        TABLE.get_or_init(|| Table { memory, me });
    }
}

/// Yields the core, after migrating to an emptier one if there is one.
pub(crate) fn yield_core() {
    if let Some(table) = TABLE.get() {
        table.rebalance();
    }
    std::thread::yield_now();
}

impl Table {
    fn entries(&self) -> &[AtomicU64] {
        let count = self.memory.len() / size_of::<AtomicU64>();
        // SAFETY: the mapping is aligned to a page, and every process uses it as these atomics.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), count) }
    }

    /// Updates this rank's entry and migrates if that helps, at most once per tick of the kernel's clock.
    fn rebalance(&self) {
        let (mine, millis) = (&self.entries()[self.me], coarse_millis());
        if Entry::unpack(mine.load(Relaxed)).millis == millis {
            return;
        }
        let Some(core) = topology::current_cpu() else { return };
        let here = Entry { core: core as u32, millis };
        mine.store(here.pack(), Relaxed);
        let entries = self.entries().iter().map(|entry| Entry::unpack(entry.load(Relaxed)));
        if let Some(core) = emptier_core(here, entries) {
            // The entry changes before the move, or the next rank on this core would move too.
            move_to(core, || mine.store(Entry { core, millis }.pack(), Relaxed));
        }
    }
}

impl Entry {
    fn pack(self) -> u64 {
        u64::from(self.core) << 32 | u64::from(self.millis)
    }

    fn unpack(word: u64) -> Self {
        Self { core: (word >> 32) as u32, millis: word as u32 }
    }
}

/// The core with the fewest ranks, if a move from `here` evens things out. A core with no rank is never chosen:
/// the kernel fills an idle core by itself, and another program may be using it.
fn emptier_core(here: Entry, entries: impl Iterator<Item = Entry>) -> Option<u32> {
    let is_recent =
        |entry: &Entry| (here.millis.wrapping_sub(entry.millis) as i32).unsigned_abs() <= RECENT_MILLIS;
    let mut cores: SmallVec<[u32; 64]> = entries.filter(is_recent).map(|entry| entry.core).collect();
    cores.sort_unstable();
    let groups = || cores.chunk_by(|a, b| a == b);
    let own = groups().find(|group| group[0] == here.core)?;
    groups()
        .min_by_key(|group| group.len())
        .filter(|group| group.len() + 2 <= own.len())
        .map(|group| group[0])
}

/// Calls `announce` and migrates this thread, if its affinity mask has `core`.
fn move_to(core: u32, announce: impl FnOnce()) {
    let (allowed, only) = (CpuSet::allowed(), CpuSet::from_iter([core as usize]));
    if allowed.contains(core as usize) {
        announce();
        only.bind_this_thread();
        // That call returns once the thread runs on `core`. If the program has set a mask meanwhile, it stays.
        let now = CpuSet::allowed();
        if now == only || now.is_empty() {
            allowed.bind_this_thread();
        }
    }
}

/// A clock that all processes share, and that costs no more than a few loads.
fn coarse_millis() -> u32 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut now) };
    (now.tv_sec as u32).wrapping_mul(1000).wrapping_add(now.tv_nsec as u32 / 1_000_000)
}

#[cfg(test)]
mod tests {
    use quickcheck::quickcheck;

    use super::*;

    fn choice(cores: &[u32], me: usize) -> Option<u32> {
        let entry = |&core| Entry { core, millis: 0 };
        emptier_core(entry(&cores[me]), cores.iter().map(entry))
    }

    #[test]
    fn only_ranks_that_waited_lately_count_even_when_the_clock_wraps() {
        let here = Entry { core: 0, millis: 1 };
        let with = |millis| {
            emptier_core(here, [here, here, Entry { core: 0, millis }, Entry { core: 5, ..here }].into_iter())
        };
        assert_eq!([2, u32::MAX, u32::MAX - RECENT_MILLIS].map(with), [Some(5), Some(5), None]);
    }

    quickcheck! {
        fn one_step_each_evens_out_the_cores_in_use_and_then_nobody_moves(start: Vec<u8>) -> bool {
            let start: Vec<u32> = start.iter().map(|&core| u32::from(core % 5 * (core % 3))).collect();
            let mut cores = start.clone();
            for me in 0..cores.len() {
                cores[me] = choice(&cores, me).unwrap_or(cores[me]);
            }
            let loads = || start.iter().map(|core| cores.iter().filter(|&it| it == core).count());
            loads().max().unwrap_or(0) - loads().min().unwrap_or(0) <= 1
                && (0..cores.len()).all(|me| start.contains(&cores[me]) && choice(&cores, me).is_none())
        }
    }
}
