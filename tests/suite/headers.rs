//! Halyard's two headers against MPICH's, and programs built with MPICH's on Halyard's libraries.
//!
//! The tests of the standard ABI need MPICH 5, and so micromamba. `.ci/run` includes them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use halyard_harness::{Job, Mpi, repository, target_directory};
use halyard_table::{Abi, Value, calls, constants, header};

/// Types whose size and alignment a compiled program depends on.
pub const TYPES: &str =
    "Aint Count Offset Status Comm Datatype Errhandler File Group Info Message Op Request Session Win";

/// Names that MPICH's headers define for their own use.
const PRIVATE_MACROS: [&str; 3] = ["MPI_FILE_DEFINED", "MPI_PROTO_H_INCLUDED", "MPI_H_ABI"];

pub fn output(job: Job) -> String {
    job.run().assert_succeeded().stdout.clone()
}

pub fn mpich() -> PathBuf {
    output(Job::new(repository().join("ci/mpich")).limit(Duration::from_secs(900))).trim_end().into()
}

/// The names in `text` that are MPI's.
fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| word.starts_with("MPI")).collect()
}

/// A program that prints the layout of each type and the value of each constant among `known`, and that does
/// not compile if the header declares one of those calls in another way than the table.
fn probe(abi: Abi, known: &BTreeSet<&str>) -> String {
    let calls = calls().into_iter().filter(|call| known.contains(call.name.as_str()));
    let prototypes: String = calls.map(|call| call.prototype(&format!("({})", call.name)) + ";\n").collect();
    let mut facts: Vec<_> = constants()
        .into_iter()
        .filter(|it| matches!(it.value(abi), Some(Value::Literal(_))) && known.contains(it.name.as_str()))
        .map(|it| it.name)
        .collect();
    assert!(facts.len() > 300, "MPICH's header has only {} of the constants", facts.len());
    for name in TYPES.split(' ') {
        facts.extend([format!("sizeof(MPI_{name})"), format!("_Alignof(MPI_{name})")]);
    }
    facts.extend(["SOURCE", "TAG", "ERROR"].map(|field| format!("offsetof(MPI_Status, MPI_{field})")));
    let prints: String = facts.iter().map(|it| format!("printf(\"{it} %ld\\n\", (long)({it}));\n")).collect();
    format!("#include <stddef.h>\n#include <stdio.h>\n{prototypes}int main(void) {{\n{prints}}}\n")
}

fn assert_agrees(abi: Abi, theirs: &Path) {
    let ours = header(abi);
    let cc = |script: &str, header: &Path| {
        Job::new("sh").args(["-c", script]).arg(header).env("CPATH", theirs.parent().unwrap())
    };
    let text = output(cc(r#"cc -E -dD "$0""#, theirs));
    let source = probe(abi, &names(&text));
    // MPICH 4 leaves out a `const` that the standard has.
    let leniency = if text.contains("#define MPICH_VERSION \"4.") { "-Dconst=" } else { "" };
    let [our_facts, their_facts] = [Path::new("ours.h"), theirs].map(|header| {
        let job = cc(&format!(r#"cc -w {leniency} -include "$0" probe.c && ./a.out"#), header);
        output(job.file("ours.h", ours.as_str()).file("probe.c", source.as_str()))
    });
    // A build of MPICH defines the Fortran types that its compiler lacks as the null handle.
    let null = their_facts.lines().find_map(|line| line.strip_prefix("MPI_DATATYPE_NULL")).unwrap();
    let is_optional = |line: &str| line.ends_with(null) && line.split(' ').next().unwrap().ends_with("16");
    let pairs = our_facts.lines().zip(their_facts.lines());
    let differences: Vec<_> = pairs.filter(|(our, their)| our != their && !is_optional(their)).collect();
    assert!(differences.is_empty(), "ours and MPICH's differ: {differences:?}");

    let macros = text.lines().filter_map(|line| line.strip_prefix("#define ")?.split([' ', '(']).next());
    let mut lacking: Vec<_> =
        macros.filter(|name| name.starts_with("MPI_") && !ours.contains(name)).collect();
    lacking.retain(|name| !PRIVATE_MACROS.contains(name) && !name.starts_with("MPI_ABI_"));
    assert!(lacking.is_empty(), "only MPICH's header defines {lacking:?}");
}

#[test]
fn mpi_h_agrees_with_that_of_mpich() {
    assert_agrees(Abi::Mpich, &mpich().join("include/mpi.h"));
}

#[test]
fn both_headers_compile_as_strict_c_and_as_cxx() {
    for abi in Abi::WITH_HEADERS {
        for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
            let strictly = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic", "mpi.h"];
            output(Job::new("cc").args(language).args(strictly).file("mpi.h", header(abi)));
        }
    }
}

#[test]
#[ignore = "needs MPICH 5"]
fn standard_abi_header_agrees_with_that_of_mpich() {
    assert_agrees(Abi::Standard, &mpich().join("include/mpi_abi.h"));
}

#[test]
#[ignore = "needs MPICH 5"]
fn standard_abi_programs_built_with_mpich_run_on_halyard() {
    let (mpich, tests) = (mpich(), repository().join("mpi-tests/c"));
    let folder = target_directory().join("mpi-tests/built-with-mpich");
    fs::create_dir_all(&folder).unwrap();
    fs::copy(mpich.join("include/mpi_abi.h"), folder.join("mpi.h")).unwrap();
    for (source, ranks) in [
        ("probes/version.c", 2),
        ("c/cases/matched_probe.c", 2),
        ("c/cases/in_place.c", 3),
        ("c/datatype/contents.c", 1),
        ("c/objects/attributes.c", 2),
        ("c/topology/graphs.c", 4),
    ] {
        let program = folder.join(Path::new(source).file_stem().unwrap());
        output(
            Job::new("cc")
                .arg(repository().join("mpi-tests").join(source))
                .args([Path::new("-I"), &folder, Path::new("-I"), &tests, Path::new("-o"), &program])
                .args([Path::new("-L"), &mpich.join("lib"), Path::new("-lmpi_abi")])
                .args(["-Xlinker", "-rpath-link", "-Xlinker"])
                .arg(mpich.join("lib")),
        );
        let outcome = Mpi::standard_abi().mpiexec(ranks).arg(program).run();
        outcome.assert_ok();
        if source == "probes/version.c" {
            outcome.assert_says("Halyard").assert_says("standard ABI");
        }
    }
}
