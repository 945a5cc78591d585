//! Files: MPI's rules for them. The crate `halyard-io` moves the data.
//!
//! | Module | Job |
//! |---|---|
//! | `open`, `mode` | Opening, closing and deleting; access modes |
//! | `view`, `hints` | Views; info hints |
//! | `pointers` | The individual and the shared file pointer |
//! | `transfer` | Reads and writes, in all their forms |
//! | `representation` | Converting data on its way |
//! | `counters` | The words behind the shared pointer and the atomic mode |
//! | `team` | How a file's ranks talk, and agree on an outcome |
//! | `background` | The threads that run nonblocking calls |
//! | `failure` | MPI's classes for the system's errors |

mod background;
mod counters;
mod failure;
mod hints;
mod mode;
mod open;
mod pointers;
mod representation;
mod team;
mod transfer;
mod view;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};

pub(crate) use background::{Waits, describe, finish_all, finished_jobs, has_jobs};
pub use halyard_io::Direction;
use halyard_io::{Collective, Geometry, Hints, Storage};
pub use mode::Mode;
pub use open::delete;
pub use pointers::Whence;
pub use representation::{Conversion, Converter, register};
pub use transfer::{Coordination, Data, Position, Transfer};
pub use view::{Displacement, View, ViewArguments};

use self::background::Worker;
use self::counters::Counters;
use self::team::Members;
use crate::request::Request;
use crate::{Comm, Errhandler, ErrhandlerSlot, Group, ObjectKind, Result, ensure, error, locked};

/// The handler of `MPI_FILE_NULL`, which new files start with.
pub static DEFAULT_ERRHANDLER: LazyLock<ErrhandlerSlot> =
    LazyLock::new(|| ErrhandlerSlot::new(ObjectKind::File, Arc::new(Errhandler::Return)));

/// A file that a group has opened.
pub struct File {
    /// As the program gave it, without any prefix.
    path: PathBuf,
    /// What to delete on closing, wherever the program has moved by then.
    doomed: Option<PathBuf>,
    /// How it was opened.
    pub mode: Mode,
    /// A communicator of its own.
    comm: Arc<Comm>,
    /// `None` once it is closed.
    storage: RwLock<Option<Storage>>,
    /// As the first rank sees it.
    geometry: Geometry,
    collective: Mutex<Collective>,
    counters: Counters,
    state: Mutex<State>,
    /// Nonblocking calls. Collective ones wait for other ranks, so independent ones must not queue behind them.
    independent_worker: Worker,
    collective_worker: Worker,
    errhandler: ErrhandlerSlot,
}

/// What calls change. Its lock is never held while one waits.
struct State {
    view: Arc<View>,
    /// The individual file pointer, in etypes.
    pointer: u64,
    /// Which of two counters is the shared file pointer.
    shared_pointer: usize,
    is_atomic: bool,
    hints: Hints,
    /// The split collective that has begun.
    split: Option<(Direction, Request)>,
}

impl File {
    /// As the program gave it, without any prefix.
    pub fn name(&self) -> &[u8] {
        self.path.as_os_str().as_encoded_bytes()
    }

    /// Those who have opened it.
    pub fn group(&self) -> &Group {
        self.comm.group()
    }

    /// What happens on an error.
    pub fn errhandler(&self) -> &ErrhandlerSlot {
        &self.errhandler
    }

    /// Replaces the error handler of the file, whose handle is `owner`.
    pub fn set_errhandler(&self, owner: u32, handler: Arc<Errhandler>) -> Result {
        self.errhandler.set(handler.clone())?;
        // The errors of its requests go to its communicator's handler.
        self.comm.errhandler.set(handler.relayed_for(owner))
    }

    /// `MPI_File_get_size`.
    pub fn size(&self) -> Result<u64> {
        self.attempt("get the size of", Storage::size)
    }

    /// `MPI_File_set_size`.
    pub fn set_size(&self, size: i64) -> Result {
        self.resize(size, "set the size of", Storage::set_size)
    }

    /// `MPI_File_preallocate`.
    pub fn preallocate(&self, size: i64) -> Result {
        self.resize(size, "reserve space for", Storage::preallocate)
    }

    fn resize(&self, size: i64, action: &str, resize: fn(&Storage, u64) -> io::Result<()>) -> Result {
        let check = || {
            ensure!(size >= 0, Arg, "size is {size}, and must not be negative");
            self.require_random_access().and(self.require(Direction::Write))
        };
        let members = self.members();
        members.agree_on("size", size as u64, check())?;
        members.agree(members.at_first(|| self.attempt(action, |storage| resize(storage, size as u64))))?;
        self.attempt(action, Storage::refresh)
    }

    /// `MPI_File_sync`. Every rank then sees what any wrote before it.
    pub fn sync(&self) -> Result {
        let members = self.members();
        members.agree(self.claim_errors().and(self.attempt("sync", Storage::sync)))?;
        self.attempt("sync", Storage::refresh)
    }

    /// `MPI_File_get_atomicity`.
    pub fn is_atomic(&self) -> bool {
        locked(&self.state).is_atomic
    }

    /// `MPI_File_set_atomicity`.
    pub fn set_atomic(&self, is_atomic: bool) -> Result {
        let usable = if is_atomic { self.counters.check() } else { Ok(()) };
        self.members().agree_on("flag", is_atomic.into(), usable)?;
        locked(&self.state).is_atomic = is_atomic;
        Ok(())
    }

    /// The ranks, for a blocking collective call. It comes after this rank's nonblocking calls.
    fn members(&self) -> Members<'_> {
        self.independent_worker.drain();
        self.collective_worker.drain();
        Members::in_foreground(&self.comm)
    }

    /// The error of a call whose request the program freed, which only a sync or close can still report.
    fn claim_errors(&self) -> Result {
        self.independent_worker.claim_error().and(self.collective_worker.claim_error())
    }

    fn with_storage<T>(&self, work: impl FnOnce(&Storage) -> Result<T>) -> Result<T> {
        let storage = self.storage.read().unwrap_or_else(PoisonError::into_inner);
        work(storage.as_ref().ok_or_else(|| error!(File, "another thread has closed {}", self.comm))?)
    }

    /// `action` is a verb for the message.
    fn attempt<T>(&self, action: &str, call: impl FnOnce(&Storage) -> io::Result<T>) -> Result<T> {
        self.with_storage(|storage| {
            call(storage).map_err(|cause| failure::explain(action, &self.path, &cause))
        })
    }
}
