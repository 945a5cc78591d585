//! The programs of `mpi-tests/fortran`, and the tests of Fortran that need more than one program.

use std::fs;
use std::path::Path;

use halyard_harness::{Job, Mpi, repository, target_directory};

use crate::headers::mpich;

include!(concat!(env!("OUT_DIR"), "/fortran_tests.rs"));

#[test]
fn libraries_that_are_opened_locally_each_have_working_sentinels() {
    let host = target_directory().join("mpi-tests/fortran-host");
    let mpis = [Mpi::under_test(), Mpi::standard_abi()];
    let source = repository().join("mpi-tests/probes/fortran_plugins/host.c");
    Job::new("cc").arg(source).args(["-ldl", "-o"]).arg(&host).run().assert_succeeded();
    for mpi in mpis {
        let mut plugins = ["-DMPIF_H", "-DUSE_MPI", "-DUSE_MPI_F08"].map(|binding| {
            mpi.compile_with("probes/fortran_plugins/plugin.F90", &[binding, "-shared", "-fPIC"])
        });
        for _ in 0..plugins.len() {
            mpi.mpiexec(2).arg(&host).args(&plugins).run().assert_ok();
            plugins.rotate_left(1);
        }
    }
}

#[test]
fn a_wrong_argument_does_not_compile_with_either_module() {
    let right = "call MPI_Recv(x, 1, MPI_REAL, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, code)";
    let under_both = [
        ("x, 1,", "x, x,"),
        ("0, 0,", "wide, 0,"),
        ("0, 0,", "0,"),
        ("MPI_STATUS_IGNORE", "code"),
        (right, "call MPI_Initialized(code, code)"),
        (right, "call MPI_Get_address(x, code, code)"),
        (right, "call MPI_Comm_set_name(MPI_COMM_WORLD, 5, code)"),
    ];
    let under_mpi = [(", code", ""), ("x, 1,", "x, wide,"), ("MPI_REAL", "x")];
    let under_f08 = [("MPI_REAL", "MPI_SUM"), ("MPI_COMM_WORLD", "0"), ("code", "0")];
    for (module, more) in [("mpi", under_mpi), ("mpi_f08", under_f08)] {
        let compile = |call: &str| {
            let source = format!(
                "use {module}\nimplicit none\nreal :: x\ninteger :: code\ninteger(8) :: wide\n{call}\nend\n"
            );
            Mpi::under_test().mpifort().args(["-fsyntax-only", "test.f90"]).file("test.f90", source).run()
        };
        compile(right).assert_succeeded();
        for (good, bad) in under_both.iter().chain(&more) {
            let outcome = compile(&right.replace(good, bad));
            assert!(!outcome.succeeded(), "{module} takes {bad:?} in place of {good:?}");
            outcome.assert_says("test.f90:6:");
        }
    }
}

#[test]
fn mpif_h_compiles_in_either_form_and_as_standard_fortran() {
    let source = "      program test\n      implicit none\n      include 'mpif.h'\n      integer code\n      \
                  call MPI_Init(code)\n      print *, MPI_Wtime(), MPI_COMM_WORLD\n      end\n";
    // These flags are gfortran's, whichever compiler the other tests use.
    let strict = ["-fsyntax-only", "-std=f2008", "-pedantic", "-Wall", "-Werror", "test.f", "-I"];
    for (mpi, folder) in [(Mpi::under_test(), "include"), (Mpi::standard_abi(), "include/mpi_abi")] {
        for form in ["-ffixed-line-length-72", "-ffixed-line-length-132", "-ffree-form"] {
            let job = Job::new("gfortran").arg(form).args(strict).arg(mpi.prefix().join(folder));
            job.file("test.f", source).run().assert_succeeded();
        }
    }
}

#[test]
fn programs_built_with_the_mpif_h_of_mpich_run_on_halyard() {
    let (mpi, tests, headers) =
        (Mpi::under_test(), repository().join("mpi-tests/fortran"), mpich().join("include"));
    let folder = target_directory().join("mpi-tests/built-with-mpich");
    fs::create_dir_all(&folder).unwrap();
    for (name, ranks) in
        [("attributes", 1), ("collectives", 3), ("datatypes", 2), ("requests", 1), ("topology", 4)]
    {
        let program = folder.join(format!("fortran-{name}"));
        Job::new("gfortran")
            .args(["-DMPIF_H", "-fallow-argument-mismatch", "-w"])
            .arg(tests.join(format!("calls/{name}.F90")))
            .args([Path::new("-I"), &headers, Path::new("-I"), &tests, Path::new("-o"), &program])
            .args([Path::new("-L"), &mpi.prefix().join("lib"), Path::new("-lmpifort"), Path::new("-lmpi")])
            .run()
            .assert_succeeded();
        mpi.mpiexec(ranks).arg(program).run().assert_ok();
    }
}
