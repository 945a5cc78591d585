//! Halyard's libraries for Open MPI's interface against Open MPI's headers and libraries.
//!
//! `.ci/run` includes the ignored tests, which need micromamba or Debian 12.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use halyard_harness::{Job, Mpi, repository, target_directory};
use halyard_table::{Abi, Call, Value, constants, exported_calls, fortran};

use crate::bindings::parameters;
use crate::headers::{TYPES, output};

/// It has the calls that MPI 3.0 removed, but declares them only if asked.
const INCLUDES: &str = "#define OMPI_OMIT_MPI1_COMPAT_DECLS 0\n#include_next <mpi.h>\n#include <mpi-ext.h>\n";

/// Programs for four ranks that between them use each family of calls.
const MIXED: [&str; 6] = [
    "probes/everyone.c",
    "c/coll/reduction.c",
    "c/comm/constructors.c",
    "c/io/shared_pointer.c",
    "c/rma/contention.c",
    "c/topology/graphs.c",
];

pub fn open_mpi(version: u8) -> PathBuf {
    let fetch = Job::new(repository().join("ci/openmpi")).arg(version.to_string());
    output(fetch.limit(Duration::from_secs(900))).trim_end().into()
}

/// Runs `script` in a directory whose `mpi.h` includes all of Open MPI's.
fn with_header(version: u8, script: &str) -> Job {
    let path = std::env::join_paths([".".into(), open_mpi(version).join("include")]).unwrap();
    Job::new("sh").args(["-c", script]).env("CPATH", path).file("mpi.h", INCLUDES)
}

/// The header after the preprocessor, with its macros.
fn header(version: u8) -> String {
    output(with_header(version, "echo '#include <mpi.h>' | cc -E -dD -xc -"))
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_').collect()
}

/// Halyard, compiling with Open MPI's headers. What only Halyard has is added to them, so that every C test compiles.
pub fn compiling_for(version: u8) -> &'static Mpi {
    static MPIS: [OnceLock<Mpi>; 2] = [const { OnceLock::new() }; 2];
    MPIS[usize::from(version == 5)].get_or_init(|| {
        let (prefix, folder) =
            (open_mpi(version), target_directory().join(format!("mpi-tests/open-mpi-{version}")));
        let text = format!("#pragma once\n{INCLUDES}{}", additions(&words(&header(version))));
        // Under nextest another process may be reading it.
        let fresh = folder.join(std::process::id().to_string());
        fs::create_dir_all(&folder).and_then(|()| fs::write(&fresh, text)).unwrap();
        fs::rename(fresh, folder.join("mpi.h")).unwrap();
        Mpi::open_mpi_abi(vec![folder, prefix.join("include"), prefix.join("lib")])
    })
}

/// Declares the types, constants and calls that are not `known`.
fn additions(known: &BTreeSet<&str>) -> String {
    let mut text = String::new();
    for (name, definition) in [
        ("MPI_Session", "struct ompi_instance_t *MPI_Session"),
        ("MPI_F08_status", "MPI_Status MPI_F08_status"),
    ] {
        text.extend((!known.contains(name)).then(|| format!("typedef {definition};\n")));
    }
    let is_tool = |name: &str| name.starts_with("MPI_T_");
    let callbacks = halyard_table::callbacks().into_iter().filter(|it| !is_tool(&it.name));
    let callbacks = callbacks.filter(|it| !known.contains(&*it.name));
    text.extend(callbacks.map(|it| format!("typedef {};\n", it.prototype(&it.name))));
    for constant in constants().iter().filter(|it| !known.contains(&*it.name)) {
        let (name, cast) = (&constant.name, constant.ctype.declare(""));
        text += &match constant.value(Abi::OpenMpi) {
            Some(Value::Literal(number)) => format!("#define {name} (({cast}){number})\n"),
            Some(Value::Object(symbol, _)) if known.contains(symbol) => {
                format!("#define {name} (({cast})&{symbol})\n")
            }
            Some(Value::Object(symbol, _)) => {
                format!("extern struct unknown {symbol};\n#define {name} (({cast})&{symbol})\n")
            }
            Some(Value::Variable(_)) => format!("extern {cast}{name};\n"),
            _ => continue,
        };
    }
    for call in exported_calls(Abi::OpenMpi).iter().filter(|it| !is_tool(&it.name)) {
        let symbols = call.symbols().into_iter().filter(|it| !known.contains(&**it));
        text.extend(symbols.map(|symbol| call.prototype(&symbol) + ";\n"));
    }
    text + &large_count_calls()
}

/// The interface lacks them. Each becomes its twin if only the widths of values differ, and is otherwise null.
fn large_count_calls() -> String {
    let calls = exported_calls(Abi::Mpich);
    let declare = |large: &Call| {
        let name = large.name.strip_suffix("_c")?;
        let small = calls.iter().find(|it| it.name == name)?;
        if calls.iter().any(|it| it.name == format!("{name}_x")) {
            return Some(format!("#define {name}_c {name}_x\n"));
        }
        let is_alike = |small: &str, large: &str| {
            small == "int" || small.replace("Aint", "Count") == large || small == large
        };
        let mut pairs = small.parameters.iter().zip(&large.parameters);
        Some(match pairs.all(|(small, large)| is_alike(small.ctype.0, large.ctype.0)) {
            true => format!("#define {name}_c {name}\n"),
            false => format!("__attribute__((weak)) {};\n", large.prototype(&large.name)),
        })
    };
    calls.iter().filter_map(declare).collect()
}

/// The size of each object that `library` exports, and 0 for each function.
fn exports(library: &Path) -> BTreeMap<String, u64> {
    let listing = output(Job::new("nm").args(["-DP", "-td", "--defined-only"]).arg(library));
    let entry = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, "T" | "W", ..] => Some((name.to_owned(), 0)),
        [name, _, _, size] => Some((name.to_owned(), size.parse().ok()?)),
        _ => None,
    };
    listing.lines().filter_map(entry).collect()
}

fn ours(soname: &str) -> BTreeMap<String, u64> {
    exports(&Mpi::standard_abi().prefix().join("lib").join(soname))
}

/// Every macro and enumerator of the header that is one of MPI's constants, and that the table must have.
fn constants_of(header: &str) -> BTreeSet<&str> {
    const OTHERS: [&str; 9] = [
        "MPI_VERSION",
        "MPI_SUBVERSION",
        "MPI_ATTR_PREDEFINED_KEY_MAX",
        "MPI_INFO_KEY_SESSION_PSET_SIZE",
        "MPIX_CUDA_AWARE_SUPPORT",
        "MPIX_ROCM_AWARE_SUPPORT",
        "MPI_SOURCE",
        "MPI_TAG",
        "MPI_ERROR",
    ];
    let is_constant = |word: &&str| {
        ["MPI_", "MPIX_", "OMPI_COMM_TYPE_"].iter().any(|prefix| word.starts_with(prefix))
            && !word.contains(char::is_lowercase)
            && !OTHERS.contains(word)
    };
    // Its own settings name others in their text.
    let lines = header.lines().filter(|line| !line.starts_with("#define OMPI_") && !line.contains('"'));
    lines.flat_map(words).filter(is_constant).collect()
}

fn assert_c_constants_and_types_agree(version: u8) {
    let header = header(version);
    let (known, defined) = (words(&header), constants_of(&header));
    let mut theirs = defined.clone();
    assert!(theirs.len() > 280, "Open MPI's header has only {} constants", theirs.len());
    let (major, minor) = Abi::OpenMpi.mpi_version();
    let mut facts = vec![format!("MPI_VERSION == {major} && MPI_SUBVERSION == {minor}")];
    for constant in constants() {
        let name = &constant.name;
        // Version 5 has its classes for failures under two prefixes.
        theirs.remove(&*name.replace("MPIX_ERR_", "MPI_ERR_").replace("MPIX_FT", "MPI_FT"));
        theirs.remove(&**name);
        if defined.contains(&**name) {
            facts.push(match constant.value(Abi::OpenMpi) {
                Some(Value::Literal(number)) => format!("(long){name} == {number}"),
                Some(Value::Object(symbol, _)) => format!("(void *){name} == (void *)&{symbol}"),
                Some(Value::Function(symbol)) => format!("(void *){name} == (void *){symbol}"),
                Some(Value::Variable(_)) => format!("sizeof {name} == 8"),
                other => panic!("{name} is {other:?}"),
            });
        }
    }
    assert!(theirs.is_empty(), "only Open MPI has {theirs:?}");
    let types = TYPES.split(' ').filter(|name| known.contains(&*format!("MPI_{name}")));
    facts
        .extend(types.map(|name| format!("sizeof(MPI_{name}) == {}", if name == "Status" { 24 } else { 8 })));
    let fields = ["MPI_SOURCE", "MPI_TAG", "MPI_ERROR", "_cancelled", "_ucount"].into_iter().enumerate();
    facts.extend(fields.map(|(index, field)| format!("offsetof(MPI_Status, {field}) == 4 * {index}")));

    // It does not compile if the header declares a call in another way than the table.
    let calls = exported_calls(Abi::OpenMpi).into_iter().filter(|it| known.contains(&*it.name));
    let calls =
        calls.filter(|it| !["OMPI_Affinity_str"].contains(&&*it.name) && !it.name.starts_with("MPI_T_"));
    let prototypes: String = calls.map(|it| it.prototype(&format!("({})", it.name)) + ";\n").collect();
    let checks: String = facts.iter().map(|fact| format!("if (!({fact})) puts(\"{fact}\");\n")).collect();
    let source = format!(
        "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\n{prototypes}int main(void) {{\n{checks}}}\n"
    );
    // The headers differ from the standard in a few `const`.
    let script = r#"cc -w -Dconst= probe.c "$0/lib/libmpi.so.40" -Wl,-rpath,"$0/lib" && ./a.out"#;
    let job = with_header(version, script).arg(Mpi::standard_abi().prefix()).file("probe.c", source);
    assert_eq!(output(job), "", "these do not hold");
}

fn assert_fortran_constants_agree(version: u8) {
    let include = open_mpi(version).join("include");
    let parts = ["config", "constants", "handles", "io-constants", "io-handles"];
    let text = parts.map(|part| fs::read_to_string(include.join(format!("mpif-{part}.h"))).unwrap()).concat();
    let (ours, mut theirs) = (parameters(fortran::include_file(Abi::OpenMpi)), parameters(text));
    // The tools interface has no Fortran form, and its codes are compared in C.
    theirs.retain(|name, _| !name.ends_with("_VERSION") || *name == "MPI_VERSION");
    theirs.retain(|name, _| !name.starts_with("MPI_T_"));
    assert!(theirs.len() > 250, "Open MPI's mpif.h has only {} constants", theirs.len());
    let our_value = |name: &String| ours.get(name).or(ours.get(&name.replacen("MPI_", "MPIX_", 1)));
    let differences: Vec<_> = theirs.iter().filter(|&(name, value)| our_value(name) != Some(value)).collect();
    assert!(differences.is_empty(), "Open MPI has {differences:?}");
}

fn assert_has_all(ours: &BTreeMap<String, u64>, theirs: BTreeMap<String, u64>, at_least: usize) {
    assert!(theirs.len() > at_least, "Open MPI has only {} such symbols", theirs.len());
    let differences: Vec<_> = theirs.iter().filter(|&(name, size)| ours.get(name) != Some(size)).collect();
    assert!(differences.is_empty(), "Open MPI has these symbols and sizes: {differences:?}");
}

fn assert_c_symbols_agree(version: u8) {
    let header = header(version);
    let (declared, mut theirs) = (words(&header), exports(&open_mpi(version).join("lib/libmpi.so.40")));
    // No macro names the first, and no program calls the second.
    let is_unused = |name: &str| name == "ompi_mpi_ldblcplex" || name == "OMPI_Comm_failure_inject";
    theirs.retain(|name, _| declared.contains(&**name) && !is_unused(name));
    let mut all_ours = ours("libmpi.so.40");
    // In C these names are macros. The symbols are Fortran's callbacks.
    all_ours.extend(ours("libmpi_mpifh.so.40").into_iter().filter(|(name, _)| name.contains("_FN")));
    assert_has_all(&all_ours, theirs, 900);
}

fn assert_fortran_symbols_agree(version: u8) {
    // What only its own procedures use: their C halves, and types of the module `iso_c_binding`.
    let is_private = |name: &str| {
        !name.to_lowercase().contains("mpi")
            || name.trim_start_matches('p').starts_with("ompi") && !name.starts_with("ompi_f08_")
            || name.contains(char::is_uppercase) && (name.ends_with("_f") || name.ends_with("_f08"))
            || name.contains("iso_c_binding")
            || name.ends_with("_dummy")
            || name == "pmpi_ineighbor_alltoallv_init_f08_" // A misspelling: MPI has no such call.
    };
    let (lib, mut all_ours) = (open_mpi(version).join("lib"), ours("libmpi.so.40"));
    for soname in ["libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"] {
        all_ours.extend(ours(soname));
        let mut theirs = exports(&lib.join(soname));
        theirs.retain(|name, _| !is_private(name));
        assert_has_all(&all_ours, theirs, 300);
    }
}

/// Builds `source` with `compiler` as Open MPI's wrapper would, tied by its rpath to those `libraries`, and runs it.
fn run_tied(version: u8, compiler: &str, source: &str, libraries: &str) {
    let is_fortran = source.ends_with(".F90");
    let (language, ranks, check) = if is_fortran {
        ("fortran", "3", "")
    } else {
        ("c", "2", "readelf -rW app | grep -q 'COPY.*ompi_' &&")
    };
    let script = format!(
        r#"{compiler} -I "$1/include" -I "$1/lib" -I "$1/include/openmpi" -I "$2/{language}" "$2/{source}" -o app \
           -L "$1/lib" {libraries} -l:libmpi.so.40 \
           -Wl,--disable-new-dtags,-rpath,"$1/lib",--allow-shlib-undefined 2>warnings || {{ cat warnings; exit 1; }}
           {check} LD_BIND_NOW=1 "$0/bin/mpiexec" -n $3 ./app"#
    );
    let directories = [Mpi::standard_abi().prefix(), &open_mpi(version), &repository().join("mpi-tests")];
    let outcome =
        Job::new("sh").env_remove("LD_LIBRARY_PATH").args(["-c", &script]).args(directories).arg(ranks).run();
    // The loader warns if a copied object has another size.
    assert_eq!(outcome.assert_ok().stderr, "");
}

fn assert_programs_that_copy_its_objects_run(version: u8) {
    for position in ["-fPIE -pie", "-fno-PIE -no-pie"] {
        run_tied(version, &format!("cc {position}"), "c/objects/attributes.c", "");
        let libraries = "-l:libmpi_usempif08.so.40 -l:libmpi_usempi_ignore_tkr.so.40 -l:libmpi_mpifh.so.40";
        for binding in ["MPIF_H", "USE_MPI", "USE_MPI_F08"] {
            let compiler = format!("gfortran {position} -D{binding} -fallow-argument-mismatch");
            run_tied(version, &compiler, "fortran/calls/operations.F90", libraries);
        }
    }
}

#[test]
#[ignore = "needs Debian's Open MPI 4.1"]
fn a_cxx_program_has_the_members_that_the_header_does_not_define() {
    run_tied(4, "c++ -O0", "probes/classes.cc", "-l:libmpi_cxx.so.40");
}

#[test]
fn one_job_mixes_programs_of_every_interface() {
    let mpis = [Mpi::under_test(), compiling_for(4), Mpi::standard_abi()];
    for source in MIXED {
        let mut job = Mpi::standard_abi().command("mpiexec");
        for (index, mpi) in mpis.iter().chain(&mpis[1..2]).enumerate() {
            job = job.args((index > 0).then_some(":")).args(["-n", "1"]).arg(mpi.compile(source));
        }
        job.run().assert_ok();
    }
}

macro_rules! for_both_versions {
    ($($module:ident: $check:ident,)+) => {$(
        mod $module {
            #[test]
            fn openmpi4() {
                super::$check(4);
            }

            #[test]
            #[ignore = "needs Open MPI 5"]
            fn openmpi5() {
                super::$check(5);
            }
        }
    )+};
}

for_both_versions! {
    c_constants_and_types_agree: assert_c_constants_and_types_agree,
    fortran_constants_agree: assert_fortran_constants_agree,
    c_symbols_agree: assert_c_symbols_agree,
    programs_that_copy_its_objects_run: assert_programs_that_copy_its_objects_run,
    fortran_symbols_agree: assert_fortran_symbols_agree,
}
