//! Representations that the program defines.

use halyard_runtime::datatype::Predefined;
use halyard_runtime::file::{self, Conversion, Converter};

use super::TypeHandle;
use crate::calls::handle_to_int;
use crate::prelude::*;

/// The program's conversion, whose count is an `N`.
type CConversion<A, N> = unsafe extern "C" fn(*mut u8, TypeHandle<A>, N, *mut u8, i64, usize) -> c_int;
type CExtent<A> = unsafe extern "C" fn(TypeHandle<A>, *mut isize, usize) -> c_int;

/// Fortran's take the address of each argument, and of `ierror`.
type FortranConversion<N> =
    unsafe extern "C" fn(*mut u8, *mut c_int, *mut N, *mut u8, *mut i64, *mut i64, *mut c_int);
type FortranExtent = unsafe extern "C" fn(*mut c_int, *mut isize, *mut i64, *mut c_int);

/// Is given a datatype and room for its extent, and returns an error code.
type Extent<A> = Box<dyn Fn(TypeHandle<A>, &mut isize) -> c_int + Send + Sync>;

fn conversion<A: Abi, N: From<c_int> + 'static>(callback: Callback, state: State) -> Option<Conversion> {
    // SAFETY: these are the types that the standard gives the function. Only that of its language is called.
    let (c, fortran) =
        unsafe { (callback.function::<CConversion<A, N>>()?, callback.function::<FortranConversion<N>>()?) };
    Some(Box::new(move |memory, datatype, count, stage, position| {
        let mut count = c_int::try_from(count).expect("a piece is small").into();
        let (mut position, mut code) = (position as i64, 0);
        // SAFETY: the program vouches for its function and its memory, and the runtime for the stage.
        Handle::lend(datatype, |datatype| unsafe {
            match state {
                State::C(state) => code = c(memory, datatype, count, stage, position, state),
                State::Fortran { mut value, .. } => {
                    let datatype = &mut handle_to_int(datatype);
                    fortran(memory, datatype, &mut count, stage, &mut position, &mut value, &mut code);
                }
            }
        });
        code
    }))
}

fn extent_function<A: Abi>(callback: Callback, state: State) -> Option<Extent<A>> {
    // SAFETY: as in `conversion`.
    let (c, fortran) = unsafe { (callback.function::<CExtent<A>>()?, callback.function::<FortranExtent>()?) };
    Some(Box::new(move |datatype, extent| match state {
        // SAFETY: the program vouches for its function.
        State::C(state) => unsafe { c(datatype, extent, state) },
        State::Fortran { mut value, .. } => {
            let mut code = 0;
            // SAFETY: likewise.
            unsafe { fortran(&mut handle_to_int(datatype), extent, &mut value, &mut code) };
            code
        }
    }))
}

fn register<A: Abi, N: From<c_int> + 'static>(
    name: String,
    [read, write, extent]: [Callback; 3],
    state: State,
) -> Result {
    let room = A::MAX_DATAREP_STRING as usize;
    ensure!(
        (1..room).contains(&name.len()),
        Arg,
        "datarep has {} bytes, and MPI_MAX_DATAREP_STRING is {room}",
        name.len()
    );
    let extent = extent_function::<A>(extent, state);
    let extent = extent.ok_or_else(|| error!(Arg, "dtype_file_extent_fn is a null pointer"))?;
    let extent = Box::new(move |basic: Predefined| {
        let (name, mut size) = (basic.name(), 0);
        let code = Handle::lend(&Type::of(&basic.into()), |basic| extent(basic, &mut size));
        ensure!(code == 0, Conversion, "the program's extent function returned error code {code} for {name}");
        ensure!(size > 0, Conversion, "the program's extent function gives {name} {size} bytes");
        Ok(size as usize)
    });
    let [read, write] = [read, write].map(|callback| conversion::<A, N>(callback, state));
    file::register(&name, Converter { read, write, extent })
}

/// `MPI_Register_datarep`
pub fn register_datarep<A: Abi>(
    name: String,
    read: Callback,
    write: Callback,
    extent: Callback,
    state: State,
) -> Result {
    register::<A, c_int>(name, [read, write, extent], state)
}

/// `MPI_Register_datarep_c`
pub fn register_datarep_c<A: Abi>(
    name: String,
    read: Callback,
    write: Callback,
    extent: Callback,
    state: State,
) -> Result {
    register::<A, i64>(name, [read, write, extent], state)
}
