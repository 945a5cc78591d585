//! `cargo xtask dist`: a release installation in a tarball.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::process::Command;

use halyard_layout::Abi;
use lexopt::Arg::Long;
use lexopt::Parser;

use crate::Result;
use crate::cache::quietly;
use crate::install::{Options, cargo_output, install, workspace};

pub const HELP: &str = "\
Usage: cargo xtask dist [--output DIR]

Writes halyard-VERSION-ARCH-linux.tar.gz to DIR, or else to target/dist, and prints its path.
It runs wherever it is unpacked, on a glibc no older than this machine's.";

pub fn run(mut parser: Parser) -> Result {
    let staging = cargo_output()?.join("dist");
    let mut output = staging.clone();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("output") => output = parser.value()?.into(),
            _ => return Err(argument.unexpected().into()),
        }
    }
    fs::create_dir_all(&output).map_err(|error| format!("cannot make {}: {error}", output.display()))?;

    let name = format!("halyard-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let tree = staging.join(&name);
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    install(&tree, &Options { profile: "release".into(), abis: Abi::ALL.to_vec(), verbs: None })?;
    let documents = tree.join("share/doc/halyard");
    fs::create_dir_all(&documents)?;
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(workspace()?.join(licence), documents.join(licence))?;
    }

    let tarball = std::path::absolute(output.join(format!("{name}.tar.gz")))?;
    let mut tar = Command::new("tar");
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "-czf"]).arg(&tarball);
    quietly(tar.arg(name).current_dir(staging))?;
    println!("{}", tarball.display());
    Ok(())
}
