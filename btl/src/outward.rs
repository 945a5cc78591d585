//! Copies to memory that another core has read, and will read again.
//!
//! An ordinary store first takes its line back from that core. Between cores that share no cache, that can
//! be five times slower than streaming past the caches; between close ones, streaming is the slower.
//! A hypervisor may change the distance at any time, so now and then a copy goes half each way, and is timed.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Instant;

use crate::piece::{copy_over_read_lines, copy_piece, is_intel, overwrites_cheaply};

const LINE: usize = 64;
/// The most that is put together in this core's cache before it is streamed.
const STAGE: usize = 16 << 10;
/// The copies from one trial to the next, which makes their cost a percent or two.
const PERIOD: u32 = 128;
/// The way changes after this many trials in a row against it.
const DOUBTS: u8 = 3;
/// Streaming must take less than this share of the time, since the reader then has to go to memory.
const HANDICAP: f32 = 0.6;

/// One writer's way of copying to its readers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outward {
    owns_lines: bool,
    streams: bool,
    until_trial: u32,
    doubts: u8,
}

impl Outward {
    /// A copy up to this long takes a single trip between cores either way.
    pub const SHORT: usize = 2048;

    /// Whether this processor's `memcpy` overwrites whole lines without fetching them, as small stores must.
    pub fn favours_long_copies() -> bool {
        is_intel()
    }

    /// Whether it pays to keep long copies off the lines that another core holds.
    pub fn shuns_read_lines() -> bool {
        !overwrites_cheaply()
    }

    /// For one copy to memory that this core was the last to read.
    pub fn to_own_lines() -> Self {
        Self { owns_lines: true, ..Self::default() }
    }

    /// Whether the next long copy is to be an ordinary one. If so, the caller makes it.
    fn leaves_to_caller(&mut self) -> bool {
        let is_plain = !self.streams && self.until_trial > 0;
        self.until_trial -= u32::from(is_plain);
        is_plain
    }

    /// Copies `len` bytes.
    ///
    /// # Safety
    /// As for [`ptr::copy_nonoverlapping`].
    pub unsafe fn copy(&mut self, from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise, and the two halves make up the range.
        unsafe {
            if len <= Self::SHORT || self.owns_lines {
                return copy_piece(from, to, len);
            }
            if self.leaves_to_caller() {
                return copy_over_read_lines(from, to, len);
            }
            if self.until_trial > 0 {
                self.until_trial -= 1;
                return copy_past_caches(from, to, len);
            }
            let half = (len / 2).next_multiple_of(LINE);
            let plain = seconds(|| copy_over_read_lines(from, to, half));
            let streamed = seconds(|| copy_past_caches(from.add(half), to.add(half), len - half));
            self.judge(streamed < plain * HANDICAP);
        }
    }

    /// Has `fill` write `len` bytes that end up at `to`.
    ///
    /// # Safety
    /// `to` must have room for them, and `fill` must write them all.
    #[inline(never)]
    pub unsafe fn fill(&mut self, to: *mut u8, len: usize, fill: impl FnOnce(*mut u8)) {
        if len <= Self::SHORT || len > STAGE || self.owns_lines || self.leaves_to_caller() {
            return fill(to);
        }
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        fill(stage.as_mut_ptr().cast());
        // SAFETY: the caller's promise, and the stage holds the bytes.
        unsafe { self.copy(stage.as_ptr().cast(), to, len) };
    }

    fn judge(&mut self, streaming_won: bool) {
        self.doubts = if streaming_won == self.streams { 0 } else { self.doubts + 1 };
        if matches!(self.doubts, 0 | DOUBTS) {
            *self = Self { streams: streaming_won, until_trial: PERIOD, doubts: 0, ..*self };
        }
    }
}

/// Until the stores have left the core.
fn seconds(copy: impl FnOnce()) -> f32 {
    fence(SeqCst);
    let start = Instant::now();
    copy();
    fence(SeqCst);
    start.elapsed().as_secs_f32()
}

/// Copies `len` bytes straight to memory where the processor can, without reading the lines that they replace.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
pub unsafe fn copy_past_caches(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the caller's promise, and the processor has AVX.
        return unsafe { stream(from, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(from, to, len) }
}

/// Copies whole lines with non-temporal stores, and the ends with ordinary ones.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{_mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};
    let start = to.align_offset(LINE).min(len);
    let end = len - (len - start) % LINE;
    // SAFETY: the three parts make up the range, and the middle one is aligned. The fence orders its stores
    // before any later access.
    unsafe {
        ptr::copy_nonoverlapping(from, to, start);
        ptr::copy_nonoverlapping(from.add(end), to.add(end), len - end);
        for line in (start..end).step_by(LINE) {
            let [low, high] = [line, line + 32].map(|at| _mm256_loadu_si256(from.add(at).cast()));
            _mm256_stream_si256(to.add(line).cast(), low);
            _mm256_stream_si256(to.add(line + 32).cast(), high);
        }
        _mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_copies_exactly_the_range_at_any_alignment() {
        let source: Vec<u8> = (0..6000).map(|index| (index % 251 + 1) as u8).collect();
        for (streams, until_trial) in [(false, 1), (true, 1), (false, 0)] {
            for (offset, len) in
                (0..LINE).flat_map(|offset| [0, 2048, 2049, 4096, 5001].map(|len| (offset, len)))
            {
                let mut target = vec![0; source.len()];
                let mut outward = Outward { streams, until_trial, ..Outward::default() };
                // SAFETY: both vectors hold the range.
                unsafe { outward.copy(source[3..].as_ptr(), target[offset..].as_mut_ptr(), len) };
                assert_eq!(target[offset..][..len], source[3..][..len]);
                assert!(target[..offset].iter().chain(&target[offset + len..]).all(|&byte| byte == 0));
            }
        }
    }

    #[test]
    fn only_several_trials_in_a_row_change_the_way() {
        let mut outward = Outward::default();
        let verdicts = [true, true, false, true, true, true, false, true];
        let ways = verdicts.map(|streaming_won| {
            outward.judge(streaming_won);
            outward.streams
        });
        assert_eq!(ways, [false, false, false, false, false, true, true, true]);
    }
}
