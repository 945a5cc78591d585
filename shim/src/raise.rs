//! Hands an error to the right error handler and turns it into a code. All of it is off the hot path.

use std::ffi::c_int;
use std::fmt::{self, Display};
use std::sync::Arc;

use halyard_runtime::call::CallName;
use halyard_runtime::file::{DEFAULT_ERRHANDLER, File};
use halyard_runtime::{Comm, Errhandler, Error, ObjectKind, Session, comm, lifecycle};

use crate::codes::Codes;
use crate::handle::Object;
use crate::{Abi, Handle, kind};

/// A handler, and the handle it is to be given.
pub(crate) struct Recipient(pub Arc<Errhandler>, pub u32);

impl Recipient {
    fn of<A: Abi, T: Object>(handle: Handle<A, T::Kind>) -> Option<Self> {
        Some(Self(handle.get::<T>().ok()?.errhandler()?.get(), handle.bits() as u32))
    }

    /// For errors that belong to no object. MPI 4 gives them to `MPI_COMM_SELF`, and earlier versions to
    /// `MPI_COMM_WORLD`: programs written for either get the handler they set. With no world, the
    /// oldest session takes them.
    fn default<A: Abi>() -> Self {
        let predefined = [A::COMM_SELF, A::COMM_WORLD].map(|comm| Self::of::<A, Comm>(Handle::new(comm)));
        let chosen = predefined.into_iter().flatten().find(|it| !matches!(*it.0, Errhandler::Fatal));
        let session = lifecycle::first_session().filter(|_| lifecycle::world().is_none());
        let of_session = || session.and_then(|it| Self::of::<A, Session>(Handle::of(&*it)));
        chosen.or_else(of_session).unwrap_or(Self(Arc::new(Errhandler::Fatal), A::COMM_NULL))
    }

    /// Runs the handler. `message` is printed if that ends the job.
    pub(crate) fn handle(&self, code: c_int, message: &dyn Display) {
        match &*self.0 {
            Errhandler::Fatal | Errhandler::Abort => lifecycle::abort(1, message),
            Errhandler::Return => {}
            Errhandler::User(_, function) => function(self.1, code),
        }
    }
}

/// The second field, behind this rank and the call that the first names.
pub(crate) struct Located<'a>(pub &'a str, pub &'a dyn Display);

impl Display for Located<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        lifecycle::rank().map_or(Ok(()), |rank| write!(f, "rank {rank}: "))?;
        write!(f, "{}: {}", self.0, self.1)
    }
}

pub(crate) fn located(call: &str, what: &dyn Display) -> String {
    Located(call, what).to_string()
}

/// A code for `error` that runs no handler, for the `MPI_ERROR` field of a status.
#[cold]
pub fn code<A: Abi>(error: &Error) -> c_int {
    Codes::of::<A>().record(error, &located(halyard_runtime::call::current(), error))
}

#[cold]
#[inline(never)]
fn deliver<A: Abi>(error: Error, call: CallName, recipient: Option<Recipient>) -> c_int {
    let of_request = error.context().and_then(comm::find);
    let of_request =
        of_request.map(|it| Recipient(it.errhandler.get(), Handle::<A, _>::of(&*it).bits() as u32));
    let of_freed = || Some(Recipient(comm::handler_of_freed(error.context()?)?, A::COMM_NULL));
    let recipient = of_request.or_else(of_freed).or(recipient).unwrap_or_else(Recipient::default::<A>);
    let message = located(call, &error);
    let code = Codes::of::<A>().record(&error, &message);
    // A handler cannot see the statuses, so it is given the failed request's code.
    recipient
        .handle(error.status_code().unwrap_or(code), &format_args!("{message} ({})", error.class().name()));
    code
}

/// Raises `error` on the object `handle`, or as [`on_default`] does if that is invalid.
#[cold]
#[inline(never)]
pub fn on<A: Abi, T: Object>(error: Error, call: CallName, handle: Handle<A, T::Kind>) -> c_int {
    deliver::<A>(error, call, Recipient::of::<A, T>(handle))
}

/// Raises `error` on the object that the call was to free.
///
/// # Safety
///
/// `handle` is null or valid.
#[cold]
#[inline(never)]
pub unsafe fn on_pointee<A: Abi, T: Object>(
    error: Error,
    call: CallName,
    handle: *mut Handle<A, T::Kind>,
) -> c_int {
    // SAFETY: the caller's promise.
    deliver::<A>(error, call, unsafe { handle.as_ref() }.and_then(|it| Recipient::of::<A, T>(*it)))
}

/// Raises `error` with the handler that was meant for the session or communicator that could not be made.
#[cold]
#[inline(never)]
pub fn with_handler<A: Abi>(error: Error, call: CallName, handler: Handle<A, kind::Errhandler>) -> c_int {
    let recipient = handler.share().ok().map(|handler| {
        let is_for_sessions = matches!(*handler, Errhandler::User(ObjectKind::Session, _));
        Recipient(handler, if is_for_sessions { A::SESSION_NULL } else { A::COMM_NULL })
    });
    deliver::<A>(error, call, recipient)
}

/// Raises `error` on `file`, or on `MPI_FILE_NULL` if there is none or it is invalid.
#[cold]
#[inline(never)]
pub fn on_file<A: Abi>(error: Error, call: CallName, file: Option<&Handle<A, kind::File>>) -> c_int {
    let own = file.and_then(|&file| Recipient::of::<A, File>(file));
    deliver::<A>(error, call, own.or_else(|| Some(Recipient(DEFAULT_ERRHANDLER.get(), A::FILE_NULL))))
}

/// Raises an error that belongs to no object.
#[cold]
#[inline(never)]
pub fn on_default<A: Abi>(error: Error, call: CallName) -> c_int {
    deliver::<A>(error, call, None)
}
