//! Representations that the program defines.

use halyard_runtime::datatype::Predefined;
use halyard_runtime::file::{self, Conversion, Converter};

use super::TypeHandle;
use crate::prelude::*;

/// The program's conversion, whose count is an `N`.
type CConversion<A, N> = unsafe extern "C" fn(*mut u8, TypeHandle<A>, N, *mut u8, i64, usize) -> c_int;
type CExtent<A> = unsafe extern "C" fn(TypeHandle<A>, *mut isize, usize) -> c_int;

fn conversion<A: Abi, N: From<c_int> + 'static>(callback: Callback, state: usize) -> Option<Conversion> {
    // SAFETY: this is the type that the standard gives the function.
    let function = unsafe { callback.function::<CConversion<A, N>>() }?;
    Some(Box::new(move |memory, datatype, count, stage, position| {
        let count = c_int::try_from(count).expect("a piece is small").into();
        // SAFETY: the program vouches for its function and its memory, and the runtime for the stage.
        Handle::lend(datatype, |datatype| unsafe {
            function(memory, datatype, count, stage, position as i64, state)
        })
    }))
}

fn register<A: Abi, N: From<c_int> + 'static>(
    name: String,
    [read, write, extent]: [Callback; 3],
    state: *mut u8,
) -> Result {
    let (room, state) = (A::MAX_DATAREP_STRING as usize, state.expose_provenance());
    ensure!(
        (1..room).contains(&name.len()),
        Arg,
        "datarep has {} bytes, and MPI_MAX_DATAREP_STRING is {room}",
        name.len()
    );
    // SAFETY: this is the type that the standard gives the function.
    let extent = unsafe { extent.function::<CExtent<A>>() };
    let extent = extent.ok_or_else(|| error!(Arg, "dtype_file_extent_fn is a null pointer"))?;
    let extent = Box::new(move |basic: Predefined| {
        let (name, mut size) = (basic.name(), 0);
        // SAFETY: the program vouches for its function.
        let code = Handle::lend(&Type::of(&basic.into()), |basic| unsafe { extent(basic, &mut size, state) });
        ensure!(code == 0, Conversion, "the program's extent function returned error code {code} for {name}");
        ensure!(size > 0, Conversion, "the program's extent function gives {name} {size} bytes");
        Ok(size as usize)
    });
    let [read, write] = [read, write].map(|callback| conversion::<A, N>(callback, state));
    file::register(&name, Converter { read, write, extent })
}

pub fn register_datarep<A: Abi>(
    name: String,
    read: Callback,
    write: Callback,
    extent: Callback,
    state: *mut u8,
) -> Result {
    register::<A, c_int>(name, [read, write, extent], state)
}

pub fn register_datarep_c<A: Abi>(
    name: String,
    read: Callback,
    write: Callback,
    extent: Callback,
    state: *mut u8,
) -> Result {
    register::<A, i64>(name, [read, write, extent], state)
}
