//! A copy of a message, for sends that give the program its buffer back before they end.

use halyard_pml::Buffer;

use crate::{Result, error};

/// A packed copy of a message, which frees the program's buffer for other use.
pub(super) struct PackedCopy(pub Vec<u8>);

impl PackedCopy {
    pub fn with_room(len: usize) -> Result<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map_err(|_| error!(NoMem, "no memory for a copy of {len} bytes"))?;
        Ok(Self(bytes))
    }

    pub fn of(buffer: &Buffer) -> Result<Self> {
        let mut copy = Self::with_room(buffer.len())?;
        // SAFETY: the copy has room for the whole buffer, which its maker vouches for.
        unsafe { buffer.pack(0, copy.0.as_mut_ptr(), buffer.len()) };
        Ok(copy)
    }

    /// # Safety
    /// It was made for at least `len` bytes, and outlives every use of the buffer.
    pub unsafe fn buffer(&mut self, len: usize) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe { Buffer::bytes(self.0.as_mut_ptr(), len) }
    }
}
