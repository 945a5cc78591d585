//! The commands other than `mpiexec`: the compiler wrappers, `halyard`'s subcommands and the manual.

use halyard_harness::{Job, Mpi, Outcome, repository};

const HELLO: &str = "#include <mpi.h>\n#include <stdio.h>\n\
    int main(void) { int n; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &n); if (n == 2) puts(\"ok\"); return MPI_Finalize(); }";

fn halyard(line: &str) -> Job {
    Mpi::under_test().command("halyard").args(line.split(' '))
}

/// A script with Halyard first on its `PATH`, its prefix in `$0`, and `hello.c` at hand.
fn script(text: &str) -> Job {
    let job = Job::new("bash").args(["-ec", &format!("PATH=$0/bin:$PATH; {text}")]);
    job.arg(Mpi::under_test().prefix()).env_remove("LD_LIBRARY_PATH").file("hello.c", HELLO)
}

/// The numbers in each line that is not a comment.
fn rows(outcome: &Outcome) -> Vec<Vec<f64>> {
    let lines = outcome.assert_succeeded().stdout.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split_whitespace().map(|word| word.parse().unwrap()).collect()).collect()
}

#[test]
fn what_mpicc_shows_is_a_command_that_builds() {
    script("eval \"$(mpicc -show hello.c -o hello)\"; mpiexec -n 2 ./hello").run().assert_ok();
}

#[test]
fn mpicc_compiles_and_links_in_separate_steps_without_a_warning() {
    let outcome =
        script("mpicc -Wall -Wextra -pedantic -c hello.c; mpicc hello.o; mpiexec -n 2 ./a.out").run();
    assert_eq!(outcome.assert_ok().stderr, "");
}

#[test]
fn mpicxx_builds_cxx() {
    let program = format!("#include <string>\nstd::string needs_the_library(99, 'x');\n{HELLO}");
    script("mpicxx hello.cc; mpiexec -n 2 ./a.out").file("hello.cc", program).run().assert_ok();
}

#[test]
fn a_query_that_mpicc_does_not_answer_fails() {
    script("mpicc -showme:nonsense").run().assert_failed().assert_says("-showme:nonsense is not known");
    script("mpicc -cc=absent hello.c").run().assert_failed().assert_says("cannot run absent");
}

#[test]
fn a_moved_tree_uses_only_its_new_place() {
    let text = "cp -a \"$0\" 'new, place'; PATH=$PWD/new,\\ place/bin:$PATH; mpicc hello.c; mpiexec -n 2 ./a.out; \
                mpicc -show; ldd a.out";
    let outcome = script(text).run();
    outcome.assert_ok().assert_says("new, place/lib/libmpi.so.12");
    outcome.assert_never_says(&Mpi::under_test().prefix().to_string_lossy());
}

#[test]
fn pkg_config_gives_flags_that_build() {
    let text = "export PKG_CONFIG_PATH=$0/lib/pkgconfig; cc hello.c $(pkg-config --cflags --libs mpi); mpiexec -n 2 ./a.out";
    script(text).run().assert_ok();
}

#[test]
fn each_benchmark_prints_a_row_for_each_size() {
    for (name, columns) in [("latency", 2), ("bw", 2), ("bibw", 2), ("rate -n 4", 3)] {
        let rows = rows(&halyard(&format!("bench {name} --min 16K --max 128K --iterations 2")).run());
        let sizes: Vec<_> = rows.iter().map(|row| row[0]).collect();
        assert_eq!(sizes, [16384., 32768., 65536., 131072.], "{name}");
        assert!(rows.iter().all(|row| row.len() == columns && row[1] > 0.), "{name}: {rows:?}");
    }
}

#[test]
fn a_benchmark_prints_json_when_asked() {
    let outcome = halyard("bench latency --json --min 0 --max 2").run();
    let json: serde_json::Value = serde_json::from_str(&outcome.assert_succeeded().stdout).unwrap();
    let results = json["results"].as_array().unwrap();
    assert_eq!(results.iter().map(|row| &row["size"]).collect::<Vec<_>>(), [0, 1, 2]);
    assert!(results.iter().all(|row| row["latency_us"].as_f64().unwrap() > 0.));
}

#[test]
fn a_benchmark_fails_if_one_bit_arrives_wrong() {
    let corrupt = Mpi::under_test().compile_with("probes/corrupt.c", &["-shared", "-fPIC"]);
    let outcome = halyard("bench latency --iterations 1 -genv LD_PRELOAD").arg(corrupt).run();
    outcome.assert_failed().assert_says("byte 63 of a 64-byte message").assert_left_nothing();
}

#[test]
fn a_mistake_in_a_benchmarks_options_is_named() {
    for (line, message) in [
        ("bench", "name a benchmark"),
        ("bench speed", "\"speed\" is not understood"),
        ("bench bw --max 2G", "is not a size up to 1G"),
        ("bench bw --min 8 --max 4", "--min is above --max"),
        ("bench bw --jsno", "unknown option --jsno"),
        ("bench latency -n 3", "latency needs 2 ranks"),
    ] {
        halyard(line).run().assert_failed().assert_says(message);
    }
}

#[test]
fn info_shows_transports_protocols_and_settings() {
    let outcome =
        halyard("info").env("HALYARD_BTL", "self,shm,verbs").env("HALYARD_VERBS_DEVICE", "absent").run();
    for text in [
        "shm: shared memory",
        "protocols   0 B to",
        "tcp: left out by HALYARD_BTL",
        "verbs: not available: ",
        "HALYARD_BTL=self,shm,verbs\n",
        "HALYARD_CC=cc (default)",
    ] {
        outcome.assert_succeeded().assert_says(text);
    }
    halyard("info").env("HALYARD_BLT", "shm").run().assert_failed().assert_says("HALYARD_BLT");
}

#[test]
fn the_doctor_passes_a_sound_host_and_gives_a_remedy_for_each_finding() {
    let sound = script("mpicc hello.c; halyard doctor ./a.out").run();
    sound.assert_succeeded().assert_says("it loads Halyard").assert_says("arrived intact");

    let denying = Job::new(Mpi::under_test().compile("probes/nocma.c"))
        .arg(Mpi::under_test().prefix().join("bin/halyard"));
    let sick = denying.args(["doctor", "./absent"]).env("HALYARD_TCP_INTERFACES", "absent0").run();
    sick.assert_failed().assert_says("(CMA): denied").assert_says("no such program").assert_says("absent0");
    let findings =
        sick.stdout.lines().filter(|line| line.starts_with("warning") || line.starts_with("PROBLEM"));
    assert_eq!(findings.count(), sick.stdout.matches("Remedy: ").count(), "{sick}");
}

#[test]
fn the_doctor_takes_the_copies_in_a_wheel_for_halyards_own() {
    let text = "cp -a \"$0\" env; PATH=$PWD/env/bin:$PATH; \
                cp --remove-destination env/bin/halyard env/bin/mpiexec; halyard doctor";
    script(text).run().assert_succeeded().assert_says("ok       installation: Halyard");
}

#[test]
fn the_doctor_fails_if_the_named_rdma_device_is_unusable() {
    let outcome = halyard("doctor").env("HALYARD_VERBS_DEVICE", "absent").run();
    outcome.assert_failed().assert_says("PROBLEM  RDMA ports");
}

#[test]
fn every_command_has_help() {
    let overview = halyard("--help").run();
    let listed = overview.stdout.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let subcommands: Vec<_> = listed.map(|name| halyard(name).arg("--help")).collect();
    assert!(subcommands.len() >= 6, "{overview}");
    let programs = ["mpiexec", "mpirun", "mpicc", "mpicxx", "mpifort"]
        .map(|name| Mpi::under_test().command(name).arg("--help"));
    for job in subcommands.into_iter().chain(programs) {
        job.run().assert_succeeded().assert_says("Usage: ");
    }
}

#[test]
fn the_man_page_is_installed_with_the_options_and_settings() {
    let outcome = script("cat \"$0/share/man/man1/mpirun.1\"").run();
    outcome.assert_says(".TH MPIEXEC 1").assert_says("\\-\\-swap\\-in").assert_says("HALYARD_BTL");
}

#[test]
fn bash_completes_commands_and_options() {
    let text = ". \"$0/share/bash-completion/completions/mpiexec\"; \
                try() { COMP_WORDS=(\"$@\") COMP_CWORD=$(($# - 1)); _halyard \"$1\"; echo \"${COMPREPLY[*]}\"; }; \
                try halyard doc; try halyard bench la; try mpiexec --swa; try halyard run -bind-to so; try halyard exec --no";
    assert_eq!(
        script(text).run().assert_succeeded().stdout,
        "doctor\nlatency\n--swap-in\nsocket\n--no-swap-in\n"
    );
}

#[test]
fn the_page_of_settings_is_current() {
    let page = std::fs::read_to_string(repository().join("docs/settings.md")).unwrap();
    let current = halyard("manual settings").run();
    assert!(page == current.stdout, "run `cargo run -p halyard manual settings > docs/settings.md`");
}
