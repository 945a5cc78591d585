//! Where the files of an installation go, and putting them there.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! No file records the prefix, so the tree can be moved. `library` lists the libraries, `build` has cargo
//! make them, and `pkg_config` describes them.

pub mod build;
mod library;
mod pkg_config;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use build::read;
use halyard_table::fortran;
pub use halyard_table::{Abi, MPI_VERSION};
pub use library::{LIBRARIES, Library, fortran_link_name, link_name};

/// The names of the Fortran compiler's wrapper.
pub const FORTRAN_WRAPPERS: [&str; 3] = ["mpifort", "mpif90", "mpif77"];
/// What follows `-l` to link the archive that lies beside compiled Fortran modules.
pub const MODULES_LINK_NAME: &str = "mpi_modules";
/// The path below `lib` of the library that swaps Halyard in.
pub const AUDIT_LIBRARY: &str = "halyard/libhalyard_audit.so";
/// The Fortran libraries open this one.
const SENTINELS: &str = "halyard/libhalyard_sentinels.so";
const VERBS_PLUGIN: &str = "halyard/libhalyard_verbs.so";

/// An installation.
#[derive(Clone, Debug)]
pub struct Tree {
    prefix: PathBuf,
}

/// A compiled part of an installation: its path below `lib`, and its contents or the file that has them.
pub type Part<Contents> = (&'static str, Contents);

impl Tree {
    /// The installation in `prefix`.
    pub fn new(prefix: &Path) -> Tree {
        Tree { prefix: prefix.to_owned() }
    }

    /// The directory that holds everything.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// The program `halyard`.
    pub fn program(&self) -> PathBuf {
        self.prefix.join("bin/halyard")
    }

    /// The directory of the libraries.
    pub fn libraries(&self) -> PathBuf {
        self.prefix.join("lib")
    }

    /// The library for `abi`.
    pub fn library(&self, abi: Abi) -> PathBuf {
        self.libraries().join(abi.soname())
    }

    /// The directory of the `mpi.h` and `mpif.h` for `abi`.
    pub fn headers(&self, abi: Abi) -> PathBuf {
        self.prefix.join(header_directory(abi))
    }

    /// The source of the Fortran modules for `abi`.
    pub fn modules_source(&self, abi: Abi) -> PathBuf {
        self.headers(abi).join("mpi_modules.f90")
    }

    /// The directory that has a directory of compiled Fortran modules for each compiler.
    pub fn modules(&self) -> PathBuf {
        self.libraries().join("halyard/modules")
    }

    /// The verbs plug-in.
    pub fn verbs_plugin(&self) -> PathBuf {
        self.libraries().join(VERBS_PLUGIN)
    }

    /// The library for `LD_AUDIT` that swaps Halyard in.
    pub fn audit_library(&self) -> PathBuf {
        self.libraries().join(AUDIT_LIBRARY)
    }

    /// The compiled parts that are there.
    pub fn parts(&self) -> Vec<Part<PathBuf>> {
        let names =
            LIBRARIES.iter().map(|library| library.soname).chain([AUDIT_LIBRARY, SENTINELS, VERBS_PLUGIN]);
        names.map(|name| (name, self.libraries().join(name))).filter(|(_, file)| file.exists()).collect()
    }

    /// Writes the whole tree, with the program `halyard`. Jobs that run from an earlier one keep the files
    /// they have open.
    pub fn lay_down(&self, program: &Path, parts: &[Part<impl AsRef<[u8]>>]) -> Result<()> {
        write(&self.program(), &read(program)?, 0o755)?;
        for name in ["mpiexec", "mpirun", "mpicc", "mpicxx", "mpic++"].into_iter().chain(FORTRAN_WRAPPERS) {
            self.link(&format!("bin/{name}"), "halyard")?;
        }
        self.lay_down_manual()?;
        for (name, contents) in parts {
            write(&self.libraries().join(name), contents.as_ref(), 0o755)?;
        }
        let has = |wanted| parts.iter().any(|&(name, _)| name == wanted);
        if !has(VERBS_PLUGIN) {
            // A plug-in fits only the build that it came from.
            drop(fs::remove_file(self.verbs_plugin()));
        }
        for library in LIBRARIES.iter().filter(|library| has(library.soname)) {
            let mut names = library.sonames().skip(1).map(String::from).chain(library.link_files());
            names.try_for_each(|name| self.link(&format!("lib/{name}"), library.soname))?;
        }
        // MPICH's ABI goes last, because `is_installed` looks for one of its files.
        Abi::WITH_HEADERS
            .into_iter()
            .rev()
            .filter(|abi| has(abi.soname()))
            .try_for_each(|abi| self.lay_down_abi(abi))
    }

    /// [`Tree::lay_down`], for parts that are in files.
    pub fn lay_down_files(&self, program: &Path, parts: &[Part<PathBuf>]) -> Result<()> {
        let contents = parts.iter().map(|(name, file)| Ok((*name, read(file)?)));
        self.lay_down(program, &contents.collect::<Result<Vec<_>>>()?)
    }

    /// Has the installed program compile the Fortran modules that pkg-config is to name. If it cannot, it
    /// says why, and the rest of the installation works.
    pub fn compile_modules(&self) -> Result<()> {
        let status = Command::new(self.program()).arg("modules").stdout(Stdio::null()).status();
        status.map(drop).with_context(|| format!("cannot run {}", self.program().display()))
    }

    /// Whether a whole Halyard is there, and not another MPI or part of an installation.
    pub fn is_installed(&self) -> bool {
        self.prefix.join("lib/pkgconfig/halyard.pc").exists() && self.library(Abi::Mpich).exists()
    }

    fn lay_down_abi(&self, abi: Abi) -> Result<()> {
        write(&self.headers(abi).join("mpi.h"), halyard_table::header(abi).as_bytes(), 0o644)?;
        write(&self.headers(abi).join("mpif.h"), fortran::include_file(abi).as_bytes(), 0o644)?;
        write(&self.modules_source(abi), fortran::modules(abi).as_bytes(), 0o644)?;
        self.describe_fortran(abi, None)?;
        self.describe_c(abi)
    }

    /// The program prints these itself, from the tables that it parses by.
    fn lay_down_manual(&self) -> Result<()> {
        for (path, arguments) in [
            ("share/man/man1/mpiexec.1", ["manual", "mpiexec"]),
            ("share/bash-completion/completions/halyard", ["completions", "bash"]),
            ("share/zsh/site-functions/_halyard", ["completions", "zsh"]),
            ("share/fish/vendor_completions.d/halyard.fish", ["completions", "fish"]),
        ] {
            let output = Command::new(self.program()).args(arguments).output();
            let output = output.with_context(|| format!("cannot run {}", self.program().display()))?;
            ensure!(
                output.status.success(),
                "`halyard {}` failed: {}",
                arguments.join(" "),
                String::from_utf8_lossy(&output.stderr)
            );
            write(&self.prefix.join(path), &output.stdout, 0o644)?;
        }
        self.link("share/man/man1/mpirun.1", "mpiexec.1")?;
        for name in ["mpiexec", "mpirun"] {
            self.link(&format!("share/bash-completion/completions/{name}"), "halyard")?;
            self.link(&format!("share/fish/vendor_completions.d/{name}.fish"), "halyard.fish")?;
        }
        Ok(())
    }

    fn link(&self, path: &str, target: &str) -> Result<()> {
        replace(&self.prefix.join(path), |new| symlink(target, new))
    }
}

fn header_directory(abi: Abi) -> &'static str {
    if abi == Abi::Mpich { "include" } else { "include/mpi_abi" }
}

fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    replace(path, |new| {
        fs::write(new, bytes).and_then(|()| fs::set_permissions(new, Permissions::from_mode(mode)))
    })
}

/// Makes the file under another name and renames it, so that nobody sees half of it.
fn replace(path: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let new = path.with_file_name(format!(".halyard-{}", std::process::id()));
    let made = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| make(&new))
        .and_then(|()| fs::rename(&new, path));
    made.inspect_err(|_| drop(fs::remove_file(&new)))
        .with_context(|| format!("cannot write {}", path.display()))
}
