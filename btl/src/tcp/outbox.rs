//! The bytes that one connection has taken and its socket has not, and the buffers that hold them.

use std::collections::VecDeque;
use std::io;

use super::frame::{Frame, MAX_FRAME};
use super::socket::{Socket, piece};
use crate::Fill;

/// The size of a buffer. Only the part that is used becomes resident.
pub const BUFFER_LEN: usize = 4 * MAX_FRAME;
/// Data up to this size is copied behind its frame. More is written from where it lies.
pub const COPY_LIMIT: usize = 4 << 10;
const MAX_PIECES: usize = 32;
const MAX_IDLE_BUFFERS: usize = 4;

/// Empty buffers. A connection holds one only while it has unwritten or half-read frames, so memory
/// does not grow with the number of peers, and the next buffer is still in the cache.
#[derive(Default)]
pub struct Pool(Vec<Vec<u8>>);

impl Pool {
    /// Gives `buffer` room if it has none.
    #[inline]
    pub fn equip(&mut self, buffer: &mut Vec<u8>) {
        if buffer.capacity() == 0 {
            *buffer = self.0.pop().unwrap_or_else(|| Vec::with_capacity(BUFFER_LEN));
        }
    }

    /// Takes the room of `buffer` back, and forgets its contents.
    #[inline]
    pub fn reclaim(&mut self, buffer: &mut Vec<u8>) {
        let mut buffer = std::mem::take(buffer);
        if buffer.capacity() == BUFFER_LEN && self.0.len() < MAX_IDLE_BUFFERS {
            buffer.clear();
            self.0.push(buffer);
        }
    }
}

/// The caller's memory, to be written once the outbox's own bytes are up to `position`.
struct Loan {
    position: usize,
    start: *const u8,
    len: usize,
    region: Option<u64>,
}

/// A queue of frames and their data.
#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    written: usize,
    loans: VecDeque<Loan>,
    lent: usize,
}

impl Outbox {
    /// The bytes that wait, lent ones included.
    #[inline]
    pub fn len(&self) -> usize {
        self.copied() + self.lent
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that wait in the outbox's own buffer.
    #[inline]
    pub fn copied(&self) -> usize {
        self.bytes.len() - self.written
    }

    /// True if data is still to be written from the region with `key`.
    pub fn borrows(&self, key: u64) -> bool {
        self.loans.iter().any(|loan| loan.region == Some(key))
    }

    #[inline]
    pub fn push(&mut self, pool: &mut Pool, frame: Frame<'_>) {
        pool.equip(&mut self.bytes);
        frame.write(&mut self.bytes);
    }

    /// Appends the `len` bytes that `fill` writes.
    #[inline]
    pub fn fill(&mut self, len: usize, fill: Fill<'_>) {
        self.bytes.reserve(len);
        fill(self.bytes.spare_capacity_mut().as_mut_ptr().cast());
        // SAFETY: there was room for `len` more bytes, and a `Fill` writes them all.
        unsafe { self.bytes.set_len(self.bytes.len() + len) };
    }

    /// Appends data, which lies in `region` if a peer asked for it.
    ///
    /// # Safety
    /// The range must stay readable until it is written or the outbox is dropped.
    pub unsafe fn attach(&mut self, start: *const u8, len: usize, region: Option<u64>) {
        if len > COPY_LIMIT {
            self.loans.push_back(Loan { position: self.bytes.len(), start, len, region });
            self.lent += len;
        } else {
            // SAFETY: the caller vouches for the source, and `fill` gives room for `len` bytes.
            self.fill(len, &mut |place| unsafe { place.copy_from_nonoverlapping(start, len) });
        }
    }

    /// Writes until the outbox is empty or the socket is full.
    #[inline]
    pub fn write(&mut self, socket: &Socket, pool: &mut Pool) -> io::Result<()> {
        while !self.is_empty() {
            let (offered, taken) = if self.loans.is_empty() {
                // SAFETY: the bytes are the outbox's own.
                (self.copied(), unsafe { socket.write(&[self.own_piece(self.written, self.bytes.len())]) }?)
            } else {
                self.write_with_loans(socket)?
            };
            self.consume(taken);
            if taken < offered {
                self.compact();
                return Ok(());
            }
        }
        pool.reclaim(&mut self.bytes);
        self.written = 0;
        Ok(())
    }

    /// Tries one write of the outbox with `len` bytes behind it, and says how many of those went.
    ///
    /// # Safety
    /// Those bytes must be readable.
    pub unsafe fn write_through(
        &mut self,
        socket: &Socket,
        start: *const u8,
        len: usize,
    ) -> io::Result<usize> {
        if !self.loans.is_empty() {
            return Ok(0);
        }
        // SAFETY: the caller vouches for the bytes that are not the outbox's own.
        let taken =
            unsafe { socket.write(&[self.own_piece(self.written, self.bytes.len()), piece(start, len)]) }?;
        let own = taken.min(self.copied());
        self.written += own;
        Ok(taken - own)
    }

    fn own_piece(&self, from: usize, to: usize) -> libc::iovec {
        piece(self.bytes[from..to].as_ptr(), to - from)
    }

    fn write_with_loans(&self, socket: &Socket) -> io::Result<(usize, usize)> {
        let mut pieces = [piece(std::ptr::null(), 0); MAX_PIECES + 1];
        let (mut count, mut position) = (0, self.written);
        for loan in self.loans.iter().take(MAX_PIECES / 2) {
            pieces[count] = self.own_piece(position, loan.position);
            pieces[count + 1] = piece(loan.start, loan.len);
            (count, position) = (count + 2, loan.position);
        }
        pieces[count] = self
            .own_piece(position, self.loans.get(count / 2).map_or(self.bytes.len(), |next| next.position));
        let pieces = &pieces[..=count];
        // SAFETY: whoever attached a loan vouches for it.
        Ok((pieces.iter().map(|piece| piece.iov_len).sum(), unsafe { socket.write(pieces) }?))
    }

    fn consume(&mut self, mut count: usize) {
        while let Some(loan) = self.loans.front_mut() {
            let own = count.min(loan.position - self.written);
            let lent = (count - own).min(loan.len);
            self.written += own;
            self.lent -= lent;
            count -= own + lent;
            (loan.start, loan.len) = (loan.start.wrapping_add(lent), loan.len - lent);
            if loan.len > 0 {
                return;
            }
            self.loans.pop_front();
        }
        self.written += count;
    }

    /// Keeps an outbox that never runs empty from growing.
    fn compact(&mut self) {
        if self.written >= MAX_FRAME {
            self.bytes.drain(..self.written);
            self.loans.iter_mut().for_each(|loan| loan.position -= self.written);
            self.written = 0;
        }
    }
}
