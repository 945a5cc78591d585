//! The Fortran wrapper, the modules that it compiles, and the other ways to find them.

use halyard_harness::{Job, Mpi, Outcome};

const F08: &str = "program hello
  use mpi_f08
  integer :: ranks
  type(MPI_Comm) :: copy
  call MPI_Init()
  call MPI_Comm_dup(MPI_COMM_WORLD, copy)
  ranks = 1
  call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM, copy)
  if (ranks == 2 .and. copy /= MPI_COMM_NULL) print '(a)', 'ok'
  call MPI_Finalize()
end
";

/// It passes two types and two ranks to one procedure.
const LEGACY: &str = "      PROGRAM LEGACY
      INCLUDE 'mpif.h'
      DOUBLE PRECISION X(2)
      CALL MPI_INIT(IERR)
      CALL MPI_COMM_RANK(MPI_COMM_WORLD, N, IERR)
      X(2) = N
      CALL MPI_BCAST(N, 1, MPI_INTEGER, 1, MPI_COMM_WORLD, IERR)
      CALL MPI_BCAST(X, 2, MPI_REAL8, 1, MPI_COMM_WORLD, IERR)
      IF (N .EQ. 1 .AND. X(2) .EQ. 1) PRINT '(A)', 'ok'
      CALL MPI_FINALIZE(IERR)
      END
";

/// Stands for gfortran, with `$VERSION` added to its version. Before it compiles the modules, it adds a
/// line to `$LOG` and runs `$BEFORE`.
const COMPILER: &str = "#!/bin/sh
case $* in
    --version) gfortran --version; echo \"$VERSION\"; exit ;;
    *mpi_modules.f90*) echo >>\"$LOG\"; eval \"$BEFORE\" ;;
esac
exec gfortran \"$@\"
";

/// A script with Halyard first on its `PATH` and its prefix in `$0`, and a cache of its own.
fn script_for(mpi: &Mpi, text: &str) -> Job {
    let text = format!("PATH=$0/bin:$PATH; export XDG_CACHE_HOME=$PWD/cache; {text}");
    let job = Job::new("bash").args(["-ec", &text]).arg(mpi.prefix()).env_remove("LD_LIBRARY_PATH");
    job.env_remove("MPICH_FC").file("hello.f90", F08).file("legacy.f", LEGACY)
}

fn script(text: &str) -> Job {
    script_for(Mpi::under_test(), text)
}

/// Runs a script with a copy of Halyard in `./copy`, whose modules are quick to compile and not yet
/// compiled. `small.f90` uses them, `HALYARD_FC` is [`COMPILER`], and `count` prints how often that began on them.
fn with_small_modules(text: &str) -> Outcome {
    let text = format!(
        "cp -a \"$0\" copy; rm -rf copy/lib/halyard/modules; cp modules.f90 copy/include/mpi_modules.f90; \
         chmod +x fc; export PATH=$PWD/copy/bin:$PATH HALYARD_FC=$PWD/fc LOG=$PWD/log; : >log; \
         count() {{ echo \"compiled $(wc -l <\"$LOG\") times\"; }}; {text}"
    );
    let modules = "module mpi\ncontains\nsubroutine say(n)\nif (n == 1) print '(a)', 'ok'\nend subroutine\nend module\n";
    let job = script(&text).file("fc", COMPILER).file("modules.f90", modules);
    job.file("small.f90", "use mpi\ncall say(1)\nend\n").run()
}

#[test]
fn what_mpifort_shows_is_a_command_that_builds() {
    script("eval \"$(mpifort -show hello.f90 -o hello)\"; mpiexec -n 2 ./hello").run().assert_ok();
}

#[test]
fn mpifort_compiles_and_links_in_separate_steps_without_a_warning_or_a_stray_file() {
    let text = "mkdir empty; cd empty; mpifort -Wall -Wextra -std=f2018 -c ../hello.f90; mpif90 hello.o; \
                mpiexec -n 2 ./a.out; echo files: $(ls -A)";
    let outcome = script(text).run();
    assert_eq!(outcome.assert_ok().assert_says("files: a.out hello.o\n").stderr, "");
}

#[test]
fn mpifort_builds_for_the_standard_abi() {
    for source in ["hello.f90", "legacy.f"] {
        let text = format!("mpifort -mpi-abi {source}; mpiexec --swap-in -n 2 ./a.out; ldd a.out");
        let outcome = script_for(Mpi::standard_abi(), &text).run();
        outcome.assert_ok().assert_says("libmpifort_abi.so.1").assert_never_says("libmpi.so.12");
    }
}

#[test]
fn buffers_of_several_types_compile_with_mpif_h_unless_the_user_forbids_it() {
    for wrapper in ["mpifort", "mpif90", "mpif77"] {
        script(&format!("{wrapper} legacy.f; mpiexec -n 2 ./a.out")).run().assert_ok();
    }
    let strict = script("mpifort -fc='gfortran -fno-allow-argument-mismatch' legacy.f").run();
    strict.assert_failed().assert_says("mismatch between actual argument");
}

#[test]
fn no_flag_for_fortran_reaches_a_c_compiler() {
    let text = "echo 'int unused;' >other.c; mpifort -Werror hello.f90 other.c; \
                cc -Werror -c other.c $(mpifort -showme:compile) $(mpifort -compile-info | cut -d' ' -f2-) \
                    $(PKG_CONFIG_PATH=$0/lib/pkgconfig pkg-config --cflags mpi-fort); mpiexec -n 2 ./a.out";
    script(text).run().assert_ok();
}

#[test]
fn the_default_compiler_finds_the_modules_beside_the_headers() {
    let text = "gfortran -I\"$0/include\" hello.f90 -L\"$0/lib\" -lmpifort -lmpi; mpiexec -n 2 ./a.out";
    script(text).run().assert_ok();
}

#[test]
fn a_programs_own_module_of_the_same_name_comes_first() {
    let text = "mkdir own; mpifort -c own.f90 -Jown; mpifort -Iown user.f90; ./a.out";
    let job = script(text).file("own.f90", "module mpi\ncharacter(2), parameter :: word = 'ok'\nend\n");
    job.file("user.f90", "use mpi\nprint '(a)', word\nend\n").run().assert_ok();
}

#[test]
fn modules_that_were_deleted_are_compiled_again_for_all_users() {
    let text = "mpifort small.f90; find copy -name '*.mod' -delete; umask 077; mpifort -fc='./fc -I test' small.f90; \
                ./a.out; count; stat -c %a copy/lib/halyard/modules/*/{.,mpi.mod}";
    with_small_modules(text).assert_says("ok\ncompiled 2 times\n755\n644\n");
}

#[test]
fn an_argument_of_the_wrong_type_is_an_error_with_either_module() {
    for module in ["mpi", "mpi_f08"] {
        let compile = |kind: &str| {
            let source =
                format!("use {module}\n{kind} :: n\ncall MPI_Comm_size(MPI_COMM_WORLD, n, ierror)\nend\n");
            script("mpifort -c size.f90").file("size.f90", source).run()
        };
        compile("integer").assert_succeeded();
        compile("real").assert_failed().assert_says("Error: ");
    }
}

#[test]
fn pkg_config_gives_flags_that_build_fortran_in_a_moved_tree() {
    let text = "cp -a \"$0\" moved; export PKG_CONFIG_PATH=$PWD/moved/lib/pkgconfig; \
                for source in hello.f90 legacy.f; do \
                    gfortran -std=legacy $source $(pkg-config --cflags --libs mpi-fort); mpiexec -n 2 ./a.out; \
                done; pkg-config --cflags --libs mpi-fort";
    let outcome = script(text).run();
    assert!(outcome.assert_succeeded().stdout.starts_with("ok\nok\nok\nok\n"), "{outcome}");
    outcome.assert_never_says(&Mpi::under_test().prefix().to_string_lossy());
}

#[test]
fn installing_needs_no_fortran_compiler_and_the_modules_can_follow() {
    let text = "HALYARD_FC=absent halyard install --prefix new; export PKG_CONFIG_PATH=$PWD/new/lib/pkgconfig; \
                gfortran legacy.f -fallow-argument-mismatch $(pkg-config --cflags --libs mpi-fort); \
                if gfortran -c hello.f90 $(pkg-config --cflags mpi-fort); then exit 1; fi; new/bin/halyard modules; \
                gfortran hello.f90 $(pkg-config --cflags --libs mpi-fort); new/bin/mpiexec -n 2 ./a.out";
    script(text).run().assert_ok().assert_says("there is no program absent").assert_says("`halyard modules`");
}

#[test]
fn jobs_that_start_together_compile_the_modules_once() {
    let text = "for n in 1 2 3 4 5 6; do BEFORE='sleep 1' mpifort small.f90 -o $n & done; wait; \
                for n in 1 2 3 4 5 6; do ./$n; done; count";
    with_small_modules(text).assert_ok().assert_says("compiled 1 times");
}

#[test]
fn hosts_that_share_no_lock_each_get_whole_modules() {
    // A directory cannot be opened as the lock. Each job waits until both have begun.
    let text = "mkdir -p copy/lib/halyard/modules/.lock; \
                export BEFORE='until [ $(wc -l <\"$LOG\") = 2 ]; do sleep 0.1; done'; \
                mpifort small.f90 -o 1 & mpifort small.f90 -o 2; wait; ./1; ./2; \
                echo $(ls -A copy/lib/halyard/modules | wc -l) entries";
    with_small_modules(text).assert_ok().assert_says("2 entries").assert_never_says("warning");
}

#[test]
fn another_version_or_source_is_compiled_again_and_a_moved_tree_is_not() {
    let text = "mpifort small.f90; VERSION=2 mpifort small.f90; mpifort small.f90; count; \
                echo '! new' >>copy/include/mpi_modules.f90; mpifort small.f90; count; \
                mv copy 'new, place'; new,\\ place/bin/mpifort small.f90; count; ./a.out";
    with_small_modules(text).assert_says("compiled 2 times\ncompiled 3 times\ncompiled 3 times\nok\n");
}

#[test]
fn what_a_killed_wrapper_left_is_not_used_and_is_removed_once_it_is_old() {
    let text = "BEFORE='echo half >mpi.mod; kill -9 $PPID; exit' mpifort small.f90 || true; \
                left() { echo $(ls -A copy/lib/halyard/modules | grep -c unfinished) left; }; \
                mpifort small.f90; ./a.out; left; touch -d '2 days ago' copy/lib/halyard/modules/.unfinished*; \
                VERSION=2 mpifort small.f90; left";
    with_small_modules(text).assert_says("ok\n1 left\n0 left\n");
}

#[test]
fn the_modules_go_to_the_cache_if_the_prefix_cannot_take_them() {
    // A file is in the way, since permissions do not stop root.
    let text = "touch copy/lib/halyard/modules; mpifort small.f90; mpifort small.f90; ./a.out; count; \
                ls cache/halyard/modules/*/mpi.mod; XDG_CACHE_HOME=$PWD/log mpifort -c legacy.f";
    with_small_modules(text).assert_ok().assert_says("compiled 1 times").assert_says("set XDG_CACHE_HOME");
}

#[test]
fn a_launcher_runs_for_the_modules_too_and_the_users_flags_do_not_reach_them() {
    let text = "mkdir mine; mpifort -fc='env -u UNUSED VERSION=2 ./fc -J mine -std=f95' small.f90; ./a.out; \
                VERSION=2 mpifort small.f90; count; rmdir mine";
    with_small_modules(text).assert_ok().assert_says("compiled 1 times");
}

#[test]
fn a_compiler_that_fails_on_the_modules_still_builds_with_mpif_h() {
    let text = "export BEFORE='echo unrecognized syntax; exit 1'; mpifort legacy.f; mpiexec -n 2 ./a.out";
    let outcome = with_small_modules(text);
    outcome.assert_ok().assert_says("`use mpi_f08` do not").assert_says("unrecognized syntax");

    // CMake rejects a wrapper that answers a query with that word.
    let query = with_small_modules("BEFORE='echo unrecognized; exit 1' mpifort -showme:link");
    query.assert_succeeded().assert_says("-lmpifort -lmpi\n").assert_never_says("unrecognized");
    let doctor = with_small_modules("BEFORE='exit 1' halyard doctor");
    doctor.assert_succeeded().assert_says("warning  Fortran: ");
}

#[test]
fn an_option_comes_before_halyard_fc_and_that_before_the_compiler_that_cmake_names() {
    let text = "first() { \"$@\" -show | cut -d' ' -f1-2; }; touch 'my fc'; export MPICH_FC='./my fc'; first mpifort; \
                export HALYARD_FC='one 1'; first mpifort; first mpifort -fc='two 2'; first mpif90 -f90='three 3'; \
                first mpif77 -f77='four 4'";
    assert_eq!(script(text).run().assert_succeeded().stdout, "\"./my fc\"\none 1\ntwo 2\nthree 3\nfour 4\n");
}

#[test]
fn a_compiler_that_is_missing_or_is_the_wrapper_is_named() {
    let absent = script("mpifort -fc=absent hello.f90").run();
    absent.assert_failed().assert_says("cannot run absent").assert_says("-fc=COMMAND");
    script("HALYARD_FC=mpif90 mpifort hello.f90").run().assert_failed().assert_says("is a wrapper");
    script("MPICH_FC=$0/bin/mpifort mpifort -show").run().assert_succeeded().assert_says("gfortran -I");
}

#[test]
fn the_doctor_names_the_fortran_compiler_and_library() {
    let outcome = script("mpifort hello.f90; halyard doctor ./a.out").run();
    outcome
        .assert_succeeded()
        .assert_says("ok       Fortran: GNU Fortran")
        .assert_says("lib/libmpifort.so.12");
}
