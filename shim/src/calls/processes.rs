//! Dynamic processes. Arguments that mean something only at the root are read only there.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use halyard_runtime::dynamic::{self, SpawnCommand};
use halyard_runtime::lifecycle;

use super::communicators::CommOut;
use crate::prelude::*;

type Text = *const c_char;
type Texts = *mut *mut c_char;

/// # Safety
/// `text` is null or a terminated string.
unsafe fn bytes(text: Text, name: &str) -> Result<OsString> {
    ensure!(!text.is_null(), Arg, "{name} is a null pointer");
    // SAFETY: the caller's promise.
    Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(text) }.to_bytes()).into())
}

/// # Safety
/// `program` is null or a terminated string, and `argv` null or a list of such that a null pointer ends.
unsafe fn command(program: Text, argv: Texts, count: c_int, info: Info) -> Result<SpawnCommand> {
    ensure!(count > 0, Arg, "maxprocs is {count}, and must be at least 1");
    // SAFETY: the caller's promise; nothing is read past the null pointer.
    let (program, arguments) = unsafe {
        let argv = (0..).map_while(|at| (!argv.is_null()).then(|| *argv.add(at)).filter(|it| !it.is_null()));
        (bytes(program, "the command")?, argv.map(|text| bytes(text, "an argument")).collect::<Result<_>>()?)
    };
    let hints = info.iter().map(|(key, value)| (key.into(), value.into())).collect();
    Ok(SpawnCommand { program, arguments, count: count as u32, hints })
}

fn spawn<A: Abi>(
    comm: &Comm,
    root: c_int,
    commands: impl FnOnce() -> Result<Vec<SpawnCommand>>,
    new: CommOut<A>,
    errcodes: ArrayOut<c_int>,
) -> Result {
    new.set(Handle::null())?;
    let mut count = 0;
    let children = comm.spawn(comm.check_rank(root, "root")?, commands, &mut count);
    if !errcodes.is(A::ERRCODES_IGNORE) {
        errcodes.fill(std::iter::repeat_n(if children.is_ok() { 0 } else { A::ERR_SPAWN }, count))?;
    }
    new.issue_or_null(children?)
}

/// `MPI_Comm_spawn`
pub unsafe fn comm_spawn<A: Abi>(
    program: Text,
    argv: Texts,
    count: c_int,
    info: Handle<A, kind::Info>,
    root: c_int,
    comm: &Comm,
    new: CommOut<A>,
    errcodes: ArrayOut<c_int>,
) -> Result {
    // SAFETY: the standard has the root pass a string and a list of them.
    spawn(comm, root, || Ok(vec![unsafe { command(program, argv, count, info.hints()?) }?]), new, errcodes)
}

/// `MPI_Comm_spawn_multiple`
pub unsafe fn comm_spawn_multiple<A: Abi>(
    count: c_int,
    programs: Array<*mut c_char>,
    argvs: Array<Texts>,
    counts: Array<c_int>,
    infos: Array<Handle<A, kind::Info>>,
    root: c_int,
    comm: &Comm,
    new: CommOut<A>,
    errcodes: ArrayOut<c_int>,
) -> Result {
    let commands = || {
        ensure!(count > 0, Arg, "count is {count}, and must be at least 1");
        let count = count as usize;
        let (programs, counts, infos) = (programs.first(count)?, counts.first(count)?, infos.first(count)?);
        let argvs = if argvs.is(A::ARGVS_NULL) { &[] } else { argvs.first(count)? };
        let argv = |at: usize| argvs.get(at).copied().unwrap_or(std::ptr::null_mut());
        // SAFETY: the standard has the root pass a string and a list of them for each command.
        (0..count)
            .map(|at| unsafe { command(programs[at], argv(at), counts[at], infos[at].hints()?) })
            .collect()
    };
    spawn(comm, root, commands, new, errcodes)
}

/// `MPI_Comm_get_parent`
///
/// `MPI_Init` issued the handle, so it is null once the program has freed it.
pub fn comm_get_parent<A: Abi>(parent: CommOut<A>) -> Result {
    let parents = lifecycle::world().and_then(|world| world.parents);
    parent.set(parents.map_or_else(Handle::null, |parents| Handle::of(&*parents)))
}

/// `MPI_Open_port`
pub fn open_port<A: Abi>(_info: Info, name: TextOut) -> Result {
    let port = dynamic::open_port()?;
    name.set(&port, A::MAX_PORT_NAME).map(drop).or_else(|error| dynamic::close_port(&port).and(Err(error)))
}

/// `MPI_Close_port`
pub fn close_port<A: Abi>(name: String) -> Result {
    dynamic::close_port(&name)
}

/// `MPI_Comm_accept`
pub unsafe fn comm_accept<A: Abi>(
    port: Text,
    info: Handle<A, kind::Info>,
    root: c_int,
    comm: &Comm,
    new: CommOut<A>,
) -> Result {
    new.set(Handle::null())?;
    // SAFETY: the standard has the root pass a string.
    let port = || info.hints().and_then(|_| unsafe { Param::<A, _>::read(port, "port_name") });
    new.issue_or_null(comm.accept(comm.check_rank(root, "root")?, port)?)
}

/// `MPI_Comm_connect`
pub unsafe fn comm_connect<A: Abi>(
    port: Text,
    info: Handle<A, kind::Info>,
    root: c_int,
    comm: &Comm,
    new: CommOut<A>,
) -> Result {
    new.set(Handle::null())?;
    // SAFETY: the standard has the root pass a string.
    let port = || Ok((unsafe { Param::<A, _>::read(port, "port_name") }?, info.hints()?));
    new.issue_or_null(comm.connect(comm.check_rank(root, "root")?, port)?)
}

/// `MPI_Comm_join`
pub fn comm_join<A: Abi>(socket: c_int, new: CommOut<A>) -> Result {
    new.set(Handle::null())?;
    new.issue_or_null(dynamic::join(socket)?)
}

/// `MPI_Comm_disconnect`
pub fn comm_disconnect<A: Abi>(comm: CommOut<A>) -> Result {
    let object = comm.freeable::<Comm>()?;
    // Delete callbacks may still talk on the communicator.
    object.attributes.clear(comm.get().bits() as u32)?;
    let outcome = object.retire().and_then(|()| object.disconnect());
    // The handler of a failure is found through the handle, so that stays until `MPI_Comm_free`.
    outcome.and_then(|()| comm.free::<Comm>())
}

/// `MPI_Publish_name`
pub fn publish_name<A: Abi>(service: String, _info: Info, port: String) -> Result {
    dynamic::publish(&service, &port)
}

/// `MPI_Lookup_name`
pub fn lookup_name<A: Abi>(service: String, _info: Info, port: TextOut) -> Result {
    port.set(&dynamic::lookup(&service)?, A::MAX_PORT_NAME).map(drop)
}

/// `MPI_Unpublish_name`
pub fn unpublish_name<A: Abi>(service: String, _info: Info, port: String) -> Result {
    dynamic::unpublish(&service, &port)
}
