//! Temporary buffers for the program's data.

use std::mem::MaybeUninit;

/// Bytes on the heap, reached only by pointer because the program's data may be uninitialised.
///
/// Its address stays the same when it is moved, so a transfer may use it meanwhile.
#[derive(Clone, Default)]
pub(crate) struct Staging(Vec<MaybeUninit<u8>>);

impl Staging {
    pub fn uninit(len: usize) -> Self {
        Self(Box::new_uninit_slice(len).into_vec())
    }

    pub fn zeroed(len: usize) -> Self {
        Self(vec![MaybeUninit::new(0); len])
    }

    /// A copy of the pieces, one after another. Each is an address and a length.
    ///
    /// # Safety
    /// The pieces must be readable.
    pub unsafe fn concat(pieces: impl Iterator<Item = (*const u8, usize)> + Clone) -> Self {
        let mut all = Self::uninit(pieces.clone().map(|(_, len)| len).sum());
        let mut to = all.as_mut_ptr();
        for (from, len) in pieces {
            // SAFETY: the caller vouches for the piece, and the buffer has room for all of them.
            unsafe {
                to.copy_from_nonoverlapping(from, len);
                to = to.add(len);
            }
        }
        all
    }

    /// Adds `len` bytes to the end, which may move the others.
    ///
    /// # Safety
    /// They must be readable.
    pub unsafe fn append(&mut self, from: *const u8, len: usize) {
        // SAFETY: the caller's promise.
        self.0.extend_from_slice(unsafe { std::slice::from_raw_parts(from.cast(), len) });
    }

    /// A copy of the bytes from `offset` on.
    pub fn tail(&self, offset: usize) -> Self {
        Self(self.0[offset..].into())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// Cuts `len` bytes into chunks of at most `step`. Yields the offset and length of each.
pub(crate) fn chunks(len: usize, step: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..len).step_by(step).map(move |offset| (offset, step.min(len - offset)))
}
