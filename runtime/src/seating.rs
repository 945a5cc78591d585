//! Keeps the ranks of a crowded host spread evenly over its cores, without pinning them.
//!
//! A rank that yields always looks busy and warm to the kernel, which then leaves six ranks on one core and two
//! on the next for tens of milliseconds. All of them wait for the fullest core. So each rank notes where it
//! waits, and moves once if another core has two ranks fewer. Its affinity mask ends up as it was.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use halyard_btl::{SharedHandle, SharedMemory};
use smallvec::SmallVec;

/// A rank that has not waited for so long is asleep, gone or busy, and is left to the kernel.
const RECENT_MILLIS: u32 = 30;

/// How long a rank waits for the notes, should their maker have shut others out and gone off to compute.
const PATIENCE: Duration = Duration::from_millis(200);

static SEATING: OnceLock<Seating> = OnceLock::new();

/// One [`Note`] for each rank of the host.
struct Seating {
    memory: SharedMemory,
    me: usize,
}

/// Where a rank last waited, and when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Note {
    core: u32,
    millis: u32,
}

/// Sets up the notes of `ranks`, for the first of them. Without shared memory, the kernel alone places ranks.
pub(crate) fn create(ranks: usize) -> Option<SharedHandle> {
    let memory = SharedMemory::create(ranks * size_of::<AtomicU64>()).ok()?;
    Some(SEATING.get_or_init(|| Seating { memory, me: 0 }).memory.handle())
}

/// Takes part as the host's rank number `me`.
pub(crate) fn join(handle: &SharedHandle, me: usize) {
    let has_my_note = |memory: &SharedMemory| me < memory.len() / size_of::<AtomicU64>();
    if let Some(memory) = SharedMemory::attach_within(handle, PATIENCE).filter(has_my_note) {
        SEATING.get_or_init(|| Seating { memory, me });
    }
}

/// Lets another process have this core.
pub(crate) fn give_way() {
    if let Some(seating) = SEATING.get() {
        seating.look_around();
    }
    std::thread::yield_now();
}

impl Seating {
    fn notes(&self) -> &[AtomicU64] {
        let count = self.memory.len() / size_of::<AtomicU64>();
        // SAFETY: the mapping is aligned to a page, and every process uses it as these atomics.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), count) }
    }

    /// Acts once per tick of the kernel's clock.
    fn look_around(&self) {
        let (mine, millis) = (&self.notes()[self.me], coarse_millis());
        if Note::unpack(mine.load(Relaxed)).millis == millis {
            return;
        }
        // SAFETY: the call takes no pointer.
        let Ok(core) = u32::try_from(unsafe { libc::sched_getcpu() }) else { return };
        let here = Note { core, millis };
        mine.store(here.pack(), Relaxed);
        let notes = self.notes().iter().map(|note| Note::unpack(note.load(Relaxed)));
        if let Some(core) = emptier_core(here, notes) {
            // Said first, or the next rank on this core would follow.
            move_to(core, || mine.store(Note { core, millis }.pack(), Relaxed));
        }
    }
}

impl Note {
    fn pack(self) -> u64 {
        u64::from(self.core) << 32 | u64::from(self.millis)
    }

    fn unpack(word: u64) -> Self {
        Self { core: (word >> 32) as u32, millis: word as u32 }
    }
}

/// The core with the fewest ranks, if a move from `here` evens things out. A core with none is no choice: the
/// kernel fills an idle one by itself, and knows when other programs have it.
fn emptier_core(here: Note, notes: impl Iterator<Item = Note>) -> Option<u32> {
    let is_recent =
        |note: &Note| (here.millis.wrapping_sub(note.millis) as i32).unsigned_abs() <= RECENT_MILLIS;
    let mut cores: SmallVec<[u32; 64]> = notes.filter(is_recent).map(|note| note.core).collect();
    cores.sort_unstable();
    let crowds = || cores.chunk_by(|a, b| a == b);
    let own = crowds().find(|crowd| crowd[0] == here.core)?;
    crowds()
        .min_by_key(|crowd| crowd.len())
        .filter(|crowd| crowd.len() + 2 <= own.len())
        .map(|crowd| crowd[0])
}

/// Calls `announce` and moves this thread, if it is allowed on `core`.
fn move_to(core: u32, announce: impl FnOnce()) {
    let (core, size) = (core as usize, size_of::<libc::cpu_set_t>());
    // SAFETY: zeroed sets are valid, the kernel uses no more than their size, and `core` lies within one.
    unsafe {
        let [mut allowed, mut only, mut now]: [libc::cpu_set_t; 3] = std::mem::zeroed();
        if core < 8 * size
            && libc::sched_getaffinity(0, size, &mut allowed) == 0
            && libc::CPU_ISSET(core, &allowed)
        {
            announce();
            libc::CPU_SET(core, &mut only);
            libc::sched_setaffinity(0, size, &only);
            // The thread has waited its turn on that core, and a mask that was set meanwhile must stand.
            if libc::sched_getaffinity(0, size, &mut now) != 0 || libc::CPU_EQUAL(&now, &only) {
                libc::sched_setaffinity(0, size, &allowed);
            }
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
        let note = |&core| Note { core, millis: 0 };
        emptier_core(note(&cores[me]), cores.iter().map(note))
    }

    #[test]
    fn only_ranks_that_waited_lately_count_even_when_the_clock_wraps() {
        let here = Note { core: 0, millis: 1 };
        let with = |millis| {
            emptier_core(here, [here, here, Note { core: 0, millis }, Note { core: 5, ..here }].into_iter())
        };
        assert_eq!([2, u32::MAX, u32::MAX - RECENT_MILLIS].map(with), [Some(5), Some(5), None]);
    }

    quickcheck! {
        fn one_look_each_evens_out_the_cores_in_use_and_then_nobody_moves(start: Vec<u8>) -> bool {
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
