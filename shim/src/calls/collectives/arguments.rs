//! The buffer arguments of collectives. The runtime asks for those that count at this rank.

use halyard_runtime::collective::{self, Blocks, Divided, Operands, Root, Whole};
use halyard_runtime::datatype::Buffer;

use crate::calls::datatypes::predefined_type;
use crate::calls::{buffer, operand_type};
use crate::param::negative;
use crate::prelude::*;

pub type TypeHandle<A> = Handle<A, kind::Datatype>;

/// No program lies below this. Valgrind loads one just above it.
const LOWEST_ADDRESS: isize = 1 << 20;

#[inline]
fn is_in_place<A: Abi>(base: *mut u8) -> bool {
    base.addr() as isize == A::IN_PLACE
}

#[inline]
pub fn root_of<A: Abi>(root: c_int) -> Root {
    match root {
        0.. => Root::Rank(root),
        _ if root == A::ROOT => Root::Caller,
        _ if root == A::PROC_NULL => Root::Fellow,
        _ => Root::Rank(root),
    }
}

#[inline]
pub fn count_of(count: i64) -> Result<usize> {
    usize::try_from(count).map_err(|_| negative(count, "a count"))
}

/// `MPI_IN_PLACE` for a send buffer that is also the receive buffer, where the interface lets that pass.
#[inline]
pub fn unaliased<A: Abi>(send: *mut u8, receive: *mut u8, comm: &Comm) -> *mut u8 {
    let is_alias = A::IS_LENIENT && send == receive && !comm.is_inter();
    if is_alias { std::ptr::without_provenance_mut(A::IN_PLACE as usize) } else { send }
}

#[inline(always)]
pub fn operands<'a, A: Abi>(
    send: *mut u8,
    receive: *mut u8,
    datatype: &'a Type,
    op: &'a Operator,
) -> Operands<'a> {
    let datatype = operand_type::<A>(datatype, op);
    // SAFETY: MPI obliges the program to keep the buffers valid until the operation is complete.
    unsafe { Operands::new((!is_in_place::<A>(send)).then_some(send), receive, datatype, op) }
}

/// The type of `count` instances. None need no type.
#[inline(always)]
fn type_of<A: Abi>(datatype: &TypeHandle<A>, count: usize) -> Result<&Type> {
    if count == 0 && datatype.is_null() { predefined_type::<A>(A::BYTE) } else { datatype.get() }
}

/// A buffer, a count and a datatype: the whole, or each block.
pub struct Plain<A: Abi>(pub *mut u8, pub i64, pub TypeHandle<A>);

// SAFETY: MPI obliges the program to keep the buffer valid until the operation is complete.
unsafe impl<A: Abi> Whole for Plain<A> {
    #[inline]
    fn is_in_place(&self) -> bool {
        is_in_place::<A>(self.0)
    }

    #[inline(always)]
    fn buffer(&self) -> Result<Buffer> {
        let count = count_of(self.1)?;
        buffer(self.0, count, type_of(&self.2, count)?)
    }
}

// SAFETY: as above.
unsafe impl<A: Abi> Divided for Plain<A> {
    #[inline]
    fn is_in_place(&self) -> bool {
        is_in_place::<A>(self.0)
    }

    #[inline(always)]
    fn blocks<'a>(&'a self, blocks: usize, _: &'a mut Vec<Buffer>) -> Result<Blocks<'a>> {
        let count = count_of(self.1)?;
        let total = count.checked_mul(blocks).ok_or_else(too_far)?;
        // SAFETY: as above.
        Ok(Blocks::Regular(unsafe { collective::array(self.0, total, type_of(&self.2, count)?) }?, count))
    }
}

/// A buffer, counts, displacements in extents, and a datatype.
pub struct Varying<A: Abi>(pub *mut u8, pub Ints, pub Ints, pub TypeHandle<A>);

// SAFETY: as above.
unsafe impl<A: Abi> Divided for Varying<A> {
    fn is_in_place(&self) -> bool {
        is_in_place::<A>(self.0)
    }

    fn blocks<'a>(&'a self, blocks: usize, room: &'a mut Vec<Buffer>) -> Result<Blocks<'a>> {
        let Self(base, counts, displacements, datatype) = *self;
        list(blocks, room, |index| {
            let count = counts.count(index)?;
            let datatype = type_of(&datatype, count)?;
            let offset = (displacements.get(index)? as isize).checked_mul(datatype.datatype().extent());
            let offset = offset.ok_or_else(too_far)?;
            // A displacement must not hide that there is no buffer, unless it is an address for `MPI_BOTTOM`.
            let is_address = matches!(displacements, Ints::Wide(_)) && offset >= LOWEST_ADDRESS;
            if (base.is_null() && !is_address) || self.is_in_place() {
                buffer(base, count, datatype)?;
            }
            buffer(base.wrapping_offset(offset), count, datatype)
        })
    }
}

/// A buffer, counts, displacements in bytes, and datatypes.
pub struct Mixed<A: Abi>(pub *mut u8, pub Ints, pub Ints, pub Array<TypeHandle<A>>);

// SAFETY: as above.
unsafe impl<A: Abi> Divided for Mixed<A> {
    fn is_in_place(&self) -> bool {
        is_in_place::<A>(self.0)
    }

    fn blocks<'a>(&'a self, blocks: usize, room: &'a mut Vec<Buffer>) -> Result<Blocks<'a>> {
        let Self(base, counts, displacements, datatypes) = *self;
        ensure!(!self.is_in_place(), Buffer, "this buffer cannot be MPI_IN_PLACE");
        let datatypes = datatypes.first(blocks)?;
        list(blocks, room, |index| match counts.count(index)? {
            0 => Ok(Buffer::empty()),
            count => buffer(
                base.wrapping_offset(displacements.get(index)? as isize),
                count,
                datatypes[index].get()?,
            ),
        })
    }
}

#[inline(always)]
fn list(
    blocks: usize,
    room: &mut Vec<Buffer>,
    block: impl Fn(usize) -> Result<Buffer>,
) -> Result<Blocks<'_>> {
    room.reserve_exact(blocks);
    for index in 0..blocks {
        room.push(block(index)?);
    }
    Ok(Blocks::Irregular(room))
}

#[cold]
#[inline(never)]
fn too_far() -> Error {
    error!(Count, "the counts or displacements reach beyond the address space")
}
