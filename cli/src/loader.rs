//! Asking the loader which libraries a program would start with.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use halyard_layout::{LIBRARIES, Library, Tree};
use halyard_names::{Meaning, meaning};

use crate::link::Variables;

/// A library that a program needs, itself or through another.
pub struct Dependency {
    /// As it was asked for.
    pub name: PathBuf,
    /// `None` if it is not found.
    pub path: Option<PathBuf>,
}

impl Dependency {
    /// `None` for any but an MPI library.
    pub fn meaning(&self) -> Option<Meaning> {
        meaning(self.name.as_os_str().as_bytes())
    }

    /// The library of Halyard's that answers its name.
    pub fn counterpart(&self) -> Option<&'static Library> {
        let (Meaning::Library(named) | Meaning::AnyAbi(named)) = self.meaning()? else { return None };
        LIBRARIES.iter().find(|library| library.soname == named.soname)
    }

    /// Whether it is found in `tree`.
    pub fn is_from(&self, tree: &Tree) -> bool {
        let directory = self.path.as_ref().and_then(|path| path.parent()?.canonicalize().ok());
        directory.is_some() && directory == tree.libraries().canonicalize().ok()
    }
}

/// What `ldd` would list for `file` in `directory`, apart from preloaded libraries. None of its code runs.
///
/// `None` unless `loader` is glibc's, and can tell.
pub fn dependencies(
    loader: &Path,
    file: &Path,
    variables: &Variables,
    directory: &OsStr,
) -> Option<Vec<Dependency>> {
    // Another loader would run the program.
    let name = loader.file_name()?.as_bytes();
    (name.starts_with(b"ld-linux") || name.starts_with(b"ld64.so")).then_some(())?;
    let mut command = Command::new(loader);
    // `$ORIGIN` is where the file really is.
    command.arg(file.canonicalize().ok()?).current_dir(directory).envs(variables.iter().cloned());
    command
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .env_remove("LD_PRELOAD")
        .env_remove("LD_DEBUG")
        .env_remove("LD_VERBOSE");
    // The status is lost if SIGCHLD is ignored, so only the output counts.
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let mut listing = Vec::new();
    let read = std::io::Read::read_to_end(&mut child.stdout.take()?, &mut listing);
    drop(child.wait());
    (read.ok()? > 0).then(|| listing.split(|&byte| byte == b'\n').filter_map(parse).collect())
}

/// Takes `NAME => PATH (ADDRESS)`, `NAME => not found` or `PATH (ADDRESS)`.
fn parse(line: &[u8]) -> Option<Dependency> {
    let line = line.strip_prefix(b"\t")?;
    let line = memchr::memmem::rfind(line, b" (0x").map_or(line, |end| &line[..end]);
    let (name, path) = match memchr::memmem::find(line, b" => ") {
        Some(arrow) => (&line[..arrow], &line[arrow + 4..]),
        None => (line, line),
    };
    let [name, path] = [name, path].map(|bytes| PathBuf::from(OsStr::from_bytes(bytes)));
    Some(Dependency { name, path: Some(path).filter(|path| path != Path::new("not found")) })
}
