//! A rank's side of the launcher protocol, the same under every launcher.

mod alone;
mod barrier;
mod connection;
mod dynamic;
mod environment;
mod output;
mod pmi1;
mod pmix;
mod socket;
mod watch;

use std::fmt::Display;
use std::os::fd::RawFd;
use std::sync::{Arc, Mutex};

use crate::Result;
pub use barrier::Barrier;
use pmi1::Pmi1;
pub use watch::Watcher;

/// What Halyard's own launcher tells a rank about its place on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The process that all of this host's ranks descend from: the one to name in `PR_SET_PTRACER`.
    pub launcher_pid: u32,
    /// Whether this host's ranks outnumber the cores that the job may use. If so, none is pinned.
    pub oversubscribed: bool,
}

/// Who this process is.
#[derive(Clone, Debug)]
struct Identity {
    rank: u32,
    size: u32,
    appnum: u32,
    universe_size: Option<u32>,
    job_name: String,
    placement: Option<Placement>,
    is_confined: bool,
}

/// What differs between launchers.
trait Protocol: Send + Sync {
    fn put(&self, key: &str, value: &[u8]) -> Result<()>;
    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>>;
    /// A rank that has ended without starting MPI fails the job if the barrier `needs_everyone`.
    fn begin_barrier(&self, needs_everyone: bool) -> Result<()>;
    /// Never blocks, and is not asked again once it has said yes.
    fn is_barrier_over(&self) -> Result<bool>;
    fn barrier_descriptor(&self) -> RawFd;
    fn finalize(&self) -> Result<()>;
    /// Asks for the job to be ended. Must not wait for a call that another thread is in, nor allocate.
    fn abort(&self, code: i32);

    fn hosts(&self) -> Option<Vec<u32>> {
        None
    }

    /// Says whether MPI is running, if the launcher has a word for that.
    fn announce(&self, _is_running: bool) {}

    /// Says goodbye until [`Protocol::rejoin`], if the launcher takes a rank back.
    fn step_out(&self) {}

    fn rejoin(&self) -> Result<()> {
        Ok(())
    }

    /// Where service names are kept, if this launcher keeps them.
    fn names(&self) -> Option<&dyn Names> {
        None
    }
}

/// A launcher's table of ports by service name.
trait Names {
    fn publish(&self, service: &str, port: &str) -> Result<()>;
    fn lookup(&self, service: &str) -> Result<String>;
    fn unpublish(&self, service: &str) -> Result<()>;
}

/// The connection to whatever started this process.
pub struct Client {
    identity: Identity,
    protocol: Arc<dyn Protocol>,
    /// Who spawns: a PMI-1 launcher, or else one that this process starts when it must.
    spawner: Mutex<Option<dynamic::Spawner>>,
    /// The same as `protocol`, if Halyard's launcher started this process.
    own_launcher: Option<Arc<Pmi1>>,
}

impl Client {
    fn new(identity: Identity, protocol: impl Protocol + 'static) -> Client {
        Client { identity, protocol: Arc::new(protocol), spawner: Mutex::new(None), own_launcher: None }
    }

    fn over_pmi1(launcher: Pmi1) -> Client {
        let launcher = Arc::new(launcher);
        let spawner = Mutex::new(Some(dynamic::Spawner { launcher: launcher.clone(), is_own: false }));
        let own_launcher = launcher.identity.placement.map(|_| launcher.clone());
        Client { identity: launcher.identity.clone(), protocol: launcher, spawner, own_launcher }
    }

    /// Connects to the launcher that the environment names. With none, this is a job of one.
    pub fn from_env() -> Result<Client> {
        let client = if let Some(launcher) = pmi1::from_env()? {
            Client::over_pmi1(launcher)
        } else if let Some((identity, launcher)) = pmix::from_env()? {
            Client::new(identity, launcher)
        } else {
            return environment::check_is_alone().map(|()| alone::client());
        };
        environment::take_addresses();
        output::write_by_lines();
        Ok(client)
    }

    /// This process's rank in its job.
    pub fn rank(&self) -> u32 {
        self.identity.rank
    }

    /// How many ranks the job has.
    pub fn size(&self) -> u32 {
        self.identity.size
    }

    /// Which of the job's programs this is.
    pub fn appnum(&self) -> u32 {
        self.identity.appnum
    }

    /// How many processes could usefully run, if the launcher knows.
    pub fn universe_size(&self) -> Option<u32> {
        self.identity.universe_size
    }

    /// The launcher's name for the job.
    pub fn job_name(&self) -> &str {
        &self.identity.job_name
    }

    /// This rank's place on its host, under Halyard's own launcher.
    pub fn placement(&self) -> Option<Placement> {
        self.identity.placement
    }

    /// Whether the launcher has one host only, so that a spawn which names no other stays on it.
    pub fn is_confined_to_one_host(&self) -> bool {
        self.identity.is_confined
    }

    /// Publishes `value` for every rank to get after the next barrier. A key is a short word, put once.
    pub fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.protocol.put(key, value)
    }

    /// What `rank` put under `key` before the last barrier.
    pub fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        self.protocol.get(rank, key)
    }

    /// Whether the launcher can do without barriers, so that a rank may start MPI while the others do not.
    pub fn lets_ranks_join_alone(&self) -> bool {
        self.own_launcher.is_some()
    }

    /// The socket that Halyard's launcher made for this rank.
    pub fn own_launcher_socket(&self) -> Option<RawFd> {
        self.own_launcher.as_ref().map(|launcher| launcher.barrier_descriptor())
    }

    /// As [`Client::get`], but where [ranks join alone](Client::lets_ranks_join_alone) it waits for the put, or for
    /// the end of `rank`.
    pub fn get_when_put(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        match &self.own_launcher {
            Some(launcher) => launcher.fetch(rank, key, true),
            None => self.get(rank, key),
        }
    }

    /// The `proposal` of one rank, the same for all. It is a few bytes long, and every rank makes one. This is a
    /// barrier unless [ranks join alone](Client::lets_ranks_join_alone).
    pub fn agree(&self, key: &str, proposal: &[u8]) -> Result<Vec<u8>> {
        if let Some(launcher) = &self.own_launcher {
            // The launcher keeps the first, and refuses the others.
            let _ = launcher.store(0, key, proposal);
        } else {
            if self.rank() == 0 {
                self.put(key, proposal)?;
            }
            self.barrier()?;
        }
        self.get(0, key)
    }

    /// A number for each rank, equal for ranks that share a host, if the launcher says.
    pub fn hosts(&self) -> Option<Vec<u32>> {
        self.protocol.hosts()
    }

    /// Tells Halyard's launcher that MPI has ended in this process, or started again. While it has ended, an
    /// exit that never reaches [`Client::finalize`] is no failure.
    pub fn announce(&self, is_running: bool) {
        self.protocol.announce(is_running);
        // A launcher of this process's own would otherwise end the spawned processes with it.
        if let Some(spawner) = self.spawner.lock().unwrap().as_ref().filter(|spawner| spawner.is_own) {
            spawner.launcher.announce(is_running);
        }
    }

    /// Says that this rank has passed its last barrier and ended MPI. A PMIx launcher then lets it exit in any way,
    /// and its library keeps no thread or descriptor. Hydra would never take the rank back, so it is not told.
    pub fn step_out(&self) {
        self.protocol.step_out();
    }

    /// Undoes [`Client::step_out`], and [announces](Client::announce) that MPI is running.
    pub fn rejoin(&self) -> Result<()> {
        self.protocol.rejoin().map(|()| self.announce(true))
    }

    /// Tells the launcher that this rank may now exit.
    pub fn finalize(&self) -> Result<()> {
        self.dismiss_own_launcher();
        self.protocol.finalize()
    }

    /// Prints `message` and ends the whole job with `code`.
    pub fn abort(&self, code: i32, message: impl Display) -> ! {
        crate::abort(code, message, || self.protocol.abort(code))
    }
}

/// The `S_IF` constant for what `descriptor` names.
fn file_kind(descriptor: RawFd) -> Option<libc::mode_t> {
    halyard_host::descriptor::status(descriptor).map(|status| status.st_mode & libc::S_IFMT)
}
