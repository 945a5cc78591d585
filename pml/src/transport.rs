//! A BTL module, with what the PML keeps about it.

use halyard_btl::{Capabilities, Leases, Limits, Module, Outcome, PeerId};
use halyard_datatype::Buffer;

/// A peer's *route* is the index of the transport that reaches it.
pub(crate) struct Transport {
    pub module: Module,
    pub limits: Limits,
    pub leases: Leases,
}

impl Transport {
    pub fn new(module: Module) -> Self {
        Self { limits: module.limits(), module, leases: Leases::default() }
    }

    /// Whether puts and gets need registered memory.
    pub fn registers(&self) -> bool {
        self.limits.capabilities.contains(Capabilities::NEEDS_REGISTRATION)
    }

    /// Sends a frame with `len` bytes of `buffer`, from `offset` on.
    ///
    /// # Safety
    /// The range must lie within the buffer, whose memory must be valid.
    #[inline]
    pub unsafe fn send(
        &mut self,
        peer: PeerId,
        header: &[u8],
        buffer: &Buffer,
        offset: usize,
        len: usize,
    ) -> Outcome {
        // SAFETY: the caller's promise, and the module gives room for `len` bytes.
        unsafe {
            match buffer.as_contiguous().filter(|_| self.module.prefers_one_piece(len)) {
                Some(start) => self.module.send_from(peer, header, start.wrapping_add(offset), len),
                None => self.module.send(peer, header, len, |to| buffer.pack(offset, to, len)),
            }
        }
    }
}
