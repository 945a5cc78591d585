//! Error classes, codes and handlers.

use std::ffi::CString;

use halyard_runtime::{Errhandler, ErrhandlerSlot, ObjectKind, Session, call};

use crate::codes::Codes;
use crate::prelude::*;
use crate::raise::{Recipient, located};

type ErrhandlerOut<A> = HandleOut<A, kind::Errhandler>;

/// `MPI_Error_class`
pub fn error_class<A: Abi>(code: c_int, class: IntOut) -> Result {
    class.set(Codes::of::<A>().class_of(code)?)
}

/// `MPI_Error_string`
pub fn error_string<A: Abi>(code: c_int, string: TextOut, len: IntOut) -> Result {
    len.set(string.set(&Codes::of::<A>().string(code)?, A::MAX_ERROR_STRING)?)
}

/// `MPI_Add_error_class`
pub fn add_error_class<A: Abi>(class: IntOut) -> Result {
    class.set(Codes::of::<A>().add(None)?)
}

/// `MPI_Add_error_code`
pub fn add_error_code<A: Abi>(class: c_int, code: IntOut) -> Result {
    code.set(Codes::of::<A>().add(Some(class))?)
}

/// `MPI_Add_error_string`
pub fn add_error_string<A: Abi>(code: c_int, string: String) -> Result {
    let (len, room) = (string.len(), A::MAX_ERROR_STRING as usize);
    ensure!(len < room, Arg, "the string has {len} bytes, and MPI_MAX_ERROR_STRING is {room}");
    Codes::set_string(code, Some(string))
}

/// `MPI_Remove_error_class`
pub fn remove_error_class<A: Abi>(class: c_int) -> Result {
    Codes::remove(class, true)
}

/// `MPI_Remove_error_code`
pub fn remove_error_code<A: Abi>(code: c_int) -> Result {
    Codes::remove(code, false)
}

/// `MPI_Remove_error_string`
pub fn remove_error_string<A: Abi>(code: c_int) -> Result {
    Codes::set_string(code, None)
}

/// For objects of this `kind`, whose handles are of the kind `K`.
pub fn create_errhandler<A: Abi, K: Kind>(
    kind: ObjectKind,
    Procedure { callback, handles }: Procedure,
    errhandler: ErrhandlerOut<A>,
) -> Result {
    // SAFETY: this is the type of every error handler. The first argument points at a handle.
    let function = unsafe { callback.function::<unsafe extern "C" fn(*mut c_void, *mut c_int, ...)>() };
    let function = function.ok_or_else(|| error!(Arg, "the handler's function is a null pointer"))?;
    let run = move |handle: u32, mut code| {
        // Handlers that were written for Open MPI read the call's name from the further arguments.
        let name = CString::new(*call::current()).unwrap_or_default();
        let (name, end) = (name.as_ptr(), std::ptr::null::<c_char>());
        // SAFETY: the program registered the function to be called so.
        handles.lend(Handle::<A, K>::new(handle), |handle| unsafe { function(handle, &mut code, name, end) });
    };
    errhandler.issue(Arc::new(Errhandler::User(kind, Box::new(run))))
}

/// Runs the handler in `slot` for the object `handle`.
pub fn call_errhandler<A: Abi>(slot: &ErrhandlerSlot, handle: u64, code: c_int) -> Result {
    let string = Codes::of::<A>().string(code).unwrap_or_default();
    let message = located(call::current(), &format_args!("the program raised error code {code}: {string}"));
    Recipient(slot.get(), handle as u32).handle(code, &message);
    Ok(())
}

/// `MPI_Errhandler_free`
///
/// Getting a predefined handler gives a handle to free like any other.
pub fn errhandler_free<A: Abi>(errhandler: ErrhandlerOut<A>) -> Result {
    match errhandler.get().get()? {
        Errhandler::User(..) => errhandler.free::<Errhandler>(),
        _ => errhandler.set(Handle::null()),
    }
}

/// `MPI_Comm_create_errhandler`, `MPI_Errhandler_create`
pub fn comm_create_errhandler<A: Abi>(function: Procedure, errhandler: ErrhandlerOut<A>) -> Result {
    create_errhandler::<A, kind::Comm>(ObjectKind::Comm, function, errhandler)
}

/// `MPI_Comm_get_errhandler`, `MPI_Errhandler_get`
pub fn comm_get_errhandler<A: Abi>(comm: &Comm, errhandler: ErrhandlerOut<A>) -> Result {
    errhandler.issue(comm.errhandler.get())
}

/// `MPI_Comm_set_errhandler`, `MPI_Errhandler_set`
pub fn comm_set_errhandler<A: Abi>(comm: &Comm, errhandler: Arc<Errhandler>) -> Result {
    comm.errhandler.set(errhandler)
}

/// `MPI_Comm_call_errhandler`
pub fn comm_call_errhandler<A: Abi>(comm: Handle<A, kind::Comm>, code: c_int) -> Result {
    call_errhandler::<A>(&comm.get::<Comm>()?.errhandler, comm.bits(), code)
}

/// `MPI_Session_create_errhandler`
pub fn session_create_errhandler<A: Abi>(function: Procedure, errhandler: ErrhandlerOut<A>) -> Result {
    create_errhandler::<A, kind::Session>(ObjectKind::Session, function, errhandler)
}

/// `MPI_Session_get_errhandler`
pub fn session_get_errhandler<A: Abi>(session: &Session, errhandler: ErrhandlerOut<A>) -> Result {
    errhandler.issue(session.errhandler.get())
}

/// `MPI_Session_set_errhandler`
pub fn session_set_errhandler<A: Abi>(session: &Session, errhandler: Arc<Errhandler>) -> Result {
    session.errhandler.set(errhandler)
}

/// `MPI_Session_call_errhandler`
pub fn session_call_errhandler<A: Abi>(session: Handle<A, kind::Session>, code: c_int) -> Result {
    call_errhandler::<A>(&session.get::<Session>()?.errhandler, session.bits(), code)
}
