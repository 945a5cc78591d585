//! Reads the rings and the shared FIFO, and keeps each sender's order as it moves between them.

use super::bounce::{BounceBuffer, BounceId};
use super::control::Control;
use super::ring::{Consumer, Cursor, Frame};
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
    pub fn poll(&mut self, sender: &mut Sender, bulk: &mut Bulk, sink: &mut impl Sink) -> bool {
        let mut moved = self.shared_fifo.peek().is_some();
        if moved {
            self.read_shared_fifo(sender, bulk, sink);
        }
        for _ in 0..self.rings.len() {
            self.last_polled = if self.last_polled + 1 < self.rings.len() { self.last_polled + 1 } else { 0 };
            let Some(ring) = self.rings.get(self.last_polled) else { break };
            if ring.consumer.peek().is_some() {
                moved = true;
                if self.read_ring(self.last_polled, true, sender, bulk, sink) {
                    break;
                }
            }
        }
        moved
    }

    /// Reads all that a lost `peer` has left, and takes its rings and numbers back.
    pub fn drain(&mut self, peer: PeerId, sender: &mut Sender, bulk: &mut Bulk, sink: &mut impl Sink) {
        // A peer that lives, and is only out of reach, may still write.
        let has_ended = sender.endpoints.has_ended(peer);
        self.read_shared_fifo(sender, bulk, sink);
        for from in [EndpointId::of(peer), EndpointId::of(peer).progress_thread()] {
            if let Some(ring) = self.ring_of(from) {
                self.read_ring(ring, false, sender, bulk, sink);
            }
            if let Some(ring) = self.ring_of(from).filter(|_| has_ended) {
                self.close_ring(ring, &sender.endpoints.home);
            }
            if let Some(number) = self.senders.iter().position(|&known| has_ended && known == Some(from)) {
                self.senders[number] = None;
                sender.endpoints.home.dismiss(number as u16);
            }
        }
    }

    /// True if it stopped early for a satisfied sink.
    #[inline(always)]
    fn read_ring(
        &mut self,
        ring: usize,
        may_stop: bool,
        sender: &mut Sender,
        bulk: &mut Bulk,
        sink: &mut impl Sink,
    ) -> bool {
        let OwnRing { ref mut consumer, from, .. } = self.rings[ring];
        let mut control_frames = 0;
        for _ in 0..Consumer::ROUND {
            let Some(shape) = consumer.peek() else { break };
            // In an exchange, bursts of reading and writing alternate, so that bounce buffers keep coming back.
            if shape.is_control && may_stop && bulk.is_serving() {
                control_frames += 1;
                if control_frames > BURST {
                    break;
                }
            }
            // SAFETY: the shape is the one just seen, and each frame is used before it is released.
            unsafe {
                if let Some(id) = shape.bounce {
                    consumer.pop(shape, |frame| read_bounced(from, frame, id, sender, bulk, sink));
                } else if !shape.is_control {
                    consumer.pop(
                        shape,
                        #[inline(always)]
                        |frame| deliver(from, frame, sink),
                    );
                } else if let Control::LeaveRing =
                    consumer.pop(shape, |frame| handle(from, frame, sender, bulk, sink))
                {
                    self.close_ring(ring, &sender.endpoints.home);
                    break;
                } else {
                    continue;
                }
            }
            if may_stop && sink.is_satisfied() {
                return true;
            }
        }
        false
    }

    #[inline(never)]
    fn read_shared_fifo(&mut self, sender: &mut Sender, bulk: &mut Bulk, sink: &mut impl Sink) {
        for _ in 0..Consumer::ROUND {
            let Some(shape) = self.shared_fifo.peek() else { break };
            let number = usize::from(shape.sender);
            if self.senders.len() <= number {
                self.senders.resize(number + 1, None);
            }
            let from = *self.senders[number].get_or_insert_with(|| {
                // SAFETY: the number was seen in a frame.
                sender.endpoints.add_sender(unsafe { sender.endpoints.home.sender(shape.sender) })
            });
            // A sender that is back in the shared FIFO has left its ring, whose frames are older.
            if let Some(ring) = self.ring_of(from) {
                self.read_ring(ring, false, sender, bulk, sink);
            }
            // SAFETY: the shape is the one just seen, and each frame is used before it is released.
            unsafe {
                if !shape.is_control {
                    self.shared_fifo.pop(shape, |frame| deliver(from, frame, sink));
                    continue;
                }
                match self.shared_fifo.pop(shape, |frame| handle(from, frame, sender, bulk, sink)) {
                    Control::EnterRing(index) => self.open_ring(from, index.into(), &sender.endpoints.home),
                    Control::WantRing => self.evict_a_quiet_sender(sender),
                    _ => {}
                }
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

/// Hands a user's frame to the sink.
///
/// # Safety
/// The frame must not have been released.
#[inline(always)]
unsafe fn deliver(from: EndpointId, frame: Frame, sink: &mut impl Sink) {
    // SAFETY: the sender leaves these bytes alone until the frame is released. It may have copied them from memory
    // that was never initialised, but the compiler must assume that the empty assembly gives each a value.
    let (header, payload) = unsafe {
        std::arch::asm!("/* {} {} */", in(reg) frame.header, in(reg) frame.payload, options(nostack, preserves_flags));
        let slice = std::slice::from_raw_parts;
        (slice(frame.header, frame.shape.header_len), slice(frame.payload, frame.shape.len))
    };
    sink.received(from.peer(), header, payload);
}

/// Reads a frame whose payload is in a bounce buffer, and keeps that for the way back.
///
/// # Safety
/// As for [`deliver`].
#[inline(never)]
unsafe fn read_bounced(
    from: EndpointId,
    frame: Frame,
    id: BounceId,
    sender: &mut Sender,
    bulk: &mut Bulk,
    sink: &mut impl Sink,
) {
    let endpoints = &mut sender.endpoints;
    let segment =
        if id.is_local() { Some(&endpoints.home) } else { endpoints.link(from).map(|link| &link.segment) };
    // Only a peer that was given up for lost is no longer mapped.
    let Some(base) = segment.map(|segment| segment.bounce.base_of(id)) else { return };
    let frame = Frame { payload: base, ..frame };
    // SAFETY: the caller's promise, and the buffer has passed to this process.
    unsafe {
        if frame.shape.is_control {
            _ = handle(from, frame, sender, bulk, sink)
        } else {
            deliver(from, frame, sink)
        }
    }
    if let Some(link) = sender.endpoints.link(from) {
        link.bounce.keep(BounceBuffer { id, base, cached: frame.shape.len });
    }
}

/// Acts on a control frame, unless it concerns the table of rings, and returns it.
///
/// # Safety
/// As for [`deliver`].
#[inline(never)]
unsafe fn handle(
    from: EndpointId,
    frame: Frame,
    sender: &mut Sender,
    bulk: &mut Bulk,
    sink: &mut dyn Sink,
) -> Control {
    // SAFETY: a control frame's header is a `Control` of this same version.
    let control = unsafe { frame.header.cast::<Control>().read_unaligned() };
    match control {
        Control::EnterRing(_) | Control::LeaveRing | Control::WantRing => {}
        Control::Evict => sender.send_or_queue(from, Control::LeaveRing),
        Control::Goodbye => sender.endpoints.close(from),
        Control::Bulk(packet) => {
            // SAFETY: the packet and its payload come from the peer's bulk transfer.
            unsafe { bulk.receive(from, packet, frame.payload, frame.shape.len, sender, sink) };
            sender.endpoints.has_work = true;
        }
    }
    control
}
