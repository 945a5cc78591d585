//! Generates the exported symbols, names the library and links it to the C library.

use halyard_table::{Abi, fortran};

fn main() -> std::io::Result<()> {
    halyard_table::link_beside(Abi::OpenMpi.fortran_soname(), Abi::OpenMpi.soname())?;
    halyard_table::write_generated("exports.rs", &fortran::exports(Abi::OpenMpi))
}
