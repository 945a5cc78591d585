//! Finding a user's program, and reading what the loader reads of it.

use std::collections::HashSet;
use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use elf::endian::AnyEndian;
use elf::{ElfStream, abi};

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

/// [`find`], for this process.
pub fn find_here(name: &OsStr) -> Option<PathBuf> {
    let here = std::env::current_dir().unwrap_or_default().into_os_string();
    find(name, &std::env::vars_os().collect(), &here, &here)
}

/// The value that `name` ends up with.
pub fn value_of<'a>(variables: &'a Variables, name: &str) -> Option<&'a OsString> {
    variables.iter().rfind(|(other, _)| other == name).map(|(_, value)| value)
}

/// A program or a shared library.
#[derive(Default)]
pub struct Executable {
    /// The loader that a program names.
    pub loader: Option<PathBuf>,
    /// The libraries that it names itself.
    pub libraries: Vec<String>,
    path: PathBuf,
}

impl Executable {
    /// Empty for anything that is not dynamically linked.
    pub fn read(path: &Path) -> Executable {
        let (loader, libraries) = (read_loader(path), read_libraries(path).unwrap_or_default());
        Executable { loader, libraries, path: path.to_owned() }
    }

    /// Whether it needs what Halyard's C++ library lacks, and Debian's has. That one works on top of Halyard.
    pub fn uses_debians_cxx_bindings(&self) -> bool {
        self.libraries.iter().any(|name| name.starts_with("libmpichcxx.so"))
            && !symbols(&self.path, |name| name.starts_with("_ZN3MPI")).imported.is_empty()
    }
}

/// Some of a file's dynamic symbols.
#[derive(Default)]
pub struct Symbols {
    /// Those that it cannot do without.
    pub imported: Vec<String>,
    pub defined: Vec<String>,
}

/// The dynamic symbols of the file at `path` whose names are `wanted`.
pub fn symbols(path: &Path, wanted: impl Fn(&str) -> bool) -> Symbols {
    read_symbols(path, wanted).unwrap_or_default()
}

fn open(path: &Path) -> Option<ElfStream<AnyEndian, File>> {
    ElfStream::open_stream(path.is_file().then(|| File::open(path).ok())??).ok()
}

fn read_loader(path: &Path) -> Option<PathBuf> {
    let segment = *open(path)?.segments().iter().find(|segment| segment.p_type == abi::PT_INTERP)?;
    let mut bytes = vec![0; segment.p_filesz.min(libc::PATH_MAX as u64) as usize];
    File::open(path).ok()?.read_exact_at(&mut bytes, segment.p_offset).ok()?;
    Some(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes()).into())
}

fn read_libraries(path: &Path) -> Option<Vec<String>> {
    let mut elf = open(path)?;
    let needed = elf.dynamic().ok()??.iter().filter(|entry| entry.d_tag == abi::DT_NEEDED);
    let offsets: Vec<_> = needed.map(|entry| entry.d_val() as usize).collect();
    let (_, names) = elf.dynamic_symbol_table().ok()??;
    Some(offsets.into_iter().filter_map(|offset| names.get(offset).ok().map(str::to_owned)).collect())
}

fn read_symbols(path: &Path, wanted: impl Fn(&str) -> bool) -> Option<Symbols> {
    let mut elf = open(path)?;
    let copied = copied_symbols(&mut elf);
    let (table, names) = elf.dynamic_symbol_table().ok()??;
    let mut symbols = Symbols::default();
    for (index, symbol) in (0..).zip(table.iter()) {
        let Some(name) = names.get(symbol.st_name as usize).ok().filter(|name| wanted(name)) else {
            continue;
        };
        if !symbol.is_undefined() && !copied.contains(&index) {
            symbols.defined.push(name.to_owned());
        } else if symbol.st_bind() != abi::STB_WEAK {
            symbols.imported.push(name.to_owned());
        }
    }
    Some(symbols)
}

/// The variables that a program seems to define, but has the loader copy from a library.
fn copied_symbols(elf: &mut ElfStream<AnyEndian, File>) -> HashSet<u32> {
    let copy = if elf.ehdr.e_machine == abi::EM_AARCH64 { abi::R_AARCH64_COPY } else { abi::R_X86_64_COPY };
    let mut copied = HashSet::new();
    for section in elf.section_headers().clone().iter().filter(|section| section.sh_type == abi::SHT_RELA) {
        let relocations = elf.section_data_as_relas(section).into_iter().flatten();
        copied.extend(relocations.filter(|it| it.r_type == copy).map(|it| it.r_sym));
    }
    copied
}
