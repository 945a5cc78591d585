//! Sessions: MPI for one part of a program, with no world communicator.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::bootstrap::ThreadLevel;
use crate::{Errhandler, ErrhandlerSlot, Group, Info, ObjectKind, PeerId, Result, error, lifecycle};

/// The names of the process sets, which are the same for every session.
pub const PROCESS_SETS: [&str; 2] = ["mpi://WORLD", "mpi://SELF"];

/// Tells one session from all others of the process, past and present.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SessionId(u64);

/// One session.
pub struct Session {
    pub(crate) id: SessionId,
    thread_level: ThreadLevel,
    /// What happens on an error.
    pub errhandler: ErrhandlerSlot,
}

impl Session {
    /// Opens a session, and starts MPI if it is not running.
    pub fn open(info: &Info, errhandler: Arc<Errhandler>) -> Result<Arc<Self>> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        errhandler.check_kind(ObjectKind::Session)?;
        // A library that opens a session does not know what threads the rest of the program has.
        let wanted = info.get("thread_level").unwrap_or("MPI_THREAD_MULTIPLE");
        let level = lifecycle::THREAD_LEVELS.iter().find(|(name, _)| *name == wanted);
        let &(_, thread_level) = level.ok_or_else(|| {
            error!(InfoValue, "thread_level is \"{wanted}\", not a name such as MPI_THREAD_MULTIPLE")
        })?;
        let errhandler = ErrhandlerSlot::new(ObjectKind::Session, errhandler);
        let session =
            Arc::new(Self { id: SessionId(OPENED.fetch_add(1, Relaxed)), thread_level, errhandler });
        lifecycle::open_session(session.clone(), thread_level)?;
        Ok(session)
    }

    /// The level that it asked for, and has.
    pub fn thread_level(&self) -> ThreadLevel {
        self.thread_level
    }

    /// The group of the process set `name`. All that is made from it belongs to this session.
    pub fn group(&self, name: &str) -> Result<Group> {
        Ok(process_set(name)?.in_session(self.id))
    }

    /// The hints in force.
    pub fn info(&self) -> Info {
        let level = lifecycle::thread_level_name(self.thread_level);
        Info::from_iter([("thread_level", level), ("mpi_memory_alloc_kinds", crate::info::MEMORY_KINDS)])
    }
}

/// The members of the process set `name`.
pub(crate) fn process_set(name: &str) -> Result<Group> {
    let directory = &lifecycle::process().directory;
    match PROCESS_SETS.iter().position(|it| it.eq_ignore_ascii_case(name)) {
        Some(0) => Ok(Group::range(PeerId(0), directory.job_size())),
        Some(_) => Ok(Group::range(directory.my_id(), 1)),
        None => {
            Err(error!(Arg, "there is no process set \"{name}\"; there are {}", PROCESS_SETS.join(" and ")))
        }
    }
}
