//! What a program on Halyard must fit in with: other MPIs' launchers and binaries, and build systems.

use std::path::{Path, PathBuf};

use halyard_harness::{Job, Outcome, repository};

use super::Runner;
use crate::setup::{self, Interface, Setup};
use crate::{Result, cache};

const CMAKE: &str = "\
cmake_minimum_required(VERSION 3.20)
project(everyone C CXX)
find_package(MPI 4.0 REQUIRED)
add_executable(everyone everyone.c)
target_link_libraries(everyone MPI::MPI_C)
";
const MESON: &str = "\
project('everyone', 'c', 'cpp')
dependency('mpi', language: 'cpp')
executable('everyone', 'everyone.c', dependencies: dependency('mpi', language: 'c'))
";
const CMAKE_FORTRAN: &str = "\
cmake_minimum_required(VERSION 3.20)
project(everyone Fortran)
find_package(MPI 4.0 REQUIRED)
if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
  message(FATAL_ERROR \"a Fortran binding is missing\")
endif()
add_executable(everyone everyone.f90)
target_link_libraries(everyone MPI::MPI_Fortran)
";
const MESON_FORTRAN: &str = "\
project('everyone', 'fortran')
executable('everyone', 'everyone.f90', dependencies: dependency('mpi', language: 'fortran'))
";

fn is_whole(outcome: &Outcome) -> bool {
    outcome.says("4 ranks on 1 hosts with Halyard") && outcome.says("ok\n")
}

/// One binary under each launcher, and a binary that is tied to MPICH under `--swap-in`.
pub fn launchers(runner: &mut Runner) -> Result {
    const ROW: &str = "Launchers";
    let halyard = runner.setup.clone();
    let tests = repository().join("mpi-tests");
    let compile = |compiler: &Path, source: &str, program: &Path| {
        Job::new(compiler).arg(tests.join(source)).arg("-I").arg(tests.join("c")).arg("-o").arg(program)
    };
    let [program, spawner] = ["everyone", "spawn"].map(|name| runner.logs.join(name));
    for (source, program) in [("probes/everyone.c", &program), ("c/processes/spawn.c", &spawner)] {
        compile(&halyard.prefix.join("bin/mpicc"), source, program).run().assert_succeeded();
    }

    runner.check(ROW, "under halyard", halyard.mpiexec(4).arg(&program), is_whole)?;
    for name in ["mpich", "intel", "openmpi"] {
        let launcher = Setup::peer(name)?;
        let path = halyard.library_path(&[launcher.prefix.join("lib")]);
        let ranks = |count| launcher.mpiexec(count).env("LD_LIBRARY_PATH", &path);
        runner.check(ROW, &format!("under {name}"), ranks(4).arg(&program), is_whole)?;
        // MPICH's launcher cannot spawn once it was given -bind-to, so ci/hosts spawns under it.
        if name != "mpich" {
            runner.check(ROW, &format!("spawn under {name}"), ranks(2).arg(&spawner), |outcome| {
                outcome.says("ok\n")
            })?;
        }
        let latency = ranks(2).arg(setup::osu()?.join("osu_latency")).args(["-c", "-i", "2", "-x", "1"]);
        runner.check(ROW, &format!("osu_latency under {name}"), latency, |outcome| {
            outcome.says("4194304") && outcome.says("Pass") && !outcome.says("Fail")
        })?;
    }

    let tied = tied_probe(runner, Interface::Mpich)?;
    runner.check(ROW, "swapped in for mpich", halyard.mpiexec(4).arg("--swap-in").arg(tied), is_whole)
}

/// One job of a binary that is tied to MPICH and one that is tied to Open MPI, with each as rank 0.
pub fn mixed(runner: &mut Runner) -> Result {
    let (mpich, open_mpi) = (Interface::Mpich, Interface::OpenMpi);
    for [first, second] in [[mpich, open_mpi], [open_mpi, mpich]] {
        let programs = [tied_probe(runner, first)?, tied_probe(runner, second)?];
        for each in [1, 2] {
            let job = runner.setup.mpiexec_swapping_in(first, each)?.arg(&programs[0]);
            let job = job.args([":", "-n", &each.to_string()]).arg(&programs[1]);
            let label = format!("mixed -n {each} {} : -n {each} {}", first.peer(), second.peer());
            runner.check_watching("Mixed interfaces", &label, job, |outcome, reports| {
                let loaded = reports.mpi_libraries().unwrap_or_default();
                let users = |it: Interface| loaded.iter().filter(|path| path.ends_with(it.soname())).count();
                outcome.stdout == format!("{} ranks on 1 hosts with Halyard\nok\n", 2 * each)
                    && [first, second].map(users) == [each; 2]
            })?;
        }
    }
    Ok(())
}

fn tied_probe(runner: &Runner, interface: Interface) -> Result<PathBuf> {
    let program = runner.logs.join(format!("everyone-{}", interface.peer()));
    setup::compile_tied(interface, "probes/everyone.c", &program)?;
    Ok(program)
}

/// Each finds Halyard by `PATH` or its own search path alone, and builds a program that runs.
pub fn build_systems(runner: &mut Runner) -> Result {
    let tools =
        cache::entry("build-systems", "bin/ninja", |tools| cache::pip(tools, &["cmake", "meson", "ninja"]))?;
    let sources = repository().join("mpi-tests");
    let (cmake, meson) = ("cmake -B out && cmake --build out", "meson setup out && meson compile -C out");
    let by_pkg_config = |compile: &str, package: &str| {
        let flags = format!("$(PKG_CONFIG_PATH=$0/lib/pkgconfig pkg-config --cflags --libs {package})");
        format!("mkdir out && {compile} -o out/everyone {flags}")
    };
    for (name, commands, is_fortran) in [
        ("cmake", cmake, false),
        ("meson", meson, false),
        ("pkg-config", &by_pkg_config("cc everyone.c", "mpi"), false),
        ("cmake, Fortran", cmake, true),
        ("meson, Fortran", meson, true),
        ("pkg-config, Fortran", &by_pkg_config("gfortran everyone.f90", "mpi-fort"), true),
    ] {
        let script =
            format!("PATH=$0/bin:$1/bin:$PATH && {commands} && out/everyone && mpiexec -n 4 out/everyone");
        let job = Job::new("sh")
            .env_remove("LD_LIBRARY_PATH")
            .args(["-c", &script])
            .args([&runner.setup.prefix, &tools])
            .file("everyone.c", std::fs::read(sources.join("probes/everyone.c"))?)
            .file("everyone.f90", std::fs::read(sources.join("probes/everyone.f90"))?)
            .file("check.h", std::fs::read(sources.join("c/check.h"))?)
            .file("CMakeLists.txt", if is_fortran { CMAKE_FORTRAN } else { CMAKE })
            .file("meson.build", if is_fortran { MESON_FORTRAN } else { MESON });
        let passes = if is_fortran { is_whole_in_fortran } else { is_whole };
        runner.check("Build systems", name, job, passes)?;
    }
    Ok(())
}

fn is_whole_in_fortran(outcome: &Outcome) -> bool {
    outcome.says("4 ranks with Halyard")
}
