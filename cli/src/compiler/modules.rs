//! Compiling the Fortran modules, once for each compiler, and `halyard modules`.
//!
//! A module file serves only the compiler that wrote it, so an installation has the source. The files go to
//! a directory named after the compiler and the source, in the prefix or else in the user's cache. It is
//! filled under another name and then renamed, so a directory that is there is whole, and never changes.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use halyard_layout::build::read;
use halyard_layout::{Abi, MODULES_LINK_NAME, Tree, link_name};
use halyard_settings::Settings;

use super::fortran::{self, Compiler};
use crate::{Usage, installation, os, print};

pub const HELP: &str = "\
Usage: halyard modules

Compiles the Fortran modules for the compiler in HALYARD_FC, keeps them in the
prefix, and makes them the ones in include/, which pkg-config names.
Installing does this. mpifort does not need it: it compiles them for any
compiler that it meets.
";

/// Begins the name of a directory that is being filled.
const UNFINISHED: &str = ".unfinished-";
/// An unfinished directory of this age was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
/// How many lines of a compiler's complaints are shown.
const LINES_SHOWN: usize = 12;

/// The modules for one compiler and one ABI.
struct Modules<'a> {
    compiler: &'a Compiler,
    source: Vec<u8>,
    /// Of their directory.
    name: String,
}

/// `halyard modules`.
pub fn main(arguments: &[OsString]) -> Result<u8> {
    ensure!(arguments.is_empty(), Usage::from(anyhow!("this takes no arguments\n\n{}", HELP.trim_end())));
    let tree = installation::find()?;
    let words = super::split(&fortran::default_command(&Settings::from_env()?))?;
    let compiler = Compiler::identify(&words).map_err(|error| {
        anyhow!(
            "pkg-config gets no Fortran modules, because {error}; to add them, install a compiler or name one \
             in HALYARD_FC, and run `halyard modules`"
        )
    })?;
    for abi in Abi::WITH_HEADERS.into_iter().filter(|&abi| tree.modules_source(abi).exists()) {
        let directory = Modules::new(&compiler, &tree, abi)?.compile_in(&tree.modules())?;
        tree.make_default_modules(abi, &directory)?;
        print(&format!("{}\n", directory.display()))?;
    }
    Ok(0)
}

/// The directory of the modules for `compiler`, and of the archive of their code.
pub fn find_or_compile(compiler: &Compiler, tree: &Tree, abi: Abi) -> Result<PathBuf> {
    let found = Modules::new(compiler, tree, abi).and_then(|modules| {
        let places = [Some(tree.modules()), installation::cache().map(|cache| cache.join("modules"))];
        let mut places = places.iter().flatten();
        if let Some(directory) = places.clone().find_map(|place| modules.find_in(place)) {
            return Ok(directory);
        }
        let place = places.find(|place| modules.can_be_put_in(place)).with_context(|| {
            let prefix = tree.modules();
            format!(
                "cannot write to {} or a cache; set XDG_CACHE_HOME to a writable directory",
                prefix.display()
            )
        })?;
        modules.compile_in(place)
    });
    found.with_context(|| format!("with {compiler}, mpif.h works but `use mpi` and `use mpi_f08` do not"))
}

impl<'a> Modules<'a> {
    fn new(compiler: &'a Compiler, tree: &Tree, abi: Abi) -> Result<Modules<'a>> {
        let source = read(&tree.modules_source(abi))?;
        let mut hasher = DefaultHasher::new();
        (compiler, &source).hash(&mut hasher);
        Ok(Modules { compiler, source, name: format!("{}-{:016x}", link_name(abi), hasher.finish()) })
    }

    fn find_in(&self, place: &Path) -> Option<PathBuf> {
        let is_whole = |directory: &PathBuf| {
            [archive(), "mpi.mod".into()].iter().all(|name| File::open(directory.join(name)).is_ok())
        };
        Some(place.join(&self.name)).filter(is_whole)
    }

    /// Not if the name is taken, as by a directory that this user may not read.
    fn can_be_put_in(&self, place: &Path) -> bool {
        let directory = place.join(&self.name);
        let is_free = || {
            !directory.exists() || tempfile::tempfile_in(&directory).is_ok() || self.find_in(place).is_some()
        };
        fs::create_dir_all(place).is_ok() && tempfile::tempfile_in(place).is_ok() && is_free()
    }

    /// Does nothing if they are there already.
    fn compile_in(&self, place: &Path) -> Result<PathBuf> {
        let cannot_write = || format!("cannot write to {}", place.display());
        fs::create_dir_all(place).with_context(cannot_write)?;
        // The lock only spares the other jobs of `make -j` the work, so a file system need not have locks.
        let _lock = File::create(place.join(".lock")).inspect(|file| drop(file.lock()));
        if let Some(directory) = self.find_in(place) {
            return Ok(directory);
        }
        remove_abandoned(place);

        let unfinished =
            tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(place).with_context(cannot_write)?;
        self.compile(unfinished.path())?;
        // Other users build with them too, whatever this one's umask.
        for file in fs::read_dir(&unfinished)? {
            fs::set_permissions(file?.path(), Permissions::from_mode(0o644))?;
        }
        fs::set_permissions(&unfinished, Permissions::from_mode(0o755))?;
        if self.find_in(place).is_none() && place.join(&self.name).exists() {
            // A clean-up has deleted its module files.
            drop(fs::remove_dir_all(place.join(&self.name)));
        }
        // This fails if another host was quicker.
        let renamed = fs::rename(&unfinished, place.join(&self.name));
        self.find_in(place)
            .map_or_else(|| renamed.map(|()| place.join(&self.name)), Ok)
            .with_context(cannot_write)
    }

    /// Compilers have different flags for where modules go, but all default to the working directory.
    fn compile(&self, directory: &Path) -> Result<()> {
        let (source, object) = ("mpi_modules.f90", "mpi_modules.o");
        fs::write(directory.join(source), &self.source)?;
        // A compiler cache would restore the object and not the modules.
        let mut compiler = self.compiler.command();
        compiler.env("CCACHE_DISABLE", "1").args(["-c", "-O", "-fPIC", source, "-o", object]);
        run(&mut compiler, directory).context("it cannot compile them")?;
        run(Command::new("ar").args(["rcs", &archive(), object]), directory)
            .context("ar, from binutils, cannot archive them")?;
        Ok([source, object].iter().try_for_each(|name| fs::remove_file(directory.join(name)))?)
    }
}

fn archive() -> String {
    format!("lib{MODULES_LINK_NAME}.a")
}

fn run(command: &mut Command, directory: &Path) -> Result<()> {
    let output = command.current_dir(directory).output().map_err(|error| anyhow!(os::describe(&error)))?;
    let said = [output.stdout, output.stderr].concat();
    let said: String =
        String::from_utf8_lossy(&said).lines().take(LINES_SHOWN).map(|line| format!("\n  {line}")).collect();
    ensure!(output.status.success(), "{}{said}", output.status);
    Ok(())
}

/// By age, since the lock may not reach other hosts.
fn remove_abandoned(place: &Path) {
    for entry in fs::read_dir(place).into_iter().flatten().flatten() {
        let age = entry.metadata().ok().and_then(|entry| entry.modified().ok()?.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) && age > Some(ABANDONED_AFTER) {
            drop(fs::remove_dir_all(entry.path()));
        }
    }
}
