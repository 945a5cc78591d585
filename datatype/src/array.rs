//! Subarrays and distributed arrays.

use crate::error::{Error, narrow};
use crate::type_map::{Block, TypeMap};

/// Which index of an array varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// The length of the whole array.
    pub size: usize,
    /// The first index taken.
    pub start: usize,
    /// How many are taken.
    pub len: usize,
}

/// How one dimension is dealt out. `None` asks for the default block length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Not at all. The number is only kept to be reported back.
    Whole(i32),
    /// One block to each process.
    Block(Option<usize>),
    /// Blocks in turn until none is left.
    Cyclic(Option<usize>),
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    /// The length of the whole array.
    pub size: usize,
    /// How it is dealt out.
    pub distribution: Distribution,
    /// The length of the process grid.
    pub processes: usize,
}

impl Order {
    /// The axes of an array, fastest first.
    fn axes(self, count: usize) -> Result<impl Iterator<Item = usize>, Error> {
        if count == 0 {
            return Err(Error::Invalid("an array needs at least one dimension".into()));
        }
        Ok((0..count).map(move |axis| if self == Self::C { count - 1 - axis } else { axis }))
    }
}

/// The length in bytes of `n` extents of `map`.
fn span(map: &TypeMap, n: usize) -> Result<isize, Error> {
    narrow(map.extent() as i128 * n as i128)
}

pub(crate) fn subarray(slices: &[Slice], order: Order, element: &TypeMap) -> Result<TypeMap, Error> {
    order.axes(slices.len())?.try_fold(element.clone(), |row, axis| {
        let Slice { size, start, len } = slices[axis];
        if len > size || start > size - len {
            return Err(Error::Invalid(format!(
                "dimension {axis} has {size} elements, so {len} cannot be taken from index {start}"
            )));
        }
        row.repeated(span(&row, start)?, len, row.extent())?.resized(0, span(&row, size)?)
    })
}

pub(crate) fn darray(
    size: usize,
    rank: usize,
    dimensions: &[Dimension],
    order: Order,
    element: &TypeMap,
) -> Result<TypeMap, Error> {
    let mut axes = order.axes(dimensions.len())?;
    if rank >= size {
        return Err(Error::Invalid(format!("rank {rank} is outside a group of {size} processes")));
    }
    if dimensions.iter().try_fold(1, |product: usize, d| product.checked_mul(d.processes)) != Some(size) {
        return Err(Error::Invalid(format!("the lengths of the process grid must multiply to {size}")));
    }
    // The process grid is in C order whatever the array's.
    let mut coordinates = vec![0; dimensions.len()];
    let mut rest = rank;
    for (coordinate, dimension) in coordinates.iter_mut().zip(dimensions).rev() {
        (*coordinate, rest) = (rest % dimension.processes, rest / dimension.processes);
    }
    axes.try_fold(element.clone(), |row, axis| {
        let (dimension, coordinate) = match (dimensions[axis], order) {
            // Where several processes share it, MPICH and Open MPI deal it out in blocks only in C order.
            (whole @ Dimension { distribution: Distribution::Whole(_), .. }, Order::Fortran) => {
                (Dimension { processes: 1, ..whole }, 0)
            }
            (dimension, _) => (dimension, coordinates[axis]),
        };
        let whole = span(&row, dimension.size)?;
        dimension.share(&row, dimension.block_len(axis)?, coordinate)?.resized(0, whole)
    })
}

impl Dimension {
    /// Every distribution is a cyclic one with some block length.
    fn block_len(&self, axis: usize) -> Result<usize, Error> {
        let even = self.size.div_ceil(self.processes).max(1);
        let (len, least) = match self.distribution {
            Distribution::Whole(_) => (even, even),
            Distribution::Block(len) => (len.unwrap_or(even), even),
            Distribution::Cyclic(len) => (len.unwrap_or(1), 1),
        };
        if len < least {
            return Err(Error::Invalid(format!(
                "dimension {axis} needs blocks of at least {least} elements, not {len}"
            )));
        }
        Ok(len.min(self.size.max(1)))
    }

    /// The rows that fall to the process at `coordinate`: some whole blocks, and perhaps a short one.
    fn share(&self, row: &TypeMap, block_len: usize, coordinate: usize) -> Result<TypeMap, Error> {
        let (blocks, rest) = (self.size / block_len, self.size % block_len);
        let mine = blocks.saturating_sub(coordinate).div_ceil(self.processes);
        let first = if mine > 0 { span(row, coordinate * block_len)? } else { 0 };
        let stride = if mine > 1 { span(row, self.processes * block_len)? } else { 0 };
        let whole = row.contiguous(block_len)?.repeated(first, mine, stride)?;
        let short = if blocks % self.processes == coordinate { rest } else { 0 };
        let short = Block { offset: span(row, blocks * block_len)?, len: short, map: row };
        TypeMap::join([Block { offset: 0, len: 1, map: &whole }, short].into_iter())
    }
}
