//! How MPI programs start and end: under `mpiexec`, alone, and under launchers that cannot serve them.

use std::path::PathBuf;
use std::time::Duration;

use halyard_harness::{Job, Mpi};

use crate::mpiexec::with_remote_shell;

fn everyone() -> PathBuf {
    Mpi::under_test().compile("probes/everyone.c")
}

fn alone() -> Job {
    Job::new(everyone()).env_remove("LD_LIBRARY_PATH")
}

/// Builds `./app` in the job's directory, tied by its rpath to a stand-in for another MPI, and runs `then`.
fn with_program_tied_to(soname: &str, then: &str) -> Job {
    let library = "#include <string.h>\nint MPI_Get_library_version(char *text, int *n) { strcpy(text, \"Other\"); return 0; }";
    let program = "#include <stdio.h>\nint MPI_Get_library_version(char *, int *);\n\
                   int main(void) { static char text[8192]; int n; MPI_Get_library_version(text, &n); puts(text); return 0; }";
    let script = format!(
        "cc -shared -fPIC other.c -Wl,-soname,{soname} -o {soname} && \
         cc app.c ./{soname} -Wl,--disable-new-dtags,-rpath,\"$PWD\" -o app && PATH=$0/bin:$PATH && {then}"
    );
    let job = Job::new("sh").env_remove("LD_LIBRARY_PATH").args(["-c", &script]);
    job.arg(Mpi::under_test().prefix()).file("other.c", library).file("app.c", program)
}

#[test]
fn sixty_four_ranks_run_on_however_few_cores() {
    let outcome = Mpi::under_test().mpiexec(64).arg(everyone()).run();
    outcome.assert_ok().assert_says("64 ranks on 1 hosts with Halyard").assert_left_nothing();
}

#[test]
fn a_program_started_alone_is_a_job_of_one() {
    alone().run().assert_ok().assert_says("1 ranks on 1 hosts").assert_left_nothing();
}

#[test]
fn ranks_started_through_a_remote_shell_form_one_job() {
    let mpiexec = with_remote_shell(Mpi::under_test().mpiexec(5)).env("HALYARD_TCP_INTERFACES", "lo");
    let outcome = mpiexec.args(["-host", "a:2,b,localhost"]).arg(everyone()).run();
    outcome.assert_ok().assert_says("5 ranks").assert_left_nothing();
}

#[test]
fn a_script_can_run_one_program_after_another() {
    let outcome = Mpi::under_test().mpiexec(3).args(["sh", "-c", "\"$0\" && \"$0\""]).arg(everyone()).run();
    assert_eq!(outcome.assert_ok().stdout.matches("3 ranks on 1 hosts").count(), 2, "{outcome}");
}

#[test]
fn a_rank_that_is_killed_in_a_job_is_named_and_nothing_is_left() {
    let mpi = Mpi::under_test();
    let outcome = mpi.mpiexec(3).arg(mpi.compile("probes/killed.c")).run();
    outcome.assert_failed().assert_says("rank 1 was killed by SIGKILL").assert_left_nothing();
}

#[test]
fn nothing_is_left_of_a_job_whose_mpiexec_is_killed() {
    let mut running = Mpi::under_test().mpiexec(4).arg(everyone()).arg("100").spawn();
    running.wait_for("4 ranks");
    assert!(running.signal(running.id(), libc::SIGKILL));
    running.finish().assert_failed().assert_left_nothing();
}

#[test]
fn under_a_launcher_that_cannot_serve_it_a_program_says_so() {
    let under_srun = alone().env("SLURM_STEP_NUM_TASKS", "4").run();
    under_srun.assert_failed().assert_says("srun --mpi=pmi2").assert_never_says("1 ranks");
    alone().env("PMI_FD", "99").run().assert_failed().assert_says("PMI_FD=99 is not an open socket");
}

#[test]
fn a_wrong_setting_is_named_once_with_or_without_mpiexec() {
    for (name, value, message, stops) in [
        ("HALYARD_BLT", "shm", "HALYARD_BLT is not a setting; did you mean HALYARD_BTL?", true),
        ("HALYARD_BTL", "smh", "HALYARD_BTL=smh is not valid", true),
        ("HALYARD_NOTHING_LIKE_IT", "1", "HALYARD_NOTHING_LIKE_IT is not a setting", false),
    ] {
        for job in [alone(), Mpi::under_test().mpiexec(3).arg(everyone())] {
            let outcome = job.env(name, value).run();
            assert_eq!(
                (outcome.stderr.matches(message).count(), outcome.succeeded()),
                (1, !stops),
                "{outcome}"
            );
        }
    }
}

#[test]
fn swapping_in_beats_an_rpath_and_the_doctor_says_when_it_is_needed() {
    for soname in ["libmpi.so.12", "libmpich.so.12"] {
        let outcome = with_program_tied_to(soname, "mpiexec ./app && mpiexec --swap-in ./app").run();
        assert!(outcome.assert_succeeded().stdout.starts_with("Other\nHalyard"), "{outcome}");
    }
    let outcome = with_program_tied_to("libmpi.so.12", "halyard doctor ./app").run();
    outcome.assert_succeeded().assert_says("because of its rpath").assert_says("mpiexec --swap-in");
}

/// The libraries of MPICH's ABI, under MPICH's and Debian's names.
const SONAMES: [&str; 6] = [
    "libmpi.so.12",
    "libmpich.so.12",
    "libmpifort.so.12",
    "libmpichfort.so.12",
    "libmpicxx.so.12",
    "libmpichcxx.so.12",
];

#[test]
fn a_program_that_names_any_library_gets_none_of_another_mpi() {
    for soname in SONAMES {
        let then = "mpiexec ./app && LD_DEBUG=libs mpiexec --swap-in ./app 2>loaded && \
                    ! grep \"calling init: $PWD/lib\" loaded && halyard doctor ./app | grep -q 'its rpath' && \
                    cc app.c ./lib*.so.12 -o untied && mpiexec ./untied";
        let outcome = with_program_tied_to(soname, then).run();
        let lines = outcome.assert_succeeded().stdout.lines();
        let names =
            lines.filter_map(|line| ["Other", "Halyard"].into_iter().find(|name| line.starts_with(name)));
        assert_eq!(names.collect::<Vec<_>>(), ["Other", "Halyard", "Halyard"], "{soname}: {outcome}");
    }
}

#[test]
fn swapping_in_reaches_a_library_that_is_opened_later() {
    let opener = "#include <dlfcn.h>\nint main(void) { \
                  return ((int (*)(void))dlsym(dlopen(\"./libwork.so\", RTLD_NOW), \"work\"))(); }";
    for soname in SONAMES {
        let then = "cc -shared -fPIC -Dmain=work app.c ./lib*.so.12 -Wl,--disable-new-dtags,-rpath,\"$PWD\" \
                    -o libwork.so && cc opener.c -ldl -o opener && mpiexec ./opener && \
                    LD_DEBUG=libs mpiexec --swap-in ./opener 2>loaded && ! grep \"calling init: $PWD/libmpi\" loaded";
        let outcome = with_program_tied_to(soname, then).file("opener.c", opener).run();
        assert!(outcome.assert_succeeded().stdout.starts_with("Other\nHalyard"), "{soname}: {outcome}");
    }
}

#[test]
fn swapping_in_answers_a_full_path_and_either_abi_and_loads_nothing_else() {
    let opener = "#include <dlfcn.h>\n#include <stdio.h>\n\
                  int main(int n, char **words) { static char text[8192]; \
                  ((int (*)(char *, int *))dlsym(dlopen(words[1], RTLD_NOW), \"MPI_Get_library_version\"))(text, &n); \
                  puts(text); return dlsym(dlopen(0, RTLD_NOW), \"mpi_init\") != 0; }";
    for (name, ours) in [
        ("libmpi.so", "libmpi.so.12"),
        ("libmpi.so.12.6.2", "libmpi.so.12"),
        ("libmpi-1a2b3c4d.so.12.6.2", "libmpi.so.12"),
        ("libmpi-tools.so.12", ""),
        ("libmpifort_abi.so.1", "libmpifort_abi.so.1"),
        ("libmpi_abi.so.0", "libmpi_abi.so.1"),
        ("libmpi.so.120", ""),
        ("libmpi.so.40", ""),
    ] {
        let then = format!(
            "cc opener.c -ldl -o opener && LD_DEBUG=libs \"$1/bin/mpiexec\" --swap-in ./opener \"$PWD/{name}\""
        );
        let prefix = Mpi::standard_abi().prefix();
        let outcome = with_program_tied_to(name, &then).arg(prefix).file("opener.c", opener).run();
        let (library, file) = match ours {
            "" => ("Other", format!("work/{name}")),
            _ => ("Halyard", format!("{}/lib/{ours}", prefix.display())),
        };
        assert!(outcome.assert_succeeded().stdout.starts_with(library), "{name}: {outcome}");
        outcome.assert_says(&format!("{file}\n")).assert_never_says("libmpicxx");
    }
}

#[test]
fn a_profiler_that_is_linked_in_survives_swapping_in_and_so_does_its_thread_local_storage() {
    let profiler = "#include <stdio.h>\n\
                    static __thread volatile char room[SIZE] __attribute__((tls_model(\"initial-exec\")));\n\
                    int PMPI_Get_library_version(char *, int *);\n\
                    int MPI_Get_library_version(char *text, int *n) { \
                    room[0] = puts(\"Profiler\"); return PMPI_Get_library_version(text, n); }";
    for (size, option) in [(6000, ""), (60000, "-x GLIBC_TUNABLES=glibc.rtld.optional_static_tls=70000")] {
        let then = format!(
            "cc -shared -fPIC -DSIZE={size} profiler.c -o profiler.so && \
             cc app.c -Wl,--no-as-needed,--allow-shlib-undefined,--disable-new-dtags,-rpath,\"$PWD\" \
             ./profiler.so ./libmpi.so.12 -o app && mpiexec --swap-in {option} ./app"
        );
        let outcome = with_program_tied_to("libmpi.so.12", &then).file("profiler.c", profiler).run();
        assert!(outcome.assert_succeeded().stdout.starts_with("Profiler\nHalyard"), "{outcome}");
    }
}

#[test]
fn a_program_with_leak_sanitizer_can_be_swapped_in() {
    let then = "cc -fsanitize=leak app.c ./libmpi.so.12 -Wl,--disable-new-dtags,-rpath,\"$PWD\" -o app && \
                LSAN_OPTIONS=detect_leaks=0 mpiexec --swap-in ./app";
    with_program_tied_to("libmpi.so.12", then).run().assert_succeeded().assert_says("Halyard");
}

#[test]
fn swapping_in_works_from_a_path_with_spaces_and_refuses_one_that_the_loader_would_skip() {
    let from = |place: &str| {
        let then = format!("cp -a \"$0\" '{place}' && './{place}/bin/mpiexec' --swap-in ./app");
        with_program_tied_to("libmpi.so.12", &then).run()
    };
    from("new place").assert_succeeded().assert_says("Halyard");
    for place in ["a:b", &"long".repeat(60)] {
        from(place).assert_failed().assert_says("move the installation").assert_never_says("Other");
    }
}

#[test]
fn the_audit_library_needs_no_other() {
    let library = Mpi::under_test().prefix().join("lib/halyard/libhalyard_audit.so");
    let outcome = Job::new("readelf").arg("--dynamic").arg(library).run();
    outcome.assert_succeeded().assert_says("(INIT_ARRAY)").assert_never_says("(NEEDED)");
}

#[test]
fn a_program_that_names_only_a_fortran_library_of_open_mpi_is_refused() {
    for soname in ["libmpi_mpifh.so.40", "libmpi_usempif08.so.40", "libmpi_usempi_ignore_tkr.so.40"] {
        let outcome = with_program_tied_to(soname, "mpiexec --swap-in ./app").run();
        outcome.assert_failed().assert_says(&format!("built for Open MPI's own ABI ({soname})"));
    }
}

#[test]
fn a_program_built_for_open_mpi_is_told_so() {
    for command in ["mpiexec --swap-in ./app", "mpiexec ./app", "halyard doctor ./app"] {
        let outcome = with_program_tied_to("libmpi.so.40", command).run();
        outcome.assert_failed().assert_says("built for Open MPI's own ABI").assert_never_says("Other");
    }
}

#[test]
fn the_doctor_finds_open_mpi_behind_another_library() {
    let then = "cc -shared -fPIC -Dmain=work app.c ./libmpi.so.40 -Wl,-rpath,\"$PWD\" -o libwork.so && \
                cc outer.c ./libwork.so -o outer && halyard doctor ./outer";
    let outer = "int work(void);\nint main(void) { return work(); }";
    let outcome = with_program_tied_to("libmpi.so.40", then).file("outer.c", outer).run();
    outcome.assert_failed().assert_says("built for Open MPI's own ABI").assert_never_says("--swap-in");
}

#[test]
fn an_abort_ends_the_job_and_flushes_its_files_whatever_locks_other_threads_hold() {
    let mpi = Mpi::under_test();
    let program = mpi.compile("probes/abort.c");
    let jobs =
        [("abort", 7), ("error", 1), ("signal", 7), ("early", 7)].into_iter().flat_map(|(how, status)| {
            let ranks = if how == "early" { 1 } else { 2 };
            [Job::new(&program).env_remove("LD_LIBRARY_PATH"), mpi.mpiexec(ranks).arg(&program)]
                .map(|job| (job.arg(how).limit(Duration::from_secs(30)).spawn(), status))
        });
    for (mut running, status) in jobs.collect::<Vec<_>>() {
        running.wait_for("MPI_");
        assert_eq!(std::fs::read(running.directory().join("results")).unwrap(), b"saved");
        let outcome = running.finish();
        outcome.assert_says("last words").assert_left_nothing();
        assert_eq!(outcome.status.and_then(|status| status.code()), Some(status), "{outcome}");
    }
}
