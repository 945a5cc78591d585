//! The `self` module: a process's way to itself.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crate::{
    Atomic, Btl, Capabilities, Card, Directory, Endpoint, EndpointState, Fill, Gate, Limits, Outcome, PeerId,
    Sink, Sleep, Transfer,
};

const MAX_SEND: usize = 64 << 10;
/// Sends are refused past this many undelivered bytes.
const MAX_QUEUED: usize = 4 * MAX_SEND;

/// The module called `self`.
pub struct Loopback {
    me: PeerId,
    endpoint: Endpoint,
    /// Header and payload lengths of the undelivered sends, whose bytes follow each other in `bytes`.
    lengths: Vec<(usize, usize)>,
    bytes: Vec<u8>,
}

impl Loopback {
    /// The module of the process that owns `directory`.
    pub fn new(directory: &Directory) -> Self {
        Self { me: directory.my_id(), endpoint: Endpoint::default(), lengths: Vec::new(), bytes: Vec::new() }
    }

    #[inline]
    pub(crate) fn has_mail(&self) -> bool {
        !self.lengths.is_empty()
    }

    fn gated(&mut self, peer: PeerId, operation: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        match self.endpoint.gate() {
            _ if peer != self.me => Outcome::Failed,
            Gate::Open => operation(self),
            Gate::Connect | Gate::Wait => {
                self.endpoint.connected();
                Outcome::Retry
            }
            Gate::Shut => Outcome::Failed,
        }
    }

    /// # Safety
    /// Both ranges must be valid.
    unsafe fn copy(&mut self, peer: PeerId, from: *const u8, to: *mut u8, len: usize) -> Outcome {
        self.gated(peer, |_| {
            // SAFETY: the caller vouches for both ranges.
            unsafe { std::ptr::copy(from, to, len) };
            Outcome::Done
        })
    }
}

impl Btl for Loopback {
    fn name(&self) -> &'static str {
        "self"
    }

    fn limits(&self) -> Limits {
        Limits {
            max_inline: MAX_SEND,
            max_send: MAX_SEND,
            max_eager: MAX_SEND,
            max_rdma: 1 << 30,
            capabilities: Capabilities::all() - Capabilities::NEEDS_REGISTRATION,
        }
    }

    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn add_peer(&mut self, peer: PeerId, _card: &Card) -> bool {
        peer == self.me
    }

    fn state(&self, peer: PeerId) -> EndpointState {
        if peer == self.me { self.endpoint.state() } else { EndpointState::Idle }
    }

    fn check(&mut self, _peer: PeerId) {}

    fn close(&mut self, peer: PeerId) {
        if peer == self.me {
            self.endpoint.close();
        }
    }

    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome {
        self.gated(peer, |this| {
            if this.bytes.len() > MAX_QUEUED {
                return Outcome::Retry;
            }
            this.bytes.extend_from_slice(header);
            this.bytes.reserve(len);
            fill(this.bytes.spare_capacity_mut().as_mut_ptr().cast());
            // SAFETY: `fill` wrote the `len` bytes that were reserved.
            unsafe { this.bytes.set_len(this.bytes.len() + len) };
            this.lengths.push((header.len(), len));
            Outcome::Done
        })
    }

    unsafe fn put(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: the caller vouches for both ranges, and the peer is this process.
        unsafe { self.copy(peer, transfer.local, transfer.remote.address as *mut u8, transfer.len) }
    }

    unsafe fn get(&mut self, peer: PeerId, transfer: Transfer) -> Outcome {
        // SAFETY: as in `put`.
        unsafe { self.copy(peer, transfer.remote.address as *const u8, transfer.local, transfer.len) }
    }

    unsafe fn atomic(&mut self, peer: PeerId, atomic: Atomic) -> Outcome {
        self.gated(peer, |_| {
            // SAFETY: the caller vouches for both words, and the peer is this process.
            unsafe {
                let word = AtomicU64::from_ptr(atomic.remote.address as *mut u64);
                atomic.previous.write_unaligned(atomic.op.apply(word));
            }
            Outcome::Done
        })
    }

    fn poll(&mut self, sink: &mut dyn Sink) -> bool {
        let (moved, mut rest) = (self.has_mail(), self.bytes.as_slice());
        for (header, payload) in self.lengths.drain(..) {
            sink.received(self.me, &rest[..header], &rest[header..][..payload]);
            rest = &rest[header + payload..];
        }
        self.bytes.clear();
        moved
    }

    fn arm(&mut self) -> Sleep {
        Sleep { descriptor: None, limit: self.has_mail().then_some(Duration::ZERO) }
    }
}

#[cfg(test)]
mod tests {
    use crate::conformance::Fixture;

    crate::conformance_suite!(Fixture::new(|directory| super::Loopback::new(&directory)).only_itself());
}
