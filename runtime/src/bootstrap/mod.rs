//! Joining the job and leaving it.
//!
//! A process joins once and stays until it exits, so that a session can start MPI again after it has ended.

mod closing;
mod cores;
mod survey;
pub mod transports;

use std::sync::{Arc, OnceLock};

use halyard_btl::{Capabilities, Card, Directory, HostId, ProcessName, Secret};
use halyard_host::isolation;
use halyard_host::shared_memory::SharedHandle;
use halyard_pmi::{Client, Watcher};
use halyard_pml::{Config, Pml};
use halyard_settings::Settings;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(crate) use closing::{finish_sends, finish_session, meet_to_close, rest};
#[cfg(feature = "fuzzing")]
pub use survey::fuzz_layout;

use self::survey::{Layout, Survey};
use crate::engine::{self, Engine};
use crate::watch::{Watchdog, stats};
use crate::{Error, ErrorClass, PeerId, Result, error, lifecycle, rebalancing};

/// How many threads may call MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

/// This process's place in its job.
pub struct Process {
    /// Its rank in the job.
    pub rank: u32,
    /// The job's size.
    pub size: u32,
    /// Which of the job's programs it runs.
    pub appnum: u32,
    /// The `HALYARD_*` variables.
    pub settings: Settings,
    /// Its peers.
    pub directory: Arc<Directory>,
    /// Its launcher.
    pub pmi: &'static Client,
    /// For each rank the lowest rank of its host, if that is known.
    host_leaders: Option<Vec<u32>>,
    pid: u32,
}

/// What one rank draws for the whole job.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Job {
    id: u64,
    secret: Secret,
    /// Stands for all ranks, which may each see themselves as another user.
    user: u64,
}

/// What starts MPI.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Model {
    /// `MPI_Init`, which every rank calls.
    World,
    /// `MPI_Session_init`, which is local.
    Sessions,
}

static LAUNCHER: OnceLock<Client> = OnceLock::new();
static PROCESS: OnceLock<Process> = OnceLock::new();

impl Process {
    /// Whether the caller is a copy of the rank, made by `fork`. It has no place in the job to give up.
    pub(crate) fn is_forked_child(&self) -> bool {
        self.pid != std::process::id()
    }

    /// Whether its job has several hosts, or may have.
    pub(crate) fn job_spans_hosts(&self) -> bool {
        self.host_leaders.as_ref().is_none_or(|leaders| leaders.iter().any(|&leader| leader != 0))
    }

    /// Whether it may work with a process on another host.
    pub(crate) fn may_span_hosts(&self) -> bool {
        self.job_spans_hosts() || self.directory.foreign_peers().next().is_some()
    }

    /// The host of `peer`. Every process gets the same answer.
    pub fn host_of(&self, peer: PeerId) -> HostId {
        let leader = self.host_leaders.as_ref().and_then(|leaders| leaders.get(peer.index()));
        match self.directory.card(leader.map_or(peer, |&leader| PeerId(leader))) {
            Ok(Some(card)) => card.host,
            // Nothing reaches it, so it shares a host with nobody.
            _ => HostId(peer.0.into()),
        }
    }
}

/// Starts MPI. Callers take turns.
pub(crate) fn start(level: ThreadLevel, model: Model) -> Result<&'static Process> {
    closing::check_can_start()?;
    let process = match PROCESS.get() {
        Some(process) => {
            process.pmi.rejoin()?;
            isolation::set_running(true);
            process
        }
        None => {
            let process = join(model)?;
            halyard_host::library::keep_loaded();
            PROCESS.get_or_init(|| process)
        }
    };
    if level == ThreadLevel::Multiple {
        engine::share_between_threads();
    }
    Ok(process)
}

fn join(model: Model) -> Result<Process> {
    let pmi = match LAUNCHER.get() {
        Some(pmi) => pmi,
        None => Client::from_env().map(|pmi| LAUNCHER.get_or_init(|| pmi))?,
    };
    engine::bell::open()?;
    let settings = Settings::from_env().map_err(|problems| Error::new(ErrorClass::Other, problems))?;
    let (rank, size) = (pmi.rank(), pmi.size());
    if rank == 0 {
        settings.warnings.iter().for_each(|warning| eprintln!("halyard: {warning}"));
    }
    let joins_alone = model == Model::Sessions && pmi.lets_ranks_join_alone();
    let survey = Survey::begin(pmi, joins_alone)?;
    let Job { id, secret, user } = agree_on_job(pmi)?;
    let Layout { host, leaders: host_leaders, neighbours, shares_memory } = survey.finish(id)?;
    let fetch = |rank| {
        let card = pmi.get_when_put(rank, "card");
        Card::decode(&card.map_err(|error| halyard_btl::Error::new(error.to_string()))?)
    };
    let directory =
        Directory::new(ProcessName { job: id, rank }, size, isolation::for_user(host, user), secret, fetch);
    let oversubscribed = match pmi.placement() {
        Some(placement) => placement.oversubscribed,
        None => neighbours > cores::usable(),
    };
    if oversubscribed {
        engine::set_oversubscribed();
    }
    let appnum = pmi.appnum();
    let pid = std::process::id();
    let process = Process { rank, size, appnum, settings, directory, pmi, host_leaders, pid };

    let modules = transports::open(&process, shares_memory)?;
    let pml = Pml::new(process.directory.clone(), modules, Config::default());
    if size > 1 {
        pmi.put("card", &pml.card().encode())?;
        pass_barrier(&process, joins_alone)?;
    }
    let (settings, watcher) = (&process.settings, pmi.watcher(id)?);
    if watcher.as_ref().is_some_and(Watcher::wants_stats) {
        stats::start();
    }
    let watchdog = Watchdog::new(watcher, settings.deadlock.then_some(settings.deadlock_delay));
    engine::install(Engine::new(pml, watchdog, settings.strict || stats::is_on()));
    Ok(process)
}

/// Passes the launcher's barrier, across which the first rank of a host shares the memory for [`rebalancing`].
fn pass_barrier(process: &Process, joins_alone: bool) -> Result {
    let &Process { pmi, rank, ref host_leaders, .. } = process;
    let oversubscribed = engine::is_oversubscribed();
    // A session enters the barrier for the sake of ranks in `MPI_Init`, and does not wait for its end.
    let meet = || if joins_alone { pmi.begin_barrier().map(drop) } else { pmi.barrier() };
    let Some(leaders) = host_leaders else { return Ok(meet()?) };
    let leader = leaders[rank as usize];
    let on_this_host = |leaders: &[u32]| leaders.iter().filter(|&&it| it == leader).count();
    if rank == leader {
        // The key is always there, since another rank may see fewer cores than this one.
        let handle = oversubscribed.then(|| rebalancing::create(on_this_host(leaders))).flatten();
        pmi.put("rebalancing", handle.unwrap_or_default().as_bytes())?;
    }
    meet()?;
    if oversubscribed && rank != leader {
        let bytes = pmi.get(leader, "rebalancing").unwrap_or_default();
        let handle = SharedHandle::read_from_bytes(&bytes).unwrap_or_default();
        rebalancing::join(&handle, on_this_host(&leaders[..rank as usize]));
    }
    Ok(())
}

fn agree_on_job(pmi: &Client) -> Result<Job> {
    let (id, _) = u64::read_from_prefix(&Secret::random()?.0).expect("a secret is longer than an id");
    let drawn = Job { id, secret: Secret::random()?, user: isolation::user() };
    if pmi.size() == 1 {
        return Ok(drawn);
    }
    Job::read_from_bytes(&pmi.agree("job", drawn.as_bytes())?).map_err(|_| {
        error!(Other, "a rank runs another version of Halyard; install one version on every host")
    })
}

/// Opens the modules that reach other hosts, unless they are open, for a job that has met another.
pub(crate) fn open_network() -> Result {
    let pml = &mut engine::lock().pml;
    // The first module is the loopback.
    if pml.modules().skip(1).all(|(_, limits)| limits.capabilities.contains(Capabilities::SHARED_MEMORY)) {
        pml.add_modules(transports::network(lifecycle::process())?);
    }
    Ok(())
}

/// Stops spinning if, with the processes that have `cards`, this host's outnumber its cores.
pub(crate) fn make_room_for(cards: &[Card]) {
    let Process { directory, host_leaders, rank, .. } = lifecycle::process();
    let is_guest = |card: &&Card| card.host == directory.host() && card.name.job != directory.me().job;
    let own = host_leaders.as_ref().map_or(1, |all| survey::neighbours(all, *rank));
    if own + cards.iter().filter(is_guest).count() > cores::usable() {
        engine::set_oversubscribed();
    }
}

/// Prints `message` and ends the job with `code`.
pub fn abort(code: i32, message: impl std::fmt::Display) -> ! {
    match LAUNCHER.get() {
        Some(pmi) => pmi.abort(code, message),
        None => halyard_pmi::abort(code, message, || ()),
    }
}

impl From<halyard_pmi::Error> for Error {
    fn from(error: halyard_pmi::Error) -> Self {
        Self::new(ErrorClass::Other, error)
    }
}
