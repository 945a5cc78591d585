//! Names the library and links it to the C library.

use halyard_table::Abi;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    halyard_table::link_beside("libmpicxx.so.12", Abi::Mpich.soname())
}
