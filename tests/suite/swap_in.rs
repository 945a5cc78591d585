//! Programs that are tied to another MPI get Halyard, and other programs come to no harm by that.

use halyard_harness::{Job, Mpi, Outcome, repository};

/// Each name under which programs load a library, and Halyard's file for it.
const SONAMES: [(&str, &str); 13] = [
    ("libmpi.so.12", "libmpi.so.12"),
    ("libmpich.so.12", "libmpi.so.12"),
    ("libmpifort.so.12", "libmpifort.so.12"),
    ("libmpichfort.so.12", "libmpifort.so.12"),
    ("libmpicxx.so.12", "libmpicxx.so.12"),
    ("libmpichcxx.so.12", "libmpicxx.so.12"),
    ("libmpi_abi.so.1", "libmpi_abi.so.1"),
    ("libmpi.so.40", "libmpi.so.40"),
    ("libmpi_mpifh.so.40", "libmpi_mpifh.so.40"),
    ("libmpi_usempi.so.40", "libmpi_mpifh.so.40"),
    ("libmpi_usempif08.so.40", "libmpi_mpifh.so.40"),
    ("libmpi_usempi_ignore_tkr.so.40", "libmpi_mpifh.so.40"),
    ("libmpi_cxx.so.40", "libmpi_cxx.so.40"),
];

/// Builds `./app` in the job's directory, tied by its rpath to a stand-in for another MPI, and runs `then`.
///
/// That has the prefix in `$0`, the probes' sources in `$src`, and in `$tied` the flags that tie a program.
pub fn with_program_tied_to(soname: &str, then: &str) -> Job {
    let script = format!(
        "set -e; PATH=$0/bin:$PATH; \
         tied=\"-Wl,--no-as-needed,--disable-new-dtags,-rpath,$PWD ./{soname}\"; \
         cc -shared -fPIC \"$src/other.c\" -Wl,-soname,{soname} -o {soname}; cc \"$src/app.c\" $tied -o app; \
         cc \"$src/opener.c\" -ldl -o opener; {then}"
    );
    let job = Job::new("sh").env_remove("LD_LIBRARY_PATH").args(["-c", &script]);
    job.arg(Mpi::standard_abi().prefix()).env("src", repository().join("mpi-tests/probes/swap_in"))
}

/// What the probes printed, a word for each line.
#[track_caller]
fn answers(outcome: &Outcome) -> String {
    let word =
        |line: &str| ["Other", "Halyard", "Profiler", "Absent"].into_iter().find(|it| line.starts_with(it));
    outcome.assert_succeeded().stdout.lines().filter_map(word).collect::<Vec<_>>().join(" ")
}

/// The MPI libraries that started under `LD_DEBUG=libs`: Halyard's by their names, and any other as `theirs`.
fn started(outcome: &Outcome) -> Vec<&str> {
    let ours = format!("{}/lib/", Mpi::standard_abi().prefix().display());
    let paths = outcome.stderr.lines().filter_map(|line| Some(line.split_once("calling init: ")?.1));
    paths
        .filter(|path| path.contains("/libmpi"))
        .map(|path| path.strip_prefix(&ours).unwrap_or("theirs"))
        .collect()
}

#[test]
fn a_program_that_names_any_library_gets_halyards_unless_it_asks_not_to() {
    for (soname, ours) in SONAMES {
        let then = format!(
            "mpiexec --no-swap-in ./app; mpiexec -x LD_DEBUG=libs ./app; mpiexec --swap-in ./app; \
             cc \"$src/app.c\" ./{soname} -o untied; mpiexec ./untied; mpiexec --no-swap-in ./untied"
        );
        let outcome = with_program_tied_to(soname, &then).run();
        assert_eq!(answers(&outcome), "Other Halyard Halyard Halyard Halyard", "{soname}: {outcome}");
        let started = started(&outcome);
        assert!(started.contains(&ours) && !started.contains(&"theirs"), "{soname}: {started:?}");
    }
}

#[test]
fn swapping_in_reaches_a_library_that_is_opened_later() {
    for (soname, _) in SONAMES {
        let then = "cc -shared -fPIC \"$src/app.c\" $tied -o work.so; mpiexec --no-swap-in ./opener ./work.so; \
                    mpiexec -x LD_DEBUG=libs ./opener ./work.so";
        let outcome = with_program_tied_to(soname, then).run();
        assert_eq!(answers(&outcome), "Other Halyard", "{soname}: {outcome}");
        assert!(!started(&outcome).contains(&"theirs"), "{soname}: {outcome}");
    }
}

#[test]
fn swapping_in_reaches_a_program_behind_a_script_a_loader_another_library_or_a_spawn() {
    let then = "mpiexec sh -c 'LD_LIBRARY_PATH=$PWD ./app'; \
                mpiexec $(ldd app | grep -o '/.*/ld-linux[^ ]*') --library-path . ./app; \
                cc -shared -fPIC \"$src/app.c\" $tied -o work.so; cc ./work.so -o outer; mpiexec ./outer; \
                mpiexec \"$1\" sh -c './app; exec \"$0\"' \"$1\"";
    for soname in ["libmpi.so.12", "libmpi.so.40"] {
        let outcome =
            with_program_tied_to(soname, then).arg(Mpi::standard_abi().compile("probes/spawner.c")).run();
        assert_eq!(answers(&outcome), ["Halyard"; 5].join(" "), "{soname}: {outcome}");
    }
}

#[test]
fn swapping_in_answers_a_full_path_under_any_packagers_name_and_loads_nothing_else() {
    for (name, expected) in [
        ("libmpi.so", &["libmpi.so.12"][..]),
        ("libmpi.so.12.6.2", &["libmpi.so.12"]),
        ("libmpi-1a2b3c4d.so.12.6.2", &["libmpi.so.12"]),
        ("libmpi-tools.so.12", &["theirs"]),
        ("libmpifort_abi.so.1", &["libmpi_abi.so.1", "libmpifort_abi.so.1"]),
        ("libmpi_abi.so.0", &["libmpi_abi.so.1"]),
        ("libmpi.so.40.30.4", &["libmpi.so.40"]),
        ("libmpi-1a2b3c4d.so.40.40.8", &["libmpi.so.40"]),
        ("libmpi_mpifh-gfortran.so.40", &["libmpi.so.40", "libmpi_mpifh.so.40"]),
    ] {
        let outcome =
            with_program_tied_to(name, &format!("mpiexec -x LD_DEBUG=libs ./opener \"$PWD/{name}\"")).run();
        assert_eq!(started(outcome.assert_succeeded()), expected, "{name}");
    }
}

#[test]
fn plain_libmpi_is_the_library_that_the_process_has_or_else_the_one_that_it_links_to() {
    for soname in ["libmpi.so.12", "libmpi.so.40", "libmpi_abi.so.1"] {
        for names in [&format!("./{soname} libmpi.so"), "./libmpi.so libmpi.so"] {
            let then = format!(
                "ln -s {soname} chosen; ln -s chosen libmpi.so; mpiexec -x LD_DEBUG=libs ./opener {names}"
            );
            let outcome = with_program_tied_to(soname, &then).run();
            assert_eq!(
                (&*answers(&outcome), started(&outcome)),
                ("Halyard Halyard", vec![soname]),
                "{names}"
            );
        }
    }
    let then = "cc \"$src/opener.c\" -ldl -Wl,--no-as-needed ./libmpi.so.40 -o untied; \
                mpiexec -x LD_DEBUG=libs ./untied libmpi.so";
    assert_eq!(
        started(with_program_tied_to("libmpi.so.40", then).run().assert_succeeded()),
        ["libmpi.so.40"]
    );
}

#[test]
fn plain_libmpi_is_otherwise_the_one_in_the_programs_prefix_and_a_second_abi_is_reported() {
    let then = "mkdir bin lib; mv opener bin; ln -s ../libmpi.so.40 lib/libmpi.so; \
                mpiexec -x LD_DEBUG=libs bin/opener libmpi.so libmpi.so.12";
    let outcome = with_program_tied_to("libmpi.so.40", then).run();
    assert_eq!(started(&outcome), ["libmpi.so.40", "libmpi.so.12"]);
    outcome.assert_says("has asked for both libmpi.so.40 and libmpi.so.12");
}

#[test]
fn a_preloaded_mpi_is_replaced_too() {
    let then = "mpicc \"$src/app.c\" -o ours; mpiexec -x LD_PRELOAD=\"$PWD/libmpi.so.12\" ./ours";
    assert_eq!(answers(&with_program_tied_to("libmpi.so.12", then).run()), "Halyard");
}

#[test]
#[ignore = "needs root"]
fn a_program_that_gains_privileges_is_refused() {
    for command in ["halyard doctor ./app", "mpiexec ./app"] {
        let outcome =
            with_program_tied_to("libmpi.so.40", &format!("chgrp 1 app; chmod g+s app; {command}")).run();
        outcome.assert_failed().assert_says("run a plain copy of it").assert_never_says("Other");
    }
}

#[test]
#[ignore = "needs Open MPI 5"]
fn a_real_openmpi5_that_escapes_the_audit_library_stops() {
    let then = "cc -I \"$1/include\" -I \"$src/../../c\" \"$src/../everyone.c\" \"$1/lib/libmpi.so.40\" \
                -Wl,--disable-new-dtags,-rpath,\"$1/lib\" -o real; mpiexec -n 2 env -u LD_AUDIT ./real";
    let outcome = with_program_tied_to("libother.so", then).arg(crate::open_mpi::open_mpi(5)).run();
    outcome.assert_failed().assert_says("Halyard-was-not-swapped-in").assert_never_says("1 ranks");
}

#[test]
fn a_library_of_an_abi_that_halyard_lacks_stops_the_job_however_it_is_reached() {
    for soname in ["libmpi.so.20", "libmpi.so.80", "libmpi.so.120", "libmpi_mpifh.so.20"] {
        for command in [
            "mpiexec -n 2 ./app",
            "halyard exec ./app",
            "mpiexec -n 2 sh -c ./app",
            "mpiexec -n 2 ./opener ./libmpi*",
            "ln -s libmpi* libmpi.so; mpiexec -n 2 ./opener ./libmpi.so",
        ] {
            let outcome = with_program_tied_to(soname, command).run();
            outcome.assert_failed().assert_says(&format!("{soname}, an MPI library whose ABI Halyard lacks"));
            outcome.assert_says("rebuild the program").assert_never_says("Other");
        }
    }
}

#[test]
fn a_program_may_try_the_name_of_a_library_that_is_not_there() {
    let outcome = with_program_tied_to("libmpi.so.40", "mpiexec ./opener libmpi.so.80 libmpi.so.40").run();
    assert_eq!(answers(&outcome), "Absent Halyard");
}

#[test]
fn a_profiler_that_is_linked_in_survives_swapping_in_whatever_its_thread_local_storage() {
    for (soname, size) in [("libmpi.so.12", 8), ("libmpi.so.12", 6000), ("libmpi.so.40", 3000000)] {
        let then = format!(
            "cc -shared -fPIC -DSIZE={size} \"$src/profiler.c\" -o profiler.so; cp profiler.so second.so; \
             cc \"$src/app.c\" -Wl,--no-as-needed,--allow-shlib-undefined ./profiler.so ./second.so $tied -o app; \
             mpiexec ./app; mpiexec -x GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0x100 sh -c ./app; \
             mpiexec $(ldd app | grep -o '/.*/ld-linux[^ ]*') --library-path . ./app; mpiexec halyard exec ./app"
        );
        let outcome = with_program_tied_to(soname, &then).run();
        assert_eq!(answers(&outcome), ["Profiler Halyard"; 4].join(" "), "{size}: {outcome}");
    }
}

#[test]
fn a_process_that_needs_more_storage_keeps_its_arguments_and_passes_no_more_on_to_its_children() {
    let then = "cc -shared -fPIC -DSIZE=60000 \"$src/profiler.c\" -Wl,--no-as-needed \"$0/lib/libmpi.so.12\" -o big.so; \
                cc \"$src/small_stack.c\" -pthread -o small; mpiexec ./small; \
                mpiexec -x GLIBC_TUNABLES=glibc.malloc.check=0 env LD_PRELOAD=./big.so sh -c \
                'unset LD_PRELOAD; ./small && echo \"$0|$1|$2|$GLIBC_TUNABLES\"' 'a b' '' c";
    let outcome = with_program_tied_to("libmpi.so.12", then).run();
    assert_eq!(
        outcome.assert_succeeded().stdout,
        "a b||c|glibc.rtld.optional_static_tls=1536:glibc.malloc.check=0\n"
    );
}

#[test]
fn a_sanitized_program_is_swapped_in_even_behind_a_script() {
    for sanitizer in ["leak", "thread", "address"] {
        // Older sanitizers cannot cope with the address layouts of newer kernels.
        let then = format!(
            "cc -fsanitize={sanitizer} \"$src/app.c\" $tied -o app; \
             setarch -R mpiexec ./app; setarch -R mpiexec sh -c ./app"
        );
        let outcome = with_program_tied_to("libmpi.so.12", &then).run();
        assert_eq!((&*answers(&outcome), &*outcome.stderr), ("Halyard Halyard", ""), "{sanitizer}");
    }
}

#[test]
fn a_program_that_gets_halyard_anyway_is_audited_only_on_request() {
    let program = "#include <stdlib.h>\nint main(void) { return system(\"./app\") != 0; }";
    let then = "mpicc -Wl,--no-as-needed parent.c -o parent; mpiexec ./parent; mpiexec --swap-in ./parent; \
                mpiexec mpiexec --no-swap-in ./app";
    let outcome = with_program_tied_to("libmpi.so.12", then).file("parent.c", program).run();
    assert_eq!(answers(&outcome), "Other Halyard Other");
}

#[test]
fn under_valgrind_it_is_the_program_that_decides_whether_to_audit() {
    let stand_in = "#!/bin/sh\nshift; echo \"${LD_AUDIT:+audited }$VALGRIND_OPTS\"; exec \"$@\"";
    let then = "chmod +x valgrind; mpicc \"$src/app.c\" -o untied; \
                mpiexec ./valgrind -q ./untied; mpiexec ./valgrind -q ./app";
    let outcome = with_program_tied_to("libmpi.so.12", then).file("valgrind", stand_in).run();
    assert_eq!(answers(&outcome), "Halyard Halyard");
    assert!(outcome.stdout.starts_with('\n') && outcome.says("audited --run-libc-freeres=no"), "{outcome}");
}

#[test]
fn a_rank_that_cannot_see_the_installation_still_runs() {
    let then = "mpiexec unshare -Urm sh -c 'mount -t tmpfs none \"$0\" && /bin/echo ok' \"$0\"";
    with_program_tied_to("libmpi.so.12", then).run().assert_ok();
}

#[test]
fn swapping_in_works_from_a_path_with_spaces_and_is_never_silently_lost_to_one_that_the_loader_would_skip() {
    let from = |place: &str, arguments: &str| {
        let then = format!(
            "mkdir '{place}'; cp -a \"$0/bin\" \"$0/lib\" '{place}'; cc \"$src/app.c\" \"$0/lib/libmpi.so.12\" -o untied; \
             './{place}/bin/mpiexec' {arguments}"
        );
        with_program_tied_to("libmpi.so.12", &then).run()
    };
    assert_eq!(answers(&from("new place", "./app")), "Halyard");
    let long = "long".repeat(60);
    for place in ["a:b", &long] {
        for arguments in ["./app", "--swap-in echo ok"] {
            from(place, arguments)
                .assert_failed()
                .assert_says("move the installation")
                .assert_never_says("Other");
        }
        from(place, "echo ok").assert_ok().assert_says("a program may load another MPI");
    }
    let untied = from(&long, "./untied");
    assert_eq!((&*answers(&untied), &*untied.stderr), ("Halyard", ""));
}

#[test]
fn the_audit_library_needs_no_other() {
    let library = Mpi::standard_abi().prefix().join("lib/halyard/libhalyard_audit.so");
    let outcome = Job::new("readelf").arg("--dynamic").arg(library).run();
    outcome.assert_succeeded().assert_says("(INIT_ARRAY)").assert_never_says("(NEEDED)");
}

#[test]
fn halyard_exec_swaps_in_under_another_launcher() {
    let then = "halyard exec ./app; halyard exec sh -c ./app --help; halyard exec --no-swap-in -- ./app; \
                mpiexec --no-swap-in -n 2 halyard exec sh -c './app && \"$0\"' \"$1\"";
    let outcome = with_program_tied_to("libmpi.so.40", then)
        .arg(Mpi::standard_abi().compile("probes/everyone.c"))
        .run();
    assert_eq!(answers(outcome.assert_says("2 ranks on 1 hosts")), "Halyard Halyard Other Halyard Halyard");
}

#[test]
fn halyard_exec_becomes_the_program_or_says_why_not() {
    let then = "sh -c 'exec halyard exec sh -c \"test \\$\\$ = $$\"'; \
                for how in --default-signal '--ignore-signal=PIPE,CHLD --block-signal=USR2'; do \
                    show='env --list-signal-handling true'; \
                    test \"$(env $how $show 2>&1)\" = \"$(env $how halyard exec $show 2>&1)\"; \
                done; touch text; \
                for words in 'sh -c false' ./absent ./text '' '--nonsense ./app'; do halyard exec $words || echo $?; done";
    let outcome = with_program_tied_to("libmpi.so.12", then).run();
    assert_eq!(outcome.assert_succeeded().stdout, "1\n127\n126\n2\n2\n");
    outcome
        .assert_says("no such program")
        .assert_says("no program is named")
        .assert_says("unknown option --nonsense");
}
