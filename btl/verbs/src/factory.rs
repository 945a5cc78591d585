//! Makes queue pairs with their buffers, within what the device and the locked-memory limit allow.

use std::io;
use std::sync::Arc;

use halyard_btl::PeerId;
use halyard_window::RESERVED;

use crate::device::{Buffers, CompletionQueue, Device};
use crate::queue_pair::QueuePair;
use crate::wire::{BUFFER, MAX_WINDOW, Offer, Work};

/// Entries in a completion queue: 60 peers' worth at the default window.
const COMPLETIONS: u32 = 4095;

/// Devices do not tell how much they take inline, so these are tried in turn.
const INLINE_SIZES: [u32; 4] = [128, 64, 32, 0];

/// A queue pair whose receives are posted.
pub struct Queues {
    pub peer: PeerId,
    /// Dropped before the buffers, which it writes to.
    pub pair: QueuePair,
    /// A window of send buffers, then the receive buffers.
    pub buffers: Buffers,
    pub window: u32,
    pub max_inline: usize,
}

impl Queues {
    pub fn offer(&self) -> Offer {
        self.pair.offer(self.window)
    }

    /// Hands a receive buffer to the device.
    ///
    /// # Safety
    /// The buffer must not be posted already, nor be read before its completion.
    #[inline]
    pub unsafe fn post_receive(&self, buffer: u32) -> io::Result<()> {
        let id = Work::Receive(buffer).encode(self.peer);
        // SAFETY: the buffers outlive the pair, and the caller gives this one up.
        unsafe { self.pair.post_receive(id, self.buffers.span(buffer, BUFFER)) }
    }
}

pub struct Factory {
    device: Arc<Device>,
    window: u32,
    max_inline: u32,
    completions: Arc<CompletionQueue>,
    /// Entries of `completions` that no queue pair can fill.
    spare: u32,
}

impl Factory {
    /// Fails unless the device can serve at least one peer.
    pub fn new(device: Arc<Device>, window: u32) -> io::Result<Self> {
        let limits = &device.port.device;
        let capacity = COMPLETIONS.min(limits.max_cqe as u32);
        let depth = (limits.max_qp_wr as u32).min(capacity / 2);
        let window = window.min(MAX_WINDOW).min(depth.saturating_sub(RESERVED)).max(1);
        let completions = CompletionQueue::new(&device, capacity)?;
        let fits = |size: &u32| QueuePair::new(&device, &completions, window + RESERVED, *size).is_ok();
        let max_inline = INLINE_SIZES.into_iter().find(fits).unwrap_or(0);
        let factory = Self { device, window, max_inline, completions, spare: capacity };
        factory.make_with(PeerId(0), 1)?;
        Ok(factory)
    }

    pub fn max_inline(&self) -> usize {
        self.max_inline as usize
    }

    /// Queues for `peer`, with a smaller window if memory for the full one cannot be locked.
    pub fn make(&mut self, peer: PeerId) -> io::Result<Queues> {
        let entries = |window| 2 * (window + RESERVED);
        if self.spare < entries(self.window) {
            self.completions = CompletionQueue::new(&self.device, self.completions.capacity)?;
            self.spare = self.completions.capacity;
        }
        let mut window = self.window;
        let queues = loop {
            match self.make_with(peer, window) {
                Err(_) if window > 1 => window /= 2,
                result => break result?,
            }
        };
        self.spare -= entries(window);
        Ok(queues)
    }

    fn make_with(&self, peer: PeerId, window: u32) -> io::Result<Queues> {
        let count = 2 * window + RESERVED;
        let buffers = Buffers::new(&self.device, count)?;
        let pair = QueuePair::new(&self.device, &self.completions, window + RESERVED, self.max_inline)?;
        let queues = Queues { peer, pair, buffers, window, max_inline: self.max_inline() };
        // SAFETY: the buffers are new.
        (window..count).try_for_each(|buffer| unsafe { queues.post_receive(buffer) })?;
        Ok(queues)
    }
}
