//! Generates the library's symbols, and Rust's declarations of them.

use halyard_table::{Abi, bindings, exports, write_generated};

fn main() -> std::io::Result<()> {
    write_generated("exports.rs", &exports(Abi::Mpich))?;
    write_generated("bindings.rs", &bindings())
}
