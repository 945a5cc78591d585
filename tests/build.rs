//! Turns each program under `mpi-tests/c` into named tests, one per variant and rank count.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// A link to `mpi-tests/c`, which `cargo package` follows.
const SOURCES: &str = "c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCES}");
    println!("cargo::rerun-if-env-changed=MPI_TEST_PEER");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("c_tests.rs"), modules(Path::new(SOURCES))).expect("OUT_DIR is writable");
}

/// A module for each folder and C file in `directory`.
fn modules(directory: &Path) -> String {
    let entries = fs::read_dir(directory).expect("the folder is readable");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let module = |path: &PathBuf| {
        let body =
            if path.is_dir() { modules(path) } else { (path.extension()? == "c").then(|| tests(path))? };
        Some(format!("mod r#{} {{\n{body}}}\n", path.file_stem()?.to_str()?.replace('-', "_")))
    };
    paths.iter().filter_map(module).collect()
}

/// The tests that the directives in a file's opening comment ask for.
fn tests(path: &Path) -> String {
    let text = fs::read_to_string(path).expect("the test is readable");
    let directives: Vec<(&str, &str)> = text
        .lines()
        .map_while(|line| line.strip_prefix("//"))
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
        refuse("a test opens with `// ranks: N`; other C files belong in mpi-tests/probes");
    }
    let mut variants = words("only");
    let on_halyard_only = !variants.is_empty() || !values("halyard").is_empty();
    if variants.is_empty() {
        variants = vec!["shm", "tcp", "abi"];
        variants.extend(env::var_os("CARGO_FEATURE_VERBS").map(|_| "verbs"));
    }
    variants.extend(words("also"));
    if env::var_os("MPI_TEST_PEER").is_some() {
        variants = if on_halyard_only { vec![] } else { vec!["peer"] };
    }

    let source = Path::new("c").join(path.strip_prefix(SOURCES).expect("the walk began there"));
    let fields = format!(
        "source: {source:?}, seconds: {:?}, env: &{:?}, mpiexec: &{:?}, cflags: &{:?}, fails: &{:?}",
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
            "nocma" => "NoCma",
            "peer" => "Peer",
            _ => refuse(&format!("{name:?} is not one of shm, tcp, abi and nocma")),
        };
        for ranks in &rank_counts {
            code += &format!(
                "#[test] fn {name}_{ranks}() {{ crate::case::Case {{ {fields} }}.run(crate::case::Variant::{variant}, {ranks}) }}\n"
            );
        }
    }
    code
}
