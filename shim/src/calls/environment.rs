//! Starting and ending MPI, and questions about the library and the machine.

use std::sync::OnceLock;

use halyard_runtime::bootstrap::ThreadLevel;
use halyard_runtime::{environment, lifecycle};

use crate::objects::within_limits;
use crate::prelude::*;
use crate::raise::Located;

fn thread_levels<A: Abi>() -> [(c_int, ThreadLevel); 4] {
    [
        (A::THREAD_SINGLE, ThreadLevel::Single),
        (A::THREAD_FUNNELED, ThreadLevel::Funneled),
        (A::THREAD_SERIALIZED, ThreadLevel::Serialized),
        (A::THREAD_MULTIPLE, ThreadLevel::Multiple),
    ]
}

type Argv = *mut *mut *mut c_char;

/// `MPI_Init`
pub fn init<A: Abi>(_argc: *mut c_int, _argv: Argv) -> Result {
    start_world::<A>(ThreadLevel::Single)
}

/// `MPI_Init_thread`
pub fn init_thread<A: Abi>(_argc: *mut c_int, _argv: Argv, required: c_int, provided: IntOut) -> Result {
    start_world::<A>(decode(required, &thread_levels::<A>(), ErrorClass::Arg, "thread level")?)?;
    provided.set(required)
}

fn start_world<A: Abi>(level: ThreadLevel) -> Result {
    lifecycle::init(level)?;
    lifecycle::require_world()?.parents.map(Handle::<A, _>::issue).transpose()?;
    // The program may have read `MPI_INFO_ENV` when less was known.
    *Handle::<A, kind::Info>::new(A::INFO_ENV).get::<halyard_runtime::SharedInfo>()?.lock() =
        within_limits::<A>(&environment::launch_info());
    Ok(())
}

/// `MPI_Finalize`
pub fn finalize<A: Abi>() -> Result {
    let world = lifecycle::require_world()?;
    lifecycle::abort_if_panicking();
    // Libraries clean up in the delete callbacks of `MPI_COMM_SELF`, while all of MPI still works.
    world.myself.attributes.clear(A::COMM_SELF)?;
    world.everyone.attributes.clear(A::COMM_WORLD)?;
    lifecycle::finalize()?;
    [A::COMM_WORLD, A::COMM_SELF].into_iter().for_each(|handle| Comm::table().release(handle));
    Ok(())
}

/// `MPI_Initialized`
pub fn initialized<A: Abi>(flag: IntOut) -> Result {
    flag.set(lifecycle::is_initialized())
}

/// `MPI_Finalized`
pub fn finalized<A: Abi>(flag: IntOut) -> Result {
    flag.set(lifecycle::is_finalized())
}

/// `MPI_Abort`
pub fn abort<A: Abi>(_comm: Handle<A, kind::Comm>, code: c_int) -> Result {
    // This allocates nothing, since a signal handler may have interrupted `malloc`.
    lifecycle::abort(code, Located("MPI_Abort", &format_args!("the program ends the job with code {code}")))
}

/// `MPI_Query_thread`
pub fn query_thread<A: Abi>(provided: IntOut) -> Result {
    let of_session = || lifecycle::first_session().map(|session| session.thread_level());
    let level = lifecycle::world().map(|world| world.thread_level).or_else(of_session);
    provided.set(encode(level.ok_or_else(lifecycle::not_running)?, &thread_levels::<A>()))
}

/// `MPI_Is_thread_main`
pub fn is_thread_main<A: Abi>(flag: IntOut) -> Result {
    flag.set(lifecycle::is_main_thread())
}

/// `MPI_Wtime`
pub fn wtime<A: Abi>() -> f64 {
    environment::time()
}

/// `MPI_Wtick`
pub fn wtick<A: Abi>() -> f64 {
    environment::tick()
}

/// `MPI_Get_version`
pub fn get_version<A: Abi>(version: IntOut, subversion: IntOut) -> Result {
    version.set(A::MPI_VERSION.0)?;
    subversion.set(A::MPI_VERSION.1)
}

/// `MPI_Get_library_version`
pub fn get_library_version<A: Abi>(version: TextOut, len: IntOut) -> Result {
    let text = format!(
        "Halyard {} (MPI {}.{}, {})",
        env!("CARGO_PKG_VERSION"),
        A::MPI_VERSION.0,
        A::MPI_VERSION.1,
        A::NAME
    );
    len.set(version.set(&text, A::MAX_LIBRARY_VERSION_STRING)?)
}

/// `MPI_Get_processor_name`
pub fn get_processor_name<A: Abi>(name: TextOut, len: IntOut) -> Result {
    len.set(name.set(&environment::host_name(), A::MAX_PROCESSOR_NAME)?)
}

/// `MPI_Get_hw_resource_info`
pub fn get_hw_resource_info<A: Abi>(info: HandleOut<A, kind::Info>) -> Result {
    info.issue_info(environment::hardware_info())
}

/// `MPI_Abi_get_version`
pub fn abi_get_version<A: Abi>(major: IntOut, minor: IntOut) -> Result {
    major.set(A::ABI_VERSION.0)?;
    minor.set(A::ABI_VERSION.1)
}

/// `MPI_Abi_get_info`
pub fn abi_get_info<A: Abi>(info: HandleOut<A, kind::Info>) -> Result {
    let keys = ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"];
    info.issue_info(keys.into_iter().map(|key| (key, size_of::<i64>())).collect())
}

/// What Fortran bindings that sit on top of the library have said of their compiler. It is said once.
static FORTRAN_INFO: OnceLock<Info> = OnceLock::new();
static FORTRAN_BOOLEANS: [OnceLock<[Vec<u8>; 2]>; 5] = [const { OnceLock::new() }; 5];

/// `MPI_Abi_set_fortran_info`
pub fn abi_set_fortran_info<A: Abi>(info: Info) -> Result {
    FORTRAN_INFO.set(info).map_err(|_| error!(Abi, "the Fortran compiler has been described before"))
}

/// `MPI_Abi_get_fortran_info`
pub fn abi_get_fortran_info<A: Abi>(info: HandleOut<A, kind::Info>) -> Result {
    FORTRAN_INFO.get().map_or_else(|| info.set(Handle::null()), |known| info.issue_info(known.clone()))
}

fn fortran_booleans(size: usize) -> Result<&'static OnceLock<[Vec<u8>; 2]>> {
    let booleans = FORTRAN_BOOLEANS.get(size.trailing_zeros() as usize).filter(|_| size.is_power_of_two());
    booleans.ok_or_else(|| error!(Arg, "logical_size is {size}, and must be 1, 2, 4, 8 or 16"))
}

/// `MPI_Abi_set_fortran_booleans`
pub fn abi_set_fortran_booleans<A: Abi>(size: usize, yes: Array<u8>, no: Array<u8>) -> Result {
    let outcome = fortran_booleans(size)?.set([yes.first(size)?.into(), no.first(size)?.into()]);
    outcome.map_err(|_| error!(Abi, "the booleans of {size} bytes have been set before"))
}

/// `MPI_Abi_get_fortran_booleans`
pub fn abi_get_fortran_booleans<A: Abi>(
    size: usize,
    yes: ArrayOut<u8>,
    no: ArrayOut<u8>,
    is_set: IntOut,
) -> Result {
    let known = fortran_booleans(size)?.get();
    [yes, no]
        .into_iter()
        .zip(known.into_iter().flatten())
        .try_for_each(|(out, bytes)| out.fill(bytes.clone()))?;
    is_set.set(known.is_some())
}
