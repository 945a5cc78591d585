//! A forked child's own copy of shared memory.
//!
//! The kernel copies only private mappings on `fork`. So the child replaces each shared one that the program
//! takes for private, page for page and with the same protection, while its parent waits.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use super::pages::{pages_around, system_info};
use super::segment::Segment;
use crate::system::page_size;

/// A shared mapping, as the kernel lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// Its addresses.
    pub range: Range<usize>,
    protection: i32,
    /// Whether some of its pages are in swap, where `mincore` takes them for untouched.
    is_swapped: bool,
}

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
        let assumed = [Mapping { range: pages.clone(), protection, is_swapped: false }];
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
    File::open(list).ok().map(|file| shared_mappings(BufReader::new(file)))
}

/// The shared mappings in the text of `/proc/self/maps` or `/proc/self/smaps`.
pub fn shared_mappings(text: impl BufRead) -> Vec<Mapping> {
    let mut all = Vec::<(Mapping, bool)>::new();
    for line in text.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split_ascii_whitespace();
        match (words.next().zip(words.next()), all.last_mut()) {
            (Some(("Swap:", amount)), Some((last, _))) => last.is_swapped = amount != "0",
            (Some((range, rights)), _) => all.extend(mapping(range, rights).zip(Some(rights.ends_with('s')))),
            (None, _) => {}
        }
    }
    all.into_iter().filter_map(|(mapping, is_shared)| is_shared.then_some(mapping)).collect()
}

fn mapping(range: &str, rights: &str) -> Option<Mapping> {
    let (start, end) = range.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
    let protection = bits.iter().filter(|(letter, _)| rights.contains(*letter)).map(|(_, bit)| bit).sum();
    (!range.is_empty()).then_some(Mapping { range, protection, is_swapped: false })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_gives_each_shared_mapping_its_own_protection_and_swap() {
        let text = b"1000-3000 r--s 00000000 00:01 7 /memfd:halyard (deleted)\nSwap:   0 kB\n\
                     3000-4000 rw-p 00000000 00:00 0 /\xff\nSwap:   4 kB\n\
                     4000-a000 ---s 00003000 00:01 7\nSwap:   8 kB\nSwapPss:   0 kB\nVmFlags: sh\n";
        let expected = [
            Mapping { range: 0x1000..0x3000, protection: libc::PROT_READ, is_swapped: false },
            Mapping { range: 0x4000..0xa000, protection: libc::PROT_NONE, is_swapped: true },
        ];
        assert_eq!(shared_mappings(&text[..]), expected);
    }
}
