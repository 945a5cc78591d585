//! `cargo xtask install`: builds the program and the libraries, and lays them down in a prefix.

use std::path::{Path, PathBuf};

use halyard_layout::build::Build;
use halyard_layout::{Abi, Tree};
use lexopt::Arg::Long;
use lexopt::{Parser, ValueExt};

use crate::Result;

pub const HELP: &str = "\
Usage: cargo xtask install --prefix DIR [OPTION]...

Writes bin/, include/, lib/ and share/ under DIR. The tree can be moved.

  --profile NAME     The cargo profile: release, unless this says otherwise
  --abi mpich|all    Whether to build the other ABIs too. The default is all, but mpich for dev
  --verbs            Fail unless the verbs plug-in builds
  --no-verbs         Leave it out. By default it is built if its headers are there, but not for dev";

/// What to build.
pub struct Options {
    pub profile: String,
    pub abis: Vec<Abi>,
    /// `None` builds the plug-in if that is possible.
    pub verbs: Option<bool>,
}

pub fn run(mut parser: Parser) -> Result {
    let (mut prefix, mut profile, mut all_abis, mut verbs) = (None, String::from("release"), None, None);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("prefix") => prefix = Some(parser.value()?).filter(|prefix| !prefix.is_empty()),
            Long("profile") => profile = parser.value()?.string()?,
            Long("abi") => match parser.value()?.string()?.as_str() {
                choice @ ("mpich" | "all") => all_abis = Some(choice == "all"),
                other => return Err(format!("--abi is mpich or all, not {other:?}").into()),
            },
            Long("verbs") => verbs = Some(true),
            Long("no-verbs") => verbs = Some(false),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let prefix = std::path::absolute(prefix.ok_or("say where, with --prefix DIR")?)?;
    let is_quick = profile == "dev";
    let abis = if all_abis.unwrap_or(!is_quick) { Abi::ALL.to_vec() } else { vec![Abi::Mpich] };
    install(&prefix, &Options { profile, abis, verbs: verbs.or(is_quick.then_some(false)) })?;
    eprintln!("Installed Halyard in {0}; its commands are in {0}/bin", prefix.display());
    Ok(())
}

/// Builds Halyard and lays it down in `prefix`.
pub fn install(prefix: &Path, options: &Options) -> Result {
    std::fs::create_dir_all(prefix).map_err(|error| format!("cannot make {}: {error}", prefix.display()))?;
    let build =
        Build { workspace: &workspace()?, output: &cargo_output()?, profile: &options.profile, triple: None };
    let explain = |error| format!("{error:#}");
    let (program, mut parts) = build.program_and_libraries(&options.abis).map_err(explain)?;
    match (options.verbs != Some(false)).then(|| build.verbs_plugin()).transpose() {
        Ok(plugin) => parts.extend(plugin),
        Err(why) if options.verbs.is_some() => {
            return Err(format!("cannot build the verbs transport: {why}").into());
        }
        Err(why) => eprintln!("Leaving the verbs transport out: {why}"),
    }
    let tree = Tree::new(prefix);
    Ok(tree.lay_down_files(&program, &parts).and_then(|()| tree.compile_modules()).map_err(explain)?)
}

/// Asked at run time, because a build directory that is shared may hold a program from other sources.
pub fn workspace() -> Result<PathBuf> {
    let own = std::env::var_os("CARGO_MANIFEST_DIR").ok_or("run this as `cargo xtask`")?;
    Ok(Path::new(&own).parent().ok_or("cannot find the workspace")?.into())
}

/// This program is TARGET/debug/xtask, wherever cargo has been told to put TARGET.
pub fn cargo_output() -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    Ok(own.ancestors().nth(2).ok_or("cannot find cargo's target directory")?.into())
}
