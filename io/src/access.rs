//! One read or write, and how far it came.

use std::io;
use std::ops::Range;

use halyard_datatype::Buffer;

use crate::View;

/// Which way the data goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the file.
    Read,
    /// To the file.
    Write,
}

/// A transfer between all of a buffer and consecutive bytes of a view.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(crate) direction: Direction,
    pub(crate) view: &'a View,
    pub(crate) position: u64,
    pub(crate) data: &'a Buffer,
}

impl<'a> Access<'a> {
    /// # Safety
    /// `data` must be valid while the access lives, and writable for a read.
    ///
    /// # Panics
    /// Unless the view [holds](View::holds) the data at `position`.
    pub unsafe fn new(direction: Direction, view: &'a View, position: u64, data: &'a Buffer) -> Self {
        assert!(view.holds(position, data.len()), "the access lies within the view");
        Self { direction, view, position, data }
    }

    pub(crate) fn positions(&self) -> Range<u64> {
        self.position..self.position + self.data.len() as u64
    }
}

/// How a transfer ended. A read that is short with no error has met the end of the file.
#[derive(Debug, Default)]
#[must_use]
pub struct Outcome {
    /// The bytes, from the first on, that were moved.
    pub len: usize,
    /// Why no more were.
    pub error: Option<io::Error>,
}

impl Outcome {
    pub(crate) fn of(len: usize) -> Self {
        Self { len, error: None }
    }

    /// Adds the `next` step, which was to move `asked` bytes. True if it did.
    pub(crate) fn add(&mut self, next: Self, asked: usize) -> bool {
        (self.len, self.error) = (self.len + next.len, next.error);
        next.len == asked
    }
}
