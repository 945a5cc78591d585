//! Sessions, process sets, and communicators that have no parent.

use halyard_runtime::session::PROCESS_SETS;
use halyard_runtime::{Errhandler, Session, lifecycle};

use super::communicators::{CommOut, issue_with_hints};
use crate::prelude::*;

type InfoOut<A> = HandleOut<A, kind::Info>;

/// The peers take `MPI_ERRHANDLER_NULL` here to mean the default.
fn or_fatal<A: Abi>(errhandler: Handle<A, kind::Errhandler>) -> Result<Arc<Errhandler>> {
    if errhandler.is_null() { Ok(Arc::new(Errhandler::Fatal)) } else { errhandler.share() }
}

/// `MPI_Session_init`
pub fn session_init<A: Abi>(
    info: Info,
    errhandler: Handle<A, kind::Errhandler>,
    session: HandleOut<A, kind::Session>,
) -> Result {
    session.issue(Session::open(&info, or_fatal(errhandler)?)?)
}

/// `MPI_Session_finalize`
pub fn session_finalize<A: Abi>(session: HandleOut<A, kind::Session>) -> Result {
    lifecycle::close_session(&session.freeable()?)?;
    session.free::<Session>()
}

/// `MPI_Session_get_info`
pub fn session_get_info<A: Abi>(session: &Session, info: InfoOut<A>) -> Result {
    info.issue_info(session.info())
}

/// `MPI_Session_get_num_psets`
pub fn session_get_num_psets<A: Abi>(_: &Session, _: Info, count: IntOut) -> Result {
    count.set(PROCESS_SETS.len())
}

/// `MPI_Session_get_nth_pset`
pub fn session_get_nth_pset<A: Abi>(_: &Session, _: Info, n: usize, room: IntOut, name: TextOut) -> Result {
    ensure!(n < PROCESS_SETS.len(), Arg, "n is {n}, and there are {} process sets", PROCESS_SETS.len());
    name.set_and_measure(PROCESS_SETS[n], room)
}

/// `MPI_Session_get_pset_info`
pub fn session_get_pset_info<A: Abi>(session: &Session, name: String, info: InfoOut<A>) -> Result {
    info.issue_info(Info::from_iter([("mpi_size", session.group(&name)?.size())]))
}

/// `MPI_Group_from_session_pset`
pub fn group_from_session_pset<A: Abi>(
    session: &Session,
    name: String,
    group: HandleOut<A, kind::Group>,
) -> Result {
    group.issue(Arc::new(session.group(&name)?))
}

fn checked<A: Abi>(tag: &str) -> Result<&str> {
    let (len, room) = (tag.len(), A::MAX_STRINGTAG_LEN as usize);
    ensure!(len <= room, Arg, "stringtag has {len} bytes, and MPI_MAX_STRINGTAG_LEN is {room}");
    Ok(tag)
}

/// `MPI_Comm_create_from_group`
pub fn comm_create_from_group<A: Abi>(
    group: &Group,
    tag: String,
    info: Info,
    errhandler: Handle<A, kind::Errhandler>,
    new: CommOut<A>,
) -> Result {
    if group.size() == 0 {
        return new.set(Handle::null());
    }
    issue_with_hints(
        Some(Comm::without_parent(checked::<A>(&tag)?, group, or_fatal(errhandler)?)?),
        &info,
        new,
    )
}

/// `MPI_Intercomm_create_from_groups`
pub fn intercomm_create_from_groups<A: Abi>(
    local: &Group,
    leader: c_int,
    remote: Handle<A, kind::Group>,
    remote_leader: c_int,
    tag: String,
    info: Info,
    errhandler: Handle<A, kind::Errhandler>,
    new: CommOut<A>,
) -> Result {
    if local.size() == 0 || remote.get::<Group>().is_ok_and(|remote| remote.size() == 0) {
        return new.set(Handle::null());
    }
    let remote = || {
        let remote = remote.get::<Group>()?;
        Ok(remote.peer(remote.check_rank(remote_leader)?))
    };
    let comm =
        Comm::between(checked::<A>(&tag)?, local, local.check_rank(leader)?, remote, or_fatal(errhandler)?)?;
    issue_with_hints(comm, &info, new)
}
