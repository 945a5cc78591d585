//! Groups.

use halyard_runtime::{Similarity, lifecycle};

use crate::prelude::*;

type GroupOut<A> = HandleOut<A, kind::Group>;

pub(super) fn similarity<A: Abi>(similarity: Similarity) -> c_int {
    match similarity {
        Similarity::Identical => A::IDENT,
        Similarity::Congruent => A::CONGRUENT,
        Similarity::Similar => A::SIMILAR,
        Similarity::Unequal => A::UNEQUAL,
    }
}

/// `MPI_Group_size`
pub fn group_size<A: Abi>(group: &Group, size: IntOut) -> Result {
    size.set(group.size())
}

/// `MPI_Group_rank`
pub fn group_rank<A: Abi>(group: &Group, rank: IntOut) -> Result {
    rank.set_or_undefined::<A>(group.rank_of(lifecycle::process().directory.my_id()).map(|rank| rank.0))
}

/// `MPI_Group_compare`
pub fn group_compare<A: Abi>(one: &Group, other: &Group, result: IntOut) -> Result {
    result.set(similarity::<A>(one.compare(other)))
}

/// `MPI_Group_translate_ranks`
pub fn group_translate_ranks<A: Abi>(
    from: &Group,
    n: usize,
    ranks: Array<c_int>,
    to: &Group,
    translated: ArrayOut<c_int>,
) -> Result {
    let translate = |&rank: &c_int| {
        if rank == A::PROC_NULL {
            return Ok(rank);
        }
        Ok(to.rank_of(from.peer(from.check_rank(rank)?)).map_or(A::UNDEFINED, |rank| rank.0 as c_int))
    };
    translated.fill(ranks.first(n)?.iter().map(translate).collect::<Result<Vec<_>>>()?)
}

/// `MPI_Group_union`
pub fn group_union<A: Abi>(one: &Group, other: &Group, new: GroupOut<A>) -> Result {
    new.issue(Arc::new(one.union(other)))
}

/// `MPI_Group_intersection`
pub fn group_intersection<A: Abi>(one: &Group, other: &Group, new: GroupOut<A>) -> Result {
    new.issue(Arc::new(one.intersection(other)))
}

/// `MPI_Group_difference`
pub fn group_difference<A: Abi>(one: &Group, other: &Group, new: GroupOut<A>) -> Result {
    new.issue(Arc::new(one.difference(other)))
}

fn listed(group: &Group, n: usize, ranks: Array<c_int>) -> Result<&[c_int]> {
    ensure!(n <= group.size() as usize, Arg, "n is {n}, more than the size of the group ({})", group.size());
    ranks.first(n)
}

/// `MPI_Group_incl`
pub fn group_incl<A: Abi>(group: &Group, n: usize, ranks: Array<c_int>, new: GroupOut<A>) -> Result {
    new.issue(Arc::new(group.include(listed(group, n, ranks)?)?))
}

/// `MPI_Group_excl`
pub fn group_excl<A: Abi>(group: &Group, n: usize, ranks: Array<c_int>, new: GroupOut<A>) -> Result {
    new.issue(Arc::new(group.exclude(listed(group, n, ranks)?)?))
}

/// `MPI_Group_range_incl`
pub fn group_range_incl<A: Abi>(
    group: &Group,
    n: usize,
    ranges: Array<[c_int; 3]>,
    new: GroupOut<A>,
) -> Result {
    new.issue(Arc::new(group.include(&group.expand(ranges.first(n)?)?)?))
}

/// `MPI_Group_range_excl`
pub fn group_range_excl<A: Abi>(
    group: &Group,
    n: usize,
    ranges: Array<[c_int; 3]>,
    new: GroupOut<A>,
) -> Result {
    new.issue(Arc::new(group.exclude(&group.expand(ranges.first(n)?)?)?))
}

/// `MPI_Group_free`
///
/// The constructors return `MPI_GROUP_EMPTY` for an empty result, so that may be freed too.
pub fn group_free<A: Abi>(group: GroupOut<A>) -> Result {
    if group.get().is(A::GROUP_EMPTY) { group.set(Handle::null()) } else { group.free::<Group>() }
}
