//! Bounce buffers, which carry payloads back and forth between two processes.
//!
//! A line of a ring changes cores twice for each use: once to be written, and once to be read. But its reader is left
//! owning the line, and can write there at no cost. So a bounce buffer belongs to whoever last received it, and
//! carries that process's next payload back. A sender that has none uses the ring, as does one that has had time to
//! prefetch its place there.

use std::cell::UnsafeCell;
use std::num::NonZeroU8;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// The bytes in one buffer.
pub const BOUNCE_LEN: usize = 16 << 10;
/// The buffers in one segment. They count from 1.
const COUNT: u8 = 63;
/// The most that one sender takes from a segment.
const QUOTA: u8 = 16;
/// Marks a buffer that lies in the segment of the process that names it.
const LOCAL: u8 = COUNT + 1;

#[repr(C, align(4096))]
struct Bytes(UnsafeCell<[u8; BOUNCE_LEN]>);

/// The buffers in one segment. All zeros means that none is taken.
#[repr(C)]
pub struct BounceArea {
    taken: AtomicU8,
    buffers: [Bytes; COUNT as usize],
}

/// A buffer as one of its two processes names it, in seven bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BounceId(pub NonZeroU8);

impl BounceId {
    /// The other process's name for it.
    pub fn for_peer(self) -> Self {
        Self(NonZeroU8::new(self.0.get() ^ LOCAL).expect("buffers count from 1"))
    }

    pub fn is_local(self) -> bool {
        self.0.get() & LOCAL != 0
    }
}

impl BounceArea {
    /// The first byte of a buffer of this area.
    pub fn base_of(&self, id: BounceId) -> *mut u8 {
        self.buffers[usize::from(id.0.get() & COUNT) - 1].0.get().cast()
    }

    /// Takes a buffer for good, on behalf of another process.
    fn take(&self) -> Option<BounceId> {
        let taken = self.taken.fetch_update(Relaxed, Relaxed, |taken| (taken < COUNT).then_some(taken + 1));
        NonZeroU8::new(taken.ok()? + 1).map(BounceId)
    }
}

/// A buffer that this process may write.
pub struct BounceBuffer {
    pub id: BounceId,
    pub base: *mut u8,
    /// The bytes that this process has read. The peer's cache may hold the rest.
    pub cached: usize,
}

/// The buffers that this process holds for one peer.
#[derive(Default)]
pub struct BounceBuffers {
    /// The last to arrive is the likeliest to be in this core's cache, and goes first.
    held: Vec<BounceBuffer>,
    taken: u8,
    arrivals: u8,
}

// SAFETY: the addresses are of shared memory, which belongs to no thread.
unsafe impl Send for BounceBuffers {}

impl BounceBuffers {
    /// Gives up a buffer for `len` bytes. It takes one from the `peer`'s area for each that has arrived, and one
    /// to begin with, so traffic in one direction uses up next to none.
    pub fn next(&mut self, len: usize, peer: &BounceArea) -> Option<BounceBuffer> {
        if let Some(index) = self.held.iter().rposition(|buffer| buffer.cached >= len) {
            return Some(self.held.remove(index));
        }
        if self.held.is_empty() && self.may_take() {
            self.taken += 1;
            return peer.take().map(|id| BounceBuffer { id, base: peer.base_of(id), cached: 0 });
        }
        self.held.pop()
    }

    /// Whether [`next`](Self::next) is likely to find one.
    pub fn has_any(&self) -> bool {
        !self.held.is_empty() || self.may_take()
    }

    fn may_take(&self) -> bool {
        self.taken <= self.arrivals && self.taken < QUOTA
    }

    /// Keeps a buffer whose payload has been read.
    pub fn keep(&mut self, buffer: BounceBuffer) {
        self.arrivals = self.arrivals.saturating_add(1);
        self.held.push(buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shm::segment::Segment;

    #[test]
    fn a_sender_takes_one_more_than_has_arrived_up_to_its_quota() {
        let (segment, mut buffers) = (Segment::create(Default::default()).unwrap(), BounceBuffers::default());
        let area = &segment.bounce;
        let mut bases = Vec::new();
        while let Some(held) = buffers.next(BOUNCE_LEN, area) {
            assert!(!buffers.has_any() && buffers.next(BOUNCE_LEN, area).is_none());
            bases.push(held.base);
            buffers.keep(BounceBuffer { cached: BOUNCE_LEN, ..held });
            assert_eq!(buffers.next(BOUNCE_LEN, area).map(|held| held.base), bases.last().copied());
        }
        bases.dedup();
        assert_eq!(bases.len(), usize::from(QUOTA));
    }

    #[test]
    fn an_area_gives_each_buffer_once_and_both_names_find_it() {
        let segment = Segment::create(Default::default()).unwrap();
        let area = &segment.bounce;
        let mut bases = Vec::new();
        while let Some(id) = area.take() {
            assert!(!id.is_local() && id.for_peer().is_local());
            assert_eq!((id.for_peer().for_peer(), area.base_of(id.for_peer())), (id, area.base_of(id)));
            bases.push(area.base_of(id));
        }
        assert!(
            bases.len() == usize::from(COUNT) && bases.is_sorted_by(|a, b| a.addr() + BOUNCE_LEN <= b.addr())
        );
    }
}
