//! The empty messages by which `MPI_Win_post` and `MPI_Win_complete` notify the other side.

use halyard_datatype::Buffer;
use halyard_pml::{Envelope, Pattern, Pml, Rank, RequestId, Retention, SendOptions, Tag};

use crate::driver::Driver;
use crate::window::Window;

pub(super) const POSTED: Tag = Tag(1);
pub(super) const COMPLETED: Tag = Tag(2);

impl<D: Driver> Window<D> {
    pub(super) fn send_notification(&self, pml: &mut Pml, rank: usize, tag: Tag) -> Option<RequestId> {
        let envelope = Envelope { context: self.context, source: Rank(self.rank as u32), tag };
        // SAFETY: the message has no bytes.
        unsafe { pml.send(self.targets[rank].peer, envelope, Buffer::empty(), SendOptions::default()) }
    }

    pub(super) fn receive_notification(&self, pml: &mut Pml, rank: usize, tag: Tag) -> RequestId {
        let pattern = Pattern::exact(Envelope { context: self.context, source: Rank(rank as u32), tag });
        // SAFETY: the message has no bytes.
        unsafe { pml.receive(pattern, Some(self.targets[rank].peer), Buffer::empty(), Retention::Dereg) }
    }
}
