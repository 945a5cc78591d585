//! MPI's rules for collectives: which arguments count at which rank, and how a call waits.
//!
//! Each collective is written once, over a [`Launcher`] that is blocking or makes a request.
//!
//! | Module | Job |
//! |---|---|
//! | `arguments` | Buffers and roots as the program gave them |
//! | `movement`, `reduction`, `neighbourhood` | The calls |
//! | `blocking`, `deferred` | The two launchers |
//! | `state` | What a communicator and the process keep for them |

mod arguments;
mod blocking;
mod deferred;
mod movement;
mod neighbourhood;
mod reduction;
mod state;

pub use arguments::{Divided, Root, Whole, array};
pub use deferred::Deferred;
pub(crate) use deferred::segment_wait;
pub use halyard_coll::{Blocks, Form, Kind};
pub use movement::{allgather, alltoall, barrier, bcast, gather, scatter};
pub use neighbourhood::{neighbour_allgather, neighbour_alltoall};
pub use reduction::{Operands, allreduce, reduce, reduce_scatter, scan};
pub(crate) use state::{Shared, State};

use halyard_coll::{Collective, Members};
use halyard_pml::Pml;

use crate::op::Reducer;
use crate::{Comm, Error, ErrorClass, Result, error};

/// A communicator, and the form in which a collective is called on it.
pub trait Launcher {
    /// What the call returns.
    type Output;

    /// The communicator.
    fn comm(&self) -> &Comm;

    /// Runs or starts `collective`. `reducer` is there if it is a reduction.
    ///
    /// # Safety
    ///
    /// Its buffers must stay valid, and otherwise unused, whenever it runs.
    unsafe fn launch(
        self,
        kind: Kind,
        collective: Collective<'_>,
        reducer: Option<&Reducer>,
    ) -> Result<Self::Output>;

    /// Takes no part in a collective that the others have begun, since only this rank sees its `error`.
    fn withdraw(self, kind: Kind, has_user_operation: bool, error: Error) -> Error;
}

/// Gives the failure of a collective on `comm` its class.
#[cold]
#[inline(never)]
pub(crate) fn explain(error: halyard_coll::Error, comm: &Comm, pml: &Pml) -> Error {
    use halyard_coll::Error::*;
    let class = match error {
        Lost(member) => {
            let (side, rank) = match member.checked_sub(Members::size(comm)) {
                Some(rank) => ("remote rank", rank),
                None => ("rank", member),
            };
            // The rank may be alive and out of reach, and then only the cause names the remedy.
            let cause =
                pml.cause(Members::peer(comm, member)).map_or(String::new(), |why| format!(": {why}"));
            return error!(
                ProcFailed,
                "{side} {rank} of {comm} has failed, and the collective needs it{cause}"
            );
        }
        Length { sent, expected, .. } if sent > expected => ErrorClass::Truncate,
        Length { .. } | Disagreement(_) => ErrorClass::NotSame,
        OutOfMemory(_) => ErrorClass::NoMem,
        Revoked => ErrorClass::Revoked,
        Abandoned(_) | Withdrawn | Transport(_) => ErrorClass::Other,
    };
    Error::new(class, format_args!("on {comm}, {error}"))
}
