//! The receiving side: reads the rings and the inbox, keeping each sender's order as it moves between them.

use super::control::Control;
use super::ports::{PortId, Ports};
use super::ring::{Consumer, Cursor, Frame};
use super::segment::{RingRef, Segment};
use super::service::{BURST, Service};
use super::trays::{Held, Tray};
use crate::{PeerId, Sink};

/// A ring that a sender has to itself.
struct Lane {
    ring: RingRef,
    consumer: Consumer,
    port: PortId,
    index: usize,
    /// The position when rings were last found scarce. A lane that has not moved since is quiet.
    last_seen: Option<Cursor>,
}

pub struct Intake {
    lanes: Vec<Lane>,
    inbox: Consumer,
    /// The port of each sender number seen in the inbox.
    senders: Vec<Option<PortId>>,
    /// Where the next poll starts, so that a busy lane does not starve the others.
    turn: usize,
    pub home: Segment,
}

impl Intake {
    pub fn new(home: Segment) -> Self {
        Self { lanes: Vec::new(), inbox: Consumer::default(), senders: Vec::new(), turn: 0, home }
    }

    /// Reads what has arrived, or less if the sink has what it waited for.
    #[inline(always)]
    pub fn poll(&mut self, ports: &mut Ports, service: &mut Service, sink: &mut impl Sink) -> bool {
        let mut moved = self.inbox.peek(self.home.inbox.ring()).is_some();
        if moved {
            self.read_inbox(ports, service, sink);
        }
        for _ in 0..self.lanes.len() {
            self.turn = if self.turn + 1 < self.lanes.len() { self.turn + 1 } else { 0 };
            let Some(lane) = self.lanes.get(self.turn) else { break };
            if lane.consumer.peek(&lane.ring).is_some() {
                moved = true;
                if self.read_lane(self.turn, true, ports, service, sink) {
                    break;
                }
            }
        }
        moved
    }

    /// Reads all that a dead `peer` left, and takes its rings and numbers back.
    pub fn exhaust(&mut self, peer: PeerId, ports: &mut Ports, service: &mut Service, sink: &mut impl Sink) {
        // A peer that lives, and is only out of reach, may still write.
        let has_ended = ports.has_ended(peer);
        self.read_inbox(ports, service, sink);
        for port in [PortId::of(peer), PortId::of(peer).attendant()] {
            if let Some(lane) = self.lane_of(port) {
                self.read_lane(lane, false, ports, service, sink);
            }
            if let Some(lane) = self.lane_of(port).filter(|_| has_ended) {
                self.retire(lane);
            }
            if let Some(number) = ports.get(port).and_then(|port| port.number.take_if(|_| has_ended)) {
                self.senders[usize::from(number)] = None;
                self.home.dismiss(number);
            }
        }
    }

    /// True if it stopped early for a satisfied sink.
    #[inline(always)]
    fn read_lane(
        &mut self,
        lane: usize,
        may_stop: bool,
        ports: &mut Ports,
        service: &mut Service,
        sink: &mut impl Sink,
    ) -> bool {
        let Lane { ring, consumer, port, .. } = &mut self.lanes[lane];
        let (ring, port) = (*ring, *port);
        let mut control_frames = 0;
        for _ in 0..Consumer::ROUND {
            let Some(shape) = consumer.peek(&ring) else { break };
            // In an exchange, reading and writing take equal turns, so that the trays go round.
            if shape.control && may_stop && service.is_helping() {
                control_frames += 1;
                if control_frames > BURST {
                    break;
                }
            }
            if let Some(tray) = shape.tray {
                let home = &self.home;
                consumer.pop(&ring, shape, |frame| unload(port, frame, tray, home, ports, service, sink));
                if may_stop && sink.is_satisfied() {
                    return true;
                }
            } else if !shape.control {
                consumer.pop(
                    &ring,
                    shape,
                    #[inline(always)]
                    |frame| deliver(port, frame, sink),
                );
                if may_stop && sink.is_satisfied() {
                    return true;
                }
            } else if let Control::Left =
                consumer.pop(&ring, shape, |frame| obey(port, frame, ports, service, sink))
            {
                self.retire(lane);
                break;
            }
        }
        false
    }

    #[inline(never)]
    fn read_inbox(&mut self, ports: &mut Ports, service: &mut Service, sink: &mut impl Sink) {
        for _ in 0..Consumer::ROUND {
            let Some(shape) = self.inbox.peek(self.home.inbox.ring()) else { break };
            let port = self.port_of(shape.sender, ports);
            // A sender that is back in the inbox has left its ring, whose frames are older.
            if let Some(lane) = self.lane_of(port) {
                self.read_lane(lane, false, ports, service, sink);
            }
            let ring = self.home.inbox.ring();
            if !shape.control {
                self.inbox.pop(ring, shape, |frame| deliver(port, frame, sink));
                continue;
            }
            match self.inbox.pop(ring, shape, |frame| obey(port, frame, ports, service, sink)) {
                Control::Moved { ring } => self.open_lane(port, ring.into()),
                Control::WantRing => self.evict_a_quiet_lane(ports),
                _ => {}
            }
        }
    }

    fn port_of(&mut self, sender: u16, ports: &mut Ports) -> PortId {
        let number = usize::from(sender);
        if self.senders.len() <= number {
            self.senders.resize(number + 1, None);
        }
        *self.senders[number].get_or_insert_with(|| ports.meet(self.home.sender(sender), sender))
    }

    fn lane_of(&self, port: PortId) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.port == port)
    }

    fn open_lane(&mut self, port: PortId, index: usize) {
        // SAFETY: `self` owns the segment.
        let ring = unsafe { RingRef::new(self.home.ring(index)) };
        self.lanes.push(Lane { ring, consumer: Consumer::resume(&ring), port, index, last_seen: None });
    }

    #[cold]
    fn retire(&mut self, lane: usize) {
        let mut lane = self.lanes.swap_remove(lane);
        lane.consumer.tell(&lane.ring);
        self.home.free_ring(lane.index);
    }

    fn evict_a_quiet_lane(&mut self, ports: &mut Ports) {
        match self.lanes.iter_mut().find(|lane| lane.last_seen == Some(lane.consumer.next)) {
            Some(quiet) => {
                quiet.last_seen = None;
                ports.notify(quiet.port, Control::Evict);
            }
            None => self.lanes.iter_mut().for_each(|lane| lane.last_seen = Some(lane.consumer.next)),
        }
    }
}

#[inline(always)]
fn deliver(port: PortId, frame: Frame, sink: &mut impl Sink) {
    // SAFETY: the sender published these bytes, and leaves them alone until the frame is popped.
    let (header, payload) = unsafe {
        let slice = std::slice::from_raw_parts;
        (slice(frame.header, frame.shape.header_len), slice(frame.payload, frame.shape.len))
    };
    sink.received(port.peer(), header, payload);
}

/// Handles a frame whose payload is on `tray`, and keeps that for the way back.
#[inline(never)]
fn unload(
    port: PortId,
    frame: Frame,
    tray: Tray,
    home: &Segment,
    ports: &mut Ports,
    service: &mut Service,
    sink: &mut impl Sink,
) {
    let segment = if tray.is_at_home() { Some(home) } else { ports.link(port).map(|link| &link.segment) };
    // Only a peer that was given up for lost is no longer mapped.
    let Some(room) = segment.map(|segment| segment.trays.room(tray)) else { return };
    let frame = Frame { payload: room, ..frame };
    if frame.shape.control {
        obey(port, frame, ports, service, sink);
    } else {
        deliver(port, frame, sink);
    }
    if let Some(link) = ports.link(port) {
        link.trays.keep(Held { tray, room, owned: frame.shape.len });
    }
}

/// Acts on a control frame, and returns it for those that concern the lanes.
#[inline(never)]
fn obey(
    port: PortId,
    frame: Frame,
    ports: &mut Ports,
    service: &mut Service,
    sink: &mut dyn Sink,
) -> Control {
    // SAFETY: a control frame's header is a `Control` of this same version.
    let control = unsafe { frame.header.cast::<Control>().read_unaligned() };
    match control {
        Control::Moved { .. } | Control::Left | Control::WantRing => {}
        Control::Evict => ports.notify(port, Control::Left),
        Control::Goodbye => ports.hear_goodbye(port),
        _ => service.handle(port, control, frame, ports, sink),
    }
    control
}
