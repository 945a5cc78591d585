//! Finding the libraries and headers that belong to this program.

use anyhow::{Context, Result};
use halyard_layout::{Abi, Tree};

/// The tree that this program is in, wherever that has been moved.
pub fn find() -> Result<Tree> {
    let program = std::env::current_exe().context("cannot find Halyard's own program")?;
    let tree = program.ancestors().nth(2).map(Tree::new).filter(|tree| tree.library(Abi::Mpich).exists());
    tree.with_context(|| {
        format!(
            "there is no lib/libmpi.so.12 beside {}; install Halyard with `cargo xtask install --prefix DIR`",
            program.display()
        )
    })
}
