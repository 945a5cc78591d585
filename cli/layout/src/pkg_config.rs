//! The files that describe an installation to pkg-config.

use std::path::Path;

use anyhow::{Context, Result};

use crate::{Abi, MODULES_LINK_NAME, Tree, fortran_link_name, header_directory, link_name, write};

impl Tree {
    /// Describes the C library for `abi`.
    pub(crate) fn describe_c(&self, abi: Abi) -> Result<()> {
        let names: &[_] = match abi {
            Abi::Mpich => &["mpi", "mpi-c", "mpi-cxx", "mpich", "halyard"],
            Abi::Standard => &["halyard-abi"],
        };
        self.describe(abi, names, "", "")
    }

    /// Describes the Fortran library for `abi`, with a directory of compiled `modules` in this tree and the
    /// `flags` that their compiler needs. Without modules, the description serves for `mpif.h`.
    pub fn describe_fortran(&self, abi: Abi, modules: Option<&Path>, flags: &[&str]) -> Result<()> {
        let names: &[_] = match abi {
            Abi::Mpich => &["mpi-fort", "halyard-fort"],
            Abi::Standard => &["halyard-abi-fort"],
        };
        let mut compile: String = flags.iter().map(|flag| format!(" {flag}")).collect();
        let mut link = format!(" -l{}", fortran_link_name(abi));
        if let Some(modules) = modules {
            let inside = modules.strip_prefix(self.prefix()).context("the modules are outside the prefix")?;
            compile += &format!(" -I${{prefix}}/{}", inside.display());
            link += &format!(" -L${{prefix}}/{} -l{MODULES_LINK_NAME}", inside.display());
        }
        self.describe(abi, names, &compile, &link)
    }

    fn describe(&self, abi: Abi, names: &[&str], compile: &str, link: &str) -> Result<()> {
        let description = format!(
            "prefix=${{pcfiledir}}/../..\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/{}\n\n\
             Name: Halyard\nDescription: An MPI library\nVersion: {}\n\
             Cflags: -I${{includedir}}{compile}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}}{link} -l{}\n",
            header_directory(abi),
            env!("CARGO_PKG_VERSION"),
            link_name(abi)
        );
        names.iter().try_for_each(|name| {
            write(&self.libraries().join(format!("pkgconfig/{name}.pc")), description.as_bytes(), 0o644)
        })
    }
}
