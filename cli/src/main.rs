//! The program `halyard`, which is also `mpiexec`, `mpirun`, `mpicc`, `mpicxx` and `mpifort`.

fn main() -> std::process::ExitCode {
    halyard::internal::main()
}
