//! Generates the exported symbols and names the library.

use halyard_table::Abi;

fn main() -> std::io::Result<()> {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{}", Abi::OpenMpi.soname());
    halyard_table::write_generated("exports.rs", &halyard_table::exports(Abi::OpenMpi))
}
