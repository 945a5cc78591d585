//! The cases that call MPI from other languages than C.

use super::{Case, FORTRAN_BASE, K, M, Source};

pub fn fortran() -> Vec<Case> {
    let case = |name, about, pattern, sizes| Case::new(name, about, Source::Fortran(pattern), sizes);
    vec![
        case(
            FORTRAN_BASE,
            "one way in a ping-pong in C, in the processes of the next three",
            "latency",
            &[8],
        ),
        case("fortran-mpif", "the same from mpif.h", "mpif", &[8]).against(FORTRAN_BASE),
        case("fortran-mpi", "the same from `use mpi`", "mpi", &[8]).against(FORTRAN_BASE),
        case("fortran-f08", "the same from `use mpi_f08`", "f08", &[8]).against(FORTRAN_BASE),
        case(
            "fortran-halo",
            "both ranks exchange a strided section, without blocking",
            "halo",
            &[64, 16 * K, M],
        ),
        case("fortran-sum", "an allreduce of doubles in strided sections", "sum", &[64, 16 * K, M]),
    ]
}
