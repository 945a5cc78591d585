//! Buffers for long payloads that pass back and forth between two processes.
//!
//! A line of a ring changes cores twice for each use: once to be written, once to be read. But its reader is left
//! owning the line, and could write there at no cost. A tray therefore belongs to whoever last received it, and
//! carries that one's next payload back. A sender with no tray uses the ring's own area.

use std::cell::UnsafeCell;
use std::num::NonZeroU8;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// The longest payload on a tray.
pub const TRAY: usize = 16 << 10;
/// The trays of one segment. They count from 1.
const STOCK: u8 = 63;
/// The most that one sender takes from a stock.
const QUOTA: u8 = 16;
/// Marks a tray that lies in the segment of the process that names it.
const AT_HOME: u8 = STOCK + 1;

#[repr(C, align(4096))]
struct Room(UnsafeCell<[u8; TRAY]>);

/// The trays in one segment. All zeros is a full stock.
#[repr(C)]
pub struct Stock {
    taken: AtomicU8,
    rooms: [Room; STOCK as usize],
}

/// A tray as one of its two processes names it, in seven bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tray(pub NonZeroU8);

impl Tray {
    /// The other process's name for it.
    pub fn for_peer(self) -> Self {
        Self(NonZeroU8::new(self.0.get() ^ AT_HOME).expect("trays count from 1"))
    }

    pub fn is_at_home(self) -> bool {
        self.0.get() & AT_HOME != 0
    }
}

impl Stock {
    /// The bytes of `tray`, which is from this stock.
    pub fn room(&self, tray: Tray) -> *mut u8 {
        self.rooms[usize::from(tray.0.get() & STOCK) - 1].0.get().cast()
    }

    /// Takes a tray for good, on behalf of another process.
    fn take(&self) -> Option<Tray> {
        let taken = self.taken.fetch_update(Relaxed, Relaxed, |taken| (taken < STOCK).then_some(taken + 1));
        NonZeroU8::new(taken.ok()? + 1).map(Tray)
    }
}

/// A tray in this process's hands.
pub struct Held {
    pub tray: Tray,
    pub room: *mut u8,
    /// The bytes that this process has read. The peer's core may own the rest.
    pub owned: usize,
}

/// The trays that this process holds for one peer.
#[derive(Default)]
pub struct Trays {
    /// The last to arrive is the likeliest to be in this core's cache, and goes first.
    held: Vec<Held>,
    taken: u8,
    arrivals: u8,
}

// SAFETY: the addresses are of shared memory, which belongs to no thread.
unsafe impl Send for Trays {}

impl Trays {
    /// Gives up a tray for `len` bytes. It takes one from the `peer`'s stock for each that has arrived, and one
    /// to begin with, so traffic in one direction uses up next to none.
    pub fn next(&mut self, len: usize, peer: &Stock) -> Option<Held> {
        if let Some(index) = self.held.iter().rposition(|held| held.owned >= len) {
            return Some(self.held.remove(index));
        }
        if self.held.is_empty() && self.may_take() {
            self.taken += 1;
            return peer.take().map(|tray| Held { tray, room: peer.room(tray), owned: 0 });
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

    /// Keeps a tray whose payload has been read.
    pub fn keep(&mut self, held: Held) {
        self.arrivals = self.arrivals.saturating_add(1);
        self.held.push(held);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shm::segment::Segment;

    #[test]
    fn a_sender_takes_one_more_than_has_arrived_up_to_its_quota() {
        let (segment, mut trays) = (Segment::create().unwrap(), Trays::default());
        let stock = &segment.trays;
        let mut rooms = Vec::new();
        while let Some(held) = trays.next(TRAY, stock) {
            assert!(!trays.has_any() && trays.next(TRAY, stock).is_none());
            rooms.push(held.room);
            trays.keep(Held { owned: TRAY, ..held });
            assert_eq!(trays.next(TRAY, stock).map(|held| held.room), rooms.last().copied());
        }
        rooms.dedup();
        assert_eq!(rooms.len(), usize::from(QUOTA));
    }

    #[test]
    fn a_stock_gives_each_tray_once_and_both_names_find_it() {
        let segment = Segment::create().unwrap();
        let stock = &segment.trays;
        let mut rooms = Vec::new();
        while let Some(tray) = stock.take() {
            assert!(!tray.is_at_home() && tray.for_peer().is_at_home());
            assert_eq!((tray.for_peer().for_peer(), stock.room(tray.for_peer())), (tray, stock.room(tray)));
            rooms.push(stock.room(tray));
        }
        assert!(rooms.len() == usize::from(STOCK) && rooms.is_sorted_by(|a, b| a.addr() + TRAY <= b.addr()));
    }
}
