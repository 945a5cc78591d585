//! Request handles, and lists of them with their statuses.
//!
//! A handle is the runtime's number for the request under a top bit, so it needs no table.

use std::ffi::c_int;

use halyard_runtime::request::{List, Request, Status};
use halyard_runtime::{Error, Result, error};

use crate::handle::HandleOut;
use crate::param::ArrayOut;
use crate::status::StatusOut;
use crate::{Abi, Handle, RawStatus, kind, raise};

/// An `MPI_Request`.
pub type RequestHandle<A> = Handle<A, kind::Request>;
/// Where a call puts one, or finds the one it is to complete.
pub type RequestOut<A> = HandleOut<A, kind::Request>;

impl<A: Abi> RequestHandle<A> {
    /// The request, or `None` for `MPI_REQUEST_NULL`.
    #[inline]
    pub fn request(self) -> Result<Option<Request>> {
        match self.bits() ^ u64::from(A::HIGHEST_BIT) {
            bits @ ..0x4000_0000 => Ok(Some(Request::from_bits(bits as u32))),
            _ if self.is_null() => Ok(None),
            _ => Err(self.invalid()),
        }
    }

    /// The request, which must not be null.
    #[inline]
    pub fn required(self) -> Result<Request> {
        self.request()?.ok_or_else(|| self.invalid())
    }
}

impl<A: Abi> RequestOut<A> {
    /// Stores a handle to `request`.
    #[inline]
    pub fn give(self, request: Request) -> Result {
        self.set(request.into())
    }
}

impl<A: Abi> From<Request> for RequestHandle<A> {
    #[inline]
    fn from(request: Request) -> Self {
        Self::new(A::HIGHEST_BIT | request.to_bits())
    }
}

/// The handles of a completion call: read-only in the calls that free nothing.
pub(crate) trait Handles<A: Abi>: AsRef<[RequestHandle<A>]> {
    fn writable(&mut self) -> &mut [RequestHandle<A>] {
        &mut []
    }
}

impl<A: Abi> Handles<A> for &[RequestHandle<A>] {}

impl<A: Abi> Handles<A> for &mut [RequestHandle<A>] {
    #[inline]
    fn writable(&mut self) -> &mut [RequestHandle<A>] {
        self
    }
}

/// The arguments of a completion call. Results fill the statuses and indices from the start.
pub(crate) struct Completions<A: Abi, H> {
    handles: H,
    statuses: StatusOut<A>,
    /// Whether there is an array of statuses, whose `MPI_ERROR` fields take the outcomes. The standard asks for
    /// that only after a failure, but other MPIs report success too, and programs look.
    has_many: bool,
    indices: Option<ArrayOut<c_int>>,
    reported: usize,
    pub last_index: usize,
    failure: Option<Error>,
}

impl<A: Abi, H: Handles<A>> Completions<A, H> {
    /// For a call that reports one request.
    #[inline]
    pub fn one(handles: H, statuses: StatusOut<A>) -> Self {
        Self { handles, statuses, has_many: false, indices: None, reported: 0, last_index: 0, failure: None }
    }

    /// For a call that reports several. `indices` is not null, unless there are no handles.
    #[inline]
    pub fn many(handles: H, statuses: StatusOut<A>, indices: Option<ArrayOut<c_int>>) -> Self {
        Self { has_many: true, indices, ..Self::one(handles, statuses) }
    }

    /// The outcome of the call.
    #[inline]
    pub fn outcome(self) -> Result {
        self.failure.map_or(Ok(()), Err)
    }
}

/// Notes the error of a request in its status, and returns the outcome of the call so far.
#[cold]
#[inline(never)]
fn note_in_status<A: Abi>(
    statuses: StatusOut<A>,
    position: usize,
    index: usize,
    error: Error,
    failure: Option<Error>,
) -> Error {
    let code = raise::code::<A>(&error);
    statuses.at(position).set_error(code);
    failure.unwrap_or_else(|| {
        let summary = error!(InStatus, "request {index} failed with {}: {error}", error.class().name());
        error.context().into_iter().fold(summary.with_status_code(code), Error::in_context)
    })
}

impl<A: Abi, H: Handles<A>> List for Completions<A, H> {
    #[inline]
    fn count(&self) -> usize {
        self.handles.as_ref().len()
    }

    #[inline]
    fn get(&self, index: usize) -> Result<Option<Request>> {
        self.handles.as_ref()[index].request()
    }

    #[inline(always)]
    fn report_run(&mut self, start: usize, mut collect: impl FnMut(Request) -> Option<Status>) -> usize {
        let (statuses, handles, mut index) = (self.statuses, self.handles.writable(), start);
        while let Some(handle) = handles.get_mut(index)
            && let Ok(bits) = u32::try_from(handle.bits())
            && let Some(status) = collect(Request::from_bits(bits ^ A::HIGHEST_BIT))
        {
            *handle = Handle::null();
            statuses.at(index).describe(&status);
            if self.has_many {
                statuses.at(index).set_error(0);
            }
            index += 1;
        }
        self.reported = index;
        index
    }

    #[inline(always)]
    fn report(&mut self, index: usize, status: Option<Status>, is_freed: bool) {
        let position = self.reported;
        (self.reported, self.last_index) = (position + 1, index);
        if is_freed {
            self.handles.writable()[index] = Handle::null();
        }
        let listed = self.indices.map_or(Ok(()), |indices| indices.set(position, index as c_int));
        let Some(status) = status else {
            return self.statuses.at(position).update(|raw| *raw = RawStatus::empty());
        };
        let statuses = self.statuses;
        match (statuses.at(position).conclude(status).and(listed), self.has_many) {
            (Ok(()), false) => {}
            (Ok(()), true) => statuses.at(position).set_error(0),
            (Err(error), false) => self.failure = Some(error),
            (Err(error), true) => {
                self.failure = Some(note_in_status(statuses, position, index, error, self.failure.take()));
            }
        }
    }
}
