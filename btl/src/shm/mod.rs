//! The `shm` module: processes of one host, through memory that they share.
//!
//! Each process receives in one segment, which its peers map. On that stand two parts: a FIFO for sends, and a bulk
//! transfer for put, get and atomic.
//!
//! | Module | Job |
//! |---|---|
//! | `segment`, `doorbell` | The layout of the memory; waking its owner |
//! | `endpoints` | Which peers are mapped, and which have ended |
//! | `fifo` | Frames in order |
//! | `bulk` | The protocol of put, get and atomic, with no I/O |
//! | `bulk_io`, `cma` | Its I/O: the FIFO, mapped memory, and copies by the kernel |
//! | `promotion` | When a buffer gets huge pages, which make those copies faster |
//! | `progress_thread` | Serves windows while the program computes |

mod bulk;
mod bulk_io;
mod cma;
mod doorbell;
mod endpoints;
mod fifo;
#[cfg(all(test, loom))]
mod models;
mod progress_thread;
mod promotion;
mod segment;
#[cfg(all(test, not(loom)))]
mod tests;

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use halyard_host::descriptor::Identity;
use halyard_host::heap::TableHolder;
use halyard_host::shared_memory::{SharedHandle, broker};
use halyard_host::tuning::Tuning;
use halyard_host::{huge_pages, sync};
use zerocopy::{FromBytes, IntoBytes};

use self::bulk::{Bulk, EndpointId, Strategy, claim};
use self::doorbell::Doorbell;
use self::endpoints::Endpoints;
use self::fifo::bounce::BOUNCE_LEN;
use self::fifo::control::Control;
use self::fifo::link::{Link, MAX_EAGER, Payload};
use self::fifo::receiver::{Dispatch, Receiver};
use self::fifo::sender::Sender;
use self::progress_thread::{ProgressThread, UNATTENDED_KEY};
use self::promotion::Traffic;
use self::segment::Segment;
use crate::{
    Access, Atomic, Btl, Capabilities, Card, Directory, EndpointState, Error, Fill, Limits, MAX_HEADER,
    Outcome, PeerId, Region, Sink, Sleep, Transfer,
};

pub(crate) const NAME: &str = "shm";
/// The bounds of a sleep that waits for room in a ring. It doubles while the wait lasts.
const NAP: (Duration, Duration) = (Duration::from_micros(100), Duration::from_millis(20));

/// How a large get is shared with a target that is polling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LargeCopy {
    /// One copy or two, whichever is found to be faster.
    #[default]
    Measured,
    /// Copy-in/copy-out: the target copies into a ring while the origin copies out.
    Ring,
    /// A cooperative copy: each moves half by cross-memory attach (CMA).
    Kernel,
    /// The origin moves all of it by CMA.
    Pull,
}

/// The choices of the `shm` module.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ShmConfig {
    /// How large gets are shared, unless the host is oversubscribed.
    pub large_copy: LargeCopy,
    /// The host has more ranks than cores. A peer is then seldom running, so an origin copies alone.
    pub oversubscribed: bool,
    /// A process whose descendants are the job's ranks here. Under Yama only they may copy to and from this one.
    pub ancestor: Option<u32>,
    /// Busy buffers of this process are not to be given huge pages.
    pub keeps_small_pages: bool,
}

/// The module called `shm`.
pub struct Shm {
    receiver: Receiver,
    sender: Sender,
    bulk: Bulk,
    /// `None` in the progress thread's own module.
    progress_thread: Option<ProgressThread>,
    has_had_region: bool,
    nap: Duration,
}

impl Shm {
    /// Opens the module for the process that owns `directory`.
    pub fn new(directory: Arc<Directory>, config: ShmConfig) -> Result<Self, Error> {
        Self::with_tuning(directory, config, Tuning::current())
    }

    fn with_tuning(directory: Arc<Directory>, config: ShmConfig, tuning: Tuning) -> Result<Self, Error> {
        sync::join_fences();
        config.ancestor.into_iter().for_each(cma::allow);
        let (strategy, own_tuning) = match config.large_copy {
            _ if config.oversubscribed => (Some(Strategy::OriginAlone), tuning.oversubscribed()),
            LargeCopy::Measured => (None, tuning),
            LargeCopy::Ring => (Some(Strategy::CopyInOut), tuning),
            LargeCopy::Kernel => (Some(Strategy::Cooperative), tuning),
            LargeCopy::Pull => (Some(Strategy::OriginAlone), tuning),
        };
        // The progress thread shares a core with its process. Its module opens now, since by the first window a limit
        // or a sandbox may deny it a segment or a doorbell.
        let second = Endpoints::new(directory.clone(), tuning.oversubscribed(), None)?;
        let (segment, socket) = (second.home.handle(), Identity::of(&second.doorbell.socket));
        let mut shm = Self::open(Endpoints::new(directory, own_tuning, Some(segment))?, strategy);
        shm.progress_thread =
            Some(ProgressThread::new(Box::new(Self::open(second, strategy)), segment, socket));
        shm.sender.traffic =
            (!config.keeps_small_pages && huge_pages::are_available()).then(Traffic::default);
        Ok(shm)
    }

    fn open(endpoints: Endpoints, strategy: Option<Strategy>) -> Self {
        // SAFETY: the module keeps both together, and never replaces either.
        let (receiver, sender) = (unsafe { Receiver::new(&endpoints.home) }, Sender::new(endpoints));
        Self {
            receiver,
            sender,
            bulk: Bulk::new(strategy),
            progress_thread: None,
            has_had_region: false,
            nap: NAP.0,
        }
    }

    /// Where this process's heap may list the memory that peers are to map.
    #[doc(hidden)]
    pub fn arena_table(&self) -> TableHolder {
        Arc::<Segment>::downgrade(&self.sender.endpoints.home)
    }

    /// The link to `peer` if its endpoint is connected, and the doorbell to wake it with.
    #[inline(always)]
    pub(crate) fn connected(&mut self, peer: PeerId) -> Option<(&mut Link, &Doorbell)> {
        self.sender.endpoints.connected(EndpointId::of(peer))
    }

    #[inline(always)]
    pub(crate) fn poll_into(&mut self, sink: &mut impl Sink) -> bool {
        let moved =
            self.receiver.poll(&mut Dispatch { sender: &mut self.sender, bulk: &mut self.bulk, sink });
        if !moved {
            self.sender.prefetch();
        }
        moved | (self.sender.endpoints.has_work && self.advance(sink))
    }

    /// All that a poll does beside reading frames.
    #[inline(never)]
    fn advance(&mut self, sink: &mut impl Sink) -> bool {
        let Self { receiver, sender, bulk, .. } = self;
        let mut moved = sender.endpoints.is_connecting() && sender.endpoints.advance_connections();
        sender.retry_queued();
        moved |= bulk.advance(sender, sink);
        while let Some((peer, cause)) = sender.endpoints.lost.last().cloned() {
            receiver.drain(peer, &mut Dispatch { sender, bulk, sink });
            bulk.abandon(peer, &cause, sink);
            if sender.endpoints.fail(peer) {
                sink.failed(peer, cause);
            }
            moved = true;
        }
        sender.endpoints.has_work =
            sender.endpoints.is_connecting() || sender.has_queued() || !bulk.is_idle();
        moved
    }

    pub(crate) fn wake(&mut self, peer: PeerId) {
        self.sender.endpoints.wake(EndpointId::of(peer));
    }

    /// Unmaps the peers of other jobs that have ended, and answers queries to the broker. A few times a second is enough.
    pub(crate) fn review(&mut self) {
        self.sender.endpoints.check_departing();
        broker::serve();
    }

    /// Starts one of the user's operations, if it passes the endpoint's gate.
    fn start(
        &mut self,
        peer: PeerId,
        start: impl FnOnce(&mut Bulk, EndpointId, &mut Sender) -> Outcome,
    ) -> Outcome {
        let to = EndpointId::of(peer);
        let refusal = self.sender.endpoints.admit(to).err();
        let outcome = refusal.unwrap_or_else(|| start(&mut self.bulk, to, &mut self.sender));
        self.sender.endpoints.has_work |= outcome == Outcome::Posted;
        outcome
    }
}

impl Btl for Shm {
    fn name(&self) -> &'static str {
        NAME
    }

    fn limits(&self) -> Limits {
        Limits {
            max_inline: MAX_HEADER,
            max_send: BOUNCE_LEN,
            max_eager: MAX_EAGER,
            max_rdma: claim::LONGEST_GET as usize,
            capabilities: (Capabilities::all() - Capabilities::NEEDS_REGISTRATION)
                | Capabilities::SHARED_MEMORY,
        }
    }

    fn address(&self) -> Vec<u8> {
        self.sender.endpoints.home.handle().as_bytes().to_vec()
    }

    fn add_peer(&mut self, peer: PeerId, card: &Card) -> bool {
        let segment = card.address(NAME).and_then(|bytes| SharedHandle::read_from_bytes(bytes).ok());
        let segment = segment.filter(|_| card.host == self.sender.endpoints.directory.host());
        segment.map(|segment| self.sender.endpoints.add(EndpointId::of(peer), segment)).is_some()
    }

    fn state(&self, peer: PeerId) -> EndpointState {
        self.sender.endpoints.state(EndpointId::of(peer))
    }

    fn check(&mut self, peer: PeerId) {
        self.sender.endpoints.check(peer);
    }

    fn close(&mut self, peer: PeerId) {
        let (id, endpoints) = (EndpointId::of(peer), &mut self.sender.endpoints);
        // The ranks of a job leave together, and their brokers may have stopped.
        let is_out_of_reach = peer.0 < endpoints.directory.job_size()
            && endpoints.get(id).is_some_and(|entry| entry.link.is_none() && entry.segment.needs_broker());
        if !is_out_of_reach && !matches!(endpoints.state(id), EndpointState::Closing | EndpointState::Failed)
        {
            self.sender.send_or_queue(id, Control::Goodbye);
        }
        self.sender.endpoints.close(id);
    }

    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        self.start(peer, |_, to, fifo| {
            fifo.write(to, |link| link.send(header, Payload::written_by(fill, len)))
        })
    }

    unsafe fn send_from(&mut self, peer: PeerId, header: &[u8], payload: *const u8, len: usize) -> Outcome {
        // SAFETY: the caller's promise.
        let payload = unsafe { Payload::at(payload, len) };
        self.start(peer, |_, to, fifo| fifo.write(to, |link| link.send(header, payload)))
    }

    unsafe fn register(&mut self, _base: *mut u8, _len: usize, access: Access) -> Result<Region, Error> {
        let Some(thread) = self.progress_thread.as_ref().filter(|_| access.contains(Access::UNATTENDED))
        else {
            return Ok(Region::default());
        };
        // The thread's stack would lie right below the window's buffer. The C library keeps it for later threads.
        match self.sender.traffic.is_some() && !std::mem::replace(&mut self.has_had_region, true) {
            true => huge_pages::apart(|| thread.add_region()),
            false => thread.add_region(),
        }?;
        Ok(Region { key: UNATTENDED_KEY, ..Region::default() })
    }

    fn deregister(&mut self, region: Region) {
        if let Some(thread) = self.progress_thread.as_ref().filter(|_| region.key == UNATTENDED_KEY) {
            thread.remove_region(&self.sender.endpoints.doorbell);
        }
    }

    unsafe fn put(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller's promise.
        self.start(peer, |bulk, target, io| unsafe { bulk.put(target, transfer, io) })
    }

    unsafe fn get(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller's promise.
        self.start(peer, |bulk, target, io| unsafe { bulk.origin.get(target, transfer, io) })
    }

    unsafe fn atomic(&mut self, peer: PeerId, atomic: Atomic) -> Outcome {
        // SAFETY: the caller's promise.
        self.start(peer, |bulk, target, io| unsafe { bulk.origin.atomic(target, atomic, io) })
    }

    fn flush(&mut self) -> bool {
        self.sender.flush()
    }

    fn poll(&mut self, mut sink: &mut dyn Sink) -> bool {
        self.poll_into(&mut sink)
    }

    fn arm(&mut self) -> Sleep {
        let Self { sender, bulk, .. } = self;
        let is_wake_up_certain = sender.endpoints.home.sleep.raise();
        bulk.origin.reclaim(sender);
        sender.endpoints.check_departing();
        let is_refused = sender.awaits_room() || sender.endpoints.is_connecting();
        self.nap = if is_refused { (self.nap * 2).min(NAP.1) } else { NAP.0 };
        let has_unsent = sender.has_queued() || bulk.is_sending();
        let limit = match () {
            () if bulk.origin.can_claim() => Some(Duration::ZERO),
            () if is_refused || has_unsent || !sender.endpoints.lost.is_empty() => Some(self.nap),
            () => (!is_wake_up_certain).then_some(NAP.1),
        };
        Sleep { descriptor: Some(sender.endpoints.doorbell.socket.as_raw_fd()), limit }
    }

    fn disarm(&mut self) {
        self.sender.endpoints.home.sleep.lower();
        self.sender.endpoints.doorbell.silence();
        broker::serve();
    }
}

impl Drop for Shm {
    fn drop(&mut self) {
        self.sender.endpoints.home.close();
        if let Some(thread) = self.progress_thread.take() {
            thread.stop(&self.sender.endpoints.doorbell);
        }
    }
}
