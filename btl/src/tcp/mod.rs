//! The module for any network: one TCP connection to each peer, made when it is first needed.
//!
//! | Module | Job |
//! |---|---|
//! | `interfaces` | Which addresses to listen on and to dial |
//! | `handshake`, `frame` | The two wire formats, free of I/O |
//! | `socket` | System calls, and telling a dead peer from a busy one |
//! | `dialer`, `reception` | The calling and the answering end of a handshake |
//! | `link`, `outbox` | Reading from and writing to one connection |
//! | `regions` | The memory that peers may touch |
//! | `burst` | Which sends wait for their successors |
//! | `engine` | All of the above for all peers, behind one lock |
//! | `progress_thread` | The thread that stands in while the owner computes |

mod burst;
mod dialer;
mod engine;
mod frame;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
mod handshake;
mod interfaces;
mod link;
mod outbox;
mod progress_thread;
mod reception;
mod regions;
mod socket;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::engine::Engine;
use self::frame::{MAX_DATA, MAX_PAYLOAD};
use self::progress_thread::ProgressThread;
use crate::{
    Access, Atomic, Btl, Capabilities, Card, Directory, EndpointState, Error, Fill, Limits, MAX_HEADER,
    Outcome, PeerId, Region, Sink, Sleep, Transfer,
};

/// Up to here, the receiver's copy of an eager message costs less than the three frames of a rendezvous.
const MAX_EAGER: usize = 3 * MAX_PAYLOAD;

/// The settings of a [`Tcp`] module.
#[derive(Clone, Debug)]
pub struct TcpConfig {
    /// The interfaces to listen on, as names (`eth0`), subnets (`10.1.0.0/16`) or addresses. Empty means all.
    pub interfaces: Vec<String>,
    /// A peer whose kernel answers nothing for this long is lost. It is kept between 2 s and an hour.
    pub timeout: Duration,
}

impl Default for TcpConfig {
    fn default() -> Self {
        Self { interfaces: Vec::new(), timeout: Duration::from_secs(10) }
    }
}

/// The TCP module. It listens from its creation, and admits only those who know the job's secret.
pub struct Tcp {
    thread: ProgressThread,
    address: Vec<u8>,
    /// Polls before this time make no system call, so that a quiet network costs other modules little.
    rest_until: Option<Instant>,
}

impl Tcp {
    /// The name in `HALYARD_BTL` and on a [`Card`].
    pub const NAME: &str = "tcp";

    /// Listens on every address that `config` allows.
    pub fn new(directory: Arc<Directory>, config: TcpConfig) -> Result<Self, Error> {
        Self::open(directory, config, socket::accept_queue_len())
    }

    fn open(directory: Arc<Directory>, config: TcpConfig, accept_queue_len: usize) -> Result<Self, Error> {
        let timeout = config.timeout.clamp(Duration::from_secs(2), Duration::from_secs(3600));
        let engine =
            Engine::new(directory, &interfaces::select(&config.interfaces)?, timeout, accept_queue_len)?;
        let address = interfaces::encode(engine.addresses());
        let mut thread = ProgressThread::new(engine)?;
        // Callers may need the thread before the owner's first call.
        thread.with(|_| ());
        Ok(Self { thread, address, rest_until: None })
    }

    /// The most useful part of an [address](Btl::address) that fits in `room` bytes.
    #[doc(hidden)]
    pub fn abridge(address: &[u8], room: usize) -> Vec<u8> {
        let mut addresses = interfaces::decode(address).unwrap_or_default();
        addresses.sort_by_key(|at| (at.ip().is_loopback(), at.is_ipv6()));
        let first = |count: usize| interfaces::encode(addresses[..count].iter().copied());
        (0..=addresses.len()).rev().map(first).find(|bytes| bytes.len() <= room).unwrap_or_default()
    }

    #[inline]
    fn with<T>(&mut self, action: impl FnOnce(&mut Engine) -> T) -> T {
        self.rest_until = None;
        self.thread.with(action)
    }
}

fn fits(header: &[u8], len: usize) -> bool {
    (1..=MAX_HEADER).contains(&header.len()) && len <= MAX_PAYLOAD
}

impl Btl for Tcp {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn limits(&self) -> Limits {
        Limits {
            max_inline: 0,
            max_send: MAX_PAYLOAD,
            max_eager: MAX_EAGER,
            max_rdma: MAX_DATA,
            capabilities: Capabilities::all(),
        }
    }

    fn address(&self) -> Vec<u8> {
        self.address.clone()
    }

    fn add_peer(&mut self, peer: PeerId, card: &Card) -> bool {
        self.with(|engine| engine.add_peer(peer, card))
    }

    fn state(&self, peer: PeerId) -> EndpointState {
        self.thread.inspect(|engine| engine.state(peer))
    }

    fn check(&mut self, peer: PeerId) {
        self.with(|engine| engine.check(peer));
    }

    fn close(&mut self, peer: PeerId) {
        self.with(|engine| engine.close(peer));
    }

    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        if !fits(header, len) {
            return Outcome::Failed;
        }
        self.with(|engine| engine.start(peer, |link, pool| link.send(pool, header, len, fill)))
    }

    unsafe fn send_from(&mut self, peer: PeerId, header: &[u8], payload: *const u8, len: usize) -> Outcome {
        if !fits(header, len) {
            return Outcome::Failed;
        }
        self.with(|engine| {
            // SAFETY: the caller vouches for the payload.
            engine.start(peer, |link, pool| unsafe { link.send_from(pool, header, payload, len) })
        })
    }

    unsafe fn register(&mut self, base: *mut u8, len: usize, access: Access) -> Result<Region, Error> {
        if access.contains(Access::UNATTENDED) {
            self.thread.start()?;
        }
        Ok(self.with(|engine| engine.register(base, len, access)))
    }

    fn deregister(&mut self, region: Region) {
        self.with(|engine| engine.deregister(region));
    }

    unsafe fn put(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller keeps the source valid until the put completes.
        self.with(|engine| engine.start(peer, |link, pool| unsafe { link.put(pool, transfer) }))
    }

    unsafe fn get(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller keeps the destination writable until the get completes.
        self.with(|engine| engine.start(peer, |link, pool| unsafe { link.get(pool, transfer) }))
    }

    unsafe fn atomic(&mut self, peer: PeerId, atomic: Atomic) -> Outcome {
        // SAFETY: the caller keeps the result's word writable until the operation completes.
        self.with(|engine| engine.start(peer, |link, pool| unsafe { link.atomic(pool, atomic) }))
    }

    fn flush(&mut self) -> bool {
        self.with(Engine::flush)
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        self.thread.note_poll();
        let now = Instant::now();
        if self.rest_until.is_some_and(|until| now < until) {
            return false;
        }
        let (moved, rest) = self.thread.with(|engine| (engine.poll(sink, now), engine.rest(now)));
        self.rest_until = rest.map(|rest| now + rest);
        moved
    }

    fn arm(&mut self) -> Sleep {
        self.with(Engine::arm)
    }

    fn disarm(&mut self) {
        self.with(Engine::disarm);
    }
}
