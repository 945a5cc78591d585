//! What the launcher is asked to run.

use std::ffi::OsString;
use std::time::Duration;

use crate::link::{Binding, Variables};
use crate::mpiexec::hostfile::HostSlots;
use crate::swap_in::SwapIn;

/// The most ranks in one job. A larger count is taken for a typing mistake.
pub const MAX_RANKS: u32 = 1 << 20;

/// A job, and how to run it.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub parts: Vec<Part>,
    /// Set for every rank, spawned ones included.
    pub variables: Variables,
    /// Replaces every host's count of slots.
    pub ranks_per_host: Option<u32>,
    /// Whether hosts take one rank each in turn, and not all that they have slots for.
    pub deals_ranks: bool,
    /// `None` shares the cores out when the ranks fit.
    pub binding: Option<Binding>,
    pub universe_size: Option<u32>,
    /// What stands in for `ssh`.
    pub remote_shell: Option<Vec<OsString>>,
    pub tag_output: bool,
    pub keep_going: bool,
    pub timeout: Option<Duration>,
    pub stats: bool,
    pub swap_in: SwapIn,
}

/// One of a job's programs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    pub arguments: Vec<OsString>,
    /// `None` fills the hosts' slots once.
    pub count: Option<u32>,
    /// Empty for the job's own hosts, which are the first part's.
    pub hosts: Vec<HostSlots>,
    pub directory: Option<OsString>,
    /// Where else to look for the program.
    pub fallback_directory: Option<OsString>,
    pub variables: Variables,
}
