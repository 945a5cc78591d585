//! Whether MPI is running: from `MPI_Init` to `MPI_Finalize`, and while any session is open.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock};

use crate::bootstrap::{self, Model, Process, ThreadLevel};
use crate::comm::Lineage;
use crate::p2p::buffered::Owner;
use crate::{Comm, Errhandler, Error, Group, PeerId, Rank, Result, Session, dynamic, ensure, error, locked};

/// The thread levels by name, lowest first.
pub const THREAD_LEVELS: [(&str, ThreadLevel); 4] = [
    ("MPI_THREAD_SINGLE", ThreadLevel::Single),
    ("MPI_THREAD_FUNNELED", ThreadLevel::Funneled),
    ("MPI_THREAD_SERIALIZED", ThreadLevel::Serialized),
    ("MPI_THREAD_MULTIPLE", ThreadLevel::Multiple),
];

pub(crate) fn thread_level_name(level: ThreadLevel) -> &'static str {
    THREAD_LEVELS[level as usize].0
}

/// What exists between `MPI_Init` and `MPI_Finalize`.
#[derive(Clone)]
pub struct World {
    /// `MPI_COMM_WORLD`.
    pub everyone: Arc<Comm>,
    /// `MPI_COMM_SELF`.
    pub myself: Arc<Comm>,
    /// The intercommunicator to those who spawned this job.
    pub parents: Option<Arc<Comm>>,
    /// The level that the program asked for, and has.
    pub thread_level: ThreadLevel,
}

/// Those who need MPI to run.
struct Users {
    world: Option<World>,
    sessions: Vec<Arc<Session>>,
}

/// The status of a Rust program that panics.
const PANICKED: i32 = 101;

static RUNNING: AtomicBool = AtomicBool::new(false);
static INITIALIZED: AtomicBool = AtomicBool::new(false);
static FINALIZED: AtomicBool = AtomicBool::new(false);
static USERS: Mutex<Users> = Mutex::new(Users { world: None, sessions: Vec::new() });
/// Held while a user comes or goes. Only a start may wait for peers meanwhile, since another thread's session
/// may be what they wait for. `USERS` is only ever held for a moment.
static CHANGING: Mutex<()> = Mutex::new(());
static PROCESS: OnceLock<&Process> = OnceLock::new();
static MAIN_THREAD: Mutex<Option<libc::pid_t>> = Mutex::new(None);

/// Whether calls that need MPI may be made.
#[inline]
pub fn is_running() -> bool {
    RUNNING.load(Acquire)
}

/// Whether `MPI_Init` has been called.
pub fn is_initialized() -> bool {
    INITIALIZED.load(Acquire)
}

/// Whether `MPI_Finalize` has ended.
pub fn is_finalized() -> bool {
    FINALIZED.load(Acquire)
}

/// Whether this thread called `MPI_Init` or, failing that, opened the first session.
pub fn is_main_thread() -> bool {
    *locked(&MAIN_THREAD) == Some(this_thread())
}

/// Unlike `std`'s name for a thread, this one can be had while the thread exits.
fn this_thread() -> libc::pid_t {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// The error for a call that is made while MPI is not running.
#[cold]
#[inline(never)]
pub fn not_running() -> Error {
    match (is_finalized(), PROCESS.get()) {
        (true, _) => error!(Other, "called after MPI_Finalize"),
        (false, Some(_)) => error!(Other, "called after the last MPI_Session_finalize"),
        (false, None) => error!(Other, "called before MPI_Init or MPI_Session_init"),
    }
}

/// This process, once MPI has started.
pub fn process() -> &'static Process {
    PROCESS.get().expect("MPI has started")
}

/// This process's rank in its job. Before MPI has started, it is what a launcher's variable says.
pub fn rank() -> Option<u32> {
    let announced =
        || ["PMI_RANK", "PMIX_RANK"].iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    PROCESS.get().map(|process| process.rank).or_else(announced)
}

/// The predefined communicators, between `MPI_Init` and `MPI_Finalize`.
pub fn world() -> Option<World> {
    locked(&USERS).world.clone()
}

/// The oldest open session.
pub fn first_session() -> Option<Arc<Session>> {
    locked(&USERS).sessions.first().cloned()
}

fn start(level: ThreadLevel, model: Model) -> Result {
    let process = bootstrap::start(level, model)?;
    PROCESS.get_or_init(|| process);
    RUNNING.store(true, Release);
    Ok(())
}

/// Takes a user away. MPI ends with the last.
fn leave(change: impl FnOnce(&mut Users)) {
    let _changing = locked(&CHANGING);
    let mut users = locked(&USERS);
    change(&mut users);
    let is_last = users.world.is_none() && users.sessions.is_empty();
    drop(users);
    if is_last {
        RUNNING.store(false, Release);
        if !process().is_forked_child() {
            bootstrap::rest();
        }
    }
}

/// `MPI_Init_thread`.
pub fn init(thread_level: ThreadLevel) -> Result {
    let _changing = locked(&CHANGING);
    ensure!(!is_finalized(), Other, "called after MPI_Finalize; only MPI_Session_init can start MPI again");
    ensure!(!is_initialized(), Other, "MPI_Init was called before; ask MPI_Initialized first");
    start(thread_level, Model::World)?;
    let (me, size) = (process().directory.me(), process().directory.job_size());
    let predefined = |name, lineage: Lineage, rank, group| {
        let comm = Comm::new(lineage.context(), Rank(rank), group, None, Arc::new(Errhandler::Fatal))?;
        comm.name.set(name);
        Ok::<_, Error>(comm)
    };
    // The ids differ from job to job and from process to process, since descendants of any two may meet.
    let job = Lineage::default().with(me.job);
    let everyone = predefined("MPI_COMM_WORLD", job.with(u64::MAX), me.rank, Group::range(PeerId(0), size))?;
    let myself = predefined("MPI_COMM_SELF", job.with(me.rank.into()), 0, Group::range(PeerId(me.rank), 1))?;
    let parents = dynamic::meet_parents(&everyone)?;
    locked(&USERS).world = Some(World { everyone, myself, parents, thread_level });
    *locked(&MAIN_THREAD) = Some(this_thread());
    INITIALIZED.store(true, Release);
    Ok(())
}

/// Ends the job if a panic is unwinding through `MPI_Finalize`, which would wait for ranks that wait for this
/// one. Only a program that holds Halyard shares its record of panics.
pub fn abort_if_panicking() {
    if std::thread::panicking() && process().size > 1 {
        abort(PANICKED, format_args!("rank {}: MPI_Finalize: the program has panicked", process().rank));
    }
}

/// The world that `MPI_Finalize` is about to end.
pub fn require_world() -> Result<World> {
    world()
        .ok_or_else(|| if is_finalized() { not_running() } else { error!(Other, "called before MPI_Init") })
}

/// `MPI_Finalize`, once the attributes of the predefined communicators are deleted.
pub fn finalize() -> Result {
    let outcome = bootstrap::meet_to_close();
    FINALIZED.store(true, Release);
    leave(|users| users.world = None);
    outcome
}

pub(crate) fn open_session(session: Arc<Session>, level: ThreadLevel) -> Result {
    let _changing = locked(&CHANGING);
    start(level, Model::Sessions)?;
    locked(&USERS).sessions.push(session);
    locked(&MAIN_THREAD).get_or_insert(this_thread());
    Ok(())
}

/// `MPI_Session_finalize`.
pub fn close_session(session: &Arc<Session>) -> Result {
    let outcome = if process().is_forked_child() { Ok(()) } else { finish_transfers_of(session) };
    leave(|users| users.sessions.retain(|it| !Arc::ptr_eq(it, session)));
    outcome
}

fn finish_transfers_of(session: &Session) -> Result {
    let detached = Owner::from(session).detach();
    bootstrap::finish_session(session.id);
    if world().is_none() && locked(&USERS).sessions.len() == 1 {
        bootstrap::finish_sends(|_| true);
    }
    detached.map(drop)
}

/// Prints `message` and ends the job with `code`.
pub fn abort(code: i32, message: impl std::fmt::Display) -> ! {
    bootstrap::abort(code, message)
}
