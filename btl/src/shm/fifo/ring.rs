//! A ring with one producer and one consumer, and no read-modify-write.
//!
//! ```text
//!            consumer                  producer
//!               v                         v
//! slots  | .. | word header payload | word header | .. |     one cache line for each frame
//!                                      |
//! data   | .......................... payload ........ |     payloads that do not fit their slot
//! ```
//!
//! The producer stores a slot's word last, which publishes the frame. Both sides compute a payload's place from the
//! words before it. The consumer publishes its position only now and then, and the producer reads that only when the
//! ring looks full. So a short frame moves one cache line between the cores.

use std::num::NonZeroU8;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};

use halyard_host::copy::{LINE, SHORT, prefetch};
use halyard_host::sync::{AtomicU64, Lines, UnsafeCell};

use super::bounce::BounceId;
use crate::MAX_HEADER;

const PAGE: u32 = 4096;
const SLOTS: u32 = if cfg!(loom) { 2 } else { 256 };
/// The usual size of a data area.
pub const DEFAULT_LEN: usize = if cfg!(loom) { 512 } else { 256 << 10 };
/// More than a core's own cache holds. See [`Tuning::large_rings`](halyard_host::tuning::Tuning::large_rings).
pub const LARGE_LEN: usize = 8 * DEFAULT_LEN;
/// An empty ring has room for this, even if the payload skips the end and the consumer's position is out of date.
pub const MAX_PAYLOAD: usize = DEFAULT_LEN / 4;
/// How far ahead the producer prefetches slots.
const SLOTS_AHEAD: u32 = 4;
/// Both sides expect a payload like the last. The consumer prefetches one up to this long while it polls. For a longer
/// one that would take lines from the producer as it writes, so the producer prefetches instead.
const POLLED_PAYLOAD: usize = 256;

#[repr(C, align(64))]
struct Slot {
    word: AtomicU64,
    body: UnsafeCell<[u8; MAX_HEADER]>,
}

/// A page, so that the data area starts on one. Loom's stacks are too small for that.
#[cfg_attr(not(loom), repr(align(4096)))]
#[repr(C)]
struct Consumed(AtomicU64);

/// The shared part. All zeros is an empty ring. The length of its data is a power of two.
#[repr(C)]
pub struct Ring<Data: ?Sized = [u8]> {
    slots: [Slot; SLOTS as usize],
    lines: Lines,
    consumed: Consumed,
    data: std::cell::UnsafeCell<Data>,
}

pub type RingOf<const LEN: usize> = Ring<[u8; LEN]>;

// SAFETY: a slot and its data pass between the two sides only through `word` and `consumed`.
unsafe impl<Data: ?Sized> Sync for Ring<Data> {}

/// A position: the frames and the data bytes since the start, both wrapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    frames: u32,
    bytes: u32,
}

impl Cursor {
    #[inline]
    pub fn pack(self) -> u64 {
        u64::from(self.bytes) << 32 | u64::from(self.frames)
    }

    #[inline]
    pub fn unpack(word: u64) -> Self {
        Self { frames: word as u32, bytes: (word >> 32) as u32 }
    }

    /// Differs from what the slot held a lap earlier, and at first from zero.
    #[inline]
    fn stamp(self) -> u16 {
        (self.frames as u16).wrapping_add(1)
    }

    /// Where the payload of the frame here starts, unless it skips the end of the data area.
    #[inline]
    fn start_of(self, shape: Shape) -> u32 {
        let starts_page = shape.is_page_aligned && shape.len > POLLED_PAYLOAD;
        if starts_page { self.bytes.wrapping_add(PAGE - 1) & !(PAGE - 1) } else { self.bytes }
    }

    /// The offset in the data area of the payload of the frame here, if it lies there, and the next position.
    #[inline(always)]
    fn place(self, ring: &Ring, shape: Shape) -> (Option<usize>, Self) {
        let frames = self.frames.wrapping_add(1);
        if shape.header_len + shape.len <= MAX_HEADER || shape.bounce.is_some() {
            return (None, Self { frames, ..self });
        }
        let size = shape.len.next_multiple_of(LINE) as u32;
        let start = self.start_of(shape);
        let to_end = ring.span() - ring.offset(start);
        let start = if size > to_end { start.wrapping_add(to_end) } else { start };
        (Some(ring.offset(start) as usize), Self { frames, bytes: start.wrapping_add(size) })
    }
}

/// What a slot's word says of its frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub header_len: usize,
    pub len: usize,
    /// The frame is the module's own, and not for its user.
    pub is_control: bool,
    /// The payload starts a page, unless the consumer polls it. A processor prefetches to the end of a page, and would
    /// otherwise take from the producer the lines that it writes next.
    pub is_page_aligned: bool,
    /// Who wrote it, in a shared FIFO.
    pub sender: u16,
    /// The bounce buffer that holds the payload in place of the ring, as the consumer names it.
    pub bounce: Option<BounceId>,
}

impl Shape {
    #[inline]
    fn word(self, stamp: u16) -> u64 {
        u64::from(stamp)
            | (self.header_len as u64) << 16
            | u64::from(self.is_page_aligned) << 22
            | u64::from(self.is_control) << 23
            | u64::from(self.sender) << 24
            | (self.len as u64) << 40
            | self.bounce.map_or(0, |id| u64::from(id.0.get())) << 57
    }

    #[inline]
    fn of(word: u64) -> Self {
        Self {
            header_len: (word >> 16) as usize & 0x3f,
            is_page_aligned: word >> 22 & 1 != 0,
            is_control: word >> 23 & 1 != 0,
            sender: (word >> 24) as u16,
            len: (word >> 40) as usize & 0x1_ffff,
            bounce: NonZeroU8::new((word >> 57) as u8).map(BounceId),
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
    #[inline]
    fn span(&self) -> u32 {
        self.data.get().len() as u32
    }

    #[inline]
    fn offset(&self, bytes: u32) -> u32 {
        bytes & (self.span() - 1)
    }

    #[inline]
    fn slot(&self, at: Cursor) -> &Slot {
        &self.slots[(at.frames % SLOTS) as usize]
    }

    #[inline]
    fn published(&self, at: Cursor) -> Option<Shape> {
        let word = self.slot(at).word.load(Acquire);
        (word as u16 == at.stamp()).then(|| Shape::of(word))
    }

    #[inline]
    fn data_at(&self, offset: usize) -> *mut u8 {
        self.data.get().cast::<u8>().wrapping_add(offset)
    }

    /// The lines of `len` bytes of the data area, from position `start` on.
    #[inline]
    fn lines(&self, start: u32, len: usize) -> impl Iterator<Item = *const u8> {
        let start = self.data_at(self.offset(start) as usize);
        (0..len.div_ceil(LINE)).map(move |line| start.wrapping_add(line * LINE).cast_const())
    }

    /// The position that the consumer last published.
    #[inline]
    pub fn consumed(&self) -> Cursor {
        Cursor::unpack(self.consumed.0.load(Acquire))
    }

    /// The position after the frame at `at`, if one was published there.
    pub fn after(&self, at: Cursor) -> Option<Cursor> {
        self.published(at).map(|shape| at.place(self, shape).1)
    }
}

/// A ring that outlives the side that holds this, as the maker of that side has promised.
#[derive(Clone, Copy)]
struct RingRef(NonNull<Ring>);

// SAFETY: a ring is `Sync`.
unsafe impl Send for RingRef {}

impl Deref for RingRef {
    type Target = Ring;

    #[inline(always)]
    fn deref(&self) -> &Ring {
        // SAFETY: that promise.
        unsafe { self.0.as_ref() }
    }
}

/// The writing side.
pub struct Producer {
    ring: RingRef,
    next: Cursor,
    /// No later than the consumer's true position.
    consumed: Cursor,
}

impl Producer {
    /// A producer that writes on at `next`, where the last one stopped.
    ///
    /// # Safety
    /// The ring must outlive it, and have no other producer meanwhile.
    pub unsafe fn new(ring: &Ring, next: Cursor) -> Self {
        Self { ring: RingRef(ring.into()), next, consumed: ring.consumed() }
    }

    pub fn position(&self) -> Cursor {
        self.next
    }

    /// Whether a frame of this shape fits now.
    #[inline(always)]
    pub fn has_room(&mut self, shape: Shape) -> bool {
        let ring = self.ring;
        let end = self.next.place(&ring, shape).1;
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
    pub fn room_for(&mut self, shape: Shape, most: u32) -> u32 {
        let (ring, start, mut count) = (self.ring, self.next, 0);
        while count < most && self.has_room(shape) {
            (self.next, count) = (self.next.place(&ring, shape).1, count + 1);
        }
        self.next = start;
        count
    }

    /// Prefetches `len` bytes that lie `ahead` of the next payload's start. False if the consumer has yet to read them.
    pub fn prefetch(&mut self, ahead: u32, len: u32) -> bool {
        let (ring, start) = (self.ring, self.next.bytes.wrapping_add(ahead));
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

    /// Writes one frame, or does nothing and answers false if it does not fit. `fill` gets room for the payload.
    #[inline(always)]
    pub fn push<H: ?Sized>(&mut self, shape: Shape, header: &H, fill: impl FnOnce(*mut u8)) -> bool {
        assert!(
            shape.header_len == size_of_val(header) && shape.header_len <= MAX_HEADER,
            "a header is too long"
        );
        assert!(shape.len <= MAX_PAYLOAD, "a payload is too long");
        if !self.has_room(shape) {
            return false;
        }
        let (ring, at) = (self.ring, self.next);
        let (offset, next) = at.place(&ring, shape);
        self.next = next;
        ring.slot(at).body.with_mut(
            #[inline(always)]
            |body| {
                let body = body.cast::<u8>();
                ring.lines.note_write(offset, shape.len);
                // The payload goes first, since the polling consumer takes the slot's line back between writes.
                fill(offset.map_or(body.wrapping_add(shape.header_len), |offset| ring.data_at(offset)));
                // SAFETY: the consumer is past this slot, and the header's length is checked.
                unsafe { body.copy_from_nonoverlapping(std::ptr::from_ref(header).cast(), shape.header_len) };
            },
        );
        ring.slot(at).word.store(shape.word(at.stamp()), Release);
        let ahead = Cursor { frames: at.frames.wrapping_add(SLOTS_AHEAD), ..at };
        prefetch::for_writing(std::ptr::from_ref(ring.slot(ahead)).cast());
        if shape.len > POLLED_PAYLOAD && shape.len <= SHORT {
            ring.lines(next.start_of(shape), shape.len).for_each(prefetch::for_writing);
        }
        true
    }
}

/// The reading side.
pub struct Consumer {
    ring: RingRef,
    next: Cursor,
    published: Cursor,
    /// The bytes of the data area that it prefetches while it polls.
    expected: usize,
}

impl Consumer {
    /// Bounds one round of polling, so that a fast sender cannot hold its receiver.
    pub const ROUND: usize = SLOTS as usize;

    /// A consumer that reads on where the last one [stopped](Self::release).
    ///
    /// # Safety
    /// The ring must outlive it, and have no other consumer meanwhile.
    pub unsafe fn new(ring: &Ring) -> Self {
        Self { ring: RingRef(ring.into()), next: ring.consumed(), published: ring.consumed(), expected: 0 }
    }

    pub fn position(&self) -> Cursor {
        self.next
    }

    /// The shape of the next frame, if it has arrived.
    #[inline(always)]
    pub fn peek(&self) -> Option<Shape> {
        let ring = self.ring;
        let shape = ring.published(self.next);
        if shape.is_none() {
            ring.lines(self.next.bytes, self.expected).for_each(prefetch::for_reading);
        }
        shape
    }

    /// Hands the next frame to `read`, and moves past it.
    ///
    /// # Safety
    /// `shape` must be what [`peek`](Self::peek) answered for this frame.
    #[inline(always)]
    pub unsafe fn pop<R>(&mut self, shape: Shape, read: impl FnOnce(Frame) -> R) -> R {
        let (ring, at) = (self.ring, self.next);
        let (offset, next) = at.place(&ring, shape);
        self.next = next;
        self.expected = if offset.is_some() && shape.len <= POLLED_PAYLOAD { shape.len } else { 0 };
        let result = ring.slot(at).body.with(
            #[inline(always)]
            |body| {
                let header = body.cast::<u8>();
                ring.lines.note_read(offset, shape.len);
                let payload =
                    offset.map_or(header.wrapping_add(shape.header_len), |offset| ring.data_at(offset));
                read(Frame { shape, header, payload })
            },
        );
        if next.frames.wrapping_sub(self.published.frames) >= SLOTS / 4
            || next.bytes.wrapping_sub(self.published.bytes) >= ring.span() / 8
        {
            self.release();
        }
        result
    }

    /// Gives everything read so far back to the producer.
    #[inline]
    pub fn release(&mut self) {
        self.published = self.next;
        self.ring.consumed.0.store(self.next.pack(), Release);
    }
}

#[cfg(loom)]
impl Default for RingOf<DEFAULT_LEN> {
    fn default() -> Self {
        let slot = |_| Slot { word: AtomicU64::new(0), body: UnsafeCell::new([0; MAX_HEADER]) };
        let (lines, consumed) = (Lines::new(DEFAULT_LEN), Consumed(AtomicU64::new(0)));
        Self { slots: std::array::from_fn(slot), lines, consumed, data: [0; DEFAULT_LEN].into() }
    }
}
