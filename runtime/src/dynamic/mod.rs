//! Dynamic processes: meeting other jobs, and starting them.
//!
//! Two leaders first find a way to trade a few bytes. [`Comm::bridge`] then makes the intercommunicator,
//! whose messages take the ordinary transports.
//!
//! | Module | Job |
//! |---|---|
//! | `private_pml` | A private point-to-point layer between two leaders |
//! | `port` | Ports, their names, and accept and connect |
//! | `spawn` | Starting children, and their first meeting with their parents |
//! | `join` | Meeting over a socket of the program's |
//! | `names` | Publishing port names |

mod join;
mod names;
mod port;
mod private_pml;
mod spawn;

pub use halyard_pmi::spawn::SpawnCommand;
pub use join::join;
pub use names::{lookup, publish, unpublish};
pub(crate) use port::close_all as close_all_ports;
pub use port::{close as close_port, open as open_port};
pub(crate) use spawn::meet_parents;

use std::sync::Arc;
use std::time::Duration;

use halyard_btl::Sleep;

use crate::comm::Plane;
use crate::{Comm, Rank, Result, engine};

/// How long the job's own messages may go unserved while a leader waits for a stranger.
const NAP: Sleep = Sleep { descriptor: None, limit: Some(Duration::from_millis(5)) };

/// Serves the job's own messages and, if none moved, sleeps a little or until one of `sleeps` ends.
fn serve_or_nap(mut sleeps: Vec<Sleep>) {
    if !engine::lock().progress() {
        sleeps.push(NAP);
        Sleep::wait(&sleeps);
    }
}

impl Comm {
    /// [`bridge`](Self::bridge), after which every member greets rank 0 of the other group. No launcher tells of
    /// another job's end, and a receive from any source watches only peers that have been reached.
    fn meet(&self, root: Rank, trade: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<Option<Arc<Self>>> {
        let Some(inter) = self.bridge(root, trade)? else { return Ok(None) };
        for other in 0..if inter.rank() == Rank(0) { inter.peer_count() } else { 1 } {
            inter.swap_bytes(Plane::Internal, Rank(other), 0, &[])?;
        }
        Ok(Some(inter))
    }

    /// `MPI_Comm_disconnect`, but for freeing the communicator. Afterwards either side may exit.
    pub fn disconnect(&self) -> Result {
        engine::wait_until(|engine| (!engine.pml.is_busy_in(self.context())).then_some(()));
        self.barrier()
    }
}
