//! Names the library and links it to the C library.

use halyard_table::Abi;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    halyard_table::link_beside("libmpi_cxx.so.40", Abi::OpenMpi.soname())
}
