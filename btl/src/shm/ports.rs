//! The table of endpoints, and the gate in front of each.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::LargeCopy;
use super::control::Control;
use super::doorbell::Doorbell;
use super::link::Link;
use super::ring::MAX_PAYLOAD;
use super::segment::{Segment, Sender};
use crate::shared_memory::Request;
use crate::{Directory, Endpoint, EndpointState, Error, Gate, Outcome, Outward, PeerId, SharedHandle};

/// How long the first operation waits for a peer's broker. It can then leave at once, as on any other connection.
const PATIENCE: Duration = Duration::from_millis(50);

/// A peer's own module, or its attendant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortId(u32);

impl PortId {
    #[inline(always)]
    pub fn of(peer: PeerId) -> Self {
        Self(peer.0 << 1)
    }

    pub fn attendant(self) -> Self {
        Self(self.0 | 1)
    }

    #[inline(always)]
    pub fn peer(self) -> PeerId {
        PeerId(self.0 >> 1)
    }
}

pub struct Port {
    pub endpoint: Endpoint,
    pub segment: SharedHandle,
    pub link: Option<Link>,
    /// Stands in for the link while the peer's broker has yet to answer.
    request: Option<Request>,
    /// The peer's number in this process's segment, once it has sent.
    pub number: Option<u16>,
    /// The peer's process id, while the kernel may copy to and from it.
    pub pid: Option<i32>,
}

pub struct Ports {
    table: Vec<Option<Box<Port>>>,
    pub doorbell: Doorbell,
    pub directory: Arc<Directory>,
    pub me: Sender,
    /// Decides how links use their rings.
    large_copy: LargeCopy,
    /// See [`Outward::shuns_read_lines`].
    pub shuns_read_lines: bool,
    /// Control frames that found no room yet.
    notices: VecDeque<(PortId, Control)>,
    /// Ports that have a request.
    connecting: Vec<PortId>,
    /// Peers that said goodbye, and whose memory is to be let go once they have ended.
    departing: Vec<PeerId>,
    /// Peers found dead, to report once their last frames are read.
    pub lost: Vec<(PeerId, Error)>,
    /// Ports where a frame found no room. Nobody rings for room, so sleeps are short while there are any.
    full: Vec<PortId>,
    /// Ports whose ring a waiting process prepares for the next send.
    pub unprepared: Vec<PortId>,
    /// The peers from other jobs, which may end long before this one does.
    guests: Vec<PeerId>,
    /// With this many guests, the next one has those that have ended cleared away.
    room_for_guests: usize,
    /// Set whenever there may be more to do than reading frames.
    pub chores: bool,
}

impl Ports {
    pub fn new(directory: Arc<Directory>, me: Sender, large_copy: LargeCopy) -> Result<Self, Error> {
        let doorbell = Doorbell::open(&me.segment)?;
        let (table, notices, lost, full, guests, room_for_guests, chores) = Default::default();
        Ok(Self {
            table,
            doorbell,
            directory,
            me,
            large_copy,
            shuns_read_lines: Outward::shuns_read_lines(),
            notices,
            connecting: Vec::new(),
            departing: Vec::new(),
            lost,
            full,
            unprepared: Vec::new(),
            guests,
            room_for_guests,
            chores,
        })
    }

    pub fn add(&mut self, id: PortId, segment: SharedHandle) {
        let index = id.0 as usize;
        if self.table.len() <= index {
            self.table.resize_with(index + 1, || None);
        }
        if self.table[index].is_none() && id.peer().0 >= self.directory.job_size() {
            self.note_guest(id.peer());
        }
        let (endpoint, link, request, number) = Default::default();
        let port = || Box::new(Port { endpoint, segment, link, request, number, pid: segment.pid() });
        self.table[index].get_or_insert_with(port);
    }

    /// A link keeps its peer's memory alive, so a process that spawns for ever must let go of the dead.
    fn note_guest(&mut self, peer: PeerId) {
        if self.guests.len() >= self.room_for_guests {
            for guest in std::mem::take(&mut self.guests) {
                if self.check(guest) {
                    self.guests.push(guest);
                }
            }
            self.room_for_guests = 2 * self.guests.len();
        }
        self.guests.push(peer);
    }

    pub fn hear_goodbye(&mut self, id: PortId) {
        self.get(id).into_iter().for_each(|port| port.endpoint.close());
        if id.peer().0 >= self.directory.job_size() {
            self.departing.push(id.peer());
        }
    }

    /// Lets go of the peers that said goodbye and have ended since.
    pub fn check_departing(&mut self) {
        let mut departing = std::mem::take(&mut self.departing);
        departing.retain(|&peer| self.check(peer));
        self.departing = departing;
    }

    /// The port of a process that was seen to send under `number`.
    pub fn meet(&mut self, sender: Sender, number: u16) -> PortId {
        let main = PortId::of(self.directory.peer(sender.name));
        let id = if sender.is_attendant { main.attendant() } else { main };
        self.add(id, sender.segment);
        self.get(id).into_iter().for_each(|port| port.number = Some(number));
        id
    }

    #[inline(always)]
    pub fn get(&mut self, id: PortId) -> Option<&mut Port> {
        self.table.get_mut(id.0 as usize)?.as_deref_mut()
    }

    pub fn link(&mut self, id: PortId) -> Option<&mut Link> {
        self.get(id)?.link.as_mut()
    }

    pub fn state(&self, id: PortId) -> EndpointState {
        let port = self.table.get(id.0 as usize).and_then(Option::as_deref);
        port.map_or(EndpointState::Idle, |port| port.endpoint.state())
    }

    /// Sends if the endpoint is connected and its ring has room.
    #[inline(always)]
    pub fn send_at_once(
        &mut self,
        id: PortId,
        header: &[u8],
        len: usize,
        fill: impl FnOnce(*mut u8),
    ) -> bool {
        let Some(Some(port)) = self.table.get_mut(id.0 as usize) else { return false };
        let (EndpointState::Connected, Some(link)) = (port.endpoint.state(), &mut port.link) else {
            return false;
        };
        let sent = link.send_at_once(header, len, fill);
        if sent {
            link.wake(&self.doorbell);
        }
        sent
    }

    /// Passes the endpoint's gate, or says what to answer instead.
    pub fn admit(&mut self, id: PortId) -> Result<(), Outcome> {
        match self.get(id).map(|port| port.endpoint.gate()) {
            Some(Gate::Open) => Ok(()),
            Some(Gate::Connect | Gate::Wait) => {
                self.connect(id);
                Err(Outcome::Retry)
            }
            Some(Gate::Shut) | None => Err(Outcome::Failed),
        }
    }

    /// Maps the peer's segment unless that is done. False while its broker has yet to answer, and `None` if the
    /// peer is lost.
    #[inline]
    fn connect(&mut self, id: PortId) -> Option<bool> {
        let port = self.get(id)?;
        if port.link.is_some() {
            return Some(true);
        }
        if port.endpoint.state() == EndpointState::Failed {
            return None;
        }
        self.open_link(id).map_err(|cause| self.lose(id.peer(), cause)).ok()
    }

    #[cold]
    fn open_link(&mut self, id: PortId) -> Result<bool, Error> {
        let port = self.table[id.0 as usize].as_mut().expect("the caller has seen the port");
        let is_new = port.request.is_none();
        let mut request = port.request.take().unwrap_or_else(|| Request::new(port.segment));
        let mut memory = request.advance(Duration::ZERO)?;
        if memory.is_none() && is_new {
            if !Segment::is_held(&port.segment) {
                return Err(ended());
            }
            // A peer whose broker has no thread answers as it wakes.
            self.doorbell.ring(&port.segment);
            memory = request.advance(PATIENCE)?;
        }
        let Some(memory) = memory else {
            port.request = Some(request);
            self.connecting.extend(is_new.then_some(id));
            self.chores = true;
            return Ok(false);
        };
        let (segment, job_size) = (Segment::of(memory)?, self.directory.job_size());
        port.link = Some(Link::open(segment, self.me, job_size, self.large_copy, self.shuns_read_lines)?);
        port.endpoint.connected();
        Ok(true)
    }

    /// Takes the answers that brokers have given. True if there were any.
    pub fn advance_connections(&mut self) -> bool {
        let mut connecting = std::mem::take(&mut self.connecting);
        let before = connecting.len();
        connecting.retain(|&id| {
            self.get(id).is_some_and(|port| port.request.is_some()) && self.connect(id) == Some(false)
        });
        self.connecting = connecting;
        self.connecting.len() < before
    }

    pub fn is_connecting(&self) -> bool {
        !self.connecting.is_empty()
    }

    /// Runs `write` on the link, and wakes the peer if it wrote. `None` if the peer is lost.
    pub fn write(&mut self, id: PortId, write: impl FnOnce(&mut Link) -> bool) -> Option<bool> {
        if !self.connect(id)? {
            return Some(false);
        }
        let link = self.table[id.0 as usize].as_mut()?.link.as_mut()?;
        let written = write(link);
        // A full ring needs its reader awake as much as a new frame does.
        link.wake(&self.doorbell);
        if link.is_unprepared() && !self.unprepared.contains(&id) {
            self.unprepared.push(id);
        }
        if !written && !self.full.contains(&id) {
            self.full.push(id);
        }
        Some(written)
    }

    /// Spends a moment of waiting on the next send.
    #[inline(never)]
    pub fn prepare(&mut self) {
        let Some(&id) = self.unprepared.last() else { return };
        if !self.link(id).is_some_and(Link::prepare) {
            self.unprepared.pop();
        }
    }

    /// Whether a frame was refused since every port was last seen to have room.
    pub fn awaits_room(&mut self) -> bool {
        let mut full = std::mem::take(&mut self.full);
        let awaited = !full.is_empty();
        full.retain(|&id| self.link(id).is_some_and(|link| link.room_for(MAX_PAYLOAD, 1) == 0));
        self.full = full;
        awaited
    }

    #[inline]
    pub fn wake(&mut self, id: PortId) {
        match self.table.get(id.0 as usize).and_then(|port| port.as_ref()?.link.as_ref()) {
            Some(link) => link.wake(&self.doorbell),
            None => self.wake_unconnected(id),
        }
    }

    #[cold]
    fn wake_unconnected(&mut self, id: PortId) {
        // Until the segment is mapped, there is no telling whether its owner sleeps.
        if self.write(id, |_| true) == Some(false)
            && let Some(segment) = self.get(id).map(|port| port.segment)
        {
            self.doorbell.ring(&segment);
        }
    }

    /// Sends a control frame without payload, now or from a later poll.
    pub fn notify(&mut self, id: PortId, control: Control) {
        if self.try_notify(id, control) == Some(false) {
            self.notices.push_back((id, control));
            self.chores = true;
        }
    }

    /// Sends a control frame without payload if there is room. `None` if the peer is lost.
    pub fn try_notify(&mut self, id: PortId, control: Control) -> Option<bool> {
        self.write(id, |link| match control {
            Control::Left => link.leave_ring(),
            _ => link.send_control(control, std::ptr::dangling(), 0),
        })
    }

    /// Tries the waiting control frames again. True if none is left.
    pub fn flush_notices(&mut self) -> bool {
        for _ in 0..self.notices.len() {
            if let Some((id, control)) = self.notices.pop_front() {
                self.notify(id, control);
            }
        }
        self.notices.is_empty()
    }

    /// Checks that the peers with waiting control frames can still read them.
    pub fn check_notified(&mut self) {
        let peers: Vec<_> = self.notices.iter().map(|(id, _)| id.peer()).collect();
        for peer in peers {
            if self.has_ended(peer) {
                self.notices.retain(|(id, _)| id.peer() != peer);
            }
        }
    }

    pub fn has_ended(&mut self, peer: PeerId) -> bool {
        self.get(PortId::of(peer)).is_some_and(|port| {
            port.link.as_ref().is_some_and(|link| link.segment.is_closed())
                || !Segment::is_held(&port.segment)
        })
    }

    /// Whether `peer` lives. If not, a later poll deals with its loss.
    pub fn check(&mut self, peer: PeerId) -> bool {
        if self.state(PortId::of(peer)) == EndpointState::Failed {
            return false;
        }
        let has_ended = self.has_ended(peer);
        if has_ended {
            self.lose(peer, ended());
        }
        !has_ended
    }

    pub fn lose(&mut self, peer: PeerId, cause: Error) {
        if self.lost.iter().all(|(lost, _)| *lost != peer) {
            self.lost.push((peer, cause));
        }
        self.chores = true;
    }

    /// Fails a lost peer's endpoints. True if that is news to report.
    pub fn bury(&mut self, peer: PeerId) -> bool {
        let mut fail = |id| {
            self.get(id).is_some_and(|port| {
                (port.link, port.request) = (None, None);
                port.endpoint.fail()
            })
        };
        fail(PortId::of(peer).attendant());
        fail(PortId::of(peer))
    }
}

fn ended() -> Error {
    Error::new("its process has ended")
}
