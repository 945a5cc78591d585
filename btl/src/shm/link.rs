//! The sending side of one connection: through the peer's inbox at first, and a ring once it is busy.

use super::control::Control;
use super::doorbell::Doorbell;
use super::forecast::Forecast;
use super::ring::{MAX_PAYLOAD, Producer, Shape};
use super::segment::{RINGS, RingRef, Segment, Sender};
use super::trays::{Held, TRAY, Trays};
use super::{LargeCopy, MAX_EAGER};
use crate::{Error, MAX_HEADER, Outward};

/// A sender is busy after this much traffic: so many small frames, or a few large ones.
const BUSY: usize = 64;
const BYTES_PER_FRAME: usize = 4 << 10;
/// In a larger job a process reads so many rings that they outgrow its cache together.
const WIDE_UP_TO: u32 = 4;
/// The inbox's lock is held for one copy, so a short wait usually gets it.
const LOCK_SPINS: u32 = 64;
/// Refusals by the inbox's lock between checks that its holder lives.
const LOCK_PATIENCE: u32 = 64;

pub struct Link {
    ring: Option<(RingRef, Producer)>,
    pub segment: Segment,
    /// This process's number in the peer's segment.
    sender: u16,
    traffic: usize,
    locked_out: u32,
    wants_wide: bool,
    /// The longest payload that trades room for speed, in a ring of its own.
    spaced_up_to: usize,
    outward: Outward,
    forecast: Forecast,
    uses_trays: bool,
    pub trays: Trays,
}

impl Link {
    pub fn open(
        segment: Segment,
        me: Sender,
        job_size: u32,
        large_copy: LargeCopy,
        shuns_read_lines: bool,
    ) -> Result<Self, Error> {
        let sender = segment.enrol(me)?;
        let traffic = if job_size as usize <= RINGS { BUSY } else { 0 };
        let wants_wide = large_copy == LargeCopy::Ring && job_size <= WIDE_UP_TO && shuns_read_lines;
        let (spaced_up_to, longest_burst) = match large_copy {
            LargeCopy::Ring => (MAX_PAYLOAD, 0),
            LargeCopy::Kernel => (Outward::SHORT, MAX_EAGER as u32),
            LargeCopy::Pull => (0, 0),
        };
        Ok(Self {
            ring: None,
            segment,
            sender,
            traffic,
            locked_out: 0,
            wants_wide,
            spaced_up_to,
            outward: Outward::default(),
            forecast: Forecast::up_to(longest_burst),
            uses_trays: large_copy != LargeCopy::Pull,
            trays: Trays::default(),
        })
    }

    /// Sends a user's short frame if the link has a ring with room.
    #[inline(always)]
    pub fn send_at_once(&mut self, header: &[u8], len: usize, fill: impl FnOnce(*mut u8)) -> bool {
        let Some((ring, producer)) = &mut self.ring else { return false };
        let shape = Shape {
            control: false,
            is_spaced: len <= self.spaced_up_to,
            sender: 0,
            header_len: header.len(),
            len,
            tray: None,
        };
        header.len() <= MAX_HEADER
            && len <= Outward::SHORT
            // SAFETY: the ring is this link's alone, and the lengths are checked.
            && unsafe { producer.push(ring, shape, header.as_ptr(), fill) }
    }

    /// Sends a user's frame. False if there is no room.
    pub fn send(&mut self, header: &[u8], len: usize, fill: impl FnOnce(&mut Outward, *mut u8)) -> bool {
        assert!(header.len() <= MAX_HEADER, "a header of {} bytes is too long", header.len());
        self.promote_if_busy();
        // SAFETY: the header is a slice of a checked length.
        unsafe { self.push(false, header.as_ptr(), header.len(), len, fill) }
    }

    /// Sends one of the module's own frames. False if there is no room.
    pub fn send_control(&mut self, control: Control, payload: *const u8, len: usize) -> bool {
        self.promote_if_busy();
        self.push_control(control, payload, len)
    }

    /// How many control frames with `len` bytes would likely fit, up to `most`. On a ring it is certain.
    pub fn room_for(&mut self, len: usize, most: u32) -> u32 {
        let shape = self.shape(true, size_of::<Control>(), len);
        match &mut self.ring {
            Some((ring, producer)) => producer.room_for(ring, shape, most),
            None => self.in_inbox(|producer, ring| producer.has_room(ring, shape)).into(),
        }
    }

    /// Whether the next long payload is likely to go on a tray.
    pub fn has_tray(&self) -> bool {
        self.uses_trays && self.ring.is_some() && self.trays.has_any()
    }

    /// Gives the ring back. False if there is no room to say so.
    pub fn leave_ring(&mut self) -> bool {
        let left = self.ring.is_none() || self.push_control(Control::Left, std::ptr::null(), 0);
        if left {
            (self.ring, self.traffic) = (None, 0);
        }
        left
    }

    /// Whether [`prepare`](Self::prepare) has work.
    pub fn is_unprepared(&self) -> bool {
        self.forecast.is_unmet()
    }

    /// Takes a few more of the lines that a burst like the last would write. False once there is no more to do.
    pub fn prepare(&mut self) -> bool {
        let Some((ring, producer)) = &mut self.ring else { return false };
        self.forecast.step(|ahead, len| producer.prepare(ring, ahead, len));
        self.is_unprepared()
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

    fn shape(&self, control: bool, header_len: usize, len: usize) -> Shape {
        let is_spaced = len <= self.spaced_up_to && self.ring.is_some();
        Shape { control, is_spaced, sender: self.sender, header_len, len, tray: None }
    }

    fn promote_if_busy(&mut self) {
        if self.ring.is_some() || self.traffic < BUSY {
            return;
        }
        let Some(index) = self.segment.take_ring(self.wants_wide) else {
            self.push_control(Control::WantRing, std::ptr::null(), 0);
            self.traffic = 0;
            return;
        };
        if self.push_control(Control::Moved { ring: index as u8 }, std::ptr::null(), 0) {
            let ring = self.segment.ring(index);
            // SAFETY: the link owns the segment.
            self.ring = Some((unsafe { RingRef::new(ring) }, Producer::resume(ring, ring.consumed())));
        } else {
            self.segment.free_ring(index);
        }
    }

    fn push_control(&mut self, control: Control, payload: *const u8, len: usize) -> bool {
        // SAFETY: a control frame fits a header, and a job's memory is valid while it sends frames.
        unsafe {
            let fill = |outward: &mut Outward, to| outward.copy(payload, to, len);
            self.push(true, (&raw const control).cast(), size_of::<Control>(), len, fill)
        }
    }

    /// # Safety
    /// `header` must hold `header_len` bytes, at most [`MAX_HEADER`].
    unsafe fn push(
        &mut self,
        control: bool,
        header: *const u8,
        header_len: usize,
        len: usize,
        fill: impl FnOnce(&mut Outward, *mut u8),
    ) -> bool {
        assert!(len <= MAX_PAYLOAD, "a payload of {len} bytes is too long");
        let shape = self.shape(control, header_len, len);
        if let Some((ring, producer)) = &mut self.ring {
            // A tray that is given up must go, so the slot is made sure of first.
            if self.uses_trays
                && (Outward::SHORT + 1..=TRAY).contains(&len)
                && producer.has_room(ring, Shape { len: 0, ..shape })
                && let Some(Held { tray, room, .. }) = self.trays.next(len, &self.segment.trays)
            {
                let shape = Shape { tray: Some(tray.for_peer()), ..shape };
                // SAFETY: the ring is this link's alone, so is the tray, and the lengths are checked.
                return unsafe {
                    producer.push(ring, shape, header, |_| fill(&mut Outward::to_own_lines(), room))
                };
            }
            if len > Outward::SHORT {
                self.forecast.note_sent(len as u32);
            }
            // SAFETY: the ring is this link's alone, and the lengths are checked.
            return unsafe { producer.push(ring, shape, header, |to| fill(&mut self.outward, to)) };
        }
        let mut outward = self.outward;
        let fill = |to| fill(&mut outward, to);
        // SAFETY: the inbox's lock is held, and the lengths are checked.
        let sent = self.in_inbox(|producer, ring| unsafe { producer.push(ring, shape, header, fill) });
        self.outward = outward;
        self.traffic += usize::from(sent) * (1 + len / BYTES_PER_FRAME);
        sent
    }

    /// Runs `write` under the inbox's lock. False if another sender keeps it.
    fn in_inbox(&mut self, write: impl FnOnce(&mut Producer, &super::ring::Ring) -> bool) -> bool {
        let (inbox, mut write, mut holder) = (&self.segment.inbox, Some(write), 0);
        for _ in 0..LOCK_SPINS {
            let once =
                |producer: &mut Producer| write.take().is_some_and(|write| write(producer, inbox.ring()));
            match inbox.with_producer(self.sender, once) {
                Ok(written) => return written,
                Err(other) => holder = other,
            }
            std::hint::spin_loop();
        }
        self.locked_out = self.locked_out.wrapping_add(1);
        if self.locked_out.is_multiple_of(LOCK_PATIENCE) && !self.segment.sender(holder).lives() {
            inbox.recover(holder, self.sender);
        }
        false
    }
}
