//! The cases of `files.c`.

use super::{Case, K, M, Source};

/// Sizes are per rank.
fn on_two() -> Vec<Case> {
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

pub fn all() -> Vec<Case> {
    let on_six = |case: Case| {
        let name = format!("{}-6", case.name).leak();
        Case::new(name, "6 ranks", case.source, &case.sizes).on(6)
    };
    on_two().into_iter().chain(on_two().into_iter().map(on_six)).collect()
}
