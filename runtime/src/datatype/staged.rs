//! Compact copies of array sections, for the calls whose buffers no one datatype describes.
//!
//! A reduction has one datatype for two buffers, and a gather finds each rank's block by its extent.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::Buffer;

/// How many bytes are compared at a time.
const CHUNK: usize = 2048;

/// A compact copy of a section.
pub struct Staged {
    section: Buffer,
    is_written: bool,
    /// Aligned for any of Fortran's types, since a user's operation may get it.
    copy: Vec<u128>,
    /// If it is written, what the copy held when it last agreed with the section.
    before: Vec<u8>,
}

impl Staged {
    /// Copies `section`.
    ///
    /// # Safety
    ///
    /// The section stays valid, and writable if it `is_written`, whenever this is copied in or out.
    pub unsafe fn new(section: Buffer, is_written: bool) -> Self {
        let copy = Vec::with_capacity(section.len().div_ceil(size_of::<u128>()));
        let mut staged = Self { section, is_written, copy, before: Vec::new() };
        staged.copy_in();
        staged
    }

    /// The copy, which stays at this address.
    pub fn address(&mut self) -> *mut u8 {
        self.copy.as_mut_ptr().cast()
    }

    /// Makes the copy equal to the section.
    pub fn copy_in(&mut self) {
        let (copy, len) = (self.address(), self.section.len());
        // SAFETY: `new` made room for the section, and was promised that it is valid.
        let filled = unsafe {
            self.section.pack(0, copy, len);
            std::slice::from_raw_parts(copy, len)
        };
        if self.is_written {
            filled.clone_into(&mut self.before);
        }
    }

    /// Brings what the call has changed to the section. The program and other calls may be using the rest.
    pub fn copy_out(&mut self) {
        // SAFETY: `copy_in` has filled the copy, and the call or request is complete.
        let now = unsafe { std::slice::from_raw_parts(self.address(), self.before.len()) };
        for (index, (now, before)) in now.chunks(CHUNK).zip(self.before.chunks_mut(CHUNK)).enumerate() {
            if now != before {
                // SAFETY: `new` was promised that the section is writable, and the chunk lies in it.
                unsafe { write_changes(&self.section, index * CHUNK, now, before) };
                before.copy_from_slice(now);
            }
        }
    }
}

/// Writes the bytes in which `now` differs from `before` to `section`, from `offset` on.
///
/// # Safety
///
/// Those of the section are valid, and there are at most [`CHUNK`].
unsafe fn write_changes(section: &Buffer, offset: usize, now: &[u8], before: &[u8]) {
    // If the call has changed every word and nothing else has touched one, they are all the call's.
    let words = now.as_chunks::<8>().0.iter().zip(before.as_chunks().0);
    if words.fold(true, |all, (now, before)| all & (now != before)) {
        let mut current = [MaybeUninit::<u8>::uninit(); CHUNK];
        // SAFETY: the caller's promise, and packing fills as many bytes of `current`.
        unsafe {
            section.pack(offset, current.as_mut_ptr().cast(), now.len());
            if std::slice::from_raw_parts(current.as_ptr().cast::<u8>(), now.len()) == before {
                return section.unpack(offset, now.as_ptr(), now.len());
            }
        }
    }
    let mut done = 0;
    section.for_each_run(offset, now.len(), |run, len| {
        // SAFETY: the run is in the section.
        unsafe { write_changes_in_run(run, &now[done..][..len], &before[done..][..len]) };
        done += len;
    });
}

/// The same for bytes in a row, for which `run` is valid.
#[inline(always)]
unsafe fn write_changes_in_run(run: *mut u8, now: &[u8], before: &[u8]) {
    // SAFETY: each access is to one of those bytes.
    unsafe {
        let bytewise = |bytes: Range<usize>| {
            bytes.filter(|&at| now[at] != before[at]).for_each(|at| *run.add(at) = now[at])
        };
        for (index, (new, old)) in now.as_chunks::<8>().0.iter().zip(before.as_chunks().0).enumerate() {
            let word = run.cast::<[u8; 8]>().add(index);
            if new != old && *word == *old {
                *word = *new;
            } else if new != old {
                bytewise(8 * index..8 * index + 8);
            }
        }
        bytewise(now.len() - now.len() % 8..now.len());
    }
}
