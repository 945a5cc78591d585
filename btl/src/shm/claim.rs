//! How the two sides of a large get share out its bytes, so that either can do all of it.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A get's generation and its first unclaimed byte. The generation keeps a late helper out of the next get.
#[repr(C, align(64))]
pub struct Claim(AtomicU64);

impl Claim {
    pub fn open(&self, generation: u32) {
        self.0.store(u64::from(generation) << 32, Relaxed);
    }

    /// Takes up to `most` of the get's `len` bytes, if any are left.
    pub fn take(&self, generation: u32, len: u32, most: u32) -> Option<Range<u32>> {
        let end = |start: u32| start.saturating_add(most).min(len);
        let advance = |word: u64| {
            let open = (word >> 32) as u32 == generation && (word as u32) < len;
            open.then(|| u64::from(generation) << 32 | u64::from(end(word as u32)))
        };
        let start = self.0.fetch_update(Relaxed, Relaxed, advance).ok()? as u32;
        Some(start..end(start))
    }
}
