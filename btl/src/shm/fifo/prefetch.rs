//! How much of a ring a sender prefetches while it waits.
//!
//! A store must first take its line from the reader's cache. A waiting sender has time to spare, so it takes the lines
//! for a burst like its last.

/// The bytes fetched between two polls. More would delay a message that arrives meanwhile.
const STEP: u32 = 2048;

pub struct Prefetch {
    /// The bytes sent between the last two waits, up to `longest`.
    burst: u32,
    longest: u32,
    /// The bytes fetched since.
    fetched: u32,
    /// The bytes that the last wait fetched, and that no send has used yet.
    unused: u32,
}

impl Prefetch {
    pub fn up_to(longest: u32) -> Self {
        Self { burst: 0, longest, fetched: 0, unused: 0 }
    }

    /// Counts a payload that is about to be sent. True if its first lines have been fetched.
    pub fn note_send(&mut self, len: u32) -> bool {
        if self.fetched > 0 {
            (self.burst, self.unused) = (0, std::mem::take(&mut self.fetched));
        }
        let unused = self.unused;
        (self.burst, self.unused) = ((self.burst + len).min(self.longest), unused.saturating_sub(len));
        unused > 0
    }

    pub fn is_pending(&self) -> bool {
        self.fetched < self.burst
    }

    /// Hands `fetch` the offset and length of the next piece. If it refuses, the rest is dropped.
    pub fn step(&mut self, fetch: impl FnOnce(u32, u32) -> bool) {
        self.fetched = if fetch(self.fetched, STEP) { self.fetched + STEP } else { self.burst };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offsets that a wait fetches, in a ring with `free` bytes.
    fn wait(prefetch: &mut Prefetch, free: u32) -> Vec<u32> {
        let mut offsets = Vec::new();
        while prefetch.is_pending() {
            prefetch.step(|ahead, len| {
                let fits = ahead + len <= free;
                offsets.extend(fits.then_some(ahead));
                fits
            });
        }
        offsets
    }

    #[test]
    fn a_wait_fetches_the_last_burst_within_the_limit_and_the_free_room() {
        let mut prefetch = Prefetch::up_to(3 * STEP);
        let mut after = |sends: u32, free| {
            (0..sends).for_each(|_| _ = prefetch.note_send(STEP));
            wait(&mut prefetch, free)
        };
        assert_eq!(after(2, u32::MAX), [0, STEP]);
        assert_eq!(after(0, u32::MAX), [0; 0]);
        assert_eq!(after(1, u32::MAX), [0]);
        assert_eq!(after(9, u32::MAX), [0, STEP, 2 * STEP]);
        assert_eq!(after(9, STEP), [0]);
        assert_eq!(after(2, u32::MAX).len(), 2);
        assert_eq!([(); 3].map(|()| prefetch.note_send(STEP)), [true, true, false]);
    }
}
