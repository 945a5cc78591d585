//! What the doctor finds about one program: its MPI interface, the libraries it gets, and the symbols they lack.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::Path;

use halyard_layout::{Abi, Tree};
use halyard_names::{Meaning, UNSUPPORTED, UNSUPPORTED_REMEDY};

use super::Finding::{self, Fine, Problem};
use crate::executable::{self, Executable};
use crate::link::Variables;
use crate::loader::{self, Dependency};
use crate::swap_in::{Start, SwapIn};
use crate::text::wrap;

/// Asks the loader, with the variables that `mpiexec` would give a rank. `name` may be a shared library.
pub fn check(name: &OsStr, tree: &Tree) -> Vec<Finding> {
    let Some(program) = executable::find_here(name).filter(|path| path.is_file()) else {
        return vec![Problem("there is no such program".into(), "give its path".into())];
    };
    let plain = dependencies(&program, SwapIn::Never).unwrap_or_default();
    let mpi: Vec<_> = plain.iter().filter(|library| library.meaning().is_some()).collect();
    if let Some(library) = mpi.iter().find(|it| matches!(it.meaning(), Some(Meaning::Unsupported))) {
        return vec![Problem(
            format!("it needs {}, {UNSUPPORTED}", library.name.display()),
            UNSUPPORTED_REMEDY.into(),
        )];
    }
    if mpi.is_empty() {
        let what = "it names no MPI library: it is a script, is linked statically, or loads one later";
        return vec![not_found(&plain).unwrap_or(Fine(what.into()))];
    }
    let loaded = match dependencies(&program, SwapIn::WhereNeeded) {
        Ok(loaded) => loaded,
        Err(error) => {
            return vec![interface(&mpi), Problem(format!("{error:#}"), "do that, and ask again".into())];
        }
    };
    let outcome = not_found(&loaded).or_else(|| lacking_symbols(&program, &loaded));
    vec![interface(&mpi), outcome.unwrap_or_else(|| libraries(&mpi, &loaded, tree))]
}

fn dependencies(program: &Path, swap_in: SwapIn) -> anyhow::Result<Vec<Dependency>> {
    let (mut variables, directory): (Variables, _) = (std::env::vars_os().collect(), OsStr::new("."));
    Start { program, arguments: &[], directory, swap_in, has_own_search_path: false }
        .prepare(&mut variables)?;
    // A shared library names no loader, so it gets this program's.
    let executable = Executable::read(program);
    let own_loader = || Executable::read(&std::env::current_exe().ok()?).loader;
    let loader = executable.loader.or_else(own_loader).filter(|_| !executable.libraries.is_empty());
    Ok(loader
        .and_then(|loader| loader::dependencies(&loader, program, &variables, directory))
        .unwrap_or_default())
}

fn interface(mpi: &[&Dependency]) -> Finding {
    let describe = |abi: Abi| {
        let asked_for = mpi.iter().filter(|it| it.counterpart().is_some_and(|library| library.abi == abi));
        let names = list(asked_for.map(|library| &*library.name));
        let title = match abi {
            Abi::Mpich => "MPICH's ABI",
            Abi::Standard => "the MPI standard ABI",
            Abi::OpenMpi => "Open MPI's ABI",
        };
        (!names.is_empty()).then(|| format!("{title} ({names})"))
    };
    match &Abi::ALL.into_iter().filter_map(describe).collect::<Vec<_>>()[..] {
        [one] => Fine(format!("it needs {one}")),
        several => Problem(
            format!("it needs {}, which cannot share a process", several.join(" and ")),
            "use builds of the program and its libraries that are all for one MPI".into(),
        ),
    }
}

fn not_found(libraries: &[Dependency]) -> Option<Finding> {
    let library = libraries.iter().find(|library| library.path.is_none())?;
    let remedy = match library.counterpart() {
        Some(_) => "install Halyard with all its libraries (`cargo xtask install --abi all`)",
        None => "add its directory to LD_LIBRARY_PATH, or rebuild with Halyard's mpicc or mpifort",
    };
    Some(Problem(format!("it needs {}, which is not found", library.name.display()), remedy.into()))
}

fn lacking_symbols(program: &Path, loaded: &[Dependency]) -> Option<Finding> {
    let paths = loaded.iter().filter_map(|library| library.path.as_deref());
    let files: Vec<_> =
        [program].into_iter().chain(paths).map(|path| (path, executable::symbols(path, is_mpis))).collect();
    let defined: HashSet<_> = files.iter().flat_map(|(_, symbols)| &symbols.defined).collect();
    let mut report = String::new();
    for (path, symbols) in &files {
        let lacking: BTreeSet<_> =
            symbols.imported.iter().filter(|it| !defined.contains(it)).map(String::as_str).collect();
        if !lacking.is_empty() {
            report += &format!("{}:\n{}", path.display(), wrap(&Vec::from_iter(lacking).join(" "), 2));
        }
    }
    let remedy = "rebuild those files with Halyard's mpicc or mpifort, or use a build that leaves these out. \
                  Until then the loader stops the program, at its start or at the first such call";
    let what = format!("Halyard lacks symbols that these files import\n{}", report.trim_end());
    (!report.is_empty()).then(|| Problem(what, remedy.into()))
}

/// Whether an MPI library would be the one to define `symbol`: in C, in a Fortran module, or in C++'s `MPI::`.
fn is_mpis(symbol: &str) -> bool {
    let lowered = symbol.trim_start_matches('_').to_ascii_lowercase();
    // The namespace follows the capitals that say what kind of C++ symbol it is.
    let in_cxx =
        symbol.strip_prefix("_Z").map(|rest| rest.trim_start_matches(|it: char| it.is_ascii_uppercase()));
    ["mpi", "pmpi", "ompi", "opal_"].iter().any(|start| lowered.starts_with(start))
        || in_cxx.is_some_and(|rest| rest.starts_with("3MPI") || rest.starts_with("4PMPI"))
}

fn libraries(without_swapping: &[&Dependency], loaded: &[Dependency], tree: &Tree) -> Finding {
    let paths = |libraries: &mut dyn Iterator<Item = &Dependency>| {
        list(libraries.filter_map(|it| it.path.as_deref()))
    };
    let ours = paths(&mut loaded.iter().filter(|it| it.meaning().is_some() && it.is_from(tree)));
    let kept = paths(&mut loaded.iter().filter(|it| it.meaning().is_some() && !it.is_from(tree)));
    let replaced = paths(&mut without_swapping.iter().copied().filter(|it| !it.is_from(tree)));
    Fine(match (&*kept, &*replaced) {
        ("", "") => format!("under mpiexec it loads Halyard, {ours}"),
        ("", _) => format!(
            "under mpiexec it loads Halyard, {ours}\nin place of {replaced}, which it finds by its rpath or \
             another name;\nunder another launcher, start it with `halyard exec`"
        ),
        _ => format!("under mpiexec Halyard is preloaded, and comes before {kept}"),
    })
}

fn list<'a>(paths: impl Iterator<Item = &'a Path>) -> String {
    paths.map(Path::to_string_lossy).collect::<Vec<_>>().join(", ")
}
