//! Packing into a buffer of the program's own.

use super::{Datatype, Type};
use crate::{Result, ensure, error};

/// How packed data is written.
#[derive(Clone, Copy, Debug)]
pub enum Representation {
    /// As in a message: the bytes of each element, with no header.
    Native,
    /// As MPI fixes it for all machines.
    External32,
}

impl Representation {
    /// The external representation that MPI calls `name`.
    pub fn named(name: &str) -> Result<Self> {
        ensure!(
            name == "external32",
            Arg,
            "the data representation is {name:?}; the only one is \"external32\""
        );
        Ok(Self::External32)
    }

    /// The packed length of `count` instances.
    pub fn size(self, count: usize, datatype: &Datatype) -> Result<usize> {
        let size = match self {
            Self::Native => datatype.size(),
            Self::External32 => datatype.external32_size(),
        };
        let total = size.checked_mul(count).filter(|&total| isize::try_from(total).is_ok());
        total.ok_or_else(|| error!(Count, "{count} items of {size} bytes do not fit in the address space"))
    }
}

/// A buffer of packed data, and a place in it.
#[derive(Clone, Copy, Debug)]
pub struct Packed {
    /// The first byte.
    pub start: *mut u8,
    /// Its length.
    pub len: usize,
    /// Where to go on.
    pub position: i64,
    /// How the data is written.
    pub representation: Representation,
}

impl Packed {
    /// Appends `count` instances from `base`, and returns the new position.
    ///
    /// # Safety
    ///
    /// The packed buffer must be writable, and the instances readable and outside it.
    pub unsafe fn pack(self, base: *mut u8, count: usize, object: &Type) -> Result<usize> {
        // SAFETY: the caller vouches for both sides, and `next` has checked the room.
        unsafe {
            let data = object.buffer(base, count)?;
            let (at, end) = self.next(count, object.datatype())?;
            match self.representation {
                _ if data.is_empty() => {}
                Representation::Native => data.pack(0, at, data.len()),
                Representation::External32 => object.datatype().pack_external32(&data, at),
            }
            Ok(end)
        }
    }

    /// Fills `count` instances at `base`, and returns the new position.
    ///
    /// # Safety
    ///
    /// The packed buffer must be readable, and the instances writable and outside it.
    pub unsafe fn unpack(self, base: *mut u8, count: usize, object: &Type) -> Result<usize> {
        // SAFETY: the caller vouches for both sides, and `next` has checked the length.
        unsafe {
            let data = object.buffer(base, count)?;
            // Other MPIs unpack nothing from an empty buffer, whatever is asked for.
            if matches!(self, Self { len: 0, position: 0, representation: Representation::Native, .. }) {
                return Ok(0);
            }
            let (at, end) = self.next(count, object.datatype())?;
            match self.representation {
                _ if data.is_empty() => {}
                Representation::Native => data.unpack(0, at, data.len()),
                Representation::External32 => object.datatype().unpack_external32(&data, at),
            }
            Ok(end)
        }
    }

    /// The address of the next `count` instances, and the position after them.
    fn next(self, count: usize, datatype: &Datatype) -> Result<(*mut u8, usize)> {
        let Self { start, len, position, representation } = self;
        let position = usize::try_from(position).ok().filter(|&position| position <= len);
        let position = position.ok_or_else(|| {
            error!(Arg, "position {} is outside the packed buffer of {len} bytes", self.position)
        })?;
        let needed = representation.size(count, datatype)?;
        ensure!(
            needed <= len - position,
            Truncate,
            "the data takes {needed} bytes, but the packed buffer has {} after position {position}",
            len - position
        );
        ensure!(needed == 0 || !start.is_null(), Arg, "the packed buffer is a null pointer");
        Ok((start.wrapping_add(position), position + needed))
    }
}
