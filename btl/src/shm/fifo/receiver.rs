//! Reads the rings and the shared FIFO, and keeps each sender's order as it moves between them.

use std::arch::asm;

use super::bounce::BounceBuffer;
use super::control::Control;
use super::ring::{Consumer, Cursor, Frame, Shape};
use super::sender::Sender;
use crate::shm::bulk::{BURST, Bulk, EndpointId};
use crate::shm::segment::Segment;
use crate::{PeerId, Sink};

/// A ring that one sender has to itself.
struct OwnRing {
    consumer: Consumer,
    from: EndpointId,
    index: usize,
    /// The position when a sender last found no free ring. A ring that has not moved since is quiet.
    last_seen: Option<Cursor>,
}

pub struct Receiver {
    rings: Vec<OwnRing>,
    shared_fifo: Consumer,
    /// The endpoint of each sender number seen in the shared FIFO.
    senders: Vec<Option<EndpointId>>,
    /// The ring that was polled last. The next poll starts after it, so that a busy ring does not starve the others.
    last_polled: usize,
}

impl Receiver {
    /// # Safety
    /// `home` must outlive the receiver and have no other. Every `Sender` that it is given must have this home.
    pub unsafe fn new(home: &Segment) -> Self {
        // SAFETY: the caller's promise.
        let shared_fifo = unsafe { Consumer::new(home.shared_fifo.ring()) };
        Self { rings: Vec::new(), shared_fifo, senders: Vec::new(), last_polled: 0 }
    }

    /// Reads what has arrived, or less if the sink has what it waited for. True if there was anything.
    #[inline(always)]
    pub fn poll(&mut self, to: &mut Dispatch<'_, impl Sink>) -> bool {
        let mut moved = self.shared_fifo.peek().is_some();
        if moved {
            self.read_shared_fifo(to);
        }
        for _ in 0..self.rings.len() {
            self.last_polled = if self.last_polled + 1 < self.rings.len() { self.last_polled + 1 } else { 0 };
            let Some(ring) = self.rings.get(self.last_polled) else { break };
            if ring.consumer.peek().is_some() {
                moved = true;
                if self.read_ring(self.last_polled, true, to) {
                    break;
                }
            }
        }
        moved
    }

    /// Reads all that a lost `peer` has left, and takes its rings and numbers back.
    pub fn drain(&mut self, peer: PeerId, to: &mut Dispatch<'_, impl Sink>) {
        // A peer that lives, and is only out of reach, may still write.
        let has_ended = to.sender.endpoints.has_ended(peer);
        self.read_shared_fifo(to);
        for from in [EndpointId::of(peer), EndpointId::of(peer).progress_thread()] {
            if let Some(ring) = self.ring_of(from) {
                self.read_ring(ring, false, to);
            }
            if let Some(ring) = self.ring_of(from).filter(|_| has_ended) {
                self.close_ring(ring, to.home());
            }
            if let Some(number) = self.senders.iter().position(|&known| has_ended && known == Some(from)) {
                self.senders[number] = None;
                to.home().dismiss(number as u16);
            }
        }
    }

    /// True if it stopped early for a satisfied sink.
    #[inline(always)]
    fn read_ring(&mut self, ring: usize, may_stop: bool, to: &mut Dispatch<'_, impl Sink>) -> bool {
        let OwnRing { ref mut consumer, from, .. } = self.rings[ring];
        let mut control_frames = 0;
        for _ in 0..Consumer::ROUND {
            let Some(shape) = consumer.peek() else { break };
            // In an exchange, bursts of reading and writing alternate, so that bounce buffers keep coming back.
            if shape.is_control && may_stop && to.bulk.is_sending() {
                control_frames += 1;
                if control_frames > BURST {
                    break;
                }
            }
            // SAFETY: the shape is the one just seen.
            match unsafe { to.read(from, consumer, shape) } {
                None if may_stop && to.sink.is_satisfied() => return true,
                Some(Control::LeaveRing) => {
                    self.close_ring(ring, to.home());
                    break;
                }
                _ => {}
            }
        }
        false
    }

    #[inline(never)]
    fn read_shared_fifo(&mut self, to: &mut Dispatch<'_, impl Sink>) {
        for _ in 0..Consumer::ROUND {
            let Some(shape) = self.shared_fifo.peek() else { break };
            let number = usize::from(shape.sender);
            self.senders.resize(self.senders.len().max(number + 1), None);
            // SAFETY: the number was seen in a frame.
            let add = || to.sender.endpoints.add_sender(unsafe { to.home().sender(shape.sender) });
            let from = *self.senders[number].get_or_insert_with(add);
            // A sender that is back in the shared FIFO has left its ring, whose frames are older.
            if let Some(ring) = self.ring_of(from) {
                self.read_ring(ring, false, to);
            }
            // SAFETY: the shape is the one just seen.
            match unsafe { to.read(from, &mut self.shared_fifo, shape) } {
                Some(Control::EnterRing(index)) => self.open_ring(from, index.into(), to.home()),
                Some(Control::WantRing) => self.evict_a_quiet_sender(to.sender),
                _ => {}
            }
        }
    }

    fn ring_of(&self, from: EndpointId) -> Option<usize> {
        self.rings.iter().position(|ring| ring.from == from)
    }

    fn open_ring(&mut self, from: EndpointId, index: usize, home: &Segment) {
        // SAFETY: the promise of `new`, and a ring is given to a sender only once its last consumer has freed it.
        let consumer = unsafe { Consumer::new(home.ring(index)) };
        self.rings.push(OwnRing { consumer, from, index, last_seen: None });
    }

    #[cold]
    fn close_ring(&mut self, ring: usize, home: &Segment) {
        let mut ring = self.rings.swap_remove(ring);
        ring.consumer.release();
        home.free_ring(ring.index);
    }

    fn evict_a_quiet_sender(&mut self, sender: &mut Sender) {
        match self.rings.iter_mut().find(|ring| ring.last_seen == Some(ring.consumer.position())) {
            Some(quiet) => {
                quiet.last_seen = None;
                sender.send_or_queue(quiet.from, Control::Evict);
            }
            None => self.rings.iter_mut().for_each(|ring| ring.last_seen = Some(ring.consumer.position())),
        }
    }
}

/// Where frames go: a user's to the sink, and the module's own to the part that they concern.
pub struct Dispatch<'a, S> {
    pub sender: &'a mut Sender,
    pub bulk: &'a mut Bulk,
    pub sink: &'a mut S,
}

impl<S: Sink> Dispatch<'_, S> {
    fn home(&self) -> &Segment {
        &self.sender.endpoints.home
    }

    /// Reads one frame. Returns it if it is a control frame, since some concern the table of rings.
    ///
    /// # Safety
    /// As for [`Consumer::pop`].
    #[inline(always)]
    unsafe fn read(&mut self, from: EndpointId, consumer: &mut Consumer, shape: Shape) -> Option<Control> {
        // SAFETY: the caller's promise, and the frame is used before it is released.
        unsafe {
            if shape.is_control || shape.bounce.is_some() {
                return consumer.pop(shape, |frame| self.read_rare(from, frame));
            }
            consumer.pop(
                shape,
                #[inline(always)]
                |frame| self.deliver(from, frame),
            )
        }
    }

    /// # Safety
    /// The frame must not have been released.
    #[inline(always)]
    unsafe fn deliver(&mut self, from: EndpointId, frame: Frame) -> Option<Control> {
        let (Frame { shape, header, payload }, slice) = (frame, std::slice::from_raw_parts);
        // SAFETY: the sender leaves these bytes alone until the frame is released. It may have copied them from memory
        // that was never initialised, but the compiler must assume that the empty assembly gives each a value.
        unsafe {
            asm!("/* {} {} */", in(reg) header, in(reg) payload, options(nostack, preserves_flags));
            self.sink.received(from.peer(), slice(header, shape.header_len), slice(payload, shape.len));
        }
        None
    }

    /// Reads a control frame, or one in a bounce buffer, which is then kept for the way back.
    ///
    /// # Safety
    /// As for [`deliver`](Self::deliver).
    #[inline(never)]
    unsafe fn read_rare(&mut self, from: EndpointId, mut frame: Frame) -> Option<Control> {
        let endpoints = &mut self.sender.endpoints;
        if let Some(id) = frame.shape.bounce {
            // Only a peer that was given up for lost is no longer mapped.
            let segment = if id.is_local() { &endpoints.home } else { &endpoints.link(from)?.segment };
            frame.payload = segment.bounce.base_of(id);
        }
        // SAFETY: the caller's promise, and a bounce buffer has passed to this process.
        let control = unsafe {
            if frame.shape.is_control { self.act_on(from, frame) } else { self.deliver(from, frame) }
        };
        if let (Some(id), Some(link)) = (frame.shape.bounce, self.sender.endpoints.link(from)) {
            link.bounce.keep(BounceBuffer { id, base: frame.payload.cast_mut(), cached: frame.shape.len });
        }
        control
    }

    /// # Safety
    /// As for [`deliver`](Self::deliver).
    unsafe fn act_on(&mut self, from: EndpointId, frame: Frame) -> Option<Control> {
        // SAFETY: a control frame's header is a `Control` of this same version.
        let control = unsafe { frame.header.cast::<Control>().read_unaligned() };
        match control {
            Control::EnterRing(_) | Control::LeaveRing | Control::WantRing => {}
            Control::Evict => self.sender.send_or_queue(from, Control::LeaveRing),
            Control::Goodbye => self.sender.endpoints.close(from),
            Control::Bulk(packet) => {
                let payload = std::ptr::slice_from_raw_parts(frame.payload, frame.shape.len);
                // SAFETY: both come from the peer's bulk transfer.
                unsafe { self.bulk.receive(from, packet, payload, self.sender, self.sink) };
                self.sender.endpoints.has_work = true;
            }
        }
        Some(control)
    }
}
