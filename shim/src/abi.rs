//! What differs between the binary interfaces: layouts here, and constants from the table.

use std::ffi::c_int;

use halyard_runtime::{Error, ErrorClass, Result};

/// MPICH's binary interface.
#[derive(Clone, Copy)]
pub struct Mpich;

/// The binary interface that MPI 5 defines.
#[derive(Clone, Copy)]
pub struct Standard;

/// The shapes of an interface's C types.
pub trait Layout: Copy + Send + Sync + 'static {
    /// What the library calls it.
    const NAME: &str;
    /// A handle.
    type Word: Copy + Eq + From<u32> + Into<u64> + Send + Sync;
    /// `MPI_Status`, as integers.
    type StatusWords: Copy + Default + AsRef<[c_int]> + AsMut<[c_int]>;
    /// Where a status keeps the two integers that are private to the library.
    const STATUS_PRIVATE: usize;
    /// What `MPI_Abi_get_version` reports.
    const ABI_VERSION: (c_int, c_int);
}

impl Layout for Mpich {
    const NAME: &str = "MPICH ABI";
    type Word = u32;
    type StatusWords = [c_int; 5];
    const STATUS_PRIVATE: usize = 0;
    const ABI_VERSION: (c_int, c_int) = (-1, -1);
}

impl Layout for Standard {
    const NAME: &str = "standard ABI";
    type Word = u64;
    type StatusWords = [c_int; 8];
    const STATUS_PRIVATE: usize = 3;
    const ABI_VERSION: (c_int, c_int) = (1, 0);
}

const _: () = assert!(size_of::<usize>() == 8, "pointers and MPI_Aint are taken to have 64 bits");
const _: () = assert!(cfg!(target_endian = "little"), "a handle is taken to start with its Fortran form");

include!(concat!(env!("OUT_DIR"), "/abi.rs"));

/// The meaning of the constant `value`, or an error of `class` that calls it an invalid `what`.
pub fn decode<T: Copy>(value: c_int, meanings: &[(c_int, T)], class: ErrorClass, what: &str) -> Result<T> {
    let found = meanings.iter().find(|(constant, _)| *constant == value);
    found
        .map(|(_, meaning)| *meaning)
        .ok_or_else(|| Error::new(class, format_args!("{value} is not a valid {what}")))
}

/// The constant for `meaning`, which must be listed.
pub fn encode<T: PartialEq>(meaning: T, meanings: &[(c_int, T)]) -> c_int {
    meanings.iter().find(|(_, it)| *it == meaning).expect("every meaning has a constant").0
}
