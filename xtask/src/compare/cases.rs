//! What is measured, and the target of each figure.

use crate::setup::{Interface, Setup};

const K: usize = 1 << 10;
const M: usize = 1 << 20;

/// Our time over the best peer's, for every figure that has no target of its own.
pub const USUAL_TARGET: f64 = 1.05;
/// The same for a file case, and what the geometric mean of all their ratios aims at.
pub const FILE_TARGET: f64 = 1.1;
pub const FILE_MEAN_TARGET: f64 = 0.6;

/// The ping-pong in C that shares its launch with those in Fortran.
pub const FORTRAN_BASE: &str = "fortran-c";
/// A case's time over that of its base.
pub const BASE_TARGET: f64 = 1.05;

/// The program that gives a case's figures.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A pattern of `mpi-tests/bench/patterns.c`.
    Pattern(&'static str),
    /// A pattern of `patterns.c` when it is linked with the steps in `mpi-tests/bench/fortran`.
    Fortran(&'static str),
    /// A case of `mpi-tests/bench/files.c`.
    File(&'static str),
    /// A ready-built OSU benchmark, which only MPIs with the MPICH ABI can run.
    Osu(&'static str),
    /// The wall time of a job that only starts and finishes.
    StartUp,
    /// The main loop of a LAMMPS melt.
    Lammps,
    /// A pattern of `patterns.c`, built for one interface and run on Halyard alone.
    Built(Interface, &'static str),
    /// The wall time of Debian's HPC Challenge, which only MPIs with Open MPI's ABI can run.
    Hpcc,
    /// Debian's Quantum ESPRESSO by its own clock, on the same MPIs.
    Espresso,
}

/// One pattern at several sizes. Every figure is a time in microseconds.
#[derive(Clone)]
pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    pub source: Source,
    pub ranks: usize,
    pub tcp: bool,
    pub sizes: Vec<usize>,
    /// The sizes that have a target of their own.
    pub targets: Vec<(usize, f64)>,
    /// A size whose target is this many times the floor, if that is the stricter one.
    pub floor_target: Option<(usize, f64)>,
    /// The case that does the same through another binding or interface, and that this one is judged against.
    pub base: Option<&'static str>,
}

impl Case {
    fn new(name: &'static str, about: &'static str, source: Source, sizes: &[usize]) -> Case {
        let sizes = sizes.to_vec();
        Case {
            name,
            about,
            source,
            ranks: 2,
            tcp: false,
            sizes,
            targets: Vec::new(),
            floor_target: None,
            base: None,
        }
    }

    fn on(self, ranks: usize) -> Case {
        Case { ranks, ..self }
    }

    fn over_tcp(self) -> Case {
        Case { tcp: true, ..self }
    }

    fn against(self, base: &'static str) -> Case {
        Case { base: Some(base), ..self }
    }

    fn aiming(self, targets: &[(usize, f64)]) -> Case {
        Case { targets: targets.to_vec(), ..self }
    }

    /// Aims to be no slower than the best peer at any of its sizes.
    fn matching(self) -> Case {
        Case { targets: self.sizes.iter().map(|&size| (size, 1.0)).collect(), ..self }
    }

    pub fn own_target(&self, size: usize) -> Option<f64> {
        self.targets.iter().find(|(bytes, _)| *bytes == size).map(|(_, target)| *target)
    }

    pub fn target(&self, size: usize) -> f64 {
        self.own_target(size).unwrap_or(if self.is_file() { FILE_TARGET } else { USUAL_TARGET })
    }

    pub fn is_file(&self) -> bool {
        matches!(self.source, Source::File(_))
    }

    pub fn is_fortran(&self) -> bool {
        matches!(self.source, Source::Fortran(_))
    }

    /// Whether a run takes so long that the cores may move several times during it.
    pub fn is_long(&self) -> bool {
        matches!(self.source, Source::Hpcc | Source::Espresso)
    }

    pub fn is_of_interface(&self) -> bool {
        matches!(self.source, Source::Built(..))
    }

    /// Whether `setup` takes part in it.
    pub fn runs_on(&self, setup: &Setup) -> bool {
        // A Halyard that lacks a library must fail, and not be passed over.
        let has = |interface| setup.is_halyard() || setup.library(interface).is_ok();
        setup.tcp == self.tcp
            && match self.source {
                Source::Osu(_) | Source::Lammps => has(Interface::Mpich),
                Source::Hpcc | Source::Espresso => has(Interface::OpenMpi),
                Source::Built(..) => setup.is_halyard(),
                Source::Pattern(_) | Source::Fortran(_) | Source::File(_) | Source::StartUp => true,
            }
    }

    /// What `patterns.c` or `files.c` calls it, if one of them measures it.
    pub fn pattern(&self) -> Option<&'static str> {
        match self.source {
            Source::Pattern(name) | Source::Fortran(name) | Source::File(name) | Source::Built(_, name) => {
                Some(name)
            }
            _ => None,
        }
    }
}

pub fn all() -> Vec<Case> {
    let on_six = |case: Case| {
        let name = format!("{}-6", case.name).leak();
        Case::new(name, "6 ranks", case.source, &case.sizes).on(6)
    };
    [messages(), open_mpi(), fortran(), files()]
        .into_iter()
        .flatten()
        .chain(files().into_iter().map(on_six))
        .collect()
}

fn open_mpi() -> Vec<Case> {
    let built =
        |name, about, interface, pattern| Case::new(name, about, Source::Built(interface, pattern), &[8]);
    let (mpich, open_mpi) = (Interface::Mpich, Interface::OpenMpi);
    vec![
        Case::new("ompi-hpcc", "HPC Challenge as Debian built it for Open MPI", Source::Hpcc, &[0]),
        Case::new("ompi-hpcc-8", "8 ranks", Source::Hpcc, &[0]).on(8),
        Case::new(
            "ompi-espresso",
            "Quantum ESPRESSO as Debian built it for Open MPI",
            Source::Espresso,
            &[0],
        ),
        Case::new("ompi-espresso-8", "8 ranks", Source::Espresso, &[0]).on(8),
        built("abi-mpich-latency", "latency on Halyard alone, built by its mpicc", mpich, "latency"),
        built("abi-mpich-stream", "stream, likewise", mpich, "stream"),
        built("abi-ompi-latency", "latency on Halyard alone, built for Open MPI", open_mpi, "latency")
            .against("abi-mpich-latency"),
        built("abi-ompi-stream", "stream, likewise", open_mpi, "stream").against("abi-mpich-stream"),
    ]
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

/// Sizes are per rank.
fn files() -> Vec<Case> {
    let file = |name: &'static str, about, sizes: &[usize]| {
        Case::new(name, about, Source::File(name.trim_start_matches("file-")), sizes)
    };
    vec![
        Case {
            floor_target: Some((8 * M, 1.1)),
            ..file("file-write", "a collective overwrite, one piece a rank", &[K, 8 * M])
        },
        file("file-write-new", "the same into an empty file", &[8 * M]),
        file("file-rows", "a collective overwrite of interleaved rows of 800 B", &[4000, 8 * M])
            .aiming(&[(8 * M, 0.5)]),
        file("file-rows-new", "the same into an empty file", &[8 * M]),
        file("file-rows-read", "a collective read of such rows", &[8 * M]).aiming(&[(8 * M, 0.7)]),
        file("file-doubles", "a collective overwrite of doubles, interleaved one by one", &[M])
            .aiming(&[(M, 0.2)]),
        file("file-cube", "a collective overwrite of a 3-D array, from blocks with ghost cells", &[2 * M]),
        file("file-cube-read", "a collective read of that array", &[2 * M]),
        file("file-gaps", "an independent overwrite of interleaved rows of 800 B", &[M]).matching(),
        file("file-gaps-new", "the same into an empty file", &[M]),
        file("file-gaps-read", "an independent read of such rows", &[M]),
        file("file-iwrite", "MPI_File_iwrite_at of one piece, and its wait", &[M]),
        file("file-iwrite-rows", "MPI_File_iwrite_at_all of interleaved rows, and its wait", &[M]),
        file("file-shared", "writes of 80 B through the shared pointer", &[8000]).aiming(&[(8000, 0.8)]),
        file("file-ordered", "ordered writes of 80 B", &[800]),
        file("file-open", "open and close", &[0]).matching(),
        file("file-view", "set a view of interleaved rows", &[M]),
    ]
}

fn messages() -> Vec<Case> {
    const EVERY: &[usize] = &[
        1,
        8,
        32,
        48,
        64,
        100,
        256,
        500,
        K,
        2 * K,
        3000,
        4 * K,
        8 * K,
        8 * K + 1,
        12_000,
        16 * K,
        32 * K,
        50_000,
        64 * K,
        100_000,
        256 * K,
        500_001,
        M,
        2 * M,
        4 * M,
    ];
    const SOME: &[usize] = &[8, 100, K, 5000, 16 * K, 100_000, 256 * K, M, 4 * M];
    const FEW: &[usize] = &[8, K, 16 * K, 100_000, M];
    const LARGE: &[usize] = &[256 * K, M, 4 * M];
    const ENDS: &[usize] = &[8, M];
    let pattern = |name, about, sizes| Case::new(name, about, Source::Pattern(name), sizes);
    let variant = |name, about, pattern, sizes| Case::new(name, about, Source::Pattern(pattern), sizes);
    let osu = |name, program, sizes| Case::new(name, "the OSU benchmark", Source::Osu(program), sizes);
    vec![
        pattern("latency", "one way in a ping-pong", EVERY).aiming(&[
            (8, 0.7),
            (K, 0.7),
            (16 * K, 0.75),
            (100_000, 0.75),
            (M, 0.6),
        ]),
        pattern("fresh", "ping-pong; the sender writes and the receiver reads each message", SOME),
        pattern("vector", "ping-pong of every second double", &[K, 16 * K, 128 * K, M])
            .aiming(&[(128 * K, 0.8)]),
        pattern("stream", "per message, 64 in flight (16 past 64 KiB, 8 past 1 MiB)", SOME)
            .aiming(&[(8, 0.33), (4 * M, 0.6)]),
        pattern("exchange", "both ranks send at once", SOME),
        pattern("fresh-exchange", "both ranks write, send at once, and read", FEW),
        pattern("alloc-latency", "latency, with buffers from MPI_Alloc_mem", LARGE),
        pattern("alloc-fresh", "fresh, likewise", LARGE),
        pattern("alloc-exchange", "exchange, likewise", LARGE),
        pattern("barrier", "back to back", &[0]).aiming(&[(0, 0.6)]),
        pattern("allreduce", "a sum of doubles", FEW).aiming(&[(8, 0.5), (M, 0.8)]),
        pattern("bcast", "from each rank in turn", FEW).aiming(&[(M, 0.6)]),
        pattern("reduce", "a sum of doubles, to each rank in turn", FEW),
        pattern("alltoall", "the size is per pair", FEW),
        pattern("allgather", "the size is per rank", FEW),
        pattern("put", "with its flush, on an allocated window", FEW).aiming(&[(8, 0.7)]),
        pattern("get", "with its flush", FEW).aiming(&[(M, 1.0)]),
        pattern("fetch-add", "with its flush", &[8]).aiming(&[(8, 0.7)]),
        variant("barrier-8", "8 ranks", "barrier", &[0]).on(8),
        variant("allreduce-8", "8 ranks", "allreduce", &[8, 16 * K, M]).on(8).aiming(&[(8, 0.5)]),
        variant("bcast-8", "8 ranks", "bcast", &[8, 16 * K, M]).on(8),
        variant("alltoall-8", "8 ranks", "alltoall", &[8, 16 * K, M]).on(8),
        variant("tcp-latency", "over loopback TCP", "latency", FEW).over_tcp(),
        variant("tcp-stream", "over loopback TCP", "stream", FEW).over_tcp().aiming(&[(8, 0.5)]),
        Case::new("start-16", "start and finish 16 ranks", Source::StartUp, &[0]).on(16).aiming(&[(0, 0.1)]),
        osu("osu_latency", "osu_latency", &[8, K, 16 * K, M]).matching(),
        osu("osu_bw", "osu_bw", &[8, 4 * M]),
        osu("osu_mbw_mr", "osu_mbw_mr", &[8]).matching(),
        osu("osu_barrier", "osu_barrier", &[0]).matching(),
        osu("osu_allreduce", "osu_allreduce", ENDS).matching(),
        osu("osu_bcast", "osu_bcast", ENDS).matching(),
        osu("osu_alltoall", "osu_alltoall", ENDS).matching(),
        osu("osu_barrier-8", "osu_barrier", &[0]).on(8).matching(),
        osu("osu_allreduce-8", "osu_allreduce", ENDS).on(8).matching(),
        osu("osu_bcast-8", "osu_bcast", ENDS).on(8).matching(),
        osu("osu_alltoall-8", "osu_alltoall", ENDS).on(8).matching(),
        osu("osu_latency-tcp", "osu_latency", ENDS).over_tcp().matching(),
        osu("osu_bw-tcp", "osu_bw", ENDS).over_tcp().matching(),
        Case::new("lammps", "the melt's main loop", Source::Lammps, &[0]).matching(),
        Case::new("lammps-8", "the melt's main loop on 8 ranks", Source::Lammps, &[0]).on(8).matching(),
    ]
}
