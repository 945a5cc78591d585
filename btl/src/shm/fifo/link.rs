//! Writes frames to one peer: through its shared FIFO at first, and through a ring once there are many.

use halyard_host::copy::{self, CopyPolicy, SHORT};
use halyard_host::heap::PeerArenas;
use halyard_host::tuning::Tuning;

use super::bounce::{BOUNCE_LEN, BounceBuffers};
use super::control::Control;
use super::prefetch::Prefetch;
use super::ring::{DEFAULT_LEN, Producer, Shape};
use crate::shm::doorbell::Doorbell;
use crate::shm::segment::{RINGS, Segment, SenderInfo};
use crate::{Error, Fill};

/// An eager message fits an empty ring whole, so its send completes even if the receiver is not polling.
pub const MAX_EAGER: usize = DEFAULT_LEN / 4 * 3;
/// A sender asks for a ring after this many frames. A long one counts as several.
const BUSY: usize = 64;
const BYTES_PER_FRAME: usize = 4 << 10;
/// In a larger job a process reads so many rings that they outgrow its cache together.
const LARGE_RINGS_UP_TO: u32 = 4;
/// The shared FIFO's lock is held for one copy, so a short wait usually gets it.
const LOCK_TRIES: u32 = 64;
/// Failures to get that lock between checks that its holder lives.
const FAILURES_PER_CHECK: u32 = 64;

/// The payload of one frame.
pub struct Payload<'a> {
    len: usize,
    /// Where the bytes are, unless `fill` writes them.
    bytes: *const u8,
    fill: Option<Fill<'a>>,
}

impl<'a> Payload<'a> {
    pub const EMPTY: Self = Self { len: 0, bytes: std::ptr::dangling(), fill: None };

    /// # Safety
    /// The bytes must be readable while the result lives.
    pub unsafe fn at(bytes: *const u8, len: usize) -> Self {
        Self { len, bytes, fill: None }
    }

    pub fn written_by(fill: Fill<'a>, len: usize) -> Self {
        Self { len, fill: Some(fill), ..Self::EMPTY }
    }

    /// Writes it `to` room of its length. A `policy` is for lines that the peer has read.
    unsafe fn write(&mut self, to: *mut u8, policy: Option<&mut CopyPolicy>) {
        match (&mut self.fill, policy) {
            (Some(fill), _) => fill(to),
            // SAFETY: the caller's promise, and that of `at`.
            (None, Some(policy)) => unsafe { policy.copy(self.bytes, to, self.len) },
            // SAFETY: likewise.
            (None, None) => unsafe { copy::shared(self.bytes, to, self.len) },
        }
    }
}

pub struct Link {
    /// This process's own ring in `segment`.
    pub ring: Option<Producer>,
    pub segment: Segment,
    pub bounce: BounceBuffers,
    arenas: PeerArenas,
    /// This process's number in `segment`.
    sender: u16,
    /// Frames through the shared FIFO since it last asked for a ring.
    traffic: usize,
    lock_failures: u32,
    tuning: Tuning,
    policy: CopyPolicy,
    pub(super) prefetch: Prefetch,
}

impl Link {
    pub fn open(segment: Segment, me: SenderInfo, job_size: u32, tuning: Tuning) -> Result<Self, Error> {
        Ok(Self {
            ring: None,
            sender: segment.enrol(me)?,
            segment,
            arenas: PeerArenas::default(),
            bounce: BounceBuffers::default(),
            traffic: if job_size as usize <= RINGS { BUSY } else { 0 },
            lock_failures: 0,
            tuning: Tuning { large_rings: tuning.large_rings && job_size <= LARGE_RINGS_UP_TO, ..tuning },
            policy: CopyPolicy::new(tuning),
            prefetch: Prefetch::up_to(if tuning.prefetch { MAX_EAGER as u32 } else { 0 }),
        })
    }

    /// Where this process has `len` bytes of the peer's memory, if they are in its mappable heap.
    ///
    /// # Safety
    /// The peer must not free them meanwhile.
    pub unsafe fn map(&mut self, address: u64, len: usize) -> Option<*mut u8> {
        // SAFETY: the caller's promise.
        unsafe { self.arenas.map(&self.segment.arenas, address as usize, len) }
    }

    /// The shape of a user's frame in this link's own ring.
    #[inline]
    pub fn shape(&self, header_len: usize, len: usize) -> Shape {
        Shape { header_len, len, is_page_aligned: len <= self.tuning.page_aligned_up_to, ..Shape::default() }
    }

    /// Sends a user's frame. False if there is no room.
    pub fn send(&mut self, header: &[u8], payload: Payload<'_>) -> bool {
        self.enter_ring_if_busy();
        self.push(false, header, payload)
    }

    /// Sends one of the module's own frames. False if there is no room.
    pub fn send_control(&mut self, control: Control, payload: Payload<'_>) -> bool {
        if let Control::LeaveRing = control {
            return self.leave_ring();
        }
        self.enter_ring_if_busy();
        self.push(true, &control, payload)
    }

    /// How many control frames with `len` bytes would likely fit, up to `most`. In a ring it is certain.
    pub fn room_for(&mut self, len: usize, most: u32) -> u32 {
        let shape = self.shape(size_of::<Control>(), len);
        match &mut self.ring {
            Some(ring) => ring.room_for(shape, most),
            None => self.in_shared_fifo(shape, |fifo, shape, _| fifo.has_room(shape)).into(),
        }
    }

    /// Whether the next long payload is likely to go through a bounce buffer.
    pub fn has_bounce_buffer(&self) -> bool {
        self.tuning.bounce_buffers && self.ring.is_some() && self.bounce.has_any()
    }

    /// Prefetches a few more of the lines that the next sends are likely to write. False once there are none.
    pub fn prefetch(&mut self) -> bool {
        let Some(ring) = &mut self.ring else { return false };
        self.prefetch.step(|ahead, len| ring.prefetch(ahead, len));
        self.prefetch.is_pending()
    }

    /// Wakes the peer if it sleeps.
    #[inline(always)]
    pub fn wake(&self, doorbell: &Doorbell) {
        if self.segment.sleep.is_raised() {
            self.ring_doorbell(doorbell);
        }
    }

    #[cold]
    fn ring_doorbell(&self, doorbell: &Doorbell) {
        if self.segment.sleep.claim() {
            doorbell.ring(&self.segment.handle());
        }
    }

    fn enter_ring_if_busy(&mut self) {
        if self.ring.is_some() || self.traffic < BUSY {
            return;
        }
        let Some(index) = self.segment.take_ring(self.tuning.large_rings) else {
            self.push(true, &Control::WantRing, Payload::EMPTY);
            self.traffic = 0;
            return;
        };
        if self.push(true, &Control::EnterRing(index as u8), Payload::EMPTY) {
            let ring = self.segment.ring(index);
            // SAFETY: the link keeps the segment mapped, and has taken the ring, which is empty.
            self.ring = Some(unsafe { Producer::new(ring, ring.consumed()) });
        } else {
            self.segment.free_ring(index);
        }
    }

    fn leave_ring(&mut self) -> bool {
        let has_left = self.ring.is_none() || self.push(true, &Control::LeaveRing, Payload::EMPTY);
        if has_left {
            (self.ring, self.traffic) = (None, 0);
        }
        has_left
    }

    fn push<H: ?Sized>(&mut self, is_control: bool, header: &H, mut payload: Payload<'_>) -> bool {
        let len = payload.len;
        let shape = Shape { is_control, ..self.shape(size_of_val(header), len) };
        let mut push = |ring: &mut Producer, shape, policy: &mut CopyPolicy| {
            // SAFETY: the ring gives room for the payload.
            ring.push(shape, header, |to| unsafe { payload.write(to, Some(policy)) })
        };
        let Some(ring) = &mut self.ring else {
            let is_sent = self.in_shared_fifo(shape, push);
            self.traffic += usize::from(is_sent) * (1 + len / BYTES_PER_FRAME);
            return is_sent;
        };
        let is_prefetched = len > SHORT && self.prefetch.note_send(len as u32);
        // A bounce buffer that has been taken must be sent, so the slot is checked first.
        if self.tuning.bounce_buffers
            && !is_prefetched
            && (SHORT + 1..=BOUNCE_LEN).contains(&len)
            && ring.has_room(Shape { len: 0, ..shape })
            && let Some(buffer) = self.bounce.next(len, &self.segment.bounce)
        {
            let shape = Shape { bounce: Some(buffer.id.for_peer()), ..shape };
            // SAFETY: the buffer is this link's, and the payload fits it.
            return ring.push(shape, header, |_| unsafe { payload.write(buffer.base, None) });
        }
        push(ring, shape, &mut self.policy)
    }

    /// Runs `write` under the shared FIFO's lock, with the `shape` that a frame has there. False if another sender
    /// keeps the lock.
    fn in_shared_fifo(
        &mut self,
        shape: Shape,
        mut write: impl FnMut(&mut Producer, Shape, &mut CopyPolicy) -> bool,
    ) -> bool {
        let shape = Shape { sender: self.sender, is_page_aligned: false, ..shape };
        let (fifo, mut holder) = (&self.segment.shared_fifo, 0);
        for _ in 0..LOCK_TRIES {
            match fifo.with_producer(self.sender, |producer| write(producer, shape, &mut self.policy)) {
                Ok(is_written) => return is_written,
                Err(other) => holder = other,
            }
            std::hint::spin_loop();
        }
        self.lock_failures = self.lock_failures.wrapping_add(1);
        // SAFETY: the number was seen on the lock, and its sender is found dead before the lock is taken over.
        unsafe {
            if self.lock_failures.is_multiple_of(FAILURES_PER_CHECK)
                && !Segment::is_held(&self.segment.sender(holder).segment)
            {
                fifo.recover(holder, self.sender);
            }
        }
        false
    }
}
