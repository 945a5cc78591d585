//! Promotion: giving a program's own buffers huge pages, with the same contents at the same addresses.
//!
//! CMA pins the other process's pages one by one, and on small pages that takes longer than the copy.
//! `madvise(MADV_COLLAPSE)` moves the contents of an aligned *block* to one huge page. `padding` widens a mapping that
//! holds only part of a block.

mod padding;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

pub(crate) use padding::address_for_own_mapping;
use zerocopy::IntoBytes;

use crate::heap::PAGE;
use crate::lock::locked;

/// The bytes in a huge page. A host whose huge pages have another size does without.
pub const BLOCK: usize = 2 << 20;
/// The most memory that promotion adds to a process, by filling the pages of a block that were never touched.
const MAX_ADDED: usize = 16 << 20;
/// Promotion may take one part in so many of a process's time, and save up this much of it.
const TIME_SHARE: u32 = 4;
const MAX_SAVED: Duration = Duration::from_millis(100);
/// An attempt that takes less has found a huge page in place.
const SHORTEST_COLLAPSE: Duration = Duration::from_micros(250);
/// The bounds of the rest that a block gets after a failure. It doubles with each.
const REST: (Duration, Duration) = (Duration::from_millis(2), Duration::from_secs(10));
/// The blocks whose failures are remembered.
const MAX_RESTING: usize = 4096;
/// A peer's copy pins the pages for a moment, and the kernel then refuses.
const TRIES: usize = 4;
/// `libc` has it for glibc alone.
const MADV_COLLAPSE: i32 = 25;

/// Whether this host has huge pages, and allows them. The first call prepares the address space for them.
pub fn are_available() -> bool {
    static ARE_AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        let setting = |name| fs::read_to_string(format!("/sys/kernel/mm/transparent_hugepage/{name}"));
        // The kernel applies `never` to everything but this call, which it has had since Linux 6.1.
        let are_available = setting("enabled").is_ok_and(|it| !it.contains("[never]"))
            && setting("hpage_pmd_size").is_ok_and(|it| it.trim().parse() == Ok(BLOCK))
            && crate::system::page_size() == PAGE
            && collapse(0, 0).is_ok();
        if are_available {
            padding::pad_next_mapping();
        }
        are_available
    });
    *ARE_AVAILABLE
}

/// Calls `map`, which makes mappings of the library's own, and keeps those out of the blocks of the program's buffers.
/// Each call takes two blocks of address space for good.
pub fn apart<T>(map: impl FnOnce() -> T) -> T {
    padding::pad_next_mapping();
    let result = map();
    padding::pad_next_mapping();
    result
}

/// Gives the block that holds `address` a huge page, if it is the process's private memory and that does no harm.
pub fn promote(address: usize) {
    static PROMOTER: LazyLock<Mutex<Promoter>> = LazyLock::new(Mutex::default);
    if are_available() {
        locked(&PROMOTER).promote(address - address % BLOCK);
    }
}

/// A number that changes when a block has been given a huge page.
pub fn promotions() -> u32 {
    PROMOTIONS.load(Relaxed)
}

static PROMOTIONS: AtomicU32 = AtomicU32::new(0);

#[derive(Default)]
struct Promoter {
    /// Attempts begin only while this is in the past. Each moves it on by a multiple of its time.
    paid_until: Option<Instant>,
    /// The bytes that promotion has added to each block, where it has added any.
    added: HashMap<usize, usize>,
    /// When each block's last failure ended, and the rest that follows it.
    rests: HashMap<usize, (Instant, Duration)>,
    padding: padding::Padding,
}

impl Promoter {
    /// True if the block has a huge page now.
    fn promote(&mut self, block: usize) -> bool {
        let start = Instant::now();
        let saved_from = start.checked_sub(TIME_SHARE * MAX_SAVED).unwrap_or(start);
        let paid_until = self.paid_until.map_or(saved_from, |time| time.max(saved_from));
        let (failed, rest) = self.rests.get(&block).copied().unwrap_or((start, Duration::ZERO));
        if start < paid_until.max(failed + rest) {
            return false;
        }
        let is_promoted = self.attempt(block).is_some();
        self.paid_until = Some(paid_until + TIME_SHARE * start.elapsed());
        if is_promoted {
            self.rests.remove(&block);
            PROMOTIONS.fetch_add(u32::from(start.elapsed() > SHORTEST_COLLAPSE), Relaxed);
        } else {
            if self.rests.len() == MAX_RESTING {
                self.rests.clear();
            }
            self.rests.insert(block, (Instant::now(), (2 * rest).clamp(REST.0, REST.1)));
        }
        is_promoted
    }

    fn attempt(&mut self, block: usize) -> Option<()> {
        let pagemap = File::open("/proc/self/pagemap").ok()?;
        let missing = missing_bytes(&pagemap, block)?;
        if missing == 0 {
            return collapse(block, BLOCK).ok();
        }
        // What the program has given back since no longer counts.
        self.added.retain(|&other, added| {
            *added = (*added).min(BLOCK - missing_bytes(&pagemap, other).unwrap_or(0));
            *added > 0
        });
        let own = self.added.get(&block).copied().unwrap_or(0);
        (self.added.values().sum::<usize>() + missing <= MAX_ADDED).then_some(())?;
        self.padding.with_whole_block(block, || collapse(block, BLOCK).is_ok()).then_some(())?;
        self.added.insert(block, own + missing);
        Some(())
    }
}

/// The bytes of `block` that have no page of the process's own. `None` if some belong to a file, or are shared.
fn missing_bytes(pagemap: &File, block: usize) -> Option<usize> {
    const EXCLUSIVE: u64 = 1 << 56;
    const FILE_OR_SHARED: u64 = 1 << 61;
    let mut pages = [0_u64; BLOCK / PAGE];
    pagemap.read_exact_at(pages.as_mut_bytes(), (block / PAGE * size_of::<u64>()) as u64).ok()?;
    let is_private = pages.iter().all(|page| page & FILE_OR_SHARED == 0);
    is_private.then(|| pages.iter().filter(|&page| page & EXCLUSIVE == 0).count() * PAGE)
}

/// The kernel refuses memory under `MADV_NOHUGEPAGE`, and a process under `PR_SET_THP_DISABLE`.
fn collapse(start: usize, len: usize) -> std::io::Result<()> {
    let mut tries = 0;
    loop {
        // SAFETY: the call keeps the contents of whatever is mapped there.
        if unsafe { libc::madvise(start as _, len, MADV_COLLAPSE) } == 0 {
            return Ok(());
        }
        let error = std::io::Error::last_os_error();
        tries += 1;
        if tries == TRIES || error.raw_os_error() != Some(libc::EAGAIN) {
            return Err(error);
        }
    }
}
