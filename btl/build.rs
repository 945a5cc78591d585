//! Names this build, so that a plug-in from another one is refused.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let compiler = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    Command::new(compiler).arg("-vV").output()?.stdout.hash(&mut hasher);
    for variable in ["CARGO_PKG_VERSION", "TARGET"] {
        env::var_os(variable).hash(&mut hasher);
    }
    // LLVM's options change no type's layout, and an installation has one that a program which holds Halyard lacks.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let matters = |flag: &&str| !flag.is_empty() && !flag.starts_with("-Cllvm-args=");
    flags.split('\x1f').filter(matters).for_each(|flag| flag.hash(&mut hasher));
    // The trait uses these types of `halyard-host`, which only a checkout has beside it.
    let sources = ["src", "../host/src/error.rs", "../host/src/secret.rs", "../host/src/sleep.rs"];
    for source in sources.map(Path::new).into_iter().filter(|source| source.exists()) {
        hash_sources(source, &mut hasher)?;
        println!("cargo::rerun-if-changed={}", source.display());
    }
    println!("cargo::rustc-env=BTL_BUILD={:016x}", hasher.finish());
    Ok(())
}

fn hash_sources(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_dir() {
        let mut entries =
            fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        return entries.iter().try_for_each(|entry| hash_sources(entry, hasher));
    }
    if path.extension().is_some_and(|extension| extension == "rs") {
        fs::read(path)?.hash(hasher);
    }
    Ok(())
}
