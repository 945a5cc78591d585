//! What the libraries' build scripts share.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

/// Writes `source` to the file `name` in Cargo's output directory.
pub fn write_generated(name: &str, source: &str) -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    fs::write(output(name)?, source)
}

/// Names the library `soname`, and makes it load the library `needed` from its own directory.
///
/// A package cannot depend on a shared library's file, so the linker is shown an empty one of that name.
pub fn link_beside(soname: &str, needed: &str) -> io::Result<()> {
    let empty = output(needed)?;
    let mut linker = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    linker.args(["-shared", "-nostdlib", &format!("-Wl,-soname,{needed}"), "-xc", "/dev/null", "-o"]);
    if !linker.arg(&empty).status()?.success() {
        return Err(io::Error::other(format!("{linker:?} failed")));
    }
    let flags = format!("-Wl,-soname,{soname},-rpath,$ORIGIN,--no-as-needed");
    for argument in [&flags, &empty.display().to_string(), "-Wl,--as-needed"] {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
    Ok(())
}

fn output(name: &str) -> io::Result<PathBuf> {
    Ok(PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?).join(name))
}
