//! Packing into the program's own buffers.

use halyard_runtime::datatype::{Packed, Representation};

use crate::prelude::*;

fn packed(representation: Representation, start: *mut u8, len: usize, position: IntOut) -> Packed {
    Packed { start, len, position: position.get(), representation }
}

/// `MPI_Pack`
pub unsafe fn pack<A: Abi>(
    base: *mut u8,
    count: usize,
    datatype: &Type,
    start: *mut u8,
    len: usize,
    position: IntOut,
    _: &Comm,
) -> Result {
    // SAFETY: MPI obliges the program to pass two distinct buffers of these sizes.
    position.set(unsafe { packed(Representation::Native, start, len, position).pack(base, count, datatype) }?)
}

/// `MPI_Unpack`
pub unsafe fn unpack<A: Abi>(
    start: *mut u8,
    len: usize,
    position: IntOut,
    base: *mut u8,
    count: usize,
    datatype: &Type,
    _: &Comm,
) -> Result {
    // SAFETY: as in `pack`.
    position
        .set(unsafe { packed(Representation::Native, start, len, position).unpack(base, count, datatype) }?)
}

/// `MPI_Pack_size`
pub fn pack_size<A: Abi>(count: usize, datatype: &Type, _: &Comm, size: IntOut) -> Result {
    size.set_or_undefined::<A>(Some(Representation::Native.size(count, datatype.datatype())?))
}

/// `MPI_Pack_external`
pub unsafe fn pack_external<A: Abi>(
    name: String,
    base: *mut u8,
    count: usize,
    datatype: &Type,
    start: *mut u8,
    len: usize,
    position: IntOut,
) -> Result {
    let packed = packed(Representation::named(&name)?, start, len, position);
    // SAFETY: as in `pack`.
    position.set(unsafe { packed.pack(base, count, datatype) }?)
}

/// `MPI_Unpack_external`
pub unsafe fn unpack_external<A: Abi>(
    name: String,
    start: *mut u8,
    len: usize,
    position: IntOut,
    base: *mut u8,
    count: usize,
    datatype: &Type,
) -> Result {
    let packed = packed(Representation::named(&name)?, start, len, position);
    // SAFETY: as in `pack`.
    position.set(unsafe { packed.unpack(base, count, datatype) }?)
}

/// `MPI_Pack_external_size`
pub fn pack_external_size<A: Abi>(name: String, count: usize, datatype: &Type, size: IntOut) -> Result {
    size.set(Representation::named(&name)?.size(count, datatype.datatype())?)
}
