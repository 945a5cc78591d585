//! Compact copies of array sections, for the calls whose buffers no one datatype describes.
//!
//! A reduction has one datatype for two buffers, and a gather finds each rank's block by its extent.

use super::Buffer;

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
        if !self.is_written {
            return;
        }
        // SAFETY: `copy_in` has filled the copy, and the call or request is complete.
        let mut now = unsafe { std::slice::from_raw_parts(self.address(), self.section.len()) };
        let mut before = &mut self.before[..];
        self.section.for_each_run(0, now.len(), |run, len| {
            let parts = now.split_off(..len).zip(before.split_off_mut(..len));
            let (now, before) = parts.expect("the runs make up the copy");
            // SAFETY: the run is part of the section.
            unsafe { write_changes(run, now, before) };
        });
    }
}

/// Writes the bytes in which `now` differs from `before`, to `memory` and to `before`.
///
/// # Safety
///
/// `memory` is valid for as many bytes.
#[inline(always)]
unsafe fn write_changes(memory: *mut u8, now: &[u8], before: &mut [u8]) {
    let mut at = 0;
    while at < now.len() {
        // SAFETY: each access lies within `now.len()` bytes of `memory`.
        unsafe {
            // A word that nothing else has changed can be written whole.
            if let (Some(now), Some(before)) = (now[at..].first_chunk::<8>(), before[at..].first_chunk_mut())
                && memory.add(at).cast::<[u8; 8]>().read() == *before
            {
                if std::mem::replace(before, *now) != *now {
                    memory.add(at).cast::<[u8; 8]>().write(*now);
                }
                at += 8;
            } else {
                if std::mem::replace(&mut before[at], now[at]) != now[at] {
                    memory.add(at).write(now[at]);
                }
                at += 1;
            }
        }
    }
}
