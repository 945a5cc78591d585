//! Writing many small runs.
//!
//! Reading a range, changing it and writing it back would undo what others write into the gaps meanwhile, and
//! no lock stops a writer that takes none. So on a local file system, runs that lie close are copied into a
//! shared mapping of the file. The kernel does the copy, since a store to a page that it cannot supply would raise
//! `SIGBUS`. Whatever it refuses is written run by run, which tells the cause.

use std::ops::Range;
use std::ptr;

use halyard_host::system::page_size;

use crate::view::len;
use crate::{Direction, Outcome, Storage};

/// The most runs that one system call takes.
const BATCH: usize = libc::UIO_MAXIOV as usize;
/// Fewer runs do not pay for a mapping.
const FEWEST_MAPPED: usize = 16;
/// Nor do runs that are further apart, on average, since their gaps get pages and blocks too.
const WIDEST_PERIOD: usize = 16 << 10;
/// How much of the file is mapped at a time. A dense batch fits.
const MAPPING: u64 = 2 * (BATCH * WIDEST_PERIOD) as u64;
/// The size of the page cache's huge pages, on most systems.
const HUGE_PAGE: u64 = 2 << 20;
/// Less is not worth a huge page, which is read and written back whole.
const LEAST_HUGE: usize = 64 << 10;
/// Its multiples spread consecutive numbers evenly over the range of a `u32`.
const GOLDEN_FRACTION: u32 = 0x9e37_79b9;

fn is_dense(span: &Range<u64>, runs: usize) -> bool {
    len(span) / WIDEST_PERIOD <= runs
}

/// Writes consecutive bytes of memory to the runs that it is given. It stops at the first error.
pub(crate) struct Scatter<'a> {
    storage: &'a Storage,
    source: *mut u8,
    batch: Vec<Range<u64>>,
    mapping: Option<Mapping>,
    may_map: bool,
    /// The offsets of all runs, if they are known to lie close.
    dense: Range<u64>,
    /// The file has at least so many bytes.
    known_size: u64,
    outcome: Outcome,
    reached: u64,
}

impl<'a> Scatter<'a> {
    /// # Safety
    /// `source` must hold the bytes of each run by the time it is pushed, and keep them until the end.
    pub unsafe fn new(storage: &'a Storage, source: *mut u8) -> Self {
        Self {
            storage,
            source,
            batch: Vec::new(),
            mapping: None,
            may_map: storage.is_local(),
            dense: 0..0,
            known_size: 0,
            outcome: Outcome::default(),
            reached: 0,
        }
    }

    /// Tells that so many ascending `runs` are to come, within `span`.
    pub fn expect(&mut self, span: Range<u64>, runs: usize) {
        if is_dense(&span, runs) {
            self.dense = span;
        }
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.error.is_some()
    }

    #[inline]
    pub fn push(&mut self, run: Range<u64>) {
        let is_full = self.batch.len() == BATCH;
        match self.batch.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            Some(last) if last.end > run.start || is_full => self.begin_batch(run),
            _ => self.batch.push(run),
        }
    }

    /// The outcome, and after an error the first offset that was not written.
    pub fn finish(mut self) -> (Outcome, u64) {
        self.flush();
        (self.outcome, self.reached)
    }

    fn begin_batch(&mut self, run: Range<u64>) {
        self.flush();
        self.batch.push(run);
    }

    fn flush(&mut self) {
        let mut batch = std::mem::take(&mut self.batch);
        if !self.has_failed() && self.copy_to_mapping(&batch).is_none() {
            for run in &batch {
                // SAFETY: `new` was promised the bytes.
                let written =
                    unsafe { self.storage.transfer(Direction::Write, run.start, self.next(), len(run)) };
                self.reached = run.start + written.len as u64;
                if !self.outcome.add(written, len(run)) {
                    break;
                }
            }
        }
        batch.clear();
        self.batch = batch;
    }

    fn next(&self) -> *mut u8 {
        self.source.wrapping_add(self.outcome.len)
    }

    fn copy_to_mapping(&mut self, batch: &[Range<u64>]) -> Option<()> {
        let span = batch.first()?.start..batch.last()?.end;
        (self.may_map && batch.len() >= FEWEST_MAPPED && is_dense(&span, batch.len())).then_some(())?;
        // Unless all goes well, it is not tried again.
        self.may_map = false;
        let covers = |it: &Mapping| it.offsets.start <= span.start && span.end <= it.offsets.end;
        let (mapping, is_new) = match self.mapping.take().filter(covers) {
            Some(kept) => (kept, false),
            None => (Mapping::new(self.storage, span.start)?, true),
        };
        let ahead = span.start..span.end.max(self.dense.end.min(mapping.offsets.end));
        if self.known_size < span.end {
            self.known_size = self.storage.settled_size().ok()?;
        }
        let grows = self.known_size < ahead.end;
        let huge = (is_new && !self.dense.is_empty()).then(|| mapping.ask_for_huge_pages(&ahead)).flatten();
        // Growing a file that ends inside a page caches that page, which would deny the huge one around it.
        if let Some(huge) = huge.filter(|_| grows) {
            self.storage.extend(ahead.start..huge.end).ok()?;
            mapping.advise(huge.start..huge.start + 1, libc::MADV_POPULATE_WRITE);
        }
        if grows {
            self.storage.extend(ahead.clone()).ok()?;
            self.known_size = ahead.end;
        }
        // SAFETY: the batch ascends, and the mapping covers its span.
        self.outcome.len += unsafe { mapping.copy_in(batch, self.next()) }?;
        (self.mapping, self.may_map) = (Some(mapping), true);
        Some(())
    }
}

/// A part of the file, which may reach past its end. Only the kernel touches it.
///
/// It and its parts begin and end on huge pages. One that they cut would be dirtied anew for each small page in it.
struct Mapping {
    base: *mut libc::c_void,
    offsets: Range<u64>,
}

impl Mapping {
    fn new(storage: &Storage, from: u64) -> Option<Self> {
        let start = from - from % HUGE_PAGE;
        let (offsets, file) = (start..start + MAPPING, storage.descriptor());
        // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
        let base = unsafe {
            libc::mmap(ptr::null_mut(), len(&offsets), libc::PROT_WRITE, libc::MAP_SHARED, file, start as i64)
        };
        (base != libc::MAP_FAILED).then(|| Self { base, offsets })
    }

    /// Huge pages make new parts of a file three times as fast. Returns the whole pages of `offsets` that may get them.
    ///
    /// One small page in its range denies a huge one. So the range that an earlier write has begun is left out, and
    /// the rest does not read ahead.
    fn ask_for_huge_pages(&self, offsets: &Range<u64>) -> Option<Range<u64>> {
        let start = offsets
            .start
            .saturating_sub(WIDEST_PERIOD as u64)
            .next_multiple_of(HUGE_PAGE)
            .max(self.offsets.start);
        let huge = start..offsets.end - offsets.end % page_size() as u64;
        let advise = |advice| self.advise(start..self.offsets.end, advice);
        (len(&huge) >= LEAST_HUGE && advise(libc::MADV_HUGEPAGE) && advise(libc::MADV_RANDOM)).then_some(huge)
    }

    /// True if the kernel takes the `advice`, which must change no byte.
    fn advise(&self, offsets: Range<u64>, advice: libc::c_int) -> bool {
        let part = self.place(&offsets);
        // SAFETY: the part lies in the mapping, whose bytes this leaves as they are.
        unsafe { libc::madvise(part.iov_base, part.iov_len, advice) == 0 }
    }

    /// Copies the bytes at `source` to `runs` with `process_vm_readv`. Returns their length if all were copied.
    ///
    /// # Safety
    /// The runs must lie in the mapping.
    unsafe fn copy_in(&self, runs: &[Range<u64>], source: *mut u8) -> Option<usize> {
        // SAFETY: the call takes nothing. A thread's id names this process even after its first thread has ended.
        let thread = unsafe { libc::gettid() };
        // Ranks that fault on the same pages in step put each other to sleep. So each starts at a place of its own.
        let fraction = (thread as u32).wrapping_mul(GOLDEN_FRACTION) as usize;
        let (front, back) = runs.split_at((fraction * runs.len()) >> u32::BITS);
        let [front_len, back_len] = [front, back].map(|runs| runs.iter().map(len).sum::<usize>());
        let targets: Vec<_> = back.iter().chain(front).map(|run| self.place(run)).collect();
        let sources = [(front_len, back_len), (0, front_len)]
            .map(|(at, iov_len)| libc::iovec { iov_base: source.wrapping_add(at).cast(), iov_len });
        // SAFETY: the targets lie in the mapping, which only this writes. The kernel checks the sources.
        let copied = unsafe {
            libc::process_vm_readv(thread, targets.as_ptr(), targets.len() as _, sources.as_ptr(), 2, 0)
        };
        Some(front_len + back_len).filter(|&total| copied == total as isize)
    }

    fn place(&self, run: &Range<u64>) -> libc::iovec {
        libc::iovec {
            iov_base: self.base.wrapping_byte_add(len(&(self.offsets.start..run.start))),
            iov_len: len(run),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the mapping.
        unsafe { libc::munmap(self.base, len(&self.offsets)) };
    }
}
