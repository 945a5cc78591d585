//! One round of progress, and the calls that hand each service what it needs.

use halyard_pml::RequestId;

use super::{Engine, Guard};
use crate::request::Status;
use crate::watch::{Queues, Watchdog};
use crate::{Comm, recovery};

impl Guard {
    /// Moves everything that can move without waiting. True if anything did.
    ///
    /// The lock is released while an operation calls a function of the program.
    #[inline(always)]
    pub fn progress(&mut self) -> bool {
        let moved = self.pml.progress() | (self.pml.take_event() && self.run_services());
        moved | (self.has_chores && self.advance_windows_and_operations())
    }

    #[inline(never)]
    fn advance_windows_and_operations(&mut self) -> bool {
        let Engine { windows, pml, .. } = &mut **self;
        let served = windows.serve(pml);
        let advanced = self.advance_operations();
        self.has_chores = self.windows.count() > 0 || self.operations.has_driven();
        served | advanced
    }
}

impl Engine {
    /// Runs after a lost peer, a revocation, and each keep-alive round. True if waits may have ended.
    #[cold]
    #[inline(never)]
    fn run_services(&mut self) -> bool {
        self.send_buffers.reap(&mut self.pml);
        self.operations.trim();
        self.operations.wake_all();
        let has_notices = self.poll_watchdog();
        let has_revoked = self.recovery.progress(&mut self.pml, self.watchdog.reports_deaths());
        self.checks_sends |= has_revoked;
        has_notices | has_revoked
    }

    /// The watchdog, beside the queues that it reports on.
    pub(super) fn watched(&mut self) -> (&mut Watchdog, Queues<'_>) {
        let Self { watchdog, pml, operations, collectives, file_waits, .. } = self;
        (watchdog, Queues { pml, operations, collectives, file_waits })
    }

    /// [`Watchdog::poll`].
    pub(crate) fn poll_watchdog(&mut self) -> bool {
        let (watchdog, queues) = self.watched();
        watchdog.poll(queues)
    }

    /// Revokes `comm` here and starts to tell its members. False if it was revoked before.
    pub(crate) fn revoke(&mut self, comm: &Comm) -> bool {
        self.checks_sends = true;
        self.recovery.revoke(&mut self.pml, comm)
    }

    /// The status of the PML's request `id` if it has ended, in which case it is freed.
    #[inline(always)]
    pub fn take_transfer(&mut self, id: RequestId) -> Option<Status> {
        recovery::has_ended(&mut self.pml, id).then_some(())?;
        self.pml.take(id).map(|completion| Status::of(completion, &self.pml))
    }
}
