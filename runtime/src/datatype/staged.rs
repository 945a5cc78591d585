//! Compact copies of array sections, for the calls whose buffers no one datatype describes.
//!
//! A reduction has one datatype for two buffers, and a gather finds each rank's block by its extent.

use super::Buffer;

/// What a call does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It only reads it.
    Reads,
    /// It writes to it before it returns.
    Writes,
    /// Its request writes to it, while the program may use the parts that the request leaves alone.
    WritesLater,
}

/// A compact copy of a section.
pub struct Staged {
    section: Buffer,
    usage: Use,
    /// Aligned for any of Fortran's types, since a user's operation may get it.
    copy: Vec<u128>,
    /// For [`Use::WritesLater`], what the copy held when it last agreed with the section.
    before: Vec<u8>,
}

impl Staged {
    /// Copies `section`.
    ///
    /// # Safety
    ///
    /// The section stays valid, for `usage`, whenever this is copied in or out.
    pub unsafe fn new(section: Buffer, usage: Use) -> Self {
        let copy = Vec::with_capacity(section.len().div_ceil(size_of::<u128>()));
        let mut staged = Self { section, usage, copy, before: Vec::new() };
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
        if self.usage == Use::WritesLater {
            filled.clone_into(&mut self.before);
        }
    }

    /// Brings what the call has written to the section.
    pub fn copy_out(&mut self) {
        let (copy, len) = (self.address(), self.section.len());
        match self.usage {
            Use::Reads => {}
            // SAFETY: as in `copy_in`.
            Use::Writes => unsafe { self.section.unpack(0, copy, len) },
            Use::WritesLater => {
                // SAFETY: `copy_in` has filled the copy, and the request is complete.
                let now = unsafe { std::slice::from_raw_parts(copy, len) };
                let mut bytes = now.iter().zip(&mut self.before);
                self.section.for_each_run(0, len, |run, len| {
                    for (at, (now, before)) in bytes.by_ref().take(len).enumerate() {
                        if std::mem::replace(before, *now) != *now {
                            // SAFETY: the byte is in the section.
                            unsafe { run.add(at).write(*now) };
                        }
                    }
                });
            }
        }
    }
}
