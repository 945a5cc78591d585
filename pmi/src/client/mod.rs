//! A rank's side of the launcher protocol, the same under every launcher.

mod alone;
mod barrier;
mod connection;
mod dynamic;
mod output;
mod pmi1;
mod pmix;
mod socket;
mod watch;

use std::fmt::Display;
use std::os::fd::RawFd;
use std::sync::{Arc, Mutex};

use crate::{Error, Result};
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
    fn begin_barrier(&self) -> Result<()>;
    /// Never blocks, and is not asked again once it has said yes.
    fn is_barrier_over(&self) -> Result<bool>;
    fn barrier_descriptor(&self) -> RawFd;
    fn hosts(&self) -> Option<Vec<u32>>;
    fn finalize(&self) -> Result<()>;
    /// Asks for the job to be ended. Must not wait for a call that another thread is in, nor allocate.
    fn abort(&self, code: i32);

    /// Says whether MPI is running, if the launcher has a word for that.
    fn announce(&self, _is_running: bool) {}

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
            return refuse_unknown_launcher().map(|()| alone::client());
        };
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

fn number_in_env(name: &str) -> Option<u32> {
    std::env::var(name).ok()?.parse().ok()
}

/// Without this check, each of a foreign launcher's processes would run as rank 0 of its own job.
fn refuse_unknown_launcher() -> Result<()> {
    const OURS: &str = "start the program with Halyard's mpiexec";
    const SIGNS: [(&str, &str, &str); 6] = [
        ("OMPI_COMM_WORLD_SIZE", "Open MPI's launcher", OURS),
        ("MV2_COMM_WORLD_SIZE", "MVAPICH's mpirun_rsh", OURS),
        ("JSM_NAMESPACE_SIZE", "jsrun", OURS),
        ("PALS_LOCAL_SIZE", "PALS", OURS),
        ("SLURM_STEP_NUM_TASKS", "srun", "use `srun --mpi=pmi2`"),
        ("PMI_SIZE", "a launcher", OURS),
    ];
    for (variable, launcher, remedy) in SIGNS {
        if let Some(size @ 2..) = number_in_env(variable) {
            return Err(Error::new(format!(
                "this process was started by {launcher} ({variable}={size}) with neither PMI-1 nor PMIx, \
                 so it cannot find the other ranks; {remedy}"
            )));
        }
    }
    Ok(())
}
