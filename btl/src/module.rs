//! Dispatch over the modules, so that the hot calls into shared memory inline.

use std::ops::{Deref, DerefMut};

use halyard_host::copy::SHORT;

use crate::shm::Shm;
use crate::{Btl, Loopback, Outcome, PeerId, Sink};

/// Any module. It dereferences to [`Btl`] for everything that is not hot.
pub struct Module(Kind);

#[expect(clippy::large_enum_variant, reason = "a process has a handful, and a box would cost the hot path")]
#[repr(u8)]
enum Kind {
    Shm(Shm),
    Loopback(Loopback),
    /// Modules that pay for a system call or a device anyway, and plug-ins.
    Other(Box<dyn Btl>),
}

#[doc(hidden)]
impl Module {
    /// Sends a short frame if that takes no call: through shared memory, to a connected peer whose ring has room.
    /// False means that nothing happened.
    #[inline(always)]
    pub fn send_immediate(
        &mut self,
        peer: PeerId,
        header: &[u8],
        len: usize,
        fill: impl FnOnce(*mut u8),
    ) -> bool {
        let Kind::Shm(shm) = &mut self.0 else { return false };
        let Some((link, doorbell)) = shm.connected(peer).filter(|_| len <= SHORT) else { return false };
        let shape = link.shape(header.len(), len);
        let is_sent = link.ring.as_mut().is_some_and(
            #[inline(always)]
            |ring| ring.push(shape, header, fill),
        );
        if is_sent {
            link.wake(doorbell);
        }
        is_sent
    }

    /// [`Btl::send`], inlined where the module allows.
    #[inline(always)]
    pub fn send(
        &mut self,
        peer: PeerId,
        header: &[u8],
        len: usize,
        mut fill: impl FnMut(*mut u8),
    ) -> Outcome {
        if self.send_immediate(peer, header, len, &mut fill) {
            return Outcome::Done;
        }
        (**self).send(peer, header, len, &mut fill)
    }

    /// Whether [`Btl::send_from`] can be of use. Shared memory copies a short payload alike either way.
    #[inline]
    pub fn prefers_one_piece(&self, len: usize) -> bool {
        len > if matches!(self.0, Kind::Other(_)) { 0 } else { SHORT }
    }

    /// [`Btl::poll`], inlined where the module allows.
    #[inline(always)]
    pub fn poll(&mut self, sink: &mut impl Sink) -> bool {
        match &mut self.0 {
            Kind::Shm(shm) => shm.poll_into(sink),
            Kind::Loopback(loopback) => loopback.has_mail() && loopback.poll(sink),
            Kind::Other(btl) => btl.poll(sink),
        }
    }

    /// Ends the sleep of `peer`, if it shares memory with this process, after a write that it may wait for.
    #[inline]
    pub fn wake(&mut self, peer: PeerId) {
        if let Kind::Shm(shm) = &mut self.0 {
            shm.wake(peer);
        }
    }

    /// Does the upkeep that is too slow for a poll. Call it a few times a second.
    pub fn review(&mut self) {
        if let Kind::Shm(shm) = &mut self.0 {
            shm.review();
        }
    }
}

impl Deref for Module {
    type Target = dyn Btl;

    fn deref(&self) -> &Self::Target {
        match &self.0 {
            Kind::Shm(shm) => shm,
            Kind::Loopback(loopback) => loopback,
            Kind::Other(btl) => btl.as_ref(),
        }
    }
}

impl DerefMut for Module {
    fn deref_mut(&mut self) -> &mut Self::Target {
        match &mut self.0 {
            Kind::Shm(shm) => shm,
            Kind::Loopback(loopback) => loopback,
            Kind::Other(btl) => btl.as_mut(),
        }
    }
}

impl From<Shm> for Module {
    fn from(shm: Shm) -> Self {
        Self(Kind::Shm(shm))
    }
}

impl From<Loopback> for Module {
    fn from(loopback: Loopback) -> Self {
        Self(Kind::Loopback(loopback))
    }
}

impl From<Box<dyn Btl>> for Module {
    fn from(btl: Box<dyn Btl>) -> Self {
        Self(Kind::Other(btl))
    }
}
