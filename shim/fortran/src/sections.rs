//! The buffers of `mpi_f08`, which may be array sections with gaps.
//!
//! | The call takes | The section becomes |
//! |---|---|
//! | A buffer with its own count and datatype | [`Typed`]: one instance of another datatype |
//! | The buffers of a collective, or packed bytes | [`Compact`]: a compact copy |
//! | Memory to keep, or one element | An error, unless the gaps lie beyond what is needed: [`run`] |
//!
//! An error has been raised when it is returned.

use std::ffi::c_int;

use halyard_datatype::Section;

use crate::descriptor::Descriptor;
use crate::handles::Handle;
use crate::{Ref, read};

/// The call on whose behalf an error is raised.
#[derive(Clone, Copy)]
pub struct Site {
    /// Its name.
    pub call: &'static &'static str,
    /// Whose error handler it uses.
    pub owner: Owner,
}

/// An object with an error handler, by its Fortran handle.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the variants are MPI's objects")]
pub enum Owner {
    Comm(c_int),
    File(c_int),
    Session(c_int),
    Win(c_int),
    Nobody,
}

/// A value, or the code of an error that has been raised.
pub type Raised<T> = Result<T, c_int>;

/// A datatype that the C library has made for a section.
#[derive(Clone, Copy)]
pub struct Overlay {
    /// Its handle.
    pub datatype: c_int,
    /// Whether it must be released after the call.
    pub is_temporary: bool,
}

/// What the C library does for sections, since it has the datatypes and requests. Handles are Fortran's. One compiler
/// builds both libraries together, so they agree on Rust's layouts.
#[expect(clippy::type_complexity, reason = "each is used once")]
pub struct SectionCalls {
    /// For a number of partitions, a count and a datatype: a new datatype of which one instance is one partition.
    /// `None` if the arguments serve as they are.
    pub overlay: fn(Site, &Section, usize, usize, c_int) -> Raised<Option<Overlay>>,
    /// Frees a temporary one. What uses it keeps it alive.
    pub release: fn(c_int),
    /// Fails unless so many bytes lie in a row.
    pub require_run: fn(Site, &Section, usize) -> Raised<()>,
    /// Makes a copy, given whether the call writes to it. Returns the copy's address,
    /// and what `unstage` takes.
    pub stage: unsafe fn(Site, *mut u8, &Section, bool) -> Raised<(*mut u8, Ref)>,
    /// Copies it back now, or leaves that to the request.
    pub unstage: unsafe fn(Ref, Option<c_int>),
}

/// The C library.
pub trait Library {
    /// Its `MPI_Datatype`.
    type Datatype: Handle;
    /// `PMPI_Type_size_x`.
    const TYPE_SIZE: unsafe extern "C" fn(Self::Datatype, Ref) -> c_int;

    /// Its table.
    fn sections() -> &'static SectionCalls;
}

/// A buffer, count and datatype for C.
pub struct Typed<L: Library> {
    /// The first element.
    pub base: Ref,
    /// The count, which is 1 or the program's.
    pub count: i64,
    /// The program's datatype, or the new one.
    pub datatype: L::Datatype,
    is_temporary: bool,
}

impl<L: Library> Typed<L> {
    /// For `partitions` times `count` instances of `datatype` in the buffer.
    #[inline(always)]
    pub unsafe fn new(
        buffer: Ref,
        partitions: c_int,
        count: i64,
        datatype: Ref,
        site: impl Fn() -> Site,
    ) -> Raised<Self> {
        // SAFETY: the crate's contract.
        let (buffer, datatype) = unsafe { (Descriptor::new(buffer), read(datatype)) };
        let new = match buffer.is_contiguous() {
            true => None,
            false => Self::overlay(buffer, partitions, count, datatype, site())?,
        };
        let (count, datatype) = new.map_or((count, datatype), |new| (1, new.datatype));
        Ok(Self {
            base: buffer.base(),
            count,
            datatype: Handle::from_fortran(datatype),
            is_temporary: new.is_some_and(|it| it.is_temporary),
        })
    }

    #[cold]
    #[inline(never)]
    fn overlay(
        buffer: Descriptor,
        partitions: c_int,
        count: i64,
        datatype: c_int,
        site: Site,
    ) -> Raised<Option<Overlay>> {
        // The C call refuses negative numbers.
        let (Ok(partitions), Ok(count)) = (partitions.try_into(), count.try_into()) else { return Ok(None) };
        (L::sections().overlay)(site, &buffer.section(), partitions, count, datatype)
    }
}

impl<L: Library> Drop for Typed<L> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_temporary {
            (L::sections().release)(self.datatype.to_fortran());
        }
    }
}

/// A buffer without gaps for C. A copy goes back to the section when this is dropped, unless a request has taken it.
pub struct Compact<L: Library> {
    /// The first element.
    pub base: Ref,
    copy: Option<Ref>,
    request: Option<c_int>,
    _library: std::marker::PhantomData<L>,
}

impl<L: Library> Compact<L> {
    /// For a call that may write to the buffer.
    #[inline(always)]
    pub unsafe fn new(buffer: Ref, is_written: bool, site: impl Fn() -> Site) -> Raised<Self> {
        // SAFETY: the crate's contract.
        let buffer = unsafe { Descriptor::new(buffer) };
        let (base, copy) = match buffer.is_contiguous() {
            true => (buffer.base(), None),
            // SAFETY: likewise.
            false => unsafe { Self::stage(buffer, is_written, site()) }?,
        };
        Ok(Self { base, copy, request: None, _library: std::marker::PhantomData })
    }

    #[cold]
    #[inline(never)]
    unsafe fn stage(buffer: Descriptor, is_written: bool, site: Site) -> Raised<(Ref, Option<Ref>)> {
        let (base, section) = (buffer.base().cast(), buffer.section());
        // SAFETY: the crate's contract.
        let (address, copy) = unsafe { (L::sections().stage)(site, base, &section, is_written) }?;
        Ok((address.cast(), Some(copy)))
    }

    /// Leaves the copy to `request`, if `code` says that the call made it.
    #[inline(always)]
    pub unsafe fn leave_to(&mut self, request: Ref, code: c_int) {
        // SAFETY: the crate's contract.
        self.request = (code == 0).then(|| unsafe { read(request) });
    }
}

impl<L: Library> Drop for Compact<L> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(copy) = self.copy {
            // SAFETY: `stage` made it, and it goes back once.
            unsafe { (L::sections().unstage)(copy, self.request) };
        }
    }
}

/// The first element of a buffer whose first `len()` bytes must lie in a row.
#[inline(always)]
pub unsafe fn run<L: Library>(
    buffer: Ref,
    len: impl FnOnce() -> i64,
    site: impl Fn() -> Site,
) -> Raised<Ref> {
    // SAFETY: the crate's contract.
    let buffer = unsafe { Descriptor::new(buffer) };
    if !buffer.is_contiguous() {
        (L::sections().require_run)(site(), &buffer.section(), len().try_into().unwrap_or(0))?;
    }
    Ok(buffer.base())
}

/// The bytes in one instance of `datatype`.
pub unsafe fn size_of<L: Library>(datatype: Ref) -> i64 {
    let mut size = 0_i64;
    // SAFETY: the crate's contract, and the answer has room.
    unsafe { L::TYPE_SIZE(crate::handles::to_c(datatype), (&raw mut size).cast()) };
    size
}
