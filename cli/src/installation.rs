//! Finding the libraries and headers that belong to this program, and `halyard install`.
//!
//! They lie around the program. One from `cargo install` stands alone, so it carries them inside.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use halyard_layout::{Abi, Part, Tree};

use crate::{Usage, VERSION, print};

pub const HELP: &str = "\
Usage: halyard install --prefix DIR

Writes bin/, include/, lib/ and share/ under DIR: mpiexec, mpicc, mpifort, the
headers, the libraries and their pkg-config files. It then runs `halyard
modules`, and succeeds even if there is no Fortran compiler. The tree can be
moved.
";

/// The compiled parts that `build.rs` put inside this program.
struct Bundle {
    /// Of their contents.
    hash: u64,
    parts: &'static [Part<&'static [u8]>],
}

static BUNDLE: Option<Bundle> = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// The tree that this program is in, wherever that has been moved, or else its bundle, unpacked.
pub fn find() -> Result<Tree> {
    let program = own_program()?;
    let around = program.ancestors().nth(2).map(Tree::new).filter(Tree::is_installed);
    match (around, &BUNDLE) {
        (Some(tree), None) => Ok(tree),
        (Some(tree), Some(bundle)) if bundle.is_in(&tree) => Ok(tree),
        (_, Some(bundle)) => bundle.unpack_to_cache(),
        (None, None) => bail!(
            "there is no lib/libmpi.so.12 beside {}; install Halyard with `cargo install --git URL halyard`, \
             or in its sources with `cargo xtask install --prefix DIR`",
            program.display()
        ),
    }
}

/// `halyard install`.
pub fn main(arguments: &[OsString]) -> Result<u8> {
    let prefix = match arguments {
        [option, prefix] if option == "--prefix" => Some(prefix.as_bytes()),
        [option] => option.as_bytes().strip_prefix(b"--prefix="),
        _ => None,
    };
    let prefix = prefix.filter(|prefix| !prefix.is_empty()).map(OsStr::from_bytes);
    let prefix =
        prefix.ok_or_else(|| Usage::from(anyhow!("say where, with --prefix DIR and nothing else")))?;
    let tree = Tree::new(&std::path::absolute(prefix)?);
    match &BUNDLE {
        Some(bundle) => bundle.lay_down(&tree)?,
        None => find().and_then(|from| tree.lay_down_files(&from.program(), &from.parts()))?,
    }
    tree.compile_modules()?;
    print(&format!("Installed Halyard in {0}; its commands are in {0}/bin\n", tree.prefix().display()))
}

fn own_program() -> Result<PathBuf> {
    env::current_exe().context("cannot find Halyard's own program")
}

impl Bundle {
    /// A newer program may have been put into an older tree. Every command asks, so only one library is read.
    fn is_in(&self, tree: &Tree) -> bool {
        self.parts.iter().all(|&(name, contents)| {
            let file = tree.libraries().join(name);
            match name == Abi::Mpich.soname() {
                true => fs::read(file).is_ok_and(|library| library == contents),
                false => file.metadata().map_or(true, |file| file.len() == contents.len() as u64),
            }
        })
    }

    fn lay_down(&self, tree: &Tree) -> Result<()> {
        tree.lay_down(&own_program()?, self.parts)
    }

    fn unpack_to_cache(&self) -> Result<Tree> {
        let remedy = "set XDG_CACHE_HOME to a writable directory, or use `halyard install --prefix DIR`";
        let cache =
            cache().with_context(|| format!("there is no home directory to unpack into; {remedy}"))?;
        let tree = Tree::new(&cache.join(format!("{VERSION}-{:016x}", self.hash)));
        if !tree.is_installed() {
            // Ranks may do this at once: each file appears whole, and they all write the same.
            self.lay_down(&tree).map_err(|error| anyhow!("{error:#}; {remedy}"))?;
        }
        Ok(tree)
    }
}

/// Halyard's directory in the user's cache.
pub fn cache() -> Option<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let top = named.or_else(|| Some(env::home_dir()?.join(".cache")).filter(|path| path.is_absolute()));
    Some(top?.join("halyard"))
}
