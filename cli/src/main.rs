//! The program `halyard`, which is also `mpiexec`, `mpirun`, `mpicc` and `mpicxx`.

fn main() -> std::process::ExitCode {
    halyard::main()
}
