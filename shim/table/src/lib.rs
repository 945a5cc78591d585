//! The tables of MPI calls and constants, and everything that is generated from them.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows signatures and values, and nothing of what a call does.
//!
//! A line of `calls/*.txt` reads `MARK Name(parameter: type, ...) [-> type] [word]... [= function]`:
//!
//! | Part | Meaning |
//! |---|---|
//! | `+` | Works: the shim's function `calls::name` serves it |
//! | `-` | Exported, and refuses by name |
//! | `?` | Newer than MPI 3.1 and not exported, so that programs that probe for it fall back |
//! | `int\|Count` | The type in the call and in its large-count twin, `Name_c` |
//! | `-> type` | Returns a value of its own: no checks, conversions or error handler |
//! | `anytime` | Allowed before MPI starts and after it ends |
//! | `mode Mode` | The function also takes this send mode, so that one serves all four |
//! | `c_only`, `no_f08` | Fortran, or `mpi_f08`, does not have it. Neither has `MPI_T` or the conversions of handles. |
//! | `open_mpi`, `no_open_mpi` | Only Open MPI's interface has it, or only the others. It has no large-count calls. |
//! | `mpix` | Open MPI's interface also has it under the prefix `MPIX_` |
//! | `= function` | Served by a function of another name |
//!
//! | Module | Job |
//! |---|---|
//! | `call`, `parameter`, `constant`, `ctype` | Read the tables |
//! | `header` | `mpi.h` |
//! | `abi_trait` | The shim's `Abi` trait |
//! | `objects` | The objects whose addresses are Open MPI's predefined handles |
//! | `exports` | The exported symbols |
//! | `bindings` | The items of the drop-in `mpi-sys` |
//! | [`fortran`] | `mpif.h`, the modules, and the Fortran library's symbols |
//! | `build_script` | What the libraries' build scripts share |
//! | `manual` | `docs/calls.md` |

mod abi_trait;
mod bindings;
mod build_script;
mod call;
mod constant;
mod ctype;
mod exports;
pub mod fortran;
mod header;
mod manual;
mod objects;
mod parameter;

pub use abi_trait::abi_trait;
pub use bindings::bindings;
pub use build_script::{link_beside, write_generated};
pub use call::{Call, Support, callbacks, calls, exported_calls};
pub use constant::{Constant, Value, constants};
pub use ctype::CType;
pub use exports::exports;
pub use header::header;
pub use manual::manual;
pub use parameter::Parameter;

/// The version of the standard that Halyard implements.
pub const MPI_VERSION: (i32, i32) = (4, 1);

/// A binary interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// MPICH's, shared with Intel MPI, MVAPICH and Cray.
    Mpich,
    /// The one that MPI 5 defines.
    Standard,
    /// That of Open MPI 4.1 and 5.0.
    OpenMpi,
}

impl Abi {
    /// All of them, in the order of the columns of `constants.txt`.
    pub const ALL: [Self; 3] = [Self::Mpich, Self::Standard, Self::OpenMpi];
    /// Those that Halyard compiles programs for. Open MPI's is for programs that are already built.
    pub const WITH_HEADERS: [Self; 2] = [Self::Mpich, Self::Standard];

    /// The version of the standard that it reports, which is the one in its headers.
    pub fn mpi_version(self) -> (i32, i32) {
        if self == Self::OpenMpi { (3, 1) } else { MPI_VERSION }
    }

    /// The name under which programs load the library.
    pub fn soname(self) -> &'static str {
        match self {
            Self::Mpich => "libmpi.so.12",
            Self::Standard => "libmpi_abi.so.1",
            Self::OpenMpi => "libmpi.so.40",
        }
    }

    /// The name under which programs load the Fortran library.
    pub fn fortran_soname(self) -> &'static str {
        match self {
            Self::Mpich => "libmpifort.so.12",
            Self::Standard => "libmpifort_abi.so.1",
            Self::OpenMpi => "libmpi_mpifh.so.40",
        }
    }
}

/// The tables leave out the prefix `MPI_`, but spell out any other.
fn c_name(short: &str) -> String {
    let has_prefix = ["MPI", "OMPI_", "ompi_"].iter().any(|prefix| short.starts_with(prefix));
    if has_prefix { short.into() } else { format!("MPI_{short}") }
}

fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}
