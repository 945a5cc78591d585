//! Generates the table of names from the list of libraries.

use halyard_layout::{AUDIT_LIBRARY, Abi, LIBRARIES};

fn main() -> std::io::Result<()> {
    let mut rows = Vec::new();
    for library in LIBRARIES.iter() {
        let names = library.sonames().map(String::from).chain(library.link_files());
        let stems: Vec<_> =
            names.map(|name| format!("b{:?}", name.split('.').next().unwrap_or_default())).collect();
        // The standard ABI is the same whatever version follows its name.
        let version = library.soname.rsplit('.').next().filter(|_| library.abi != Abi::Standard);
        rows.push(format!(
            "Library {{ soname: {:?}, c_soname: {:?}, stems: &[{}], version: {version:?} }}",
            library.soname,
            library.abi.soname(),
            stems.join(", ")
        ));
    }
    let source = format!(
        "/// Every library that programs name.\npub static LIBRARIES: [Library; {}] = [{}];\n\
         const AUDIT_LIBRARY: &[u8] = b{AUDIT_LIBRARY:?};\n",
        rows.len(),
        rows.join(", ")
    );
    halyard_table::write_generated("names.rs", &source)
}
