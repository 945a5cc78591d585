//! Builds the libraries that a release of `halyard` carries inside it.
//!
//! `cargo install` keeps nothing but programs, and a package cannot depend on a shared library's file, so
//! this runs cargo again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use halyard_layout::Abi;
use halyard_layout::build::{Build, read};

/// What the libraries are built from, below the top of the workspace.
const SOURCES: [&str; 13] = [
    "Cargo.toml",
    "btl",
    "cli/audit",
    "coll",
    "datatype",
    "host",
    "io",
    "osc",
    "pmi",
    "pml",
    "runtime",
    "settings",
    "shim",
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let output = PathBuf::from(env::var_os("OUT_DIR").context("cargo sets OUT_DIR")?);
    let workspace = env::current_dir()?.join("..");
    // As a dependency, which has no program, and in development the libraries would only cost time.
    let is_wanted = cfg!(feature = "bundle")
        && option_env!("CARGO_PRIMARY_PACKAGE").is_some()
        && env::var("PROFILE")? == "release";
    let bundle = match is_wanted && workspace.join("shim/mpich").exists() {
        true => format!("Some({})", bundle(&workspace, &output)?),
        false => "None".into(),
    };
    Ok(fs::write(output.join("bundle.rs"), bundle)?)
}

/// A `Bundle`, as Rust source.
fn bundle(workspace: &Path, output: &Path) -> Result<String> {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    let (host, target) = (env::var("HOST")?, env::var("TARGET")?);
    let triple = (target != host).then_some(target.as_str());
    let build = Build { workspace, output: &output.join("libraries"), profile: "release", triple };
    let mut parts = build.libraries(&Abi::ALL)?;
    match build.verbs_plugin() {
        Ok(plugin) => parts.push(plugin),
        Err(why) => println!("cargo::warning=Leaving the verbs transport out: {why}"),
    }

    let (mut hasher, mut list) = (DefaultHasher::new(), String::new());
    for (name, file) in &parts {
        read(file)?.hash(&mut hasher);
        list += &format!("({name:?}, include_bytes!({file:?})), ");
    }
    Ok(format!("Bundle {{ hash: {}, parts: &[{list}] }}", hasher.finish()))
}
