//! The shared libraries that programs load, and the names that they go by.

use std::sync::LazyLock;

use crate::Abi;

/// A shared library in `lib`.
#[derive(Debug)]
pub struct Library {
    /// The name of its file, under which programs load it.
    pub soname: &'static str,
    /// The ABI that it belongs to.
    pub abi: Abi,
    /// The cargo package that builds it.
    pub(crate) package: &'static str,
    /// What may follow `-l` to link it. Cargo names its product after the first.
    pub(crate) link_names: &'static [&'static str],
    /// The other names under which programs load it.
    aliases: &'static [&'static str],
}

/// Every library that programs name.
pub static LIBRARIES: LazyLock<Vec<Library>> = LazyLock::new(|| {
    vec![
        Library {
            soname: Abi::Mpich.soname(),
            abi: Abi::Mpich,
            package: "halyard-mpich",
            link_names: const { &[link_name(Abi::Mpich), "mpich"] },
            aliases: &["libmpich.so.12"],
        },
        Library {
            soname: Abi::Mpich.fortran_soname(),
            abi: Abi::Mpich,
            package: "halyard-mpich-fortran",
            link_names: const { &[fortran_link_name(Abi::Mpich), "mpichfort", "mpichf90", "fmpich"] },
            aliases: &["libmpichfort.so.12"],
        },
        Library {
            soname: "libmpicxx.so.12",
            abi: Abi::Mpich,
            package: "halyard-mpich-cxx",
            link_names: &["mpicxx", "mpichcxx"],
            aliases: &["libmpichcxx.so.12"],
        },
        Library {
            soname: Abi::Standard.soname(),
            abi: Abi::Standard,
            package: "halyard-abi",
            link_names: const { &[link_name(Abi::Standard)] },
            aliases: &[],
        },
        Library {
            soname: Abi::Standard.fortran_soname(),
            abi: Abi::Standard,
            package: "halyard-abi-fortran",
            link_names: const { &[fortran_link_name(Abi::Standard)] },
            aliases: &[],
        },
        Library {
            soname: Abi::OpenMpi.soname(),
            abi: Abi::OpenMpi,
            package: "halyard-openmpi",
            link_names: const { &[link_name(Abi::OpenMpi)] },
            aliases: &[],
        },
        Library {
            soname: Abi::OpenMpi.fortran_soname(),
            abi: Abi::OpenMpi,
            package: "halyard-openmpi-fortran",
            link_names: const { &[fortran_link_name(Abi::OpenMpi)] },
            aliases: &["libmpi_usempi.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"],
        },
        Library {
            soname: "libmpi_cxx.so.40",
            abi: Abi::OpenMpi,
            package: "halyard-openmpi-cxx",
            link_names: &["mpi_cxx"],
            aliases: &[],
        },
    ]
});

impl Library {
    /// Its soname and then its aliases. Each is a file in `lib`.
    pub fn sonames(&self) -> impl Iterator<Item = &'static str> {
        [self.soname].into_iter().chain(self.aliases.iter().copied())
    }

    /// The files in `lib` by which the linker finds it. An ABI without headers has none.
    pub fn link_files(&self) -> impl Iterator<Item = String> {
        let names = if Abi::WITH_HEADERS.contains(&self.abi) { self.link_names } else { &[] };
        names.iter().map(|name| format!("lib{name}.so"))
    }
}

/// What follows `-l` to link for `abi`.
pub const fn link_name(abi: Abi) -> &'static str {
    match abi {
        Abi::Mpich => "mpi",
        Abi::Standard => "mpi_abi",
        Abi::OpenMpi => "mpi_openmpi",
    }
}

/// What follows `-l` to link the Fortran bindings for `abi`.
pub const fn fortran_link_name(abi: Abi) -> &'static str {
    match abi {
        Abi::Mpich => "mpifort",
        Abi::Standard => "mpifort_abi",
        Abi::OpenMpi => "mpi_mpifh",
    }
}
