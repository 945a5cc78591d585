//! What follows the last rank's end: the job's status, and the output of what the ranks left running.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Launcher;
use super::console::Console;
use super::host::Host;
use crate::link::Order;
use crate::os::{self, process, signal};

/// How long the helpers get to clear up after a job that failed.
const CLEARING_UP: Duration = Duration::from_secs(10);
/// How long the launcher waits for a filter, or anything else that holds a rank's output, before it returns.
const LATE_OUTPUT: Duration = Duration::from_secs(5);

impl Launcher {
    /// Returns the status to exit with.
    pub(super) fn finish(mut self) -> Result<u8> {
        let has_run_its_course =
            self.final_status() == 0 || self.ending.is_none() && self.first_loss.is_none();
        self.dismiss_helpers(has_run_its_course);
        if self.plan.stats {
            self.print_stats();
        }
        signal::release();
        let relays = self.hosts.iter().any(Host::is_open) && !self.is_cut_short();
        match self.console.close(self.interrupted_at.map(|_| Instant::now() + Duration::from_secs(1))) {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                bail!("cannot write the job's output: {}", os::describe(error))
            }
            // SAFETY: the console has joined its threads, and there are no others.
            None if relays => unsafe { process::in_background(|| self.relay_late_output()) }?,
            _ => self.hosts.iter_mut().filter(|host| host.is_open()).for_each(Host::close),
        }
        Ok(self.final_status())
    }

    fn final_status(&self) -> u8 {
        let started = self.worlds.iter().map(|world| world.members.len()).sum();
        match self.first_loss {
            _ if self.skipped_finalize && self.successes == started => 0,
            Some(loss) if self.status == 0 && !self.has_survivor => loss,
            _ => self.status,
        }
    }

    /// Whether the user or the reader wants no more output.
    fn is_cut_short(&self) -> bool {
        self.interrupted_at.is_some() || self.console.error().is_some()
    }

    fn dismiss_helpers(&mut self, spares: bool) {
        self.hosts.iter_mut().filter(|host| host.machine.is_none()).for_each(Host::close);
        self.order_all(&Order::Finish { spares });
        self.wants_input = false;
        let deadline = Instant::now() + if spares { LATE_OUTPUT } else { CLEARING_UP };
        while self.hosts.iter().any(Host::is_open)
            && Instant::now() < deadline
            && !(spares && self.is_cut_short())
        {
            self.turn(Some(deadline));
        }
        if !spares {
            self.give_up_on_hosts();
        }
    }

    /// Passes output on for as long as anything can write it, since a write to a closed pipe would kill.
    fn relay_late_output(&mut self) -> Result<()> {
        // Keep open only those of the caller's pipes that the leftover processes would hold under a shell.
        os::close_standard(libc::STDIN_FILENO)?;
        self.input = std::fs::File::open("/dev/null")?;
        if !self.hosts.iter().any(|host| host.is_open() && host.may_print) {
            os::close_standard(libc::STDOUT_FILENO)?;
        }
        self.console = Console::open()?;
        self.hosts.iter_mut().for_each(Host::resume);
        while self.hosts.iter().any(Host::is_open) && !self.is_cut_short() {
            self.turn(None);
        }
        self.console.close(None);
        Ok(())
    }
}
