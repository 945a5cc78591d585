//! Where the files of an installation go, and putting them there.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! No file records the prefix, so the tree can be moved. `build` has cargo make the
//! compiled parts.

pub mod build;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use build::read;
pub use halyard_table::{Abi, MPI_VERSION};

/// An installation.
#[derive(Clone, Debug)]
pub struct Tree {
    prefix: PathBuf,
}

/// The compiled parts of an installation.
pub struct Parts<'a> {
    /// The program `halyard`.
    pub program: &'a [u8],
    /// The shared library for each ABI, MPICH's first.
    pub libraries: Vec<(Abi, &'a [u8])>,
    /// The verbs plug-in, if it could be built.
    pub verbs: Option<&'a [u8]>,
}

/// What follows `-l` to link for `abi`.
pub fn link_name(abi: Abi) -> &'static str {
    match abi {
        Abi::Mpich => "mpi",
        Abi::Standard => "mpi_abi",
    }
}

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

    /// The directory of the `mpi.h` for `abi`.
    pub fn headers(&self, abi: Abi) -> PathBuf {
        self.prefix.join(header_directory(abi))
    }

    /// The verbs plug-in.
    pub fn verbs_plugin(&self) -> PathBuf {
        self.libraries().join("halyard/libhalyard_verbs.so")
    }

    /// Writes the whole tree. Jobs that run from an earlier one keep the files they have open.
    pub fn lay_down(&self, parts: &Parts) -> Result<()> {
        write(&self.program(), parts.program, 0o755)?;
        for name in ["mpiexec", "mpirun", "mpicc", "mpicxx", "mpic++"] {
            self.link(&format!("bin/{name}"), "halyard")?;
        }
        self.lay_down_manual()?;
        match parts.verbs {
            Some(plugin) => write(&self.verbs_plugin(), plugin, 0o755)?,
            // A plug-in fits only the build that it came from.
            None => drop(fs::remove_file(self.verbs_plugin())),
        }
        // MPICH's ABI goes last, because `is_installed` looks for one of its files.
        parts.libraries.iter().rev().try_for_each(|&(abi, library)| self.lay_down_abi(abi, library))
    }

    /// [`Tree::lay_down`], for parts that are in files.
    pub fn lay_down_files(
        &self,
        program: &Path,
        libraries: &[(Abi, PathBuf)],
        verbs: Option<&Path>,
    ) -> Result<()> {
        let contents: Vec<_> = libraries.iter().map(|(_, file)| read(file)).collect::<Result<_>>()?;
        let libraries = libraries.iter().zip(&contents).map(|((abi, _), bytes)| (*abi, &bytes[..])).collect();
        let verbs = verbs.map(read).transpose()?;
        self.lay_down(&Parts { program: &read(program)?, libraries, verbs: verbs.as_deref() })
    }

    /// Whether a whole Halyard is there, and not another MPI or part of an installation.
    pub fn is_installed(&self) -> bool {
        self.prefix.join("lib/pkgconfig/halyard.pc").exists() && self.library(Abi::Mpich).exists()
    }

    fn lay_down_abi(&self, abi: Abi, library: &[u8]) -> Result<()> {
        let (aliases, packages): (&[_], &[_]) = match abi {
            Abi::Mpich => (&["libmpi.so", "libmpich.so.12", "libmpich.so"], &["halyard", "mpi", "mpich"]),
            Abi::Standard => (&["libmpi_abi.so"], &["halyard-abi"]),
        };
        write(&self.library(abi), library, 0o755)?;
        aliases.iter().try_for_each(|alias| self.link(&format!("lib/{alias}"), abi.soname()))?;
        write(&self.headers(abi).join("mpi.h"), halyard_table::header(abi).as_bytes(), 0o644)?;
        let description = format!(
            "prefix=${{pcfiledir}}/../..\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/{}\n\n\
             Name: Halyard\nDescription: An MPI library\nVersion: {}\n\
             Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} -l{}\n",
            header_directory(abi),
            env!("CARGO_PKG_VERSION"),
            link_name(abi)
        );
        packages.iter().try_for_each(|name| {
            write(&self.prefix.join(format!("lib/pkgconfig/{name}.pc")), description.as_bytes(), 0o644)
        })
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
    match abi {
        Abi::Mpich => "include",
        Abi::Standard => "include/mpi_abi",
    }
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
