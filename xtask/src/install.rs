//! `cargo xtask install`: builds the program and the libraries, and lays them down in a prefix.

use std::path::{Path, PathBuf};
use std::process::Command;

use halyard_layout::{Abi, Parts, Tree, link_name};

use crate::Result;

const HELP: &str = "\
Usage: cargo xtask install --prefix DIR [OPTION]...

Writes bin/, include/, lib/ and share/ under DIR. The tree can be moved.

  --profile NAME     The cargo profile: release, unless this says otherwise
  --abi mpich|all    Whether to build libmpi_abi too. The default is all, but mpich for dev
  --verbs            Fail unless the verbs plug-in builds
  --no-verbs         Leave it out. By default it is built if its headers are there, but not for dev";

/// What to build.
pub struct Options {
    pub profile: String,
    pub abis: Vec<Abi>,
    /// `None` builds the plug-in if that is possible.
    pub verbs: Option<bool>,
}

pub fn run(arguments: &[String]) -> Result {
    let (mut prefix, mut profile, mut all_abis, mut verbs) = (None, "release", None, None);
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (option, attached) =
            word.split_once('=').map_or((word, None), |(option, value)| (option, Some(value)));
        let mut value = || {
            attached
                .or_else(|| words.next())
                .filter(|value| !value.is_empty())
                .ok_or(format!("{option} needs a value"))
        };
        match option {
            "--prefix" => prefix = Some(value()?),
            "--profile" => profile = value()?,
            "--abi" => match value()? {
                choice @ ("mpich" | "all") => all_abis = Some(choice == "all"),
                other => return Err(format!("--abi is mpich or all, not {other:?}").into()),
            },
            "--verbs" | "--no-verbs" => verbs = Some(option == "--verbs"),
            "--help" | "-h" => {
                println!("{HELP}");
                return Ok(());
            }
            _ => return Err(format!("unknown option {word}\n\n{HELP}").into()),
        }
    }
    let prefix = std::path::absolute(prefix.ok_or("say where, with --prefix DIR")?)?;
    let is_quick = profile == "dev";
    let abis = if all_abis.unwrap_or(!is_quick) { Abi::ALL.to_vec() } else { vec![Abi::Mpich] };
    install(
        &prefix,
        &Options { profile: profile.to_owned(), abis, verbs: verbs.or(is_quick.then_some(false)) },
    )?;
    eprintln!("Installed Halyard in {0}; its commands are in {0}/bin", prefix.display());
    Ok(())
}

/// Builds Halyard and lays it down in `prefix`.
pub fn install(prefix: &Path, options: &Options) -> Result {
    std::fs::create_dir_all(prefix).map_err(|error| format!("cannot make {}: {error}", prefix.display()))?;
    let package = |abi: &Abi| if *abi == Abi::Mpich { "halyard-mpich" } else { "halyard-abi" };
    let built =
        build(&options.profile, &options.abis.iter().map(package).chain(["halyard"]).collect::<Vec<_>>())?;
    let read = |name: &str| {
        std::fs::read(built.join(name))
            .map_err(|error| format!("cannot read {}: {error}", built.join(name).display()))
    };
    let program = read("halyard")?;
    let libraries = options
        .abis
        .iter()
        .map(|&abi| read(&format!("lib{}.so", link_name(abi))))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    let verbs = build_verbs(options)?.then(|| read("libhalyard_verbs.so")).transpose()?;
    let libraries = options.abis.iter().copied().zip(libraries.iter().map(Vec::as_slice)).collect();
    let parts = Parts { program: &program, libraries, verbs: verbs.as_deref() };
    Tree::new(prefix).lay_down(&parts).map_err(|error| format!("{error:#}").into())
}

/// Returns whether the plug-in was built. It is built apart, so that its failure need not stop the rest.
fn build_verbs(options: &Options) -> Result<bool> {
    if options.verbs == Some(false) {
        return Ok(false);
    }
    let probe = Command::new("pkg-config").args(["--exists", "libibverbs", "librdmacm"]).status();
    let built = match probe.is_ok_and(|status| status.success()) {
        true => build(&options.profile, &["halyard-verbs"]),
        false => Err("pkg-config finds no libibverbs and librdmacm".into()),
    };
    let remedy = "it needs libibverbs-dev, librdmacm-dev, libclang-dev and pkg-config";
    match built {
        Ok(_) => Ok(true),
        Err(why) if options.verbs.is_some() => {
            Err(format!("cannot build the verbs transport: {why}; {remedy}").into())
        }
        Err(why) => {
            eprintln!("Leaving the verbs transport out: {why}; {remedy}");
            Ok(false)
        }
    }
}

/// Returns the directory that the products are in.
fn build(profile: &str, packages: &[&str]) -> Result<PathBuf> {
    // This program is TARGET/debug/xtask, wherever cargo has been told to put TARGET.
    let own = std::env::current_exe()?;
    let target = own.ancestors().nth(2).ok_or("cannot find cargo's target directory")?;
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--profile", profile, "--target-dir"]).arg(target);
    if !cargo.args(packages.iter().flat_map(|package| ["--package", package])).status()?.success() {
        return Err("the build failed".into());
    }
    Ok(target.join(if profile == "dev" { "debug" } else { profile }))
}
