//! Bounce buffers: registered memory that an origin copies through, on networks that need registration.

use halyard_btl::{Capabilities, PeerId};
use halyard_pml::Pml;

use crate::staging::Staging;

pub(crate) fn needs_registration(pml: &mut Pml, peer: PeerId) -> bool {
    pml.limits(peer).is_some_and(|limits| limits.capabilities.contains(Capabilities::NEEDS_REGISTRATION))
}

/// Small bounce buffers, for transfers that are cheaper to copy than to register.
#[derive(Default)]
pub(crate) struct Slots {
    memory: Staging,
    free: Vec<usize>,
}

impl Slots {
    /// The length of one.
    pub const LEN: usize = 256;
    const COUNT: usize = 512;

    pub fn take(&mut self, pml: &mut Pml) -> Option<usize> {
        if self.memory.len() == 0 {
            self.memory = Staging::uninit(Self::COUNT * Self::LEN);
            self.free = (0..Self::COUNT).collect();
            // SAFETY: `deregister` ends the pin before the memory goes.
            unsafe { pml.pin(self.memory.as_mut_ptr(), self.memory.len()) };
        }
        self.free.pop()
    }

    pub fn give_back(&mut self, slot: usize) {
        self.free.push(slot);
    }

    pub fn are_all_taken(&self) -> bool {
        self.free.is_empty()
    }

    pub fn address(&mut self, slot: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(slot * Self::LEN)
    }

    pub fn deregister(&mut self, pml: &mut Pml) {
        pml.unpin(self.memory.as_mut_ptr(), self.memory.len());
    }
}

/// The last resort for a buffer that the limit on locked memory keeps from being registered.
///
/// It is registered when its window is made, since the limit is used up by the time it is needed.
#[derive(Default)]
pub(crate) struct BounceBuffer(Staging);

impl BounceBuffer {
    pub const LEN: usize = 16 << 10;

    pub fn new(pml: &mut Pml, routes: &[PeerId]) -> Self {
        let mut buffer = Self::default();
        if routes.iter().any(|&peer| needs_registration(pml, peer)) {
            // SAFETY: `deregister` runs before the memory goes. If this fails, each use tries again.
            _ = unsafe { pml.register(buffer.address(), Self::LEN) };
        }
        buffer
    }

    pub fn address(&mut self) -> *mut u8 {
        if self.0.len() == 0 {
            self.0 = Staging::uninit(Self::LEN);
        }
        self.0.as_mut_ptr()
    }

    pub fn deregister(mut self, pml: &mut Pml) {
        if self.0.len() > 0 {
            pml.forget(self.0.as_mut_ptr(), Self::LEN);
        }
    }
}
