//! The variables that make a program load Halyard, whichever MPI it was built with.
//!
//! `LD_LIBRARY_PATH` is enough for most. The audit library (`cli/audit`) also beats an rpath and a full path,
//! but auditing changes how glibc starts a process, so a program that is seen not to need it goes without.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use halyard_layout::{Abi, Tree};
use halyard_names::{Meaning, UNSUPPORTED, UNSUPPORTED_REMEDY, directory_of_audit_library, meaning};
use rustix::process::{getgid, getuid};

use crate::executable::{self, Executable, value_of};
use crate::link::Variables;
use crate::loader::{self, Dependency};

const LONGEST_AUDIT_PATH: usize = 254;
/// Stops an Open MPI that the audit library has not replaced, as a static one, before it runs as a job of one rank. It
/// prints the name of the component that it cannot find.
const STOP_OPEN_MPI: (&str, &str) =
    ("OMPI_MCA_pml", "Halyard-was-not-swapped-in--run-halyard-doctor-PROGRAM");
/// Gives back to `dlopen` the static thread-local storage that start-up libraries may take under the audit library.
const SPARE_STORAGE: &str = "glibc.rtld.optional_static_tls=1536";

/// When the audit library is used.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SwapIn {
    /// Unless the program starts with Halyard anyway.
    #[default]
    WhereNeeded,
    Always,
    Never,
}

/// A program that is about to run.
pub struct Start<'a> {
    pub program: &'a Path,
    /// Those that follow its name.
    pub arguments: &'a [OsString],
    pub directory: &'a OsStr,
    pub swap_in: SwapIn,
    /// Whether `LD_LIBRARY_PATH` was given on the command line. It then comes before Halyard's directory.
    pub has_own_search_path: bool,
}

impl Start<'_> {
    /// Adds to `variables`, and may return a warning. Refuses a program that would run on another MPI.
    pub fn prepare(&self, variables: &mut Variables) -> Result<Option<String>> {
        forget_audit_library(variables);
        let program = self.behind_valgrind(variables).unwrap_or_else(|| self.program.to_owned());
        let (executable, tree) = (Executable::read(&program), crate::installation::find());
        if executable.uses_debians_cxx_bindings() {
            // The other two ways would hide that library behind ours.
            extend_list(variables, "LD_PRELOAD", tree?.library(Abi::Mpich).into(), true);
            return Ok(None);
        }
        // A `#[halyard::test]` has no installation, and needs none.
        if tree.is_err() && self.swap_in != SwapIn::Always {
            return Ok(None);
        }
        let tree = tree?;
        extend_list(variables, "LD_LIBRARY_PATH", tree.libraries().into(), self.has_own_search_path);
        if self.swap_in == SwapIn::Never {
            return Ok(None);
        }

        // The loader ignores all these variables for a program that gains privileges.
        let is_privileged = gains_privileges(&program);
        let mut heeded = variables.clone();
        heeded.extend(is_privileged.then(|| ("LD_LIBRARY_PATH".into(), OsString::new())));
        let listed =
            executable.loader.and_then(|it| loader::dependencies(&it, &program, &heeded, self.directory));
        let mpi: Vec<_> = listed.into_iter().flatten().filter(|it| it.meaning().is_some()).collect();
        if let Some(library) = mpi.iter().find(|it| matches!(it.meaning(), Some(Meaning::Unsupported))) {
            bail!(
                "{} needs {}, {UNSUPPORTED}; {UNSUPPORTED_REMEDY}",
                program.display(),
                library.name.display()
            );
        }
        if let Some(library) = mpi.iter().find(|it| is_privileged && !it.is_from(&tree)) {
            bail!(
                "{} is set-user-ID, set-group-ID or has capabilities, so the loader will not take Halyard in place of \
                 its {}; run a plain copy of it, or rebuild it with Halyard's mpicc or mpifort",
                program.display(),
                library.name.display()
            );
        }
        // Code for Open MPI often opens `libmpi.so` too, which in our directory has MPICH's ABI.
        let is_settled =
            |it: &Dependency| it.is_from(&tree) && it.counterpart().is_some_and(|it| it.abi != Abi::OpenMpi);
        let gets_halyard = !mpi.is_empty() && mpi.iter().all(is_settled) && !preloads_an_mpi(variables);
        if self.swap_in == SwapIn::WhereNeeded && gets_halyard {
            return Ok(None);
        }
        match audit_library(&tree) {
            Ok(library) => audit_with(library, variables),
            Err(error) if self.swap_in == SwapIn::Always || mpi.iter().any(|it| !it.is_from(&tree)) => {
                return Err(error);
            }
            Err(error) => {
                return Ok(Some(format!(
                    "{error}. Until then a program may load another MPI; --no-swap-in accepts that"
                )));
            }
        }
        Ok(None)
    }

    /// The audit library can do least under valgrind, so there it matters most to go without.
    fn behind_valgrind(&self, variables: &Variables) -> Option<PathBuf> {
        self.program.file_name().filter(|&name| name == "valgrind")?;
        let name = self.arguments.iter().find(|word| !word.as_bytes().starts_with(b"-"))?;
        executable::find(name, variables, self.directory, self.directory)
    }
}

fn gains_privileges(program: &Path) -> bool {
    let changes_ids = program.metadata().is_ok_and(|file| {
        let has = |bit| file.mode() & bit != 0;
        has(libc::S_ISUID) && file.uid() != getuid().as_raw()
            || has(libc::S_ISGID) && file.gid() != getgid().as_raw()
    });
    changes_ids
        || !getuid().is_root()
            && rustix::fs::getxattr(program, "security.capability", &mut [0_u8; 64]).is_ok()
}

fn preloads_an_mpi(variables: &Variables) -> bool {
    let list = value_of(variables, "LD_PRELOAD").map_or(&[][..], |list| list.as_bytes());
    list.split(|byte| b": ".contains(byte)).any(|path| meaning(path).is_some())
}

/// A job that a rank starts decides for itself.
fn forget_audit_library(variables: &mut Variables) {
    let (name, stop) = STOP_OPEN_MPI;
    if value_of(variables, name).is_some_and(|value| value == stop) {
        variables.push((name.into(), OsString::new()));
    }
    if let Some(list) = value_of(variables, "LD_AUDIT") {
        let entries = list.as_bytes().split(|&byte| byte == b':');
        let others: Vec<_> = entries.filter(|path| directory_of_audit_library(path).is_none()).collect();
        variables.push(("LD_AUDIT".into(), OsStr::from_bytes(&others.join(&b':')).into()));
    }
}

fn audit_library(tree: &Tree) -> Result<OsString> {
    let library = tree.audit_library();
    ensure!(
        library.exists(),
        "cannot swap Halyard in, because {} is missing; install Halyard again",
        library.display()
    );
    let path = library.as_os_str().as_bytes();
    ensure!(
        !path.contains(&b':') && path.len() <= LONGEST_AUDIT_PATH,
        "cannot swap Halyard in with {}, because the loader skips a path with a colon or over \
         {LONGEST_AUDIT_PATH} bytes; move the installation",
        library.display()
    );
    Ok(library.into())
}

fn audit_with(library: OsString, variables: &mut Variables) {
    extend_list(variables, "LD_AUDIT", library, true);
    // The last value counts, so the user's own wins.
    extend_list(variables, "GLIBC_TUNABLES", SPARE_STORAGE.into(), false);
    variables.push((STOP_OPEN_MPI.0.into(), STOP_OPEN_MPI.1.into()));
    // With any audit library, valgrind's clean-up of glibc frees memory that it never saw allocated.
    let options = value_of(variables, "VALGRIND_OPTS").cloned().unwrap_or_default();
    variables.push(("VALGRIND_OPTS".into(), ["--run-libc-freeres=no".into(), options].join(OsStr::new(" "))));
}

fn extend_list(variables: &mut Variables, name: &str, entry: OsString, at_end: bool) {
    let mut entries = vec![entry];
    if let Some(old) = value_of(variables, name).filter(|old| !old.is_empty()) {
        entries.insert(usize::from(!at_end), old.clone());
    }
    variables.push((name.into(), entries.join(OsStr::new(":"))));
}
