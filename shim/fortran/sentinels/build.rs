//! Generates the sentinels. Only their addresses are used, so the larger sizes serve every binary interface.

use halyard_table::{Abi, fortran};

fn main() -> std::io::Result<()> {
    halyard_table::write_generated("exports.rs", &fortran::sentinel_exports(Abi::Standard))
}
