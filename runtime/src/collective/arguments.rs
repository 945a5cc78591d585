//! Arguments that count only at some ranks, and so are checked only when a rank asks for them.

use halyard_coll::{Array, Blocks};

use crate::datatype::{Buffer, Type};
use crate::{Comm, Result, ensure, error};

/// An argument that describes one buffer.
///
/// # Safety
///
/// The buffer must stay valid, and otherwise unused, whenever the collective runs.
pub unsafe trait Whole {
    /// Whether it is `MPI_IN_PLACE`.
    fn is_in_place(&self) -> bool;

    /// The buffer. `MPI_IN_PLACE` is an error.
    fn buffer(&self) -> Result<Buffer>;

    /// The buffer, or none for `MPI_IN_PLACE`.
    #[inline(always)]
    fn unless_in_place(&self) -> Result<Option<Buffer>> {
        if self.is_in_place() { Ok(None) } else { self.buffer().map(Some) }
    }
}

/// An argument that describes a block for each of several ranks.
///
/// # Safety
///
/// As for [`Whole`].
pub unsafe trait Divided {
    /// Whether it is `MPI_IN_PLACE`.
    fn is_in_place(&self) -> bool;

    /// The first `count` blocks, which it may list in `room`. `MPI_IN_PLACE` is an error.
    fn blocks<'a>(&'a self, count: usize, room: &'a mut Vec<Buffer>) -> Result<Blocks<'a>>;
}

/// `count` instances at `base`, checked as [`Type::buffer`] does.
///
/// # Safety
///
/// As for [`Buffer::typed`].
#[inline(always)]
pub unsafe fn array(base: *mut u8, count: usize, datatype: &Type) -> Result<Array<'_>> {
    // SAFETY: the caller's promise.
    unsafe {
        let buffer = datatype.buffer(base, count)?;
        Ok(Array::of(&buffer, base, count, datatype.datatype()))
    }
}

/// The root of a collective.
#[derive(Clone, Copy)]
pub enum Root {
    /// A rank, not yet checked.
    Rank(i32),
    /// `MPI_ROOT`.
    Caller,
    /// `MPI_PROC_NULL`: another process of the caller's group.
    Fellow,
}

/// The caller's part in a collective with a root.
pub(super) struct Role {
    /// The root, as a [member](halyard_coll::Members).
    pub root: usize,
    pub is_root: bool,
    /// Whether it has a block of its own, which the root of an intercommunicator has not.
    pub has_block: bool,
}

impl Root {
    /// The caller's part, if it has one.
    #[inline(always)]
    pub(super) fn role(self, comm: &Comm) -> Result<Option<Role>> {
        let me = comm.rank().0 as usize;
        match (self, comm.is_inter()) {
            (Self::Rank(rank), is_inter) => {
                let first = if is_inter { comm.size() as usize } else { 0 };
                let root = first + comm.check_rank(rank, "root")?.0 as usize;
                Ok(Some(Role { root, is_root: root == me, has_block: true }))
            }
            (Self::Caller, true) => Ok(Some(Role { root: me, is_root: true, has_block: false })),
            (Self::Fellow, true) => Ok(None),
            (_, false) => Err(not_across(comm)),
        }
    }
}

#[cold]
#[inline(never)]
fn not_across(comm: &Comm) -> crate::Error {
    error!(Root, "MPI_ROOT and MPI_PROC_NULL are roots only on an intercommunicator; give a rank of {comm}")
}

/// Refuses `MPI_IN_PLACE` between two groups.
#[inline(always)]
pub(super) fn check_in_place(comm: &Comm, is_in_place: bool) -> Result {
    ensure!(!(is_in_place && comm.is_inter()), Buffer, "MPI_IN_PLACE is not allowed on an intercommunicator");
    Ok(())
}

#[cold]
#[inline(never)]
pub(super) fn aliased() -> crate::Error {
    error!(Buffer, "sendbuf and recvbuf are the same buffer; pass MPI_IN_PLACE as sendbuf")
}
