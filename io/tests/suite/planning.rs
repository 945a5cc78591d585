//! Who goes through two phases and who aggregates what, with no I/O.

use std::collections::{BTreeMap, BTreeSet};

use halyard_datatype::Datatype;
use halyard_io::collective::{Aggregation, Pattern, Plan};
use halyard_io::{Direction, FileSystem, Geometry, Hints};

use crate::job::Hosts;
use crate::model::below;
use crate::part::{Layout, Memory, Part, resized};
use crate::{FILE_SYSTEMS, for_seeds, pick};

const LAYOUTS: [Hosts; 7] = [
    Hosts::One,
    Hosts::Blocks(1),
    Hosts::Blocks(3),
    Hosts::Blocks(128),
    Hosts::Cyclic(2),
    Hosts::Cyclic(61),
    Hosts::Uneven,
];
const ODD_HINTS: [u64; 14] =
    [0, 1, 2, 7, 1000, 4093, 4096, 65_537, 1_000_003, 1 << 20, 3 << 20, 1 << 30, (1 << 40) + 1, u64::MAX];
const GIB: u64 = 1 << 30;

fn geometry(file_system: FileSystem) -> Geometry {
    Geometry { file_system, block: 4096 }
}

fn for_jobs(check: impl Fn(&[u64], FileSystem)) {
    for size in [2, 3, 7, 64, 1000, 1024] {
        for hosts in LAYOUTS {
            FILE_SYSTEMS.into_iter().for_each(|file_system| check(&hosts.of(size), file_system));
        }
    }
}

/// With no hints.
fn for_aggregations(check: impl Fn(u64, &Aggregation)) {
    for_jobs(|hosts, it| check(hosts.len() as u64, &Aggregation::new(hosts, Hints::default(), geometry(it))));
}

fn for_odd_sizes(check: impl Fn(Hints, &Aggregation)) {
    for (buffer_size, striping_unit) in ODD_HINTS.iter().flat_map(|&size| ODD_HINTS.map(|unit| (size, unit)))
    {
        for (nodes, file_system) in [1, 7, 1024].into_iter().zip(FILE_SYSTEMS) {
            let (hosts, hints) = (Hosts::Blocks(16).of(1024), Hints { nodes, buffer_size, striping_unit });
            let aggregation = Aggregation::new(&hosts, hints, geometry(file_system));
            // A program may pass back what `MPI_File_get_info` told it.
            assert_eq!(Aggregation::new(&hosts, aggregation.hints(), geometry(file_system)), aggregation);
            check(hints, &aggregation);
        }
    }
}

fn cyclic(start: u64, len: u64, period: u64, runs: u64) -> Pattern {
    Pattern {
        start,
        end: start + (runs - 1) * period + len,
        bytes: runs * len,
        runs,
        alignment: (start | len | period).trailing_zeros().into(),
    }
}

/// The ranks that go through two phases, for patterns that leave no doubt in either direction.
fn joined(size: u64, aggregation: &Aggregation, pattern: impl Fn(u64) -> Pattern) -> Vec<u64> {
    let patterns: Vec<_> = (0..size).map(pattern).collect();
    let [plan, for_reads] =
        [Direction::Write, Direction::Read].map(|it| Plan::new(&patterns, aggregation, it));
    assert_eq!(plan, for_reads);
    let Some(plan) = plan else { return Vec::new() };
    let ranks: Vec<_> = (0..patterns.len()).filter(|&rank| !plan.spans[rank].is_empty()).collect();
    assert!(ranks.iter().all(|&rank| plan.spans[rank] == (patterns[rank].start..patterns[rank].end)));
    assert_eq!(Some(plan.span.start), ranks.iter().map(|&rank| patterns[rank].start).min());
    assert_eq!(Some(plan.span.end), ranks.iter().map(|&rank| patterns[rank].end).max());
    ranks.into_iter().map(|rank| rank as u64).collect()
}

#[test]
fn ranks_whose_runs_are_large_single_apart_or_sparse_go_straight() {
    for_aggregations(|size, aggregation| {
        let patterns: [(&str, &dyn Fn(u64) -> Pattern); 6] = [
            ("empty", &|_| Pattern::default()),
            ("large", &|rank| cyclic(rank << 24, 1 << 24, size << 24, 10_000)),
            ("single", &|rank| cyclic(rank * 8, 80, 0, 1)),
            ("apart, though they touch", &|rank| cyclic((size - rank) * 1592, 8, 16, 100)),
            ("sparse", &|rank| cyclic(rank * 8, 8, 1 << 40, 100)),
            ("alone", &|rank| if rank == 1 { cyclic(0, 8, 16, 100) } else { Pattern::default() }),
        ];
        for (name, pattern) in patterns {
            assert_eq!(joined(size, aggregation, pattern), [], "{name}");
        }
    });
}

#[test]
fn ranks_whose_small_runs_interleave_are_joined() {
    for_aggregations(|size, aggregation| {
        let patterns: [(&str, &dyn Fn(u64) -> Pattern); 5] = [
            ("doubles", &|rank| cyclic(rank * 8, 8, size * 8, 1 << 20)),
            ("rows, backwards", &|rank| cyclic((size - rank) * 100, 100, size * 100, 50)),
            ("all the same", &|_| cyclic(5, 8, 16, 100)),
            ("each with the next", &|rank| cyclic(rank * 1000, 8, 16, 100)),
            ("all within the first", &|rank| {
                if rank == 0 { cyclic(0, 8, 16, size * 10) } else { cyclic(rank * 100, 8, 0, 1) }
            }),
        ];
        for (name, pattern) in patterns {
            assert!(joined(size, aggregation, pattern).into_iter().eq(0..size), "{name}");
        }
    });
}

#[test]
fn writers_join_longer_runs_than_readers() {
    let aggregation = Aggregation::new(&[0, 0], Hints::default(), geometry(FileSystem::Local));
    let patterns = [0, 1].map(|rank| cyclic(rank << 16, 1 << 16, 2 << 16, 100));
    assert!(Plan::new(&patterns, &aggregation, Direction::Write).is_some());
    assert!(Plan::new(&patterns, &aggregation, Direction::Read).is_none());
}

#[test]
fn only_a_local_reader_with_few_gaps_and_no_hints_is_better_alone() {
    let is_alone = |period, direction, nodes, file_system| {
        let aggregation =
            Aggregation::new(&[0, 0], Hints { nodes, ..Hints::default() }, geometry(file_system));
        aggregation.is_better_alone(&cyclic(0, 800, period, 1000), direction)
    };
    assert!(is_alone(1600, Direction::Read, 0, FileSystem::Local));
    assert!(!is_alone(4800, Direction::Read, 0, FileSystem::Local));
    assert!(!is_alone(1600, Direction::Write, 0, FileSystem::Local));
    assert!(!is_alone(1600, Direction::Read, 1, FileSystem::Local));
    assert!(!is_alone(1600, Direction::Read, 0, FileSystem::Parallel));
}

#[test]
fn aggregators_do_not_read_a_whole_file_for_a_few_bytes() {
    let aggregation = Aggregation::new(&[0, 0], Hints::default(), geometry(FileSystem::Local));
    let patterns = [0, 8].map(|start| cyclic(start, 8, 400 << 10, 1000));
    assert!(Plan::new(&patterns, &aggregation, Direction::Read).is_none());
}

#[test]
fn each_rank_of_a_mixed_call_goes_its_own_way() {
    for_aggregations(|size, aggregation| {
        // Of each five, two interleave, one is large and covers them, one is apart and one has nothing.
        let pattern = |rank| match (rank % 5, (rank / 5) << 40) {
            (0, start) => cyclic(start, 8, 16, 100),
            (1, start) => cyclic(start + 8, 8, 16, 100),
            (2, start) => cyclic(start, GIB, 0, 1),
            (3, start) => cyclic(start + 1600, 8, 16, 100),
            _ => Pattern::default(),
        };
        let expected = (0..size).filter(|rank| rank % 5 == 1 || rank % 5 == 0 && rank + 1 < size);
        assert_eq!(joined(size, aggregation, pattern), Vec::from_iter(expected));
    });
}

#[test]
fn no_size_of_buffer_or_stripe_calls_off_the_joining() {
    for_odd_sizes(|hints, aggregation| {
        let start = i64::MAX as u64 - 8192 * 100;
        assert_eq!(
            joined(1024, aggregation, |rank| cyclic(start + rank * 8, 8, 8192, 100)).len(),
            1024,
            "{hints:?}"
        );
    });
}

#[test]
fn aggregators_are_as_many_as_asked_for_and_spread_evenly_over_the_hosts() {
    for_jobs(|hosts, file_system| {
        for nodes in [0, 1, 2, 7, 61, 1021, 1024, 1025, 1 << 32, u64::MAX] {
            let hints = Hints { nodes, ..Hints::default() };
            let aggregators = Aggregation::new(hosts, hints, geometry(file_system)).aggregators;
            assert_eq!(BTreeSet::from_iter(&aggregators).len(), aggregators.len());
            let mut counts = BTreeMap::<u64, (usize, usize)>::new();
            hosts.iter().for_each(|&host| counts.entry(host).or_default().0 += 1);
            aggregators.iter().for_each(|&rank| counts.entry(hosts[rank]).or_default().1 += 1);
            let most = counts.values().map(|it| it.1).max().unwrap();
            assert!(
                counts.values().all(|&(ranks, chosen)| chosen == ranks || chosen + 1 >= most),
                "{counts:?}"
            );
            if nodes > 0 {
                assert_eq!(aggregators.len() as u64, nodes.min(hosts.len() as u64));
            } else {
                assert!(counts.values().all(|it| it.1 > 0), "a host has no aggregator");
                assert!(most == 1 || file_system == FileSystem::Local && most <= 4);
            }
        }
    });
}

#[test]
fn a_chunk_fits_the_buffer_and_fills_at_least_half_of_it() {
    for_odd_sizes(|hints, aggregation| {
        let allowed = match hints.buffer_size.min(GIB) {
            0 => 64 << 10..=aggregation.unit.max(16 << 20),
            size => size.div_ceil(2)..=size,
        };
        assert!(allowed.contains(&aggregation.chunk), "{} for {hints:?}", aggregation.chunk);
    });
}

#[test]
fn chunks_end_on_stripes() {
    for_odd_sizes(|hints, &Aggregation { chunk, unit, .. }| {
        assert_eq!(unit, if hints.striping_unit == 0 { 4096 } else { hints.striping_unit.min(GIB) });
        if hints.buffer_size == 0 || hints.buffer_size >= unit {
            assert!(chunk.is_multiple_of(unit), "{chunk} for {hints:?}");
        } else if unit.is_power_of_two() && hints.buffer_size >= unit >> 12 {
            assert!(unit.is_multiple_of(chunk), "{chunk} for {hints:?}");
        }
    });
}

#[test]
fn the_chunks_of_a_round_tile_it_and_each_always_falls_to_one_aggregator() {
    for_odd_sizes(|_, aggregation| {
        let (count, chunk) = (aggregation.aggregators.len(), aggregation.chunk);
        for offset in [0, chunk - 1, chunk, 5 * chunk + 3, 1 << 40, i64::MAX as u64 - 1] {
            let round = aggregation.round(offset);
            let mut chunks: Vec<_> = (0..count).map(|index| aggregation.chunk_of(&round, index)).collect();
            for (index, it) in chunks.iter().enumerate() {
                assert_eq!((it.start % chunk, it.end - it.start), (0, chunk));
                assert_eq!(it.start / chunk % count as u64, index as u64);
            }
            chunks.sort_by_key(|it| it.start);
            assert!(
                chunks[0].contains(&offset) && chunks.windows(2).all(|pair| pair[0].end == pair[1].start)
            );
            assert_eq!(chunks[0].start..chunks[count - 1].end, round);
        }
    });
}

#[test]
fn a_pattern_has_the_ends_bytes_and_runs_of_its_access() {
    for_seeds(3000, |g, _| {
        let (start, most) = (pick(g, &[0, 77, 1 << 50]), below(g, 1000));
        let layout = Layout::random(g, start);
        let part = Part::random(g, Direction::Read, &layout, most, u64::MAX, 0);
        let (pattern, offsets) = (Pattern::of(&part.access()), &part.offsets);
        let ascends =
            layout.extent >= 0 && layout.offsets(0).take(2 * layout.first.len()).is_sorted_by(|a, b| a < b);
        if pattern.bytes == 0 {
            assert!(offsets.is_empty() || !ascends);
            return false;
        }
        assert!(offsets.is_sorted_by(|a, b| a < b));
        assert_eq!((pattern.start, pattern.end), (offsets[0], offsets[offsets.len() - 1] + 1));
        assert_eq!(pattern.bytes, offsets.len() as u64);
        let mut edges =
            offsets.windows(2).filter(|pair| pair[0] + 1 != pair[1]).flat_map(|pair| [pair[0] + 1, pair[1]]);
        assert!(edges.all(|edge| u64::from(edge.trailing_zeros()) >= pattern.alignment), "{pattern:?}");
        // Runs that touch may be counted apart, unless they all do.
        let runs = 1 + offsets.windows(2).filter(|pair| pair[0] + 1 != pair[1]).count() as u64;
        assert!(
            (runs..=if runs == 1 { 1 } else { 2 * runs }).contains(&pattern.runs),
            "{runs} in {pattern:?}"
        );
        true
    });
}

#[test]
fn an_access_that_stays_on_one_byte_goes_straight() {
    let part =
        Part::new(Direction::Read, &Layout::new(9, &resized(Datatype::BYTE, 0)), 0, Memory::dense(5), 0);
    assert_eq!(Pattern::of(&part.access()).bytes, 0);
}
