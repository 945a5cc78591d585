//! A ring with one producer and one consumer, and no read-modify-write.
//!
//! A frame is one cache line: a word that publishes it, the header, and the payload if that fits too.
//! A longer payload lies in the data area, at a place that both sides work out alike. The consumer tells
//! its position only now and then, and the producer reads it only when the ring looks full.
//!
//! A payload would cost a third trip between cores, after the two of its slot. Both sides expect the next one
//! to be like the last, and fetch its lines early.
//!
//! A processor also reads ahead by itself, up to the end of a page, and so takes from the producer the lines
//! that it writes next. A payload that starts a page of its own is safe from that.

use std::num::NonZeroU8;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::sync::{AtomicU64, UnsafeCell};
use super::trays::Tray;
use crate::{MAX_HEADER, prefetch};

const LINE: usize = 64;
const PAGE: u32 = 4096;
const SLOTS: u32 = if cfg!(loom) { 2 } else { 256 };
/// The usual size of a data area.
pub const NARROW: usize = if cfg!(loom) { 512 } else { 256 << 10 };
/// More than a core's own cache holds. The consumer has then dropped a line before it is written again,
/// which makes long copies two to three times as fast on AMD's processors.
pub const WIDE: usize = 8 * NARROW;
/// Leaves room for a frame even after a skipped end and a position not yet told.
pub const MAX_PAYLOAD: usize = NARROW / 4;
/// How many living senders a segment tells apart. A frame has 16 bits for the number.
pub const MAX_SENDERS: usize = 1 << 14;

/// How far ahead the producer takes slots out of the consumer's cache.
const SLOTS_AHEAD: u32 = 4;
/// The consumer polls a payload up to this long along with its slot. On a longer one it would be in the way.
const POLLED_PAYLOAD: usize = 256;
/// The producer takes a longer payload's lines early, up to this length. Past it, a copy takes whole lines
/// without reading them.
const PREPARED_PAYLOAD: usize = 2048;

#[repr(C, align(64))]
struct Slot {
    word: AtomicU64,
    body: UnsafeCell<[u8; MAX_HEADER]>,
}

/// A page, so that the data area starts on one. Loom's stacks are too small for that.
#[cfg_attr(not(loom), repr(align(4096)))]
#[repr(C)]
struct Told(AtomicU64);

/// The shared part. All zeros is an empty ring. The length of its data is a power of two.
#[repr(C)]
pub struct Ring<Data: ?Sized = [u8]> {
    slots: [Slot; SLOTS as usize],
    consumed: Told,
    data: std::cell::UnsafeCell<Data>,
}

pub type RingOf<const LEN: usize> = Ring<[u8; LEN]>;

// SAFETY: a slot and its data pass between the two sides only through `word` and `consumed`.
unsafe impl<Data: ?Sized> Sync for Ring<Data> {}

/// Frames and data bytes since the start, both wrapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    frames: u32,
    bytes: u32,
}

impl Cursor {
    #[inline(always)]
    pub fn pack(self) -> u64 {
        u64::from(self.bytes) << 32 | u64::from(self.frames)
    }

    #[inline(always)]
    pub fn unpack(word: u64) -> Self {
        Self { frames: word as u32, bytes: (word >> 32) as u32 }
    }

    /// Differs from what the slot held a lap earlier, and at first from zero.
    #[inline(always)]
    fn stamp(self) -> u16 {
        (self.frames as u16).wrapping_add(1)
    }

    /// Where the payload of the frame here starts, unless it skips the end of the data area.
    #[inline(always)]
    fn start_of(self, shape: Shape) -> u32 {
        let starts_page = shape.is_spaced && shape.len > POLLED_PAYLOAD;
        if starts_page { self.bytes.wrapping_add(PAGE - 1) & !(PAGE - 1) } else { self.bytes }
    }

    /// Where in the data area the payload of the frame here lies, and the cursor after that frame.
    #[inline(always)]
    fn place(self, ring: &Ring, shape: Shape) -> (Option<usize>, Self) {
        let frames = self.frames.wrapping_add(1);
        if shape.header_len + shape.len <= MAX_HEADER || shape.tray.is_some() {
            return (None, Self { frames, ..self });
        }
        let size = shape.len.next_multiple_of(LINE) as u32;
        let start = self.start_of(shape);
        let to_end = ring.span() - ring.offset(start);
        let start = if size > to_end { start.wrapping_add(to_end) } else { start };
        (Some(ring.offset(start) as usize), Self { frames, bytes: start.wrapping_add(size) })
    }
}

/// What a frame's word says of it.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The frame is the module's own, and not for its user.
    pub control: bool,
    /// Unless it is short enough to be polled, the payload starts a page.
    pub is_spaced: bool,
    pub sender: u16,
    pub header_len: usize,
    pub len: usize,
    /// Where the payload lies instead, by the consumer's name for it. The ring then has no address for it.
    pub tray: Option<Tray>,
}

impl Shape {
    #[inline(always)]
    fn word(self, stamp: u16) -> u64 {
        u64::from(stamp)
            | (self.header_len as u64) << 16
            | u64::from(self.is_spaced) << 22
            | u64::from(self.control) << 23
            | u64::from(self.sender) << 24
            | (self.len as u64) << 40
            | self.tray.map_or(0, |tray| u64::from(tray.0.get())) << 57
    }

    #[inline(always)]
    fn of(word: u64) -> Self {
        Self {
            header_len: (word >> 16) as usize & 0x3f,
            is_spaced: word >> 22 & 1 != 0,
            control: word >> 23 & 1 != 0,
            sender: (word >> 24) as u16,
            len: (word >> 40) as usize & 0x1_ffff,
            tray: NonZeroU8::new((word >> 57) as u8).map(Tray),
        }
    }
}

/// A frame as the consumer sees it. The pointers last until the closure that got it returns.
#[derive(Clone, Copy)]
pub struct Frame {
    pub shape: Shape,
    pub header: *const u8,
    pub payload: *const u8,
}

impl Ring {
    #[inline(always)]
    fn span(&self) -> u32 {
        self.data.get().len() as u32
    }

    #[inline(always)]
    fn offset(&self, bytes: u32) -> u32 {
        bytes & (self.span() - 1)
    }

    #[inline(always)]
    fn slot(&self, at: Cursor) -> &Slot {
        &self.slots[(at.frames % SLOTS) as usize]
    }

    #[inline(always)]
    fn published(&self, at: Cursor) -> Option<Shape> {
        let word = self.slot(at).word.load(Acquire);
        (word as u16 == at.stamp()).then(|| Shape::of(word))
    }

    #[inline(always)]
    fn payload(&self, body: *mut u8, shape: Shape, offset: Option<usize>) -> *mut u8 {
        match offset {
            None => body.wrapping_add(shape.header_len),
            Some(offset) => self.data.get().cast::<u8>().wrapping_add(offset),
        }
    }

    /// The lines of a payload of `len` bytes from `start` on.
    #[inline(always)]
    fn lines(&self, start: u32, len: usize) -> impl Iterator<Item = *const u8> {
        let start = self.data.get().cast::<u8>().wrapping_add(self.offset(start) as usize);
        (0..len.div_ceil(LINE)).map(move |line| start.wrapping_add(line * LINE).cast_const())
    }

    /// The position that the consumer last told.
    #[inline]
    pub fn consumed(&self) -> Cursor {
        Cursor::unpack(self.consumed.0.load(Acquire))
    }

    /// The cursor after the frame at `at`, if one was published there.
    pub fn after(&self, at: Cursor) -> Option<Cursor> {
        self.published(at).map(|shape| at.place(self, shape).1)
    }
}

/// The writing side's private state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Producer {
    pub next: Cursor,
    /// No later than the consumer's true position.
    consumed: Cursor,
}

impl Producer {
    /// A producer that writes on at `next`.
    pub fn resume(ring: &Ring, next: Cursor) -> Self {
        Self { next, consumed: ring.consumed() }
    }

    /// Whether a frame of this shape fits now.
    #[inline(always)]
    pub fn has_room(&mut self, ring: &Ring, shape: Shape) -> bool {
        let end = self.next.place(ring, shape).1;
        let fits = |consumed: Cursor| {
            end.frames.wrapping_sub(consumed.frames) <= SLOTS
                && (end.bytes == self.next.bytes || end.bytes.wrapping_sub(consumed.bytes) <= ring.span())
        };
        fits(self.consumed) || {
            self.consumed = ring.consumed();
            fits(self.consumed)
        }
    }

    /// How many frames of this shape fit now, up to `most`.
    pub fn room_for(&mut self, ring: &Ring, shape: Shape, most: u32) -> u32 {
        let (start, mut count) = (self.next, 0);
        while count < most && self.has_room(ring, shape) {
            (self.next, count) = (self.next.place(ring, shape).1, count + 1);
        }
        self.next = start;
        count
    }

    /// Takes the lines of the `len` bytes that lie `ahead` of the next payload's start out of the consumer's
    /// cache. False if it has yet to read them.
    pub fn prepare(&mut self, ring: &Ring, ahead: u32, len: u32) -> bool {
        let start = self.next.bytes.wrapping_add(ahead);
        let is_free = |consumed: Cursor| start.wrapping_add(len).wrapping_sub(consumed.bytes) <= ring.span();
        if !is_free(self.consumed) {
            self.consumed = ring.consumed();
        }
        let is_free = is_free(self.consumed);
        if is_free {
            ring.lines(start, len as usize).for_each(prefetch::for_writing);
        }
        is_free
    }

    /// Writes one frame, or does nothing and answers false if it does not fit.
    ///
    /// # Safety
    /// This must be the ring's only producer. `header` must hold the shape's header, of at most
    /// [`MAX_HEADER`] bytes, and `fill` must write its payload, of at most [`MAX_PAYLOAD`].
    #[inline(always)]
    pub unsafe fn push(
        &mut self,
        ring: &Ring,
        shape: Shape,
        header: *const u8,
        fill: impl FnOnce(*mut u8),
    ) -> bool {
        if !self.has_room(ring, shape) {
            return false;
        }
        let (at, slot) = (self.next, ring.slot(self.next));
        let (offset, next) = at.place(ring, shape);
        self.next = next;
        slot.body.with_mut(
            #[inline(always)]
            |body| {
                // The payload goes first: the consumer polls the slot, and takes it back between writes.
                fill(ring.payload(body.cast(), shape, offset));
                // SAFETY: the consumer is past this slot, and the caller vouches for the header.
                unsafe { std::ptr::copy_nonoverlapping(header, body.cast(), shape.header_len) };
            },
        );
        slot.word.store(shape.word(at.stamp()), Release);
        let ahead = Cursor { frames: at.frames.wrapping_add(SLOTS_AHEAD), ..at };
        prefetch::for_writing(std::ptr::from_ref(ring.slot(ahead)).cast());
        if shape.len > POLLED_PAYLOAD && shape.len <= PREPARED_PAYLOAD {
            ring.lines(next.start_of(shape), shape.len).for_each(prefetch::for_writing);
        }
        true
    }
}

/// The reading side's private state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Consumer {
    pub next: Cursor,
    told: Cursor,
    /// The bytes of the data area that are polled.
    expected: usize,
}

impl Consumer {
    /// Bounds one round of polling, so that a fast sender cannot hold its receiver.
    pub const ROUND: usize = SLOTS as usize;

    /// A consumer that reads on where the last one [stopped](Self::tell).
    pub fn resume(ring: &Ring) -> Self {
        Self { next: ring.consumed(), told: ring.consumed(), expected: 0 }
    }

    /// The shape of the next frame, if it has arrived.
    #[inline(always)]
    pub fn peek(&self, ring: &Ring) -> Option<Shape> {
        let shape = ring.published(self.next);
        if shape.is_none() {
            ring.lines(self.next.bytes, self.expected).for_each(prefetch::for_reading);
        }
        shape
    }

    /// Hands the frame that [`peek`](Self::peek) saw to `read`, and moves past it.
    #[inline(always)]
    pub fn pop<R>(&mut self, ring: &Ring, shape: Shape, read: impl FnOnce(Frame) -> R) -> R {
        let (at, (offset, next)) = (self.next, self.next.place(ring, shape));
        self.next = next;
        self.expected = if offset.is_some() && shape.len <= POLLED_PAYLOAD { shape.len } else { 0 };
        let result = ring.slot(at).body.with(
            #[inline(always)]
            |body| {
                read(Frame {
                    shape,
                    header: body.cast(),
                    payload: ring.payload(body.cast_mut().cast(), shape, offset),
                })
            },
        );
        if next.frames.wrapping_sub(self.told.frames) >= SLOTS / 4
            || next.bytes.wrapping_sub(self.told.bytes) >= ring.span() / 8
        {
            self.tell(ring);
        }
        result
    }

    /// Gives everything read so far back to the producer.
    #[inline]
    pub fn tell(&mut self, ring: &Ring) {
        self.told = self.next;
        ring.consumed.0.store(self.next.pack(), Release);
    }
}

#[cfg(loom)]
impl Default for RingOf<NARROW> {
    fn default() -> Self {
        let slot = |_| Slot { word: AtomicU64::new(0), body: UnsafeCell::new([0; MAX_HEADER]) };
        Self { slots: std::array::from_fn(slot), data: [0; NARROW].into(), consumed: Told(AtomicU64::new(0)) }
    }
}
