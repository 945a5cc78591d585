//! Generates the table of the names that are answered.

use halyard_layout::{AUDIT_LIBRARY, Abi, LIBRARIES};

fn main() -> std::io::Result<()> {
    // The loader would skip a library that lacks a symbol, and the program would run on the other MPI.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,defs");
    let mut rows = Vec::new();
    for library in LIBRARIES.iter() {
        // The standard ABI is the same whatever version follows its name.
        let any_version = library.abi == Abi::Standard;
        let sonames = library.sonames().map(|name| (name.to_owned(), true));
        for (name, has_versions) in sonames.chain(library.link_files().map(|name| (name, any_version))) {
            let (stem, suffix) = name.split_at(name.find('.').unwrap_or_default());
            rows.push(format!(
                "Name {{ stem: b{stem:?}, suffix: b{suffix:?}, has_versions: {has_versions}, ours: b{:?} }}",
                library.soname
            ));
        }
    }
    let source = format!(
        "const NAMES: &[Name] = &[{}];\nconst OWN_PATH: &[u8] = b{AUDIT_LIBRARY:?};\n",
        rows.join(", ")
    );
    halyard_table::write_generated("names.rs", &source)
}
