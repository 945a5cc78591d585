//! The commonest sends and receives, with no mutex, allocation or error to be ready for.
//!
//! A buffer is an address and a length here, since those stay in registers. `None` means that nothing happened, and leaves the call, right or wrong, to the general path.

use halyard_pml::{Envelope, Pattern};

use super::Tag;
use crate::engine::{self, Engine};
use crate::request::Request;
use crate::{Comm, Rank};

/// A standard send that is complete at once.
///
/// # Safety
/// The bytes are readable.
#[inline(always)]
pub unsafe fn send(comm: &Comm, destination: u32, tag: Tag, base: *mut u8, len: usize) -> Option<()> {
    let peer = (destination < comm.peer_count()).then(|| comm.peer(Rank(destination)))?;
    let envelope = Envelope { context: comm.context(), source: comm.rank(), tag };
    engine::if_alone(
        #[inline(always)]
        |Engine { pml, screens_sends, .. }| {
            // SAFETY: the caller vouches for the bytes.
            (!*screens_sends && unsafe { pml.send_bytes_at_once(peer, envelope, base, len) }).then_some(())
        },
    )
}

/// A receive, from `source` or else from anyone, for which no message is waiting.
///
/// # Safety
/// The bytes stay writable until it is complete.
#[inline(always)]
pub unsafe fn start_receive(
    comm: &Comm,
    source: Option<u32>,
    tag: Option<Tag>,
    base: *mut u8,
    len: usize,
) -> Option<Request> {
    let from = match source {
        Some(rank) if rank < comm.peer_count() => Some(comm.peer(Rank(rank))),
        Some(_) => return None,
        None => None,
    };
    let pattern = Pattern::new(comm.context(), source.map(Rank), tag);
    let retention = super::retention(comm, super::Hint::KeepReceiveRegistrations);
    // SAFETY: the caller vouches for the bytes, and whoever set the hint for their staying mapped.
    engine::if_alone(|engine| unsafe { engine.pml.receive_at_once(pattern, from, base, len, retention) })
        .map(Request::from)
}
