//! One thread's wait, as the watchdog reports it.

use halyard_host::activity::ThreadId;
use halyard_pml::{Pattern, RequestId};

use crate::PeerId;
use crate::call::{self, CallName};

/// What a wait is for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// Some of what is pending.
    Unknown,
    Transfer(RequestId),
    /// A message that no receive is posted for.
    Probe(Pattern, Option<PeerId>),
    /// The barrier of `MPI_Finalize`.
    Everyone,
}

#[derive(Clone, Copy)]
pub(crate) struct Waiter {
    pub(super) call: CallName,
    pub(super) awaited: Awaited,
    /// Known once the wait has become long.
    pub(super) thread: Option<ThreadId>,
    /// Its key in the watchdog's table, once the wait has become long.
    pub(super) key: Option<usize>,
}

impl Waiter {
    pub fn new(awaited: Awaited) -> Self {
        Self { call: call::current(), awaited, thread: None, key: None }
    }

    pub fn is_closing(&self) -> bool {
        matches!(self.awaited, Awaited::Everyone)
    }
}
