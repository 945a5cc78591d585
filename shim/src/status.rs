//! `MPI_Status`.

use std::ffi::c_int;

use halyard_runtime::request::{Source, Status};
use halyard_runtime::{Error, Result, error};

use crate::param::null;
use crate::{Abi, Param};

/// An `MPI_Status`, with the layout of the C type. A call that needs one takes `&` or `&mut RawStatus`.
#[repr(transparent)]
pub struct RawStatus<A: Abi>(pub A::StatusWords);

impl<A: Abi> RawStatus<A> {
    /// The integer whose lowest bit says whether the request was cancelled.
    const CANCELLED: usize = if let Some(own) = A::STATUS_CANCELLED { own } else { A::STATUS_BYTES + 1 };
    /// How many bits that takes from the byte count's second half.
    const SHARED_BITS: u32 = A::STATUS_CANCELLED.is_none() as u32;

    /// The status of no message: wildcards, no bytes and no error.
    pub fn empty() -> Self {
        let mut status = Self(Default::default());
        status.describe(A::ANY_SOURCE, A::ANY_TAG, 0, false);
        status
    }

    /// Sets all but `MPI_ERROR`, which only calls that complete several requests may touch.
    #[inline(always)]
    pub fn describe(&mut self, source: c_int, tag: c_int, bytes: u64, cancelled: bool) {
        *self.field_mut(A::F_SOURCE) = source;
        *self.field_mut(A::F_TAG) = tag;
        self.set_private(bytes, cancelled);
    }

    /// The public field at `A::F_SOURCE`, `A::F_TAG` or `A::F_ERROR`.
    #[inline]
    pub fn field(&self, index: c_int) -> c_int {
        self.0.as_ref()[index as usize]
    }

    /// The same field, to change.
    #[inline]
    pub fn field_mut(&mut self, index: c_int) -> &mut c_int {
        &mut self.0.as_mut()[index as usize]
    }

    /// The length of the message, packed.
    pub fn bytes(&self) -> u64 {
        let halves = &self.0.as_ref()[A::STATUS_BYTES..];
        u64::from(halves[0] as u32) | u64::from(halves[1] as u32 >> Self::SHARED_BITS) << 32
    }

    /// Whether the request was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.as_ref()[Self::CANCELLED] & 1 != 0
    }

    /// Sets the length of the message, below 2^63, and whether the request was cancelled.
    #[inline]
    pub fn set_private(&mut self, bytes: u64, cancelled: bool) {
        let words = self.0.as_mut();
        words[Self::CANCELLED] = 0;
        words[A::STATUS_BYTES] = bytes as c_int;
        words[A::STATUS_BYTES + 1] = ((bytes >> 32) << Self::SHARED_BITS) as c_int;
        words[Self::CANCELLED] |= c_int::from(cancelled);
    }
}

#[cold]
fn missing(address: usize, name: &str) -> Error {
    if address == 0 { null(name) } else { error!(Arg, "{name} is MPI_STATUS_IGNORE, but the call needs one") }
}

impl<A: Abi> Param<A, *const RawStatus<A>> for &RawStatus<A> {
    unsafe fn read(status: *const RawStatus<A>, name: &'static str) -> Result<Self> {
        // SAFETY: the caller vouches for any pointer but null and `MPI_STATUS_IGNORE`, which is 0 or 1.
        if status.addr() > 1 { Ok(unsafe { &*status }) } else { Err(missing(status.addr(), name)) }
    }
}

impl<A: Abi> Param<A, *mut RawStatus<A>> for &mut RawStatus<A> {
    unsafe fn read(status: *mut RawStatus<A>, name: &'static str) -> Result<Self> {
        // SAFETY: as for the shared reference.
        if status.addr() > 1 { Ok(unsafe { &mut *status }) } else { Err(missing(status.addr(), name)) }
    }
}

/// A status that the call fills in, unless it is `MPI_STATUS_IGNORE`.
#[derive(Clone, Copy)]
pub struct StatusOut<A: Abi>(*mut RawStatus<A>);

/// An array of them, unless it is `MPI_STATUSES_IGNORE`. See [`StatusOut::at`].
pub type StatusesOut<A> = StatusOut<A>;

impl<A: Abi> StatusOut<A> {
    /// Whether the program has no use for it.
    #[inline]
    pub fn is_ignored(self) -> bool {
        self.0.addr() <= A::STATUS_IGNORE as usize
    }

    /// The element `index` of an array.
    #[inline]
    pub fn at(self, index: usize) -> Self {
        if self.is_ignored() { self } else { Self(self.0.wrapping_add(index)) }
    }

    /// Stores `status`, whose error is the outcome.
    #[inline(always)]
    pub fn conclude(self, status: Status) -> Result {
        self.describe(&status);
        status.error.map_or(Ok(()), Err)
    }

    /// Stores all of `status` but its error.
    #[inline(always)]
    pub fn describe(self, &Status { source, tag, len, is_cancelled, .. }: &Status) {
        self.update(|raw| {
            let source = match source {
                Source::Rank(rank) => rank.0 as c_int,
                Source::Any => A::ANY_SOURCE,
                Source::Nobody => A::PROC_NULL,
            };
            raw.describe(source, tag.map_or(A::ANY_TAG, |tag| tag.0), len as u64, is_cancelled);
        });
    }

    /// Stores `code` in `MPI_ERROR`.
    #[inline]
    pub fn set_error(self, code: c_int) {
        self.update(|raw| *raw.field_mut(A::F_ERROR) = code);
    }

    /// Lets `change` write the status, unless it is ignored.
    #[inline]
    pub fn update(self, change: impl FnOnce(&mut RawStatus<A>)) {
        if !self.is_ignored() {
            // SAFETY: `Param::read` was promised that any other pointer is valid.
            change(unsafe { &mut *self.0 });
        }
    }
}

/// A null pointer counts as ignored in every interface: an empty array may be null.
impl<A: Abi> Param<A, *mut RawStatus<A>> for StatusOut<A> {
    #[inline]
    unsafe fn read(status: *mut RawStatus<A>, _: &'static str) -> Result<Self> {
        Ok(Self(status))
    }
}
