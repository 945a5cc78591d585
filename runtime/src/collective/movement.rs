//! The collectives that only move data.

use halyard_coll::{Blocks, Collective, Kind};

use super::arguments::{Role, aliased, check_in_place};
use super::{Divided, Launcher, Root, Whole};
use crate::Result;
use crate::datatype::Buffer;

#[inline(always)]
pub(super) fn launch<L: Launcher>(launcher: L, kind: Kind, collective: Collective<'_>) -> Result<L::Output> {
    // SAFETY: every buffer comes from a `Whole` or a `Divided`, which vouch for it.
    unsafe { launcher.launch(kind, collective, None) }
}

/// `MPI_Barrier`.
#[inline(always)]
pub fn barrier<L: Launcher>(launcher: L) -> Result<L::Output> {
    launch(launcher, Kind::Barrier, Collective::Barrier)
}

/// `MPI_Bcast`.
#[inline(always)]
pub fn bcast<L: Launcher>(launcher: L, data: impl Whole, root: Root) -> Result<L::Output> {
    let Some(Role { root, .. }) = root.role(launcher.comm())? else { return stand_by(launcher, Kind::Bcast) };
    launch(launcher, Kind::Bcast, Collective::Bcast { data: &data.buffer()?, root })
}

#[inline(never)]
pub(super) fn stand_by<L: Launcher>(launcher: L, kind: Kind) -> Result<L::Output> {
    launch(launcher, kind, Collective::Idle)
}

/// `MPI_Gather` and `MPI_Gatherv`.
#[inline(always)]
pub fn gather<L: Launcher>(
    launcher: L,
    kind: Kind,
    own: impl Whole,
    all: impl Divided,
    root: Root,
) -> Result<L::Output> {
    rooted(launcher, kind, own, all, root, |own, all, root| Collective::Gather { own, all, root })
}

/// `MPI_Scatter` and `MPI_Scatterv`.
#[inline(always)]
pub fn scatter<L: Launcher>(
    launcher: L,
    kind: Kind,
    all: impl Divided,
    own: impl Whole,
    root: Root,
) -> Result<L::Output> {
    rooted(launcher, kind, own, all, root, |own, all, root| Collective::Scatter { own, all, root })
}

#[inline(always)]
fn rooted<L: Launcher>(
    launcher: L,
    kind: Kind,
    own: impl Whole,
    all: impl Divided,
    root: Root,
    collective: impl for<'a> FnOnce(Option<&'a Buffer>, Blocks<'a>, usize) -> Collective<'a>,
) -> Result<L::Output> {
    let (comm, mut room) = (launcher.comm(), Vec::new());
    let Some(Role { root, is_root, has_block }) = root.role(comm)? else { return stand_by(launcher, kind) };
    let own = match (has_block, is_root) {
        (false, _) => None,
        (true, true) => own.unless_in_place()?,
        (true, false) => Some(own.buffer()?),
    };
    match if is_root { all.blocks(comm.peer_count() as usize, &mut room) } else { Ok(Blocks::UNUSED) } {
        Ok(all) => launch(launcher, kind, collective(own.as_ref(), all, root)),
        Err(error) => Err(launcher.withdraw(kind, false, error)),
    }
}

/// `MPI_Allgather` and `MPI_Allgatherv`.
#[inline(always)]
pub fn allgather<L: Launcher>(
    launcher: L,
    kind: Kind,
    own: impl Whole,
    all: impl Divided,
) -> Result<L::Output> {
    let (comm, mut room) = (launcher.comm(), Vec::new());
    check_in_place(comm, own.is_in_place())?;
    let (own, all) = (own.unless_in_place()?, all.blocks(comm.peer_count() as usize, &mut room)?);
    launch(launcher, kind, Collective::Allgather { own: own.as_ref(), all })
}

/// `MPI_Alltoall` and its `v` and `w` forms.
#[inline(always)]
pub fn alltoall<L: Launcher>(
    launcher: L,
    kind: Kind,
    send: impl Divided,
    receive: impl Divided,
) -> Result<L::Output> {
    let (comm, mut sends, mut receives) = (launcher.comm(), Vec::new(), Vec::new());
    let ranks = comm.peer_count() as usize;
    check_in_place(comm, send.is_in_place())?;
    let send = if send.is_in_place() { None } else { Some(send.blocks(ranks, &mut sends)?) };
    let receive = receive.blocks(ranks, &mut receives)?;
    if send.is_some_and(|send| send.coincides_with(receive)) {
        return Err(aliased());
    }
    launch(launcher, kind, Collective::Alltoall { send, receive })
}
