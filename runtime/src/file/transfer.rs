//! Reads and writes, in all their forms. Each is placed in the view when it is called, and then runs in the
//! calling thread or in a worker.

use std::io;
use std::sync::Arc;

use halyard_io::{Access, Direction, Outcome, Storage, Team};

use super::representation::Representation;
use super::team::Members;
use super::{File, View, failure};
use crate::datatype::{Buffer, Datatype, Type};
use crate::request::{Request, Status};
use crate::{Error, Result, call, ensure, error, locked};

/// The program's side of a transfer.
pub struct Data {
    pub(super) base: *mut u8,
    pub(super) datatype: Arc<Type>,
    pub(super) buffer: Buffer,
}

// SAFETY: whoever made it vouched for the memory, on any thread.
unsafe impl Send for Data {}

impl Data {
    /// `count` instances at `base`.
    ///
    /// # Safety
    /// They must stay valid, and otherwise unused, until the transfer is complete.
    pub unsafe fn new(base: *mut u8, count: usize, datatype: Arc<Type>) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { base, buffer: unsafe { datatype.buffer(base, count) }?, datatype })
    }

    /// No data.
    pub fn empty() -> Self {
        Self { base: std::ptr::null_mut(), datatype: Type::of(&Datatype::BYTE), buffer: Buffer::empty() }
    }
}

/// Where in the view a transfer starts.
#[derive(Clone, Copy)]
pub enum Position {
    /// So many etypes in.
    At(i64),
    /// At this rank's file pointer.
    Individual,
    /// At the shared one. In a collective call the ranks follow each other in order.
    Shared,
}

/// Who calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coordination {
    /// This rank alone.
    Independent,
    /// All that have the file open.
    Collective,
}

/// One rank's arguments to a read or write.
#[allow(missing_docs)]
pub struct Transfer {
    pub direction: Direction,
    pub position: Position,
    pub coordination: Coordination,
    /// A rank with bad arguments still takes its part in a collective call, with no data.
    pub data: Result<Data>,
}

/// A transfer that has its place.
struct Placed {
    direction: Direction,
    view: Arc<View>,
    position: u64,
    data: Data,
    is_atomic: bool,
    /// Whether it looks at the other ranks' patterns.
    is_joint: bool,
}

impl File {
    /// A blocking read or write. Its status counts what was moved, also after an error.
    pub fn transfer(&self, transfer: Transfer) -> Status {
        let (placed, refusal) = self.place(transfer, false);
        let members = if placed.is_joint { self.members() } else { Members::in_foreground(&self.comm) };
        let status = self.run(&members, &placed);
        Status { error: refusal.or(status.error), ..status }
    }

    /// A nonblocking one.
    pub fn start(self: Arc<Self>, transfer: Transfer) -> Result<Request> {
        let ((placed, refusal), call, comm) =
            (self.place(transfer, true), call::current(), self.comm.clone());
        let request = if placed.needs_program_thread() {
            self.independent_worker.finished(
                comm,
                call,
                self.run(&Members::in_foreground(&self.comm), &placed),
            )
        } else {
            let (worker, file) = (
                if placed.is_joint { &self.collective_worker } else { &self.independent_worker },
                self.clone(),
            );
            worker.start(comm, call, move || file.run(&Members::for_job(&file.comm, call), &placed))
        };
        refusal.map_or(Ok(request), |error| request.free().and(Err(error)))
    }

    /// The first half of a split collective.
    pub fn begin(self: Arc<Self>, transfer: Transfer) -> Result {
        let (direction, is_first) = (transfer.direction, locked(&self.state).split.is_none());
        ensure!(is_first, Io, "a split collective has begun on {}; end it first", self.comm);
        let request = self.clone().start(transfer)?;
        locked(&self.state).split = Some((direction, request));
        Ok(())
    }

    /// The second half.
    pub fn end(&self, direction: Direction) -> Result<Status> {
        let split = locked(&self.state).split.take_if(|(begun, _)| *begun == direction);
        let (_, request) =
            split.ok_or_else(|| error!(Io, "no such split collective has begun on {}", self.comm))?;
        request.settled_status()
    }

    /// Checks `transfer` and moves its file pointer. One that is refused comes back with no data.
    fn place(&self, transfer: Transfer, is_nonblocking: bool) -> (Placed, Option<Error>) {
        let Transfer { direction, position, coordination, data } = transfer;
        let (view, is_atomic) = {
            let state = locked(&self.state);
            (state.view.clone(), state.is_atomic)
        };
        let sized = data.and_then(|data| {
            self.require(direction)?;
            if !matches!(position, Position::Shared) {
                self.require_random_access()?;
            }
            let len = view.representation.len_of(&data)? as u64;
            ensure!(
                len.is_multiple_of(view.unit),
                Type,
                "{len} bytes are not whole etypes, which have {}",
                view.unit
            );
            // A view of nothing is at the end of the file.
            let is_at_end = direction == Direction::Read && view.filetype.size() == 0;
            Ok(if is_at_end { (Data::empty(), 0) } else { (data, len) })
        });
        let len = sized.as_ref().map_or(0, |(_, len)| *len);
        let (etypes, place) = (len / view.unit, |start| view.position(start, len as usize));
        let start = match (position, coordination) {
            (Position::At(offset @ 0..), _) => place(offset as u64),
            (Position::At(offset), _) => Err(error!(Arg, "offset is {offset}, and must not be negative")),
            (Position::Individual, _) => {
                let pointer = &mut locked(&self.state).pointer;
                place(*pointer).inspect(|_| *pointer += etypes)
            }
            (Position::Shared, Coordination::Independent) => self.advance_shared(etypes).and_then(place),
            (Position::Shared, Coordination::Collective) => self.advance_in_order(etypes).and_then(place),
        };
        let (data, start, refusal) = match sized.and_then(|(data, _)| Ok((data, start?))) {
            Ok((data, start)) => (data, start, None),
            Err(error) => (Data::empty(), 0, Some(error)),
        };
        let mut placed = Placed { direction, view, position: start, data, is_atomic, is_joint: false };
        // Ordered ranges are apart. A nonblocking call that runs at once must not wait for other ranks.
        let goes_alone = matches!(position, Position::Shared)
            || is_atomic
            || (is_nonblocking && placed.needs_program_thread());
        placed.is_joint = coordination == Coordination::Collective && !goes_alone;
        (placed, refusal)
    }

    fn run(&self, members: &Members<'_>, placed: &Placed) -> Status {
        let &Placed { direction, ref view, ref data, .. } = placed;
        // Converted data goes in pieces, and ranks differ in how many they have.
        let is_pieced = placed.is_joint && !matches!(view.representation, Representation::Native);
        let any_goes_on = |goes_on: bool| members.least([u64::from(!goes_on)]).map(|[none]| none == 0);
        let transfer = || {
            view.representation.transfer(direction, data, |done, bytes| {
                let met = if is_pieced { any_goes_on(true) } else { Ok(true) };
                met.map_or_else(|error| Err(error).into(), |_| self.access(members, placed, done, bytes))
            })
        };
        let mut status = if placed.is_atomic && !data.buffer.is_empty() {
            self.counters
                .exclusively(members, direction, || self.coherently(direction, transfer))
                .unwrap_or_else(|error| Err(error).into())
        } else {
            transfer()
        };
        let mut keep_company = || {
            while is_pieced && any_goes_on(false)? {
                status.error =
                    status.error.take().or(self.access(members, placed, 0, &Buffer::empty()).error);
            }
            Ok(())
        };
        let lost = keep_company().err();
        Status { error: status.error.or(lost), ..status }
    }

    /// Makes a transfer that sees, and is seen by, those of other hosts with no sync by the program.
    fn coherently(&self, direction: Direction, transfer: impl FnOnce() -> Status) -> Status {
        let unless_coherent = |call: fn(&Storage) -> io::Result<()>| {
            self.attempt("sync", |storage| if storage.is_coherent { Ok(()) } else { call(storage) })
        };
        if let Err(error) = unless_coherent(Storage::refresh) {
            return Err(error).into();
        }
        let status = transfer();
        let synced = if direction == Direction::Write { unless_coherent(Storage::sync) } else { Ok(()) };
        Status { error: status.error.or(synced.err()), ..status }
    }

    /// Moves `bytes`, which start so far into the transfer.
    fn access(&self, members: &Members<'_>, placed: &Placed, done: usize, bytes: &Buffer) -> Status {
        let position = placed.position + done as u64;
        let layout = placed.view.layout_for(position, bytes.len());
        // SAFETY: the program vouches for its data, and `place` has checked the view.
        let access = unsafe { Access::new(placed.direction, layout, position, bytes) };
        let outcome = self.with_storage(|storage| {
            if placed.is_joint {
                locked(&self.collective).access(members, storage, access)
            } else {
                Ok(storage.access(access))
            }
        });
        let action = if placed.direction == Direction::Read { "read" } else { "write" };
        match outcome {
            Ok(Outcome { len, error }) => Status {
                len,
                error: error.map(|cause| failure::explain(action, &self.path, &cause)),
                ..Status::EMPTY
            },
            Err(error) => Err(error).into(),
        }
    }
}

impl Placed {
    /// A worker may neither call the program's conversions nor use the window behind the atomic mode's lock.
    fn needs_program_thread(&self) -> bool {
        self.is_atomic || matches!(self.view.representation, Representation::Registered(_))
    }
}
