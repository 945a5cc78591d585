//! The patterns of `patterns.c`, the OSU benchmarks and the applications.

use std::ops::RangeInclusive;

use super::{Case, K, M, Source};

const FROM_1M: RangeInclusive<usize> = M..=usize::MAX;

pub fn all() -> Vec<Case> {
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
        200_000,
        256 * K,
        500_001,
        M,
        2 * M,
        4 * M,
    ];
    const SOME: &[usize] = &[8, 100, K, 5000, 16 * K, 100_000, 256 * K, M, 4 * M];
    const FEW: &[usize] = &[8, K, 16 * K, 100_000, M];
    const FEW_TO_4M: &[usize] = &[8, K, 16 * K, 100_000, M, 4 * M];
    const LARGE: &[usize] = &[256 * K, M, 4 * M];
    // Six ranks share this side evenly, and its strides do not collide in the cache as those of 128 do.
    const CUBE: &[usize] = &[16 * 120 * 120 * 120];
    const ENDS: &[usize] = &[8, M];
    let pattern = |name, about, sizes| Case::new(name, about, Source::Pattern(name), sizes);
    let variant = |name, about, pattern, sizes| Case::new(name, about, Source::Pattern(pattern), sizes);
    let osu = |name, program, sizes| Case::new(name, "the OSU benchmark", Source::Osu(program), sizes);
    vec![
        pattern("latency", "one way in a ping-pong", EVERY)
            .aiming(&[(8, 0.7), (K, 0.7), (16 * K, 0.75)])
            .aiming_over(50_000..=200_000, 1.0)
            .aiming_over(200_001..=M - 1, 0.8)
            .aiming_over(FROM_1M, 0.5),
        pattern("fresh", "ping-pong; the sender writes and the receiver reads each message", SOME),
        pattern("vector", "ping-pong of every second double", &[K, 16 * K, 128 * K, M])
            .aiming(&[(128 * K, 0.8)]),
        pattern("stream", "per message, 64 in flight (16 past 64 KiB, 8 past 1 MiB)", SOME)
            .aiming(&[(8, 0.33)])
            .aiming_over(FROM_1M, 0.5),
        pattern("exchange", "both ranks send at once", SOME).aiming_over(FROM_1M, 0.5),
        pattern("fresh-exchange", "both ranks write, send at once, and read", FEW_TO_4M),
        pattern("fresh-bcast", "each rank in turn writes and broadcasts, and the other reads", LARGE),
        pattern("cold", "latency, with buffers that no cache holds", LARGE),
        pattern("cold-exchange", "exchange, likewise", LARGE),
        pattern("cold-bcast", "bcast, likewise", LARGE),
        pattern("alloc-latency", "latency, with buffers from MPI_Alloc_mem", LARGE),
        pattern("alloc-fresh", "fresh, likewise", LARGE),
        pattern("alloc-exchange", "exchange, likewise", LARGE),
        pattern("barrier", "back to back", &[0]).aiming(&[(0, 0.6)]),
        pattern("allreduce", "a sum of doubles", FEW).aiming(&[(8, 0.5), (M, 0.7)]),
        pattern("bcast", "from each rank in turn", FEW_TO_4M).aiming_over(FROM_1M, 0.5),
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
        Case::new("fft", "a 3-D complex transform by FFTW, forward and back", Source::Fft, CUBE).matching(),
        Case::new("fft-6", "6 ranks", Source::Fft, CUBE).on(6).matching(),
    ]
}
