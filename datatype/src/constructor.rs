//! How a derived type is described, and what each description means.

use crate::array::{self, Dimension, Order, Slice};
use crate::type_map::{Block, TypeMap};
use crate::{Datatype, Error, Predefined};

/// One member of a struct.
#[derive(Clone, Debug)]
pub struct Field {
    /// Bytes from the origin.
    pub offset: isize,
    /// Consecutive copies of `datatype`.
    pub len: usize,
    /// The member's type.
    pub datatype: Datatype,
}

/// The description of a derived type: one variant for each of MPI's constructors, whose arguments
/// the fields repeat. Strides and displacements count bytes in the `H` forms, and otherwise extents
/// of `inner`.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are MPI's arguments")]
pub enum Constructor {
    /// The same type map.
    Dup { inner: Datatype },
    /// Copies end to end.
    Contiguous { count: usize, inner: Datatype },
    /// Equal blocks, evenly spaced.
    Vector { count: usize, block_len: usize, stride: isize, inner: Datatype },
    /// As `Vector`, in bytes.
    Hvector { count: usize, block_len: usize, stride: isize, inner: Datatype },
    /// Blocks of any length anywhere: `(length, displacement)`.
    Indexed { blocks: Vec<(usize, isize)>, inner: Datatype },
    /// As `Indexed`, in bytes.
    Hindexed { blocks: Vec<(usize, isize)>, inner: Datatype },
    /// Equal blocks anywhere.
    IndexedBlock { block_len: usize, displacements: Vec<isize>, inner: Datatype },
    /// As `IndexedBlock`, in bytes.
    HindexedBlock { block_len: usize, displacements: Vec<isize>, inner: Datatype },
    /// Blocks of any type anywhere.
    Struct { fields: Vec<Field> },
    /// A box within an array.
    Subarray { slices: Vec<Slice>, order: Order, inner: Datatype },
    /// The share of an array that one of `size` processes holds.
    Darray { size: usize, rank: usize, dimensions: Vec<Dimension>, order: Order, inner: Datatype },
    /// The same data with other bounds.
    Resized { lower_bound: isize, extent: isize, inner: Datatype },
    /// Fortran's `selected_int_kind`.
    F90Integer { range: i32 },
    /// Fortran's `selected_real_kind`; a negative number asks for nothing.
    F90Real { precision: i32, range: i32 },
    /// As `F90Real`, complex.
    F90Complex { precision: i32, range: i32 },
}

/// A constructor's one inner type or its fields, borrowed as the constructor is.
macro_rules! parts {
    ($constructor:expr) => {
        match $constructor {
            Self::Dup { inner }
            | Self::Contiguous { inner, .. }
            | Self::Vector { inner, .. }
            | Self::Hvector { inner, .. }
            | Self::Indexed { inner, .. }
            | Self::Hindexed { inner, .. }
            | Self::IndexedBlock { inner, .. }
            | Self::HindexedBlock { inner, .. }
            | Self::Subarray { inner, .. }
            | Self::Darray { inner, .. }
            | Self::Resized { inner, .. } => (Some(inner), None),
            Self::Struct { fields } => (None, Some(fields)),
            Self::F90Integer { .. } | Self::F90Real { .. } | Self::F90Complex { .. } => (None, None),
        }
    };
}

impl Constructor {
    /// The types this one is made of, in the order they were given.
    pub fn parts(&self) -> impl Iterator<Item = &Datatype> {
        let (inner, fields) = parts!(self);
        inner.into_iter().chain(fields.into_iter().flatten().map(|field| &field.datatype))
    }

    pub(crate) fn parts_mut(&mut self) -> impl Iterator<Item = &mut Datatype> {
        let (inner, fields) = parts!(self);
        inner.into_iter().chain(fields.into_iter().flatten().map(|field| &mut field.datatype))
    }

    pub(crate) fn compile(&self) -> Result<TypeMap, Error> {
        match self {
            Self::Dup { inner } => Ok(inner.map().clone()),
            Self::Contiguous { count, inner } => inner.map().contiguous(*count),
            Self::Vector { count, block_len, stride, inner } => {
                let unused = *count < 2 || *block_len == 0;
                let stride = if unused { 0 } else { inner.map().extents(*stride)? };
                inner.map().contiguous(*block_len)?.repeated(0, *count, stride)
            }
            Self::Hvector { count, block_len, stride, inner } => {
                inner.map().contiguous(*block_len)?.repeated(0, *count, *stride)
            }
            Self::Indexed { blocks, inner } => indexed(blocks.iter().copied(), inner.extent(), inner.map()),
            Self::Hindexed { blocks, inner } => indexed(blocks.iter().copied(), 1, inner.map()),
            Self::IndexedBlock { block_len, displacements, inner } => {
                equal_blocks(*block_len, displacements, inner.extent(), inner.map())
            }
            Self::HindexedBlock { block_len, displacements, inner } => {
                equal_blocks(*block_len, displacements, 1, inner.map())
            }
            Self::Struct { fields } => TypeMap::join(fields.iter().map(|f| Block {
                offset: f.offset,
                len: f.len,
                map: f.datatype.map(),
            })),
            Self::Subarray { slices, order, inner } => array::subarray(slices, *order, inner.map()),
            Self::Darray { size, rank, dimensions, order, inner } => {
                array::darray(*size, *rank, dimensions, *order, inner.map())
            }
            Self::Resized { lower_bound, extent, inner } => {
                inner.map().clone().resized(*lower_bound, *extent)
            }
            Self::F90Integer { range } => fortran_kind(&INTEGER_KINDS, 0, *range),
            Self::F90Real { precision, range } => fortran_kind(&REAL_KINDS, *precision, *range),
            Self::F90Complex { precision, range } => fortran_kind(&COMPLEX_KINDS, *precision, *range),
        }?
        .padded()
    }
}

/// Joins `(length, displacement)` blocks whose displacements count `unit` bytes.
fn indexed(
    blocks: impl Iterator<Item = (usize, isize)> + Clone,
    unit: isize,
    map: &TypeMap,
) -> Result<TypeMap, Error> {
    let blocks = blocks.filter(|&(len, _)| len > 0);
    if blocks.clone().any(|(_, at)| at.checked_mul(unit).is_none()) {
        return Err(Error::Overflow);
    }
    map.scattered(blocks.map(|(len, at)| (len, at * unit)))
}

fn equal_blocks(len: usize, displacements: &[isize], unit: isize, map: &TypeMap) -> Result<TypeMap, Error> {
    // Compiling the block once lets all its copies share one plan.
    indexed(displacements.iter().map(|&at| (len.min(1), at)), unit, &map.contiguous(len)?)
}

/// A Fortran kind with its decimal precision and exponent range.
type Kind = (Predefined, i32, i32);

const INTEGER_KINDS: [Kind; 5] = [
    (Predefined::Integer1, 0, 2),
    (Predefined::Integer2, 0, 4),
    (Predefined::Integer4, 0, 9),
    (Predefined::Integer8, 0, 18),
    (Predefined::Integer16, 0, 38),
];
const REAL_KINDS: [Kind; 4] = [
    (Predefined::Real4, 6, 37),
    (Predefined::Real8, 15, 307),
    (Predefined::LongDouble, 18, 4931),
    (Predefined::Real16, 33, 4931),
];
const COMPLEX_KINDS: [Kind; 4] = [
    (Predefined::Complex8, 6, 37),
    (Predefined::Complex16, 15, 307),
    (Predefined::CLongDoubleComplex, 18, 4931),
    (Predefined::Complex32, 33, 4931),
];

fn fortran_kind(kinds: &[Kind], precision: i32, range: i32) -> Result<TypeMap, Error> {
    match kinds.iter().find(|kind| precision <= kind.1 && range <= kind.2) {
        Some(&(kind, ..)) => Ok(TypeMap::clone(TypeMap::of(kind))),
        None => {
            let (widest, most_precision, most_range) = kinds[kinds.len() - 1];
            Err(Error::Invalid(format!(
                "no Fortran kind has precision {precision} and range {range}; \
                 the widest, {}, has {most_precision} and {most_range}",
                widest.name()
            )))
        }
    }
}
