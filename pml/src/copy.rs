//! Copying a payload out of shared memory.

use halyard_datatype::Buffer;
use halyard_host::copy::{self, SHORT};

/// [`Buffer::unpack`] for bytes that another core may just have written.
///
/// # Safety
/// As for that.
#[inline(always)]
pub unsafe fn unpack_piece(buffer: &Buffer, offset: usize, bytes: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match buffer.as_contiguous() {
            Some(start) if len > SHORT => copy::shared(bytes, start.add(offset), len),
            _ => buffer.unpack(offset, bytes, len),
        }
    }
}
