//! The cases that call MPI from other languages than C.

use super::{Case, FORTRAN_BASE, K, M, Source};

pub fn all() -> Vec<Case> {
    const ENDS: &[usize] = &[8, M];
    const BLOCKS: &[usize] = &[8, 400_000];
    let python = |name, about, pattern, sizes| Case::new(name, about, Source::Python(pattern), sizes);
    let rust = |name, about, pattern, sizes| Case::new(name, about, Source::Rust(pattern), sizes);
    let others = vec![
        python("python-latency", "one way in a ping-pong of numpy arrays, through mpi4py", "latency", ENDS),
        python("python-pickle", "the same with a pickled object", "pickle", ENDS),
        python("python-allreduce", "a sum of doubles", "allreduce", ENDS),
        python("python-alltoallv", "the size is per pair", "alltoallv", BLOCKS),
        rust("rust-latency", "one way in a ping-pong, through the mpi crate", "latency", ENDS),
        rust("rust-allreduce", "a sum of doubles", "allreduce", ENDS),
        rust("rust-alltoallv", "the size is per pair", "alltoallv", BLOCKS),
    ];
    [fortran(), others].concat()
}

fn fortran() -> Vec<Case> {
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
