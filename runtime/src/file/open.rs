//! Opening, closing and deleting.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use halyard_host::heap::Mappable;
use halyard_io::{Collective, FileSystem, Geometry, Hints, Options, Storage, Team, without_prefix};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::counters::{Counters, Home};
use super::failure::{explain, quoted};
use super::team::Members;
use super::{DEFAULT_ERRHANDLER, File, Mode, State, View, hints};
use crate::{Comm, ErrhandlerSlot, ErrorClass, Info, ObjectKind, Result, ensure, error, lifecycle, locked};

/// What the first rank tells the others once it has opened the file.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Card {
    /// Zero if it could not.
    block: u64,
    is_local: u64,
    identity: [u64; 2],
    /// Where both file pointers start.
    start: u64,
    hints: [u64; 3],
    counters: Mappable,
}

fn path_of(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(without_prefix(name)).into()
}

/// `MPI_File_delete`.
pub fn delete(name: &[u8]) -> Result {
    remove(&path_of(name))
}

fn remove(path: &Path) -> Result {
    halyard_io::remove(path).map_err(|cause| explain("delete", path, &cause))
}

/// The program, or another handle of the same file, may have deleted it first.
fn remove_if_there(path: &Path) -> Result {
    remove(path).or_else(|error| if error.class() == ErrorClass::NoSuchFile { Ok(()) } else { Err(error) })
}

impl File {
    /// `MPI_File_open`. It fails at all ranks or at none, also if only one has bad `arguments`: the name, the mode
    /// and the hints.
    pub fn open(parent: &Comm, arguments: Result<(Vec<u8>, Mode, Info)>) -> Result<Arc<Self>> {
        parent.require_intra()?;
        let comm = parent.sibling()?;
        let members = Members::in_foreground(&comm);
        let arguments = arguments.and_then(|(name, mode, info)| {
            let path = path_of(&name);
            comm.name.set(&format!("the file {}", quoted(&path)));
            ensure!(!path.as_os_str().is_empty(), BadFile, "the file's name is empty");
            mode.check().map(|()| (path, mode, hints::updated(Hints::default(), &info)))
        });
        // This also keeps the first rank from the file until all are done with what they did before.
        let (path, mode, hints) =
            members.agree_on("amode", arguments.as_ref().map_or(0, |it| it.1.bits()), arguments)?;

        let is_first = members.rank() == 0;
        let options = |inode| mode.options(inode, lifecycle::process().may_span_hosts());
        let (storage, card, home) = if is_first {
            match open_first(&members, &path, options(None), mode, hints) {
                Ok((storage, card, home)) => (Ok(storage), members.broadcast(card)?, home),
                Err(error) => (Err(error), members.broadcast(Card::default())?, None),
            }
        } else {
            let card = members.broadcast(Card::default())?;
            (open_after_first(&members, &path, options(Some(card.identity[1])), &card), card, None)
        };
        let counters = Counters::new(&comm, home, card.counters);
        let started = if card.start > 0 { members.at_first(|| counters.set(0, card.start)) } else { Ok(()) };
        let storage = members.agree(started.and(storage)).inspect_err(|_| counters.close(true))?;

        let hints = hints::from_words(card.hints);
        let file_system = if card.is_local != 0 { FileSystem::Local } else { FileSystem::Parallel };
        let geometry = Geometry { file_system, block: card.block };
        let view = Arc::new(View::of_bytes());
        let state =
            State { view, pointer: card.start, shared_pointer: 0, is_atomic: false, hints, split: None };
        let is_doomed = is_first && mode.contains(Mode::DELETE_ON_CLOSE);
        Ok(Arc::new(Self {
            doomed: is_doomed.then(|| std::path::absolute(&path).unwrap_or_else(|_| path.clone())),
            path,
            mode,
            comm,
            storage: RwLock::new(Some(storage)),
            collective: Mutex::new(Collective::new(geometry, hints)),
            geometry,
            counters,
            state: Mutex::new(state),
            independent_worker: Default::default(),
            collective_worker: Default::default(),
            errhandler: ErrhandlerSlot::new(ObjectKind::File, DEFAULT_ERRHANDLER.get()),
        }))
    }

    /// `MPI_File_close`. The file is closed whatever the outcome, and `retire` then frees its handle.
    pub fn close(&self, retire: impl FnOnce() -> Result) -> Result {
        let split = locked(&self.state).split.take();
        let ended = split.map_or(Ok(()), |(_, request)| request.wait().map(drop));
        let members = self.members();
        let storage = self.storage.write().unwrap_or_else(PoisonError::into_inner).take();
        let closed =
            storage.map_or(Ok(()), Storage::close).map_err(|cause| explain("close", &self.path, &cause));
        let mut outcome = members.agree(ended.and(self.claim_errors()).and(closed));
        self.counters.close(!members.has_failed());
        if self.mode.contains(Mode::DELETE_ON_CLOSE) {
            outcome = outcome.and(members.agree(self.doomed.as_deref().map_or(Ok(()), remove_if_there)));
        }
        retire()?;
        outcome.map_err(|error| error.outliving(&self.comm))
    }
}

/// Opens the file at the first rank, and makes the words that the others will share.
fn open_first(
    members: &Members<'_>,
    path: &Path,
    options: Options,
    mode: Mode,
    hints: Hints,
) -> Result<(Storage, Card, Option<Home>)> {
    let failed = |cause| explain("open", path, &cause);
    let storage = Storage::open(path, options).map_err(failed)?;
    let start = if mode.contains(Mode::APPEND) { storage.size().map_err(failed)? } else { 0 };
    let home = Home::new(members);
    let card = Card {
        block: storage.geometry.block,
        is_local: (storage.geometry.file_system == FileSystem::Local).into(),
        identity: storage.identity,
        start,
        hints: hints::to_words(hints),
        counters: home.as_ref().map(Home::address).unwrap_or_default(),
    };
    Ok((storage, card, home))
}

/// Opens the file of the first rank's `card` at another rank.
fn open_after_first(members: &Members<'_>, path: &Path, options: Options, card: &Card) -> Result<Storage> {
    const REMEDY: &str = "open a file for each rank with MPI_COMM_SELF";
    ensure!(card.block != 0, Io, "the first rank says why");
    let storage = Storage::open(path, options).map_err(|cause| match explain("open", path, &cause) {
        error if error.class() == ErrorClass::NoSuchFile => {
            error!(NoSuchFile, "{error}; all ranks must name and see the file of rank 0, or else {REMEDY}")
        }
        error => error,
    })?;
    // Aggregators would mix two files up. Other hosts number theirs differently, as may two mounts of one server.
    let ([device, inode], [first_device, first_inode]) = (storage.identity, card.identity);
    let are_local = card.is_local != 0 && storage.geometry.file_system == FileSystem::Local;
    let are_comparable =
        (device == first_device || are_local) && members.host(0) == members.host(members.rank());
    ensure!(
        inode == first_inode || !are_comparable,
        NotSame,
        "{} is not the file that rank 0 has opened; {REMEDY}",
        quoted(path)
    );
    Ok(storage)
}
