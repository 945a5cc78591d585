//! The trait that every module implements, and the events it reports.

use crate::{Access, Atomic, Card, EndpointState, Error, Limits, PeerId, Region, Sleep, Transfer};

/// The longest header that a send may carry.
pub const MAX_HEADER: usize = 56;

/// Writes a send's whole payload at the given address, which may be unaligned and uninitialised.
pub type Fill<'a> = &'a mut dyn FnMut(*mut u8);

/// The caller's name for a posted operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Token(pub u64);

/// The answer to every operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// Finished; no event follows.
    Done,
    /// Started; exactly one [`Sink::completed`] follows.
    Posted,
    /// Not now. Nothing was sent or filled: poll, then ask again.
    Retry,
    /// The endpoint is failed or closing, or the operation is impossible.
    Failed,
}

/// Receives a module's events during [`Btl::poll`].
pub trait Sink {
    /// A send from `peer` arrived. Sends from one peer arrive once each, in order. The slices may be
    /// unaligned, and `peer` need not have been added yet.
    fn received(&mut self, peer: PeerId, header: &[u8], payload: &[u8]);

    /// A posted operation ended, and the module no longer touches its memory.
    fn completed(&mut self, token: Token, result: Result<(), Error>);

    /// `peer` was lost without a goodbye. Reported once, after its last message and after every
    /// operation posted to it has completed.
    fn failed(&mut self, peer: PeerId, cause: Error);

    /// True if the sink has what it waited for, so that a module may leave further sends to a later poll.
    fn is_satisfied(&self) -> bool {
        false
    }
}

impl<S: Sink + ?Sized> Sink for &mut S {
    fn received(&mut self, peer: PeerId, header: &[u8], payload: &[u8]) {
        (**self).received(peer, header, payload);
    }

    fn completed(&mut self, token: Token, result: Result<(), Error>) {
        (**self).completed(token, result);
    }

    fn failed(&mut self, peer: PeerId, cause: Error) {
        (**self).failed(peer, cause);
    }

    fn is_satisfied(&self) -> bool {
        (**self).is_satisfied()
    }
}

/// A byte-transfer module.
///
/// No operation blocks. Send, put, get and atomic each pass the peer's [`Endpoint`](crate::Endpoint)
/// gate first. One-sided operations are ordered neither among themselves nor against sends.
pub trait Btl: Send {
    /// The name in `HALYARD_BTL` and on a [`Card`].
    fn name(&self) -> &'static str;

    /// This module's sizes and abilities.
    fn limits(&self) -> Limits;

    /// What peers need to reach this module. It goes on this process's [`Card`].
    fn address(&self) -> Vec<u8>;

    /// Takes `peer` on if this module can reach it, without connecting. Both sides must answer alike.
    fn add_peer(&mut self, peer: PeerId, card: &Card) -> bool;

    /// The state of `peer`'s endpoint.
    fn state(&self, peer: PeerId) -> EndpointState;

    /// Keep-alive, called a few times a second for peers that are waited for. A loss shows in a later poll.
    fn check(&mut self, peer: PeerId);

    /// Says goodbye to `peer` after what was sent to it, so that it does not report this process lost.
    fn close(&mut self, peer: PeerId);

    /// Sends `header` (1 to [`MAX_HEADER`] bytes) and the `len` bytes (at most [`Limits::max_send`])
    /// that `fill` writes. Never answers posted. A send that is done reaches the peer without a
    /// further call here, as long as the peer polls.
    fn send(&mut self, peer: PeerId, header: &[u8], len: usize, fill: Fill<'_>) -> Outcome;

    /// As [`send`](Self::send), for a payload in one piece, which a module may pass on without copying it.
    ///
    /// # Safety
    /// `payload` must be readable for `len` bytes during the call.
    unsafe fn send_from(&mut self, peer: PeerId, header: &[u8], payload: *const u8, len: usize) -> Outcome {
        // SAFETY: the caller vouches for the source, and a module gives room for `len` bytes.
        self.send(peer, header, len, &mut |to| unsafe { to.copy_from_nonoverlapping(payload, len) })
    }

    /// Registers memory for one-sided operations.
    ///
    /// # Safety
    /// The range must stay mapped until it is deregistered, and tolerate what `access` allows.
    unsafe fn register(&mut self, _base: *mut u8, _len: usize, _access: Access) -> Result<Region, Error> {
        Ok(Region::default())
    }

    /// Ends a registration.
    fn deregister(&mut self, _region: Region) {}

    /// Writes to a peer's memory. Completion means that the bytes are there.
    ///
    /// # Safety
    /// Both ranges must stay valid until the operation completes.
    unsafe fn put(&mut self, _peer: PeerId, _transfer: Transfer) -> Outcome {
        Outcome::Failed
    }

    /// Reads from a peer's memory.
    ///
    /// # Safety
    /// Both ranges must stay valid, and the local one writable, until the operation completes.
    unsafe fn get(&mut self, _peer: PeerId, _transfer: Transfer) -> Outcome {
        Outcome::Failed
    }

    /// Changes one word of a peer's memory atomically.
    ///
    /// # Safety
    /// Both words must stay valid and writable until the operation completes.
    unsafe fn atomic(&mut self, _peer: PeerId, _atomic: Atomic) -> Outcome {
        Outcome::Failed
    }

    /// Pushes out what is buffered. True once the process could exit without losing a send.
    fn flush(&mut self) -> bool {
        true
    }

    /// Makes progress and reports events. True if anything moved.
    fn poll(&mut self, sink: &mut dyn Sink) -> bool;

    /// Prepares to sleep. The caller then polls once more, and sleeps only if nothing moved. Whatever
    /// happens after this call, including room for a refused operation, must end the sleep.
    fn arm(&mut self) -> Sleep;

    /// Undoes [`arm`](Self::arm), whether or not the caller slept.
    fn disarm(&mut self) {}
}
