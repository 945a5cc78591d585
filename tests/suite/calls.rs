//! The table of calls, the manual's page of them, the exported symbols and the tests all agree.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use halyard_harness::{Job, Mpi, repository};
use halyard_table::{Abi, Support, exported_calls};

/// The programs under `directory` that the suite runs.
fn c_tests(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { c_tests(&path) } else { vec![path] };
    let is_test = |path: &PathBuf| path.extension().is_some_and(|it| it == "c");
    // That one needs Open MPI's header.
    paths.flat_map(within).filter(|path| is_test(path) && !path.ends_with("open_mpi.c")).collect()
}

fn last_words(job: Job) -> BTreeSet<String> {
    let outcome = job.run();
    let lines = outcome.assert_succeeded().stdout.lines();
    lines.filter_map(|line| Some(line.split_whitespace().last()?.into())).collect()
}

#[test]
fn the_page_of_calls_is_current() {
    let page = fs::read_to_string(repository().join("docs/calls.md")).unwrap();
    assert!(page == halyard_table::manual(), "run `cargo run -p halyard-table > docs/calls.md`");
}

#[test]
fn a_test_imports_every_call_that_is_listed_as_working() {
    let tests = repository().join("mpi-tests/c");
    let script = r#"for source; do "$0" -w -I"$TESTS" -c "$source" -o test.o && nm -u test.o || exit; done"#;
    let imported = last_words(
        Job::new("sh")
            .args(["-c", script])
            .arg(Mpi::under_test().prefix().join("bin/mpicc"))
            .args(c_tests(&tests))
            .env("TESTS", &tests)
            .limit(Duration::from_secs(600)),
    );
    let working = exported_calls(Abi::Mpich).into_iter().filter(|call| call.support == Support::Works);
    let untested: Vec<_> = working.map(|call| call.name).filter(|name| !imported.contains(name)).collect();
    assert!(untested.is_empty(), "no program in mpi-tests/c calls {}", untested.join(", "));
}

#[test]
fn each_library_exports_the_listed_calls_with_their_profiling_names_and_no_other_function() {
    for abi in Abi::ALL {
        let exported = exported_calls(abi).into_iter();
        let listed: BTreeSet<_> =
            exported.flat_map(|call| call.symbols().into_iter().chain(call.fortran_twin(abi))).collect();
        let library = Mpi::standard_abi().prefix().join("lib").join(abi.soname());
        let functions = last_words(Job::new("sh").args(["-c", r#"nm -D "$0" | grep ' T '"#]).arg(library));
        let differences: Vec<_> = functions.symmetric_difference(&listed).collect();
        assert!(differences.is_empty(), "{} and the table differ in {differences:?}", abi.soname());
    }
}

#[test]
fn a_profiling_library_counts_exactly_the_calls_of_the_program() {
    for mpi in [Mpi::under_test(), Mpi::standard_abi()] {
        let counter = mpi.compile_with("probes/profiling/counter.c", &["-shared", "-fPIC"]);
        mpi.mpiexec(2)
            .args(["-env", "LD_PRELOAD"])
            .args([counter, mpi.compile("probes/profiling/program.c")])
            .run()
            .assert_ok()
            .assert_says("rank 0: 3 sends, 0 receives, 1 barriers, 1 rank queries")
            .assert_says("rank 1: 0 sends, 3 receives, 1 barriers, 1 rank queries");
    }
}
