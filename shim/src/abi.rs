//! What differs between the binary interfaces: layouts here, and constants from the table.

use std::ffi::c_int;

use halyard_runtime::{Error, ErrorClass, Result};

/// MPICH's binary interface.
#[derive(Clone, Copy)]
pub struct Mpich;

/// The binary interface that MPI 5 defines.
#[derive(Clone, Copy)]
pub struct Standard;

/// The binary interface of Open MPI 4.1 and 5.0.
#[derive(Clone, Copy)]
pub struct OpenMpi;

/// The shapes of an interface's C types.
pub trait Layout: Copy + Send + Sync + 'static {
    /// What the library calls it.
    const NAME: &str;
    /// A handle.
    type Word: Word;
    /// `MPI_Status`, as integers.
    type StatusWords: Copy + Default + AsRef<[c_int]> + AsMut<[c_int]>;
    /// Where a status keeps the two halves of its byte count.
    const STATUS_BYTES: usize;
    /// Where it says whether the request was cancelled, unless that is the lowest bit of the second half.
    const STATUS_CANCELLED: Option<usize> = None;
    /// What `MPI_Abi_get_version` reports.
    const ABI_VERSION: (c_int, c_int) = (-1, -1);
    /// Whether it takes the few mistakes that Open MPI lets pass, which its programs may therefore hold.
    const IS_LENIENT: bool = false;
    /// The highest bit that the number of a handle may have.
    const HIGHEST_BIT: u32 = 1 << 31;

    /// What C has for the handle `number`, among whose kind these `objects` are predefined.
    #[inline]
    fn word(number: u32, _objects: &[*const u32]) -> u64 {
        number.into()
    }

    /// The inverse of [`word`](Self::word). Anything but a handle gives a number that stands for nothing.
    ///
    /// # Safety
    ///
    /// If handles may be addresses, `word` is a handle or null.
    #[inline]
    unsafe fn number(word: u64, _objects: &[*const u32]) -> u64 {
        word
    }
}

/// C's type for a handle.
pub trait Word: Copy + Into<u64> + Send + Sync {
    /// The one with these `bits`, which fit.
    fn new(bits: u64) -> Self;
}

impl Word for u32 {
    #[inline]
    fn new(bits: u64) -> Self {
        bits as Self
    }
}

impl Word for u64 {
    #[inline]
    fn new(bits: u64) -> Self {
        bits
    }
}

impl Layout for Mpich {
    const NAME: &str = "MPICH ABI";
    type Word = u32;
    type StatusWords = [c_int; 5];
    const STATUS_BYTES: usize = 0;
}

impl Layout for Standard {
    const NAME: &str = "standard ABI";
    type Word = u64;
    type StatusWords = [c_int; 8];
    const STATUS_BYTES: usize = 3;
    const ABI_VERSION: (c_int, c_int) = (1, 0);
}

/// A predefined handle is the address of an [`ExportedObject`], and any other is odd: twice its number, plus one.
impl Layout for OpenMpi {
    const NAME: &str = "Open MPI ABI";
    type Word = u64;
    type StatusWords = [c_int; 6];
    const STATUS_BYTES: usize = 4;
    const STATUS_CANCELLED: Option<usize> = Some(3);
    const IS_LENIENT: bool = true;
    /// Its Fortran handles are never negative, and a program may rely on that.
    const HIGHEST_BIT: u32 = 1 << 30;

    #[inline]
    fn word(number: u32, objects: &[*const u32]) -> u64 {
        objects.get(number as usize).map_or(u64::from(number) << 1 | 1, |it| it.expose_provenance() as u64)
    }

    #[inline]
    unsafe fn number(word: u64, objects: &[*const u32]) -> u64 {
        /// The kernel maps nothing lower.
        const LOWEST_ADDRESS: u64 = 1 << 16;
        const NOTHING: u64 = u32::MAX as u64;
        match word {
            _ if word & 1 == 1 => word >> 1,
            // All kinds but datatypes and operations. Comparing is as fast as reading, and survives a wild handle.
            _ if objects.len() <= 4 => {
                objects.iter().position(|it| it.addr() as u64 == word).map_or(NOTHING, |index| index as u64)
            }
            ..LOWEST_ADDRESS => NOTHING,
            // SAFETY: by the caller's promise it is an object's address.
            _ => unsafe { std::ptr::with_exposed_provenance::<u32>(word as usize).read_unaligned() }.into(),
        }
    }
}

/// What a predefined handle of Open MPI's interface points at: its number, `N` times over.
#[repr(C, align(64))]
pub struct ExportedObject<const N: usize>([u32; N]);

impl<const N: usize> ExportedObject<N> {
    /// The object for the handle `number`.
    pub const fn new(number: u32) -> Self {
        Self([number; N])
    }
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
