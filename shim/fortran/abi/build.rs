//! Generates the exported symbols, names the library and links it to the C library.

use halyard_table::{Abi, fortran};

fn main() -> std::io::Result<()> {
    halyard_table::link_beside(Abi::Standard.fortran_soname(), Abi::Standard.soname())?;
    halyard_table::write_generated("exports.rs", &fortran::exports(Abi::Standard))
}
