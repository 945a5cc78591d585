//! Finding a user's program, and telling which MPI library it was built for.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::AnyEndian;
use halyard_layout::{Abi, LIBRARIES};

use crate::link::Variables;

/// Looks for `name` on the `PATH` in `variables`, unless it holds a slash, and then in the two directories.
pub fn find(name: &OsStr, variables: &Variables, directory: &OsStr, fallback: &OsStr) -> Option<PathBuf> {
    let search_path = value_of(variables, "PATH").filter(|_| !name.as_bytes().contains(&b'/'));
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let mut on_path = search_path
        .into_iter()
        .flat_map(std::env::split_paths)
        .map(|entry| Path::new(directory).join(entry).join(name));
    let nearby = [directory, fallback].map(|directory| Path::new(directory).join(name));
    on_path.find(is_executable).or_else(|| nearby.into_iter().find(|path| path.exists()))
}

/// The value that `name` ends up with.
pub fn value_of<'a>(variables: &'a Variables, name: &str) -> Option<&'a OsString> {
    variables.iter().rfind(|(other, _)| other == name).map(|(_, value)| value)
}

/// The MPI library that a program names.
#[derive(Debug, PartialEq)]
pub enum BuiltFor {
    Supported(Abi),
    /// Open MPI's own ABI, under this library name.
    OpenMpi(String),
    /// None: it is a script, is linked statically, or loads MPI later.
    Unknown,
}

/// What the loader reads of a program.
#[derive(Default)]
pub struct Needs {
    libraries: Vec<String>,
    /// Whether it imports from the namespace `MPI::`.
    has_cxx_bindings: bool,
}

impl Needs {
    /// None for anything but a dynamically linked program.
    pub fn of(program: &Path) -> Needs {
        read_needs(program).unwrap_or_default()
    }

    pub fn built_for(&self) -> BuiltFor {
        self.libraries.iter().find_map(|name| classify(name)).unwrap_or(BuiltFor::Unknown)
    }

    /// Whether it needs what Halyard's C++ library lacks, and Debian's has. That one works on top of Halyard.
    pub fn uses_debians_cxx_bindings(&self) -> bool {
        self.has_cxx_bindings && self.names("libmpichcxx.so")
    }

    /// Whether it names a library that begins with `start`.
    pub fn names(&self, start: &str) -> bool {
        self.libraries.iter().any(|name| name.starts_with(start))
    }
}

/// What a program that loads the library `name` was built for, if that is a known MPI's.
pub fn classify(name: &str) -> Option<BuiltFor> {
    // A wheel's own copy has a hash in its name, and all of its version: `libmpi-1a2b3c4d.so.12.6.2`.
    let (stem, version) = name.split_once(".so")?;
    let stem = stem.split('-').next()?;
    let is_named = |soname: &str| format!("{stem}.so{version}.").starts_with(&format!("{soname}."));
    if let Some(library) = LIBRARIES.iter().find(|library| library.sonames().any(is_named)) {
        return Some(BuiltFor::Supported(library.abi));
    }
    let open_mpi = Some(BuiltFor::OpenMpi(name.to_owned()));
    match (stem, version) {
        ("libmpi", ".20" | ".40" | ".80") => open_mpi,
        (
            "libmpi_mpifh" | "libmpi_usempi" | "libmpi_usempi_ignore_tkr" | "libmpi_usempif08" | "libmpi_cxx",
            _,
        ) => open_mpi,
        ("libmpi_abi" | "libmpifort_abi", _) => Some(BuiltFor::Supported(Abi::Standard)),
        _ => None,
    }
}

/// What to tell someone whose program was built for Open MPI's own ABI.
pub const OPEN_MPI_REMEDY: &str =
    "rebuild it with Halyard's mpicc or mpifort, or use a build for MPICH or for the MPI standard ABI";

fn read_needs(program: &Path) -> Option<Needs> {
    let file = program.is_file().then(|| File::open(program).ok())??;
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let needed = elf.dynamic().ok()??.iter().filter(|entry| entry.d_tag == elf::abi::DT_NEEDED);
    let offsets: Vec<_> = needed.map(|entry| entry.d_val() as usize).collect();
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    // The header's inline functions are weak.
    let mut strong = symbols.iter().filter(|symbol| symbol.st_bind() == elf::abi::STB_GLOBAL);
    Some(Needs {
        libraries: offsets
            .into_iter()
            .filter_map(|offset| names.get(offset).ok().map(str::to_owned))
            .collect(),
        has_cxx_bindings: strong
            .any(|it| names.get(it.st_name as usize).is_ok_and(|it| it.starts_with("_ZN3MPI"))),
    })
}
