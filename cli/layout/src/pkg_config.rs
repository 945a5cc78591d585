//! The files that describe an installation to pkg-config.

use std::path::Path;

use anyhow::{Context, Result};

use crate::build::read;
use crate::{Abi, MODULES_LINK_NAME, Tree, fortran_link_name, header_directory, link_name, write};

impl Tree {
    /// Describes the C library for `abi`.
    pub(crate) fn describe_c(&self, abi: Abi) -> Result<()> {
        let names: &[_] = match abi {
            Abi::Mpich => &["mpi", "mpi-c", "mpi-cxx", "mpich", "halyard"],
            _ => &["halyard-abi"],
        };
        self.describe(abi, names, "")
    }

    /// Describes the Fortran library for `abi`, with the directory in this tree that has the modules' code.
    pub(crate) fn describe_fortran(&self, abi: Abi, modules: Option<&Path>) -> Result<()> {
        let names: &[_] = match abi {
            Abi::Mpich => &["mpi-fort", "halyard-fort"],
            _ => &["halyard-abi-fort"],
        };
        let mut link = format!(" -l{}", fortran_link_name(abi));
        if let Some(modules) = modules {
            let inside = modules.strip_prefix(self.prefix()).context("the modules are outside the prefix")?;
            link += &format!(" -L${{prefix}}/{} -l{MODULES_LINK_NAME}", inside.display());
        }
        self.describe(abi, names, &link)
    }

    /// Makes the compiled `modules` those that pkg-config and a plain `-I PREFIX/include` find.
    pub fn make_default_modules(&self, abi: Abi, modules: &Path) -> Result<()> {
        for entry in modules.read_dir()? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|suffix| suffix == "mod") {
                write(&self.headers(abi).join(entry.file_name()), &read(&entry.path())?, 0o644)?;
            }
        }
        self.describe_fortran(abi, Some(modules))
    }

    fn describe(&self, abi: Abi, names: &[&str], link: &str) -> Result<()> {
        let description = format!(
            "prefix=${{pcfiledir}}/../..\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/{}\n\n\
             Name: Halyard\nDescription: An MPI library\nVersion: {}\n\
             Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}}{link} -l{}\n",
            header_directory(abi),
            env!("CARGO_PKG_VERSION"),
            link_name(abi)
        );
        names.iter().try_for_each(|name| {
            write(&self.libraries().join(format!("pkgconfig/{name}.pc")), description.as_bytes(), 0o644)
        })
    }
}
