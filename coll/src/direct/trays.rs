//! Rooms for pieces that two ranks pass back and forth.
//!
//! The reader of a piece is left owning its cache lines. So where both ranks post and read, each writes its next
//! piece where it read the other's last, and a line changes cores once for each use in place of twice.
//! A tray that an error strands is simply not used again.

use std::ops::Range;

use super::board::PIECE;

/// Each rank starts with one for each round that it posts ahead.
pub const EACH: usize = 2;

/// The trays in one rank's hands, by their offsets in the board's memory.
pub struct Trays {
    area: Range<usize>,
    held: Vec<usize>,
}

impl Trays {
    /// Only a board of two ranks has any.
    pub fn len(size: usize) -> usize {
        if size == 2 { 2 * EACH * PIECE } else { 0 }
    }

    pub fn new(start: usize, me: usize, size: usize) -> Self {
        let area = start..start + Self::len(size);
        Self { held: area.clone().step_by(PIECE).skip(me * EACH).take(EACH).collect(), area }
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<usize> {
        self.held.pop()
    }

    #[inline(always)]
    pub fn includes(&self, offset: usize) -> bool {
        self.area.contains(&offset)
    }

    /// Keeps the room of a piece that has been read, if that is a tray.
    #[inline(always)]
    pub fn keep(&mut self, offset: usize) {
        if self.includes(offset) {
            self.held.push(offset);
        }
    }
}
