//! A forked child's own copy of shared memory.
//!
//! The kernel copies only private mappings on `fork`. So the child replaces each shared one that the program
//! takes for private, page for page and with the same protection, while its parent waits.

use std::ops::Range;

use super::pages::{pages_around, system_info};
use super::segment::Segment;
use crate::mappings::{self, Kind, Mapping};
use crate::system::page_size;

/// Replaces the shared pages that hold any of `ranges` with private ones that have the same contents.
///
/// # Safety
/// The process has no other thread, and the ranges are its own to remap.
pub unsafe fn make_private(ranges: impl Iterator<Item = Range<usize>>) {
    // Before anything is copied, since that may push pages into swap.
    let surveyed: Vec<_> = ranges.map(pages_around).map(|pages| (resident(pages.clone()), pages)).collect();
    let listed = if surveyed.is_empty() { None } else { own_mappings() };
    for (resident, pages) in surveyed {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let assumed = [Mapping { range: pages.clone(), protection, kind: Kind::Shared, is_swapped: false }];
        for mapping in overlapping(listed.as_deref().unwrap_or(&assumed), |it| &it.range, &pages) {
            let part = common(&mapping.range, &pages);
            let touched = if mapping.is_swapped { std::slice::from_ref(&part) } else { &resident };
            // SAFETY: the caller's promise.
            unsafe { replace(part.clone(), mapping.protection, touched) };
        }
    }
}

/// # Safety
/// As for [`make_private`].
unsafe fn replace(mut pages: Range<usize>, protection: i32, touched: &[Range<usize>]) {
    // SAFETY: the pages are the caller's, and each copy is as long as the piece that it replaces.
    unsafe {
        // Should memory run out, what is left stays read-only, so that no store reaches the parent.
        libc::mprotect(pages.start as _, pages.len(), libc::PROT_READ);
        let mut len = pages.len();
        while len > 0 {
            let Ok(copy) = Segment::private(len) else {
                len = len / 2 - len / 2 % page_size();
                continue;
            };
            let piece = pages.start..pages.start + len;
            for run in overlapping(touched, |it| it, &piece).map(|run| common(run, &piece)) {
                let to = copy.as_ptr().add(run.start - piece.start);
                to.copy_from_nonoverlapping(std::ptr::with_exposed_provenance(run.start), run.len());
            }
            let (from, flags) = (copy.as_ptr().cast(), libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
            libc::mprotect(from, len, protection);
            if libc::mremap(from, len, len, flags, piece.start) == libc::MAP_FAILED {
                return;
            }
            std::mem::forget(copy);
            pages.start += len;
            len = len.min(pages.len());
        }
    }
}

/// The runs of `pages` that are in memory, whichever process touched them. Reading any other would allocate it.
pub(super) fn resident(pages: Range<usize>) -> Vec<Range<usize>> {
    let (page, mut runs, mut flags) = (page_size(), Vec::<Range<usize>>::new(), [0; 1024]);
    for start in pages.clone().step_by(flags.len() * page) {
        let end = pages.end.min(start + flags.len() * page);
        // SAFETY: there is a flag for each page.
        if unsafe { libc::mincore(start as _, end - start, flags.as_mut_ptr()) } != 0 {
            flags.fill(1);
        }
        for (at, _) in (start..end).step_by(page).zip(flags).filter(|(_, flag)| flag & 1 != 0) {
            match runs.last_mut() {
                Some(last) if last.end == at => last.end += page,
                _ => runs.push(at..at + page),
            }
        }
    }
    runs
}

fn own_mappings() -> Option<Vec<Mapping>> {
    let system = system_info();
    // The longer list takes a walk over all page tables.
    let list = if system.freeswap < system.totalswap { "/proc/self/smaps" } else { "/proc/self/maps" };
    Some(mappings::read(list)?.into_iter().filter(|it| it.kind == Kind::Shared).collect())
}

/// Those of the `sorted` items whose range overlaps `with`.
fn overlapping<'a, T>(
    sorted: &'a [T],
    range: fn(&T) -> &Range<usize>,
    with: &'a Range<usize>,
) -> impl Iterator<Item = &'a T> {
    let first = sorted.partition_point(|it| range(it).end <= with.start);
    sorted[first..].iter().take_while(move |it| range(it).start < with.end)
}

fn common(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}
