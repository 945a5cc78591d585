//! Generates the `Abi` trait from the table of constants.

fn main() -> std::io::Result<()> {
    halyard_table::write_generated("abi.rs", &halyard_table::abi_trait())
}
