//! C++ programs that were built with MPICH's headers and linked to its `libmpicxx`.

use halyard_harness::{Job, Mpi, Outcome};

use crate::headers::mpich;

/// Stands for MPICH's library: it has `MPI::Init`, and ends any process that loads it.
const THEIRS: &str = r#"
#include <cstdlib>
namespace MPI { void Init() {} }
__attribute__((constructor)) static void refuse() { std::_Exit(42); }
"#;

const C_CALLS: &str = r#"
#include <iostream>
#include <mpi.h>
int main() {
    int one = 1, ranks = 0;
    MPI_Init(nullptr, nullptr);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    std::cout << ranks << " ranks\n";
    return MPI_Finalize();
}
"#;

/// Links `source` to the stand-in under `soname`, ties it there by an rpath, and then runs `command`.
fn run(source: &str, optimization: &str, soname: &str, command: &str) -> Outcome {
    let script = format!(
        r#"c++ -shared -fPIC theirs.cc -Wl,-soname,{soname} -o {soname} &&
           c++ {optimization} -I "$1/include" app.cc -o app -L "$0/lib" \
               -Wl,--no-as-needed,--disable-new-dtags,-rpath,"$PWD:$0/lib" ./{soname} -lmpi &&
           PATH="$0/bin:$PATH" && {command}"#
    );
    let job = Job::new("sh").env_remove("LD_LIBRARY_PATH").args(["-c", &script]);
    job.arg(Mpi::under_test().prefix()).arg(mpich()).file("theirs.cc", THEIRS).file("app.cc", source).run()
}

#[test]
fn a_cxx_program_that_makes_c_calls_runs_on_our_library_under_either_name() {
    // The stand-in's status shows that the program does load it.
    let command = "{ ./app; test $? = 42; } && mpiexec -n 2 ./app && rm libmpi* && mpiexec -n 3 ./app";
    for (optimization, soname) in [("-O0", "libmpicxx.so.12"), ("-O2", "libmpichcxx.so.12")] {
        let outcome = run(C_CALLS, optimization, soname, command);
        assert_eq!(outcome.assert_succeeded().stdout, "2 ranks\n".repeat(2) + &"3 ranks\n".repeat(3));
    }
}

#[test]
fn a_program_that_uses_debians_bindings_keeps_them() {
    let source = "#include <mpi.h>\nint main() { MPI::Init(); return MPI_Init(0, 0); }";
    for command in ["mpiexec", "mpiexec --swap-in", "halyard exec"] {
        run(source, "-O0", "libmpichcxx.so.12", &format!("{{ {command} ./app; test $? = 42; }}"))
            .assert_succeeded();
    }
}

#[test]
fn a_program_that_uses_the_removed_bindings_is_stopped_by_the_name_it_lacks() {
    let source = "#include <mpi.h>\nint main() { MPI::Init(); }";
    let outcome = run(source, "-O0", "libmpicxx.so.12", "mpiexec --swap-in ./app");
    outcome.assert_failed().assert_says("undefined symbol: _ZN3MPI4InitEv");
}
