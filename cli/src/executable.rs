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

pub fn built_for(program: &Path) -> BuiltFor {
    let libraries = needed_libraries(program).unwrap_or_default();
    libraries.iter().find_map(|name| classify(name)).unwrap_or(BuiltFor::Unknown)
}

/// What a program that loads the library `name` was built for, if that is a known MPI's.
pub fn classify(name: &str) -> Option<BuiltFor> {
    if let Some(library) = LIBRARIES.iter().find(|library| library.sonames().any(|soname| soname == name)) {
        return Some(BuiltFor::Supported(library.abi));
    }
    let open_mpi = Some(BuiltFor::OpenMpi(name.to_owned()));
    match name.split_once(".so")? {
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

fn needed_libraries(program: &Path) -> Option<Vec<String>> {
    let file = program.is_file().then(|| File::open(program).ok())??;
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    let needed = elf.dynamic().ok()??.iter().filter(|entry| entry.d_tag == elf::abi::DT_NEEDED);
    let offsets: Vec<_> = needed.map(|entry| entry.d_val() as usize).collect();
    let header = *elf.section_header_by_name(".dynstr").ok()??;
    let names = elf.section_data_as_strtab(&header).ok()?;
    Some(offsets.into_iter().filter_map(|offset| names.get(offset).ok().map(str::to_owned)).collect())
}
