//! Ending a window. `MPI_Win_free` quiesces it, synchronises the members, and closes it.

use crate::driver::Driver;
use crate::error::Result;
use crate::window::{Window, locked};

impl<D: Driver> Window<D> {
    /// Waits until nothing of this member's is in flight. All members must do so before any closes.
    pub fn quiesce(&self) -> Result {
        let completed = self.complete_all_operations();
        self.drain_replies();
        completed
    }

    /// Ends the registrations. Nothing may use the window afterwards.
    pub fn close(&self) {
        let bounce = std::mem::take(&mut *locked(&self.bounce));
        D::with(|pml| {
            bounce.deregister(pml);
            locked(&self.registrations).drain(..).for_each(|registration| registration.deregister(pml));
            locked(&self.attachments).deregister(pml);
            locked(&self.queues).slots.deregister(pml);
            locked(&self.channels).values_mut().for_each(|channel| channel.abandon_sends(pml));
        });
    }
}
