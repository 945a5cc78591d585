//! Turns each program under `mpi-tests/c` and `mpi-tests/fortran` into named tests: one per variant
//! and rank count, and in Fortran per binding.

use std::path::{Path, PathBuf};
use std::{env, fs};

struct Language {
    /// A link to the folder of that name in `mpi-tests`, which `cargo package` follows.
    folder: &'static str,
    extension: &'static str,
    comment: &'static str,
    /// The variants of a program that names none.
    variants: &'static [&'static str],
    /// The name of each binding, and the flag that selects it in `check.h`.
    bindings: &'static [(&'static str, Option<&'static str>)],
}

const LANGUAGES: [Language; 2] = [
    Language {
        folder: "c",
        extension: "c",
        comment: "//",
        variants: if cfg!(feature = "verbs") {
            &["shm", "tcp", "abi", "verbs"]
        } else {
            &["shm", "tcp", "abi"]
        },
        bindings: &[("", None)],
    },
    Language {
        folder: "fortran",
        extension: "F90",
        comment: "!",
        variants: &["shm", "abi"],
        bindings: &[("mpif", Some("-DMPIF_H")), ("mpi", Some("-DUSE_MPI")), ("f08", Some("-DUSE_MPI_F08"))],
    },
];

fn main() {
    println!("cargo::rerun-if-env-changed=MPI_TEST_PEER");
    println!("cargo::rerun-if-env-changed=MPI_TEST_BUILT_WITH");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for language in &LANGUAGES {
        println!("cargo::rerun-if-changed={}", language.folder);
        let code = modules(language, Path::new(language.folder));
        fs::write(out.join(format!("{}_tests.rs", language.folder)), code).expect("OUT_DIR is writable");
    }
}

/// A module for each folder and program in `directory`.
fn modules(language: &Language, directory: &Path) -> String {
    let entries = fs::read_dir(directory).expect("the folder is readable");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let module = |path: &PathBuf| {
        let body = if path.is_dir() {
            modules(language, path)
        } else {
            (path.extension()? == language.extension).then(|| tests(language, path))?
        };
        Some(format!("mod r#{} {{\n{body}}}\n", path.file_stem()?.to_str()?.replace('-', "_")))
    };
    paths.iter().filter_map(module).collect()
}

/// The tests that the directives in a file's opening comment ask for.
fn tests(language: &Language, path: &Path) -> String {
    let text = fs::read_to_string(path).expect("the test is readable");
    let directives: Vec<(&str, &str)> = text
        .lines()
        .map_while(|line| line.strip_prefix(language.comment))
        .filter_map(|line| line.split_once(':'))
        .collect();
    let values = |name: &str| -> Vec<&str> {
        directives.iter().filter(|(key, _)| key.trim() == name).map(|(_, value)| value.trim()).collect()
    };
    let words = |name: &str| -> Vec<&str> {
        values(name)
            .into_iter()
            .flat_map(|value| value.split([' ', ',']))
            .filter(|word| !word.is_empty())
            .collect()
    };
    let spaced =
        |name: &str| -> Vec<&str> { values(name).into_iter().flat_map(str::split_whitespace).collect() };
    let refuse = |problem: &str| -> ! { panic!("{}: {problem}", path.display()) };
    let number =
        |word: &&str| word.parse::<u64>().unwrap_or_else(|_| refuse(&format!("{word:?} is no number")));

    let rank_counts: Vec<u64> = words("ranks").iter().map(number).collect();
    if rank_counts.is_empty() {
        refuse("a test opens with the comment `ranks: N`; other programs belong in mpi-tests/probes");
    }
    let mut variants = words("only");
    let on_halyard_only = !variants.is_empty() || !values("halyard").is_empty();
    if variants.is_empty() {
        variants = language.variants.to_vec();
    }
    variants.extend(words("also"));
    if variants.contains(&"abi") {
        variants.push("openmpi");
    }
    if let Some(place) = variants.iter().position(|it| *it == "openmpi") {
        variants.splice(place..=place, ["openmpi4", "openmpi5"]);
    }
    let left_out: Vec<_> =
        values("not").into_iter().filter_map(|value| Some(value.split_once(", ")?.0)).collect();
    if env::var_os("MPI_TEST_PEER").is_some() {
        variants = if on_halyard_only { vec![] } else { vec!["peer"] };
    } else if env::var_os("MPI_TEST_BUILT_WITH").is_some() {
        variants = if words("only").is_empty() { vec!["swapped"] } else { vec![] };
    }
    let mut bindings = language.bindings.to_vec();
    let chosen = words("bindings");
    if let Some(name) = chosen.iter().find(|name| !bindings.iter().any(|binding| binding.0 == **name)) {
        refuse(&format!("{name:?} is not one of Fortran's bindings mpif, mpi and f08"));
    }
    bindings.retain(|(name, _)| chosen.is_empty() || chosen.contains(name));

    let c_part = Some(path.with_extension("c")).filter(|part| part != path && part.exists());
    let fields = format!(
        "source: {path:?}, c_part: {c_part:?}, seconds: {:?}, env: &{:?}, mpiexec: &{:?}, cflags: &{:?}, fails: &{:?}",
        words("limit").first().map(number),
        spaced("env"),
        spaced("mpiexec"),
        spaced("cflags"),
        values("fails"),
    );
    let mut code = String::new();
    for name in variants {
        let variant = match name {
            "shm" => "Shm",
            "tcp" => "Tcp",
            "verbs" => "Verbs",
            "abi" => "StandardAbi",
            "openmpi4" => "OpenMpi(4)",
            "openmpi5" => "OpenMpi(5)",
            "nocma" => "NoCma",
            "peer" => "Peer",
            "swapped" => "Swapped",
            _ => refuse(&format!("{name:?} is not one of shm, tcp, abi, openmpi and nocma")),
        };
        let ignore = if name == "openmpi5" { "#[ignore = \"needs Open MPI 5\"]" } else { "" };
        // An interface changes no algorithm, so one count of ranks will do.
        let rank_counts =
            if name.starts_with("openmpi") { &rank_counts[rank_counts.len() - 1..] } else { &rank_counts };
        for (binding, flag) in &bindings {
            let name = if binding.is_empty() { name.into() } else { format!("{binding}_{name}") };
            if left_out.iter().any(|part| name.contains(part)) {
                continue;
            }
            let case = format!("crate::case::Case {{ {fields}, binding: {flag:?} }}");
            for ranks in rank_counts {
                code += &format!(
                    "#[test] {ignore} fn {name}_{ranks}() {{ {case}.run(crate::case::Variant::{variant}, {ranks}) }}\n"
                );
            }
        }
    }
    code
}
