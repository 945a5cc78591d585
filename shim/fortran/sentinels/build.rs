//! Generates the sentinels. Only their addresses are used, so the larger sizes of the standard ABI serve MPICH's too.

use halyard_table::{Abi, fortran};

fn main() -> std::io::Result<()> {
    halyard_table::write_generated(
        "exports.rs",
        &[Abi::Standard, Abi::OpenMpi].map(fortran::sentinel_exports).concat(),
    )
}
