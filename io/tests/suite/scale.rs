//! How rounds, messages and memory grow with the ranks, the data and the distances in the file.

use halyard_io::Direction::{Read, Write};
use halyard_io::{Direction, FileSystem, Hints};

use crate::file::TestFile;
use crate::job::{Hosts, Job, Report};
use crate::part::{Layout, Memory, Part, bytes, resized, spaced};

fn hints(nodes: u64, buffer_size: u64) -> Hints {
    Hints { nodes, buffer_size, striping_unit: 0 }
}

fn most(reports: &[Report], of: fn(&Report) -> usize) -> usize {
    reports.iter().map(of).max().unwrap()
}

/// Every rank has `len` bytes of its own layout.
fn call(direction: Direction, size: usize, len: usize, layout: impl Fn(usize) -> Layout) -> Vec<Part> {
    (0..size).map(|rank| Part::new(direction, &layout(rank), 0, Memory::dense(len), 0)).collect()
}

/// 1,024 ranks write around holes for two rounds. Then each reads its neighbour's runs too, past the end.
fn on_1024_ranks(hosts: Hosts, shares_memory: bool, file_system: FileSystem) -> Vec<Report> {
    const PERIOD: usize = 1024 * 8;
    let job = Job::new(1024, hosts, shares_memory, hints(4, 2 * PERIOD as u64));
    let mut file = TestFile::on_disk(file_system).with(0..20 * PERIOD as u64, 30_000);
    let write = call(Write, 1024, 7 * 10, |rank| Layout::cyclic(8 * rank as u64, 7, PERIOD));
    let read = call(Read, 1024, 16 * 12, |rank| Layout::cyclic(8 * rank as u64, 16, PERIOD));
    let reports = job.check(&mut file, &[write, read]);
    assert!(reports.iter().all(|it| (4..=8).contains(&it.meetings) && it.outcomes[1].len < 16 * 12));
    reports
}

#[test]
fn on_one_host_1024_ranks_need_no_message() {
    assert_eq!(most(&on_1024_ranks(Hosts::One, true, FileSystem::Local), |it| it.messages), 0);
}

#[test]
fn of_1024_ranks_only_the_aggregators_send_more_than_a_few_messages() {
    for (hosts, shares_memory) in [(Hosts::Cyclic(16), true), (Hosts::Blocks(100), false)] {
        let reports = on_1024_ranks(hosts, shares_memory, FileSystem::Parallel);
        // Two for each aggregator in each of the four rounds, and a reply for each rank in two of them.
        assert_eq!(reports.iter().filter(|it| it.messages > 2 * 4 * 4).count(), 4);
        assert!(most(&reports, |it| it.messages) <= 2 * 4 * 4 + 2 * 1024);
        assert!(most(&reports, |it| it.most_held) <= 1024, "an aggregator holds every rank's request");
    }
}

#[test]
fn more_data_takes_more_rounds_but_no_more_messages_or_memory_in_each() {
    const CHUNK: usize = 8192;
    for direction in [Write, Read] {
        for (hosts, shares_memory) in [(Hosts::Blocks(1), false), (Hosts::Blocks(2), true)] {
            let [few, many] = [2, 32].map(|rounds| {
                let (job, total) =
                    (Job::new(8, hosts, shares_memory, hints(2, CHUNK as u64)), rounds * 2 * CHUNK);
                let mut file = TestFile::on_disk(FileSystem::Parallel).with(0..total as u64, total as u64);
                let parts = call(direction, 8, total / 8, |rank| Layout::cyclic(4 * rank as u64, 4, 32));
                let reports = job.check(&mut file, &[parts]);
                assert!((rounds..=rounds + 2).contains(&most(&reports, |it| it.meetings)));
                assert!((1..=rounds * (2 * 2 + 8)).contains(&most(&reports, |it| it.messages)));
                (most(&reports, |it| it.largest_message), most(&reports, |it| it.most_held))
            });
            assert_eq!(few, many);
            // A rank's share of a chunk. Its offsets are regular, so they take next to no room.
            assert!(many.0 <= CHUNK / 8 + 64, "{many:?}");
        }
    }
}

#[test]
fn ranks_with_large_or_separate_ranges_only_compare_their_patterns() {
    let layouts: [fn(usize) -> Layout; 2] = [
        |rank| Layout::cyclic(rank as u64 * 300_000, 300_000, 2 * 300_000),
        |rank| Layout::cyclic(rank as u64 * 1_200_000, 100, 200),
    ];
    for layout in layouts {
        let mut file = TestFile::on_disk(FileSystem::Local).with(0..2_400_000, 1000);
        let calls = [Write, Read].map(|direction| call(direction, 2, 600_000, layout));
        let reports = Job::new(2, Hosts::Blocks(1), true, Hints::default()).check(&mut file, &calls);
        assert_eq!((most(&reports, |it| it.meetings), most(&reports, |it| it.messages)), (0, 0));
    }
}

#[test]
fn a_rank_with_large_runs_goes_straight_beside_ranks_that_join_theirs() {
    for shares_memory in [false, true] {
        let calls = [Write, Read].map(|direction| {
            let mut parts = call(direction, 4, 60_000, |rank| Layout::cyclic(8 * rank as u64, 8, 32));
            parts[0] = Part::new(direction, &Layout::cyclic(240_000, 1, 1), 0, Memory::dense(300_000), 0);
            // Data with gaps, and more than is staged at a time.
            let gaps = Memory::new(20_000, &resized(bytes(3), 5));
            parts[1] = Part::new(direction, &Layout::cyclic(8, 8, 32), 0, gaps, 0);
            parts
        });
        let mut file = TestFile::on_disk(FileSystem::Local).with(0..600_000, 100_000);
        let reports = Job::new(4, Hosts::One, shares_memory, hints(1, 0)).check(&mut file, &calls);
        assert!(reports[0].meetings > 0 && most(&reports, |it| it.largest_message) < 100_000);
    }
}

#[test]
fn the_terabytes_between_groups_of_ranks_cost_no_round() {
    for shares_memory in [false, true] {
        let start = |rank: usize| (rank as u64 % 3) << 40;
        let windows = (0..3).map(|group| start(group)..start(group) + 5000);
        let mut file = windows.fold(TestFile::on_disk(FileSystem::Local), |file, it| file.with(it, u64::MAX));
        let layout = |rank| Layout::cyclic(start(rank) + rank as u64 / 3 * 8, 8, 40);
        let calls = [Write, Read].map(|direction| call(direction, 12, 800, layout));
        let reports = Job::new(12, Hosts::Blocks(4), shares_memory, hints(2, 4096)).check(&mut file, &calls);
        assert!((2 * 3..=2 * 3 + 2).contains(&most(&reports, |it| it.meetings)));
    }
}

#[test]
fn the_distances_within_each_rank_cost_no_round() {
    // At the lesser distance the ranks join their runs, though nearly all the rounds between would be empty.
    for (distance, meetings) in [(1 << 24, 2 * 3..=2 * 3 + 2), (1 << 40, 0..=2 * 3 + 2)] {
        let windows = (0..3).map(|index| index * distance..index * distance + 20_000);
        let mut file = windows.fold(TestFile::on_disk(FileSystem::Local), |file, it| file.with(it, u64::MAX));
        let filetype = spaced(3, distance as isize, spaced(1000, 16, bytes(3)));
        let calls = [Write, Read].map(|it| call(it, 4, 9000, |rank| Layout::new(4 * rank as u64, &filetype)));
        let reports = Job::new(4, Hosts::Blocks(2), true, hints(2, 8192)).check(&mut file, &calls);
        assert!(meetings.contains(&most(&reports, |it| it.meetings)));
    }
}
