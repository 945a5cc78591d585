//! Generates the Fortran side.

use crate::Abi;

/// The text of `mpif.h`.
pub fn include_file(_: Abi) -> String {
    String::new()
}

/// The source of the modules `mpi` and `mpi_f08`, in free form.
pub fn modules(_: Abi) -> String {
    "module mpi\nend module\nmodule mpi_f08\nend module\n".into()
}

/// Rust source that exports every symbol of the Fortran library.
pub fn exports(_: Abi) -> String {
    String::new()
}
