//! The table of endpoints: mapping each peer's segment, and letting it go when the peer has ended.

use std::sync::Arc;
use std::time::Duration;

use halyard_host::shared_memory::{Request, SharedHandle};
use halyard_host::tuning::Tuning;

use super::bulk::EndpointId;
use super::doorbell::Doorbell;
use super::fifo::link::Link;
use super::segment::{Segment, SenderInfo};
use crate::{Directory, Endpoint, EndpointState, Error, Gate, Outcome, PeerId};

/// How long the first operation waits for a peer's broker. It can then leave at once, as on any other connection.
const BROKER_WAIT: Duration = Duration::from_millis(50);

pub struct Entry {
    endpoint: Endpoint,
    pub segment: SharedHandle,
    pub link: Option<Link>,
    /// The attempt to map the segment, while the peer's broker has yet to answer.
    request: Option<Request>,
    /// The peer's process id, while CMA works with it.
    pub pid: Option<i32>,
}

pub struct Endpoints {
    table: Vec<Option<Box<Entry>>>,
    /// The segment in which this process receives.
    pub home: Arc<Segment>,
    pub doorbell: Doorbell,
    pub directory: Arc<Directory>,
    pub me: SenderInfo,
    pub tuning: Tuning,
    /// The entries that have a request.
    connecting: Vec<EndpointId>,
    /// Peers found dead, to report once their last frames are read.
    pub lost: Vec<(PeerId, Error)>,
    /// The peers from other jobs. A link keeps its peer's memory alive, so those that have ended must be let go.
    guests: Vec<PeerId>,
    /// Set whenever a poll may have more to do than read frames.
    pub has_work: bool,
}

impl Endpoints {
    /// Only the progress thread's own module has no segment of such a `thread`.
    pub fn new(
        directory: Arc<Directory>,
        tuning: Tuning,
        thread: Option<SharedHandle>,
    ) -> Result<Self, Error> {
        let (home, is_progress_thread) =
            (Arc::new(Segment::create(thread.unwrap_or_default())?), thread.is_none());
        let me = SenderInfo { segment: home.handle(), name: directory.me(), is_progress_thread };
        let doorbell = Doorbell::open(&me.segment)?;
        let (table, connecting, lost, guests, has_work) = Default::default();
        Ok(Self { table, home, doorbell, directory, me, tuning, connecting, lost, guests, has_work })
    }

    pub fn add(&mut self, id: EndpointId, segment: SharedHandle) {
        if self.get(id).is_some() {
            return;
        }
        if id.peer().0 >= self.directory.job_size() {
            // All are checked each time that their number has doubled.
            if self.guests.len() == self.guests.capacity() {
                self.check_guests(|_| true);
                self.guests.shrink_to_fit();
                self.guests.reserve_exact(self.guests.len());
            }
            self.guests.push(id.peer());
        }
        self.table.resize_with(self.table.len().max(id.index() + 1), || None);
        let (endpoint, link, request) = Default::default();
        self.table[id.index()] =
            Some(Box::new(Entry { endpoint, segment, link, request, pid: segment.pid() }));
    }

    /// Adds a process that was seen to send.
    pub fn add_sender(&mut self, sender: SenderInfo) -> EndpointId {
        let main = EndpointId::of(self.directory.peer(sender.name));
        let id = if sender.is_progress_thread { main.progress_thread() } else { main };
        self.add(id, sender.segment);
        id
    }

    #[inline]
    pub fn get(&mut self, id: EndpointId) -> Option<&mut Entry> {
        self.table.get_mut(id.index())?.as_deref_mut()
    }

    pub fn link(&mut self, id: EndpointId) -> Option<&mut Link> {
        self.get(id)?.link.as_mut()
    }

    /// The link of a connected endpoint, and the doorbell to wake its peer with.
    #[inline(always)]
    pub fn connected(&mut self, id: EndpointId) -> Option<(&mut Link, &Doorbell)> {
        let entry = self.table.get_mut(id.index())?.as_deref_mut()?;
        (entry.endpoint.state() == EndpointState::Connected).then_some((entry.link.as_mut()?, &self.doorbell))
    }

    pub fn state(&self, id: EndpointId) -> EndpointState {
        let entry = self.table.get(id.index()).and_then(Option::as_deref);
        entry.map_or(EndpointState::Idle, |entry| entry.endpoint.state())
    }

    /// Passes a user's operation through the endpoint's gate, or says what to answer instead.
    pub fn admit(&mut self, id: EndpointId) -> Result<(), Outcome> {
        let refusal = match self.get(id).map(|entry| entry.endpoint.gate()) {
            Some(Gate::Open) => return Ok(()),
            Some(Gate::Connect | Gate::Wait) => {
                _ = self.connect(id);
                Outcome::Retry
            }
            Some(Gate::Shut) | None => Outcome::Failed,
        };
        // If the attempt has ended already, no peer will end a sleep that waits for it.
        if self.state(id) != EndpointState::Connecting && self.home.sleep.claim() {
            self.doorbell.ring(&self.home.handle());
        }
        Err(refusal)
    }

    /// Maps the peer's segment unless that is done. Retry means that its broker has yet to answer.
    #[inline]
    pub fn connect(&mut self, id: EndpointId) -> Result<(&mut Link, &Doorbell), Outcome> {
        let entry = self.get(id).filter(|entry| entry.endpoint.state() != EndpointState::Failed);
        if entry.ok_or(Outcome::Failed)?.link.is_none()
            && let Err(cause) = self.open_link(id)
        {
            self.lose(id.peer(), cause);
            return Err(Outcome::Failed);
        }
        let link = self.table[id.index()].as_mut().and_then(|entry| entry.link.as_mut());
        Ok((link.ok_or(Outcome::Retry)?, &self.doorbell))
    }

    #[cold]
    fn open_link(&mut self, id: EndpointId) -> Result<(), Error> {
        let entry = self.table[id.index()].as_mut().expect("the caller has seen the entry");
        let is_new = entry.request.is_none();
        let mut request = entry.request.take().unwrap_or_else(|| Request::new(entry.segment));
        let mut memory = request.advance(Duration::ZERO)?;
        if memory.is_none() && is_new {
            if !Segment::is_held(&entry.segment) {
                return Err(ended());
            }
            // A peer whose broker has no thread answers as it wakes.
            self.doorbell.ring(&entry.segment);
            memory = request.advance(BROKER_WAIT)?;
        }
        if let Some(memory) = memory {
            entry.link =
                Some(Link::open(Segment::of(memory)?, self.me, self.directory.job_size(), self.tuning)?);
            entry.endpoint.connected();
        } else {
            entry.request = Some(request);
            self.connecting.extend(is_new.then_some(id));
            self.has_work = true;
        }
        Ok(())
    }

    /// Takes the answers that brokers have given. True if there were any.
    pub fn advance_connections(&mut self) -> bool {
        let mut connecting = std::mem::take(&mut self.connecting);
        let before = connecting.len();
        connecting.retain(|&id| {
            self.get(id).is_some_and(|entry| entry.request.is_some())
                && matches!(self.connect(id), Err(Outcome::Retry))
        });
        self.connecting = connecting;
        self.connecting.len() < before
    }

    pub fn is_connecting(&self) -> bool {
        !self.connecting.is_empty()
    }

    /// Wakes a peer if it sleeps.
    pub fn wake(&mut self, id: EndpointId) {
        match self.connect(id) {
            Ok((link, doorbell)) => link.wake(doorbell),
            // Until the segment is mapped, there is no telling whether its owner sleeps.
            Err(Outcome::Retry) => {
                self.table[id.index()].iter().for_each(|entry| self.doorbell.ring(&entry.segment))
            }
            Err(_) => {}
        }
    }

    pub fn close(&mut self, id: EndpointId) {
        self.get(id).into_iter().for_each(|entry| entry.endpoint.close());
    }

    /// Lets go of the guests that said goodbye and have ended since.
    pub fn check_departing(&mut self) {
        self.check_guests(|state| state == EndpointState::Closing);
    }

    fn check_guests(&mut self, is_due: impl Fn(EndpointState) -> bool) {
        let mut guests = std::mem::take(&mut self.guests);
        guests.retain(|&guest| !is_due(self.state(EndpointId::of(guest))) || self.check(guest));
        self.guests = guests;
    }

    pub fn has_ended(&mut self, peer: PeerId) -> bool {
        self.get(EndpointId::of(peer)).is_some_and(|entry| {
            entry.link.as_ref().is_some_and(|link| link.segment.is_closed())
                || !Segment::is_held(&entry.segment)
        })
    }

    /// Whether `peer` lives. If not, a later poll deals with its loss.
    pub fn check(&mut self, peer: PeerId) -> bool {
        if self.state(EndpointId::of(peer)) == EndpointState::Failed {
            return false;
        }
        let has_ended = self.has_ended(peer);
        if has_ended {
            self.lose(peer, ended());
        }
        !has_ended
    }

    fn lose(&mut self, peer: PeerId, cause: Error) {
        if self.lost.iter().all(|(lost, _)| *lost != peer) {
            self.lost.push((peer, cause));
        }
        self.has_work = true;
    }

    /// Fails a lost peer's endpoints, and unmaps its memory. True if that is news to report.
    pub fn fail(&mut self, peer: PeerId) -> bool {
        self.lost.retain(|(lost, _)| *lost != peer);
        let mut fail = |id| {
            self.get(id).is_some_and(|entry| {
                (entry.link, entry.request) = (None, None);
                entry.endpoint.fail()
            })
        };
        fail(EndpointId::of(peer).progress_thread());
        fail(EndpointId::of(peer))
    }
}

fn ended() -> Error {
    Error::new("its process has ended")
}
