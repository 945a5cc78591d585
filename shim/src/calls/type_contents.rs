//! The calls that take a datatype apart.

use halyard_runtime::datatype::{Argument, Combiner, Contents, Distribution};

use super::type_constructors::orders;
use crate::prelude::*;

fn combiner_constant<A: Abi>(combiner: Combiner) -> c_int {
    match combiner {
        Combiner::Named => A::COMBINER_NAMED,
        Combiner::Dup => A::COMBINER_DUP,
        Combiner::Contiguous => A::COMBINER_CONTIGUOUS,
        Combiner::Vector => A::COMBINER_VECTOR,
        Combiner::Hvector => A::COMBINER_HVECTOR,
        Combiner::Indexed => A::COMBINER_INDEXED,
        Combiner::Hindexed => A::COMBINER_HINDEXED,
        Combiner::IndexedBlock => A::COMBINER_INDEXED_BLOCK,
        Combiner::HindexedBlock => A::COMBINER_HINDEXED_BLOCK,
        Combiner::Struct => A::COMBINER_STRUCT,
        Combiner::Subarray => A::COMBINER_SUBARRAY,
        Combiner::Darray => A::COMBINER_DARRAY,
        Combiner::Resized => A::COMBINER_RESIZED,
        Combiner::F90Integer => A::COMBINER_F90_INTEGER,
        Combiner::F90Real => A::COMBINER_F90_REAL,
        Combiner::F90Complex => A::COMBINER_F90_COMPLEX,
    }
}

fn integer<A: Abi>(argument: Argument) -> c_int {
    match argument {
        Argument::Number(number) => number,
        Argument::Order(order) => encode(order, &orders::<A>()),
        Argument::Distribution(Distribution::Whole(_)) => A::DISTRIBUTE_NONE,
        Argument::Distribution(Distribution::Block(_)) => A::DISTRIBUTE_BLOCK,
        Argument::Distribution(Distribution::Cyclic(_)) => A::DISTRIBUTE_CYCLIC,
        Argument::DefaultBlock => A::DISTRIBUTE_DFLT_DARG,
    }
}

/// The contents for a call that has no room for large counts.
fn small_contents(datatype: &Type) -> Result<Contents> {
    let is_small = !datatype.datatype().has_large_counts();
    ensure!(
        is_small,
        Type,
        "a large-count call made the datatype; use the form of this call that ends in _c"
    );
    Ok(Contents::of(datatype.datatype()))
}

/// `MPI_Type_get_envelope`
pub fn type_get_envelope<A: Abi>(
    datatype: &Type,
    integers: IntOut,
    addresses: IntOut,
    datatypes: IntOut,
    combiner: IntOut,
) -> Result {
    store_envelope::<A>(&small_contents(datatype)?, integers, addresses, datatypes, combiner)
}

/// `MPI_Type_get_envelope_c`
pub fn type_get_envelope_c<A: Abi>(
    datatype: &Type,
    integers: IntOut,
    addresses: IntOut,
    large_counts: IntOut,
    datatypes: IntOut,
    combiner: IntOut,
) -> Result {
    let contents = Contents::of(datatype.datatype());
    large_counts.set(contents.large_counts.len())?;
    store_envelope::<A>(&contents, integers, addresses, datatypes, combiner)
}

fn store_envelope<A: Abi>(
    contents: &Contents,
    integers: IntOut,
    addresses: IntOut,
    datatypes: IntOut,
    combiner: IntOut,
) -> Result {
    integers.set(contents.integers.len())?;
    addresses.set(contents.addresses.len())?;
    datatypes.set(contents.datatypes.len())?;
    combiner.set(combiner_constant::<A>(contents.combiner))
}

/// `MPI_Type_get_contents`
pub fn type_get_contents<A: Abi>(
    datatype: &Type,
    max_integers: usize,
    max_addresses: usize,
    max_datatypes: usize,
    integers: ArrayOut<c_int>,
    addresses: ArrayOut<i64>,
    datatypes: ArrayOut<Handle<A, kind::Datatype>>,
) -> Result {
    let contents = small_contents(datatype)?;
    check_room(&contents, [max_integers, max_addresses, 0, max_datatypes])?;
    store_contents(&contents, integers, addresses, datatypes)
}

/// `MPI_Type_get_contents_c`
pub fn type_get_contents_c<A: Abi>(
    datatype: &Type,
    max_integers: usize,
    max_addresses: usize,
    max_large_counts: usize,
    max_datatypes: usize,
    integers: ArrayOut<c_int>,
    addresses: ArrayOut<i64>,
    large_counts: ArrayOut<i64>,
    datatypes: ArrayOut<Handle<A, kind::Datatype>>,
) -> Result {
    let contents = Contents::of(datatype.datatype());
    check_room(&contents, [max_integers, max_addresses, max_large_counts, max_datatypes])?;
    large_counts.fill(contents.large_counts.iter().copied())?;
    store_contents(&contents, integers, addresses, datatypes)
}

fn check_room(contents: &Contents, rooms: [usize; 4]) -> Result {
    ensure!(contents.combiner != Combiner::Named, Type, "a named datatype has no contents");
    let arrays = [
        ("integers", contents.integers.len()),
        ("addresses", contents.addresses.len()),
        ("large_counts", contents.large_counts.len()),
        ("datatypes", contents.datatypes.len()),
    ];
    for ((name, needed), room) in arrays.into_iter().zip(rooms) {
        ensure!(needed <= room, Arg, "max_{name} is {room}, but the datatype's envelope says {needed}");
    }
    Ok(())
}

fn store_contents<A: Abi>(
    contents: &Contents,
    integers: ArrayOut<c_int>,
    addresses: ArrayOut<i64>,
    datatypes: ArrayOut<Handle<A, kind::Datatype>>,
) -> Result {
    integers.fill(contents.integers.iter().copied().map(integer::<A>))?;
    addresses.fill(contents.addresses.iter().copied())?;
    let mut parts = contents.datatypes.iter().enumerate();
    parts.try_for_each(|(index, part)| datatypes.set(index, Handle::issue(Type::of(part))?))
}
