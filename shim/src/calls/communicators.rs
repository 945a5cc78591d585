//! Communicators.

use halyard_runtime::SharedInfo;
use halyard_runtime::comm::Locality;
use halyard_runtime::hardware::{self, RESOURCES};
use halyard_runtime::request::Request;

use super::attributes::{free_with_attributes, issue_duplicate};
use super::groups::similarity;
use crate::prelude::*;

pub(super) type CommOut<A> = HandleOut<A, kind::Comm>;

/// `MPI_Comm_rank`
pub fn comm_rank<A: Abi>(comm: &Comm, rank: IntOut) -> Result {
    rank.set(comm.rank().0)
}

/// `MPI_Comm_size`
pub fn comm_size<A: Abi>(comm: &Comm, size: IntOut) -> Result {
    size.set(comm.size())
}

/// `MPI_Comm_group`
pub fn comm_group<A: Abi>(comm: &Comm, group: HandleOut<A, kind::Group>) -> Result {
    group.issue(Arc::new(comm.group().clone()))
}

/// `MPI_Comm_test_inter`
pub fn comm_test_inter<A: Abi>(comm: &Comm, flag: IntOut) -> Result {
    flag.set(comm.is_inter())
}

/// `MPI_Comm_remote_size`
pub fn comm_remote_size<A: Abi>(comm: &Comm, size: IntOut) -> Result {
    size.set(comm.require_remote_group()?.size())
}

/// `MPI_Comm_remote_group`
pub fn comm_remote_group<A: Abi>(comm: &Comm, group: HandleOut<A, kind::Group>) -> Result {
    group.issue(Arc::new(comm.require_remote_group()?.clone()))
}

/// `MPI_Comm_compare`
pub fn comm_compare<A: Abi>(one: &Comm, other: &Comm, result: IntOut) -> Result {
    result.set(similarity::<A>(one.compare(other)))
}

/// `MPI_Comm_set_info`
pub fn comm_set_info<A: Abi>(comm: &Comm, info: Info) -> Result {
    comm.hints.update(&info);
    Ok(())
}

/// `MPI_Comm_get_info`
pub fn comm_get_info<A: Abi>(comm: &Comm, info: HandleOut<A, kind::Info>) -> Result {
    info.issue_info(comm.hints.info())
}

/// Stores a handle to `comm`, which takes the hints in `info`, or the null handle.
pub(super) fn issue_with_hints<A: Abi>(comm: Option<Arc<Comm>>, info: &Info, new: CommOut<A>) -> Result {
    new.issue_or_null(comm.inspect(|comm| comm.hints.update(info)))
}

/// `MPI_Comm_dup`
pub fn comm_dup<A: Abi>(comm: &Comm, new: CommOut<A>) -> Result {
    comm_dup_with_info(comm, Info::default(), new)
}

/// `MPI_Comm_dup_with_info`
pub fn comm_dup_with_info<A: Abi>(comm: &Comm, info: Info, new: CommOut<A>) -> Result {
    let duplicate = comm.duplicate()?;
    duplicate.hints.update(&info);
    issue_duplicate(comm, duplicate, new)
}

/// `MPI_Comm_idup`
pub fn comm_idup<A: Abi>(comm: &Comm, new: CommOut<A>, request: RequestOut<A>) -> Result {
    comm_idup_with_info(comm, Info::default(), new, request)
}

/// `MPI_Comm_idup_with_info`
///
/// Duplication takes no message, so the request is complete from the start.
pub fn comm_idup_with_info<A: Abi>(
    comm: &Comm,
    info: Info,
    new: CommOut<A>,
    request: RequestOut<A>,
) -> Result {
    comm_dup_with_info(comm, info, new)?;
    request.give(Request::DONE)
}

/// `MPI_Comm_create`
pub fn comm_create<A: Abi>(comm: &Comm, group: &Group, new: CommOut<A>) -> Result {
    new.issue_or_null(comm.create(group)?)
}

/// `MPI_Comm_create_group`
pub fn comm_create_group<A: Abi>(comm: &Comm, group: &Group, tag: c_int, new: CommOut<A>) -> Result {
    new.issue_or_null(comm.create_among(group, tag)?)
}

/// `MPI_Comm_split`
pub fn comm_split<A: Abi>(comm: &Comm, colour: c_int, key: c_int, new: CommOut<A>) -> Result {
    ensure!(colour >= 0 || colour == A::UNDEFINED, Arg, "color {colour} is negative and not MPI_UNDEFINED");
    new.issue_or_null(comm.split(colour.try_into().ok(), key)?)
}

/// `MPI_Comm_split_type`
pub fn comm_split_type<A: Abi>(
    comm: &Comm,
    split_type: c_int,
    key: c_int,
    info: Handle<A, kind::Info>,
    new: CommOut<A>,
) -> Result {
    const RESOURCE_KEY: &str = "mpi_hw_resource_type";
    let hints = info.hints()?;
    if let Some(locality) = locality_of_open_mpi::<A>(split_type) {
        // A process that is bound within no such resource is alone, as in Open MPI.
        let alone = || comm.create_among(&comm.group().include(&[comm.rank().0 as i32])?, 0);
        let part = comm.split_by(locality, key)?.0.map_or_else(alone, |part| Ok(Some(part)))?;
        return issue_with_hints(part, &hints, new);
    }
    let resource =
        hints.get(RESOURCE_KEY).and_then(hardware::resource_named).map_or(Locality::None, Locality::Resource);
    let localities = [
        (A::UNDEFINED, Locality::None),
        (A::COMM_TYPE_SHARED, Locality::Resource(0)),
        (A::COMM_TYPE_HW_GUIDED, resource),
        (A::COMM_TYPE_RESOURCE_GUIDED, hints.get("mpi_pset_name").map_or(resource, Locality::ProcessSet)),
        (A::COMM_TYPE_HW_UNGUIDED, Locality::Largest),
    ];
    let (part, level) =
        comm.split_by(decode(split_type, &localities, ErrorClass::Arg, "split type")?, key)?;
    if split_type == A::COMM_TYPE_HW_UNGUIDED && part.is_some() && !info.is_null() {
        info.get::<SharedInfo>()?.lock().set(RESOURCE_KEY, format_args!("hwloc://{}", RESOURCES[level]));
    }
    issue_with_hints(part, &hints, new)
}

/// What a split type such as `OMPI_COMM_TYPE_NUMA` groups by.
fn locality_of_open_mpi<A: Abi>(split_type: c_int) -> Option<Locality<'static>> {
    let resources = [
        (A::COMM_TYPE_HWTHREAD, "PU"),
        (A::COMM_TYPE_CORE, "Core"),
        (A::COMM_TYPE_L1CACHE, "L1Cache"),
        (A::COMM_TYPE_L2CACHE, "L2Cache"),
        (A::COMM_TYPE_L3CACHE, "L3Cache"),
        (A::COMM_TYPE_SOCKET, "Package"),
        (A::COMM_TYPE_NUMA, "NUMANode"),
        (A::COMM_TYPE_BOARD, "Machine"),
        (A::COMM_TYPE_HOST, "Machine"),
    ];
    if [A::COMM_TYPE_CU, A::COMM_TYPE_CLUSTER].contains(&Some(split_type)) {
        return Some(Locality::ProcessSet("mpi://WORLD"));
    }
    let (_, name) = resources.iter().find(|(constant, _)| *constant == Some(split_type))?;
    hardware::resource_named(name).map(Locality::Resource)
}

/// `MPI_Intercomm_create`
///
/// Only the leader's `peer` communicator, `remote_leader` and `tag` mean anything.
pub fn intercomm_create<A: Abi>(
    local: &Comm,
    leader: c_int,
    peer: Handle<A, kind::Comm>,
    remote_leader: c_int,
    tag: c_int,
    new: CommOut<A>,
) -> Result {
    local.require_intra()?;
    let trade = |bytes: &[u8]| peer.get::<Comm>()?.trade(remote_leader, tag, bytes);
    new.issue_or_null(local.bridge(local.check_rank(leader, "local leader")?, trade)?)
}

/// `MPI_Intercomm_merge`
pub fn intercomm_merge<A: Abi>(comm: &Comm, high: bool, new: CommOut<A>) -> Result {
    new.issue_or_null(comm.merge(high)?)
}

/// `MPI_Comm_free`
pub fn comm_free<A: Abi>(comm: CommOut<A>) -> Result {
    let object = comm.freeable::<Comm>()?;
    free_with_attributes::<A, Comm>(comm)?;
    object.retire()
}
