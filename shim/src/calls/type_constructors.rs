//! The calls that build datatypes.

use halyard_runtime::datatype::{Constructor, Datatype, Dimension, Distribution, Field, Order, Slice};

use super::TypeOut;
use super::type_commit;
use crate::prelude::*;

/// A count that knows whether it came through the large-count call, which the new type must report.
#[derive(Clone, Copy)]
pub struct Count {
    value: usize,
    large: bool,
}

impl<A, C> Param<A, C> for Count
where
    usize: Param<A, C>,
{
    unsafe fn read(argument: C, name: &'static str) -> Result<Self> {
        // SAFETY: an integer needs no promise.
        let value = unsafe { usize::read(argument, name) }?;
        Ok(Self { value, large: size_of::<C>() > size_of::<c_int>() })
    }
}

fn issue<A: Abi>(new: TypeOut<A>, large: bool, constructor: Constructor) -> Result {
    new.issue(Type::new(constructor, large)?)
}

fn inner(old: &Type) -> Datatype {
    old.datatype().clone()
}

fn offsets(displacements: Ints, count: Count) -> Result<Vec<isize>> {
    Ok(displacements.first(count.value)?.into_iter().map(|at| at as isize).collect())
}

fn blocks(lengths: Ints, displacements: Ints, count: Count) -> Result<Vec<(usize, isize)>> {
    Ok(lengths.counts(count.value)?.into_iter().zip(offsets(displacements, count)?).collect())
}

pub(super) fn orders<A: Abi>() -> [(c_int, Order); 2] {
    [(A::ORDER_C, Order::C), (A::ORDER_FORTRAN, Order::Fortran)]
}

/// `MPI_Type_contiguous`
pub fn type_contiguous<A: Abi>(count: Count, old: &Type, new: TypeOut<A>) -> Result {
    issue(new, count.large, Constructor::Contiguous { count: count.value, inner: inner(old) })
}

/// `MPI_Type_vector`
pub fn type_vector<A: Abi>(
    count: Count,
    block_len: usize,
    stride: i64,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    let (stride, inner) = (stride as isize, inner(old));
    issue(new, count.large, Constructor::Vector { count: count.value, block_len, stride, inner })
}

/// `MPI_Type_create_hvector`, `MPI_Type_hvector`
pub fn type_create_hvector<A: Abi>(
    count: Count,
    block_len: usize,
    stride: i64,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    let (stride, inner) = (stride as isize, inner(old));
    issue(new, count.large, Constructor::Hvector { count: count.value, block_len, stride, inner })
}

/// `MPI_Type_indexed`
pub fn type_indexed<A: Abi>(
    count: Count,
    lengths: Ints,
    places: Ints,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    issue(
        new,
        count.large,
        Constructor::Indexed { blocks: blocks(lengths, places, count)?, inner: inner(old) },
    )
}

/// `MPI_Type_create_hindexed`, `MPI_Type_hindexed`
pub fn type_create_hindexed<A: Abi>(
    count: Count,
    lengths: Ints,
    places: Ints,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    issue(
        new,
        count.large,
        Constructor::Hindexed { blocks: blocks(lengths, places, count)?, inner: inner(old) },
    )
}

/// `MPI_Type_create_indexed_block`
pub fn type_create_indexed_block<A: Abi>(
    count: Count,
    block_len: usize,
    places: Ints,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    let displacements = offsets(places, count)?;
    issue(new, count.large, Constructor::IndexedBlock { block_len, displacements, inner: inner(old) })
}

/// `MPI_Type_create_hindexed_block`
pub fn type_create_hindexed_block<A: Abi>(
    count: Count,
    block_len: usize,
    places: Ints,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    let displacements = offsets(places, count)?;
    issue(new, count.large, Constructor::HindexedBlock { block_len, displacements, inner: inner(old) })
}

/// `MPI_Type_create_struct`, `MPI_Type_struct`
pub fn type_create_struct<A: Abi>(
    count: Count,
    lengths: Ints,
    places: Ints,
    types: Array<Handle<A, kind::Datatype>>,
    new: TypeOut<A>,
) -> Result {
    let members = blocks(lengths, places, count)?.into_iter().zip(types.first(count.value)?);
    let fields = members.map(|((len, offset), old)| Ok(Field { offset, len, datatype: inner(old.get()?) }));
    issue(new, count.large, Constructor::Struct { fields: fields.collect::<Result<_>>()? })
}

/// `MPI_Type_create_subarray`
pub fn type_create_subarray<A: Abi>(
    axes: usize,
    sizes: Ints,
    lengths: Ints,
    starts: Ints,
    order: c_int,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    let large = matches!(sizes, Ints::Wide(_));
    let (sizes, lengths, starts) = (sizes.counts(axes)?, lengths.counts(axes)?, starts.counts(axes)?);
    let slices = (0..axes).map(|i| Slice { size: sizes[i], start: starts[i], len: lengths[i] }).collect();
    let order = decode(order, &orders::<A>(), ErrorClass::Arg, "array order")?;
    issue(new, large, Constructor::Subarray { slices, order, inner: inner(old) })
}

/// `MPI_Type_create_darray`
pub fn type_create_darray<A: Abi>(
    size: usize,
    rank: usize,
    axes: usize,
    sizes: Ints,
    distributions: Array<c_int>,
    block_lens: Array<c_int>,
    grid: Ints,
    order: c_int,
    old: &Type,
    new: TypeOut<A>,
) -> Result {
    let large = matches!(sizes, Ints::Wide(_));
    let (sizes, grid) = (sizes.counts(axes)?, grid.counts(axes)?);
    let (distributions, block_lens) = (distributions.first(axes)?, block_lens.first(axes)?);
    let dimension = |i: usize| {
        let distribution = distribution::<A>(distributions[i], block_lens[i])?;
        Ok(Dimension { size: sizes[i], distribution, processes: grid[i] })
    };
    let dimensions = (0..axes).map(dimension).collect::<Result<_>>()?;
    let order = decode(order, &orders::<A>(), ErrorClass::Arg, "array order")?;
    issue(new, large, Constructor::Darray { size, rank, dimensions, order, inner: inner(old) })
}

fn distribution<A: Abi>(how: c_int, block_len: c_int) -> Result<Distribution> {
    let is_default = block_len == A::DISTRIBUTE_DFLT_DARG;
    let len = usize::try_from(block_len).ok().filter(|_| !is_default);
    ensure!(
        len.is_some() || is_default || how == A::DISTRIBUTE_NONE,
        Arg,
        "a block length is {block_len}; it must be positive or MPI_DISTRIBUTE_DFLT_DARG"
    );
    let meanings = [
        (A::DISTRIBUTE_NONE, Distribution::Whole(block_len)),
        (A::DISTRIBUTE_BLOCK, Distribution::Block(len)),
        (A::DISTRIBUTE_CYCLIC, Distribution::Cyclic(len)),
    ];
    decode(how, &meanings, ErrorClass::Arg, "distribution")
}

fn resized(old: &Type, lower_bound: i64, extent: i64) -> Constructor {
    Constructor::Resized { lower_bound: lower_bound as isize, extent: extent as isize, inner: inner(old) }
}

/// `MPI_Type_create_resized`
pub fn type_create_resized<A: Abi>(old: &Type, lower_bound: i64, extent: i64, new: TypeOut<A>) -> Result {
    issue(new, false, resized(old, lower_bound, extent))?;
    // In Open MPI it is committed if the old one is.
    if A::IS_LENIENT && old.committed().is_ok() { type_commit(new) } else { Ok(()) }
}

/// `MPI_Type_create_resized_c`
pub fn type_create_resized_c<A: Abi>(old: &Type, lower_bound: i64, extent: i64, new: TypeOut<A>) -> Result {
    issue(new, true, resized(old, lower_bound, extent))
}

/// `MPI_Type_create_f90_integer`
pub fn type_create_f90_integer<A: Abi>(range: c_int, new: TypeOut<A>) -> Result {
    issue_kind(new, &[range], Constructor::F90Integer { range })
}

/// `MPI_Type_create_f90_real`
pub fn type_create_f90_real<A: Abi>(precision: c_int, range: c_int, new: TypeOut<A>) -> Result {
    issue_kind(new, &[precision, range], Constructor::F90Real { precision, range })
}

/// `MPI_Type_create_f90_complex`
pub fn type_create_f90_complex<A: Abi>(precision: c_int, range: c_int, new: TypeOut<A>) -> Result {
    issue_kind(new, &[precision, range], Constructor::F90Complex { precision, range })
}

fn issue_kind<A: Abi>(new: TypeOut<A>, demands: &[c_int], constructor: Constructor) -> Result {
    let is_given = demands.iter().any(|&demand| demand != A::UNDEFINED);
    ensure!(is_given, Arg, "a Fortran kind needs a precision or a range other than MPI_UNDEFINED");
    new.issue(Type::of(&Datatype::new(constructor)?))
}
