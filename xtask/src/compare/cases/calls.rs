//! The cases of `calls.c`.

use super::{Case, Source};

const USUAL: &[usize] = &[8, 4000, 400_000];
const THREADS: &str = "under MPI_THREAD_MULTIPLE";

/// The names of some calls, and the sizes that they share.
type Calls = (&'static str, &'static [usize]);

/// Each family has a launch of its own. The first is small, as it shows which peers spin on shared cores.
const FAMILIES: &[(&str, &[Calls])] = &[
    ("a basic collective", &[("barrier", &[0]), ("bcast allreduce", USUAL)]),
    ("a gather or scatter", &[("gather gatherv scatter scatterv allgather allgatherv", USUAL)]),
    ("an exchange among all", &[("alltoall alltoallv alltoallw neighbours", USUAL)]),
    (
        "a reduction",
        &[
            ("reduce in-place maxloc user-op reduce-local", USUAL),
            ("reduce-scatter reduce-scatter-block scan exscan", USUAL),
        ],
    ),
    (
        "a nonblocking or persistent collective",
        &[("ibarrier", &[0]), ("ibcast iallreduce ialltoall allreduce-init", USUAL)],
    ),
    (
        "a way to send or receive",
        &[("send ssend bsend any-source probe mprobe test", USUAL), ("iprobe", &[0])],
    ),
    (
        "a shift, or a derived datatype",
        &[
            ("sendrecv replace self halo send-init", USUAL),
            ("waitany vector indexed struct pack", &[1024, 400_000]),
        ],
    ),
    (
        "an object's life, or a query",
        &[
            ("make-vector make-indexed make-struct", &[4000]),
            ("make-subarray dup split cart comm-create groups attribute queries", &[0]),
            ("dup-and-use", &[8]),
            ("alloc-mem win-allocate", &[4000, 400_000]),
            ("win-create", &[400_000]),
        ],
    ),
    (
        "one-sided communication",
        &[
            ("put-fence get-fence accumulate allocated-fence put-flush lock-put post-start", USUAL),
            ("many-puts many-gets", &[1600]),
            ("fetch-and-op", &[8]),
        ],
    ),
    (THREADS, &[("threads-1-send threads-1-allreduce threads-2-send threads-2-allreduce", &[8, 400_000])]),
];

pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    for (stem, ranks) in [("call", 2), ("call6", 6)] {
        for &(family, calls) in FAMILIES.iter().filter(|(family, _)| ranks == 2 || *family != THREADS) {
            for &(names, sizes) in calls {
                let case = |name| {
                    Case::new(format!("{stem}-{name}").leak(), family, Source::Call { family, name }, sizes)
                };
                cases.extend(names.split(' ').map(|name| case(name).on(ranks)));
            }
        }
    }
    cases
}

#[cfg(test)]
mod tests {
    use std::fs;

    use halyard_harness::repository;

    use super::*;
    use crate::cache;

    #[test]
    fn every_call_of_the_program_is_a_case_once() {
        let headers = cache::files(&repository().join("mpi-tests/bench/calls")).unwrap();
        let text: String = headers.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        let mut calls: Vec<_> =
            text.lines().filter_map(|line| Some(line.strip_prefix("    {\"")?.split_once('"')?.0)).collect();
        let mut cases: Vec<_> =
            all().iter().filter(|case| case.ranks == 2).filter_map(Case::pattern).collect();
        calls.sort_unstable();
        cases.sort_unstable();
        assert_eq!(cases, calls);
    }
}
