//! Random collective accesses on a hostile network do what they do on a plain array, or else end with an error.

use halyard_btl::sim::SimConfig;
use halyard_io::collective::Aggregation;
use halyard_io::{Direction, FileSystem, Hints};
use quickcheck::Gen;

use crate::file::TestFile;
use crate::job::{Hosts, Job};
use crate::model::below;
use crate::part::{Layout, Memory, Part, bytes, spaced};
use crate::{FILE_SYSTEMS, for_seeds, pick};

const DIRECTIONS: [Direction; 2] = [Direction::Write, Direction::Read];

/// A job, and the offsets that it uses: a few rounds' worth.
struct Case {
    job: Job,
    start: u64,
    end: u64,
}

impl Case {
    /// It may start at any of `starts`, and the file may end anywhere within it.
    fn new(g: &mut Gen, seed: u64, file: TestFile, starts: &[u64]) -> (Self, TestFile) {
        let size = pick(g, &[1, 2, 2, 3, 3, 4, 5, 7, 12]);
        let hosts =
            pick(g, &[Hosts::One, Hosts::Blocks(1), Hosts::Blocks(2), Hosts::Cyclic(3), Hosts::Uneven]);
        let hints = Hints {
            nodes: pick(g, &[0, 0, 1, 2, 3, u64::MAX]),
            buffer_size: pick(g, &[0, 1, 7, 64, 100, 128, 1000, 4099, 20_000]),
            striping_unit: pick(g, &[0, 0, 1, 13, 512]),
        };
        let mut job = Job::new(size, hosts, true, hints);
        job.network = SimConfig::hostile(seed);
        match below(g, 4) {
            0 => job.shares_memory.fill(false),
            1 => job.shares_memory[below(g, size)] = false,
            _ => {}
        }
        let round = Aggregation::new(&job.hosts, hints, file.storage.geometry).round(0).end;
        let len = (round * pick(g, &[1, 3, 7])).clamp(30, 50_000);
        let start = pick(g, starts).min(i64::MAX as u64 - 200_000);
        let filled = if below(g, 2) == 0 { len } else { 1 + below(g, len as usize) as u64 };
        (
            Self { job, start, end: start + len },
            file.with(start.saturating_sub(100)..start + len + 100, start + filled),
        )
    }

    /// Most ranks interleave, with or without holes. The rest overlap them, lie apart or have nothing.
    fn call(&self, g: &mut Gen, direction: Direction, salt: u64) -> Vec<Part> {
        let (size, len) = (self.job.hosts.len(), (self.end - self.start) as usize);
        let run = pick(g, &[1, 3, 8, 64, 200]).min(len / size / 3).max(1);
        let (period, odd_in_ten) = (run * size + pick(g, &[0, 0, 1, 70]), pick(g, &[0, 3, 10]));
        let part = |rank| {
            let anywhere = self.start + below(g, len) as u64;
            let (layout, most) = match (below(g, 10) < odd_in_ten).then(|| below(g, 5)) {
                None => (Layout::cyclic(self.start + (rank * run) as u64, run, period), len),
                Some(0) => (Layout::cyclic(anywhere, 1, 1), below(g, len)),
                Some(1) => (Layout::cyclic(anywhere, run, period), below(g, 4) * run),
                Some(_) => (Layout::random(g, self.start), len),
            };
            Part::random(g, direction, &layout, most, self.end, salt)
        };
        (0..size).map(part).collect()
    }
}

fn check_calls(g: &mut Gen, seed: u64, file: TestFile, starts: &[u64]) -> bool {
    let (case, mut file) = Case::new(g, seed, file, starts);
    let call = |salt| {
        let direction = pick(g, &DIRECTIONS);
        case.call(g, direction, salt)
    };
    let calls: Vec<_> = (0..3).map(call).collect();
    case.job.check(&mut file, &calls)[0].meetings > 0
}

#[test]
fn seeded_schedules_of_reads_and_writes_match_a_plain_array() {
    for_seeds(400, |g, seed| {
        let file = TestFile::on_disk(pick(g, &FILE_SYSTEMS));
        check_calls(g, seed, file, &[0, 0, 1, 4095, (256 << 10) - 500, (1 << 32) - 20])
    });
}

#[test]
fn seeded_schedules_near_the_largest_offset_match_it_too() {
    for_seeds(40, |g, seed| {
        let file = TestFile::in_memory(pick(g, &FILE_SYSTEMS));
        check_calls(g, seed, file, &[u64::MAX])
    });
}

#[test]
fn seeded_schedules_with_a_death_end_every_rank_with_an_error_or_the_right_result() {
    for_seeds(300, |g, seed| {
        let file = TestFile::on_disk(pick(g, &FILE_SYSTEMS));
        let (mut case, mut file) = Case::new(g, seed, file, &[0, 4095]);
        let direction = pick(g, &DIRECTIONS);
        let calls = [case.call(g, direction, 0), case.call(g, direction, 0)];
        let (victim, patience) = (below(g, case.job.hosts.len()), pick(g, &[6, 20, 60]));
        case.job.victim = Some((victim, 1 + below(g, patience)));
        let reports = case.job.run(&file.storage, &calls);
        for (index, parts) in calls.iter().enumerate() {
            for (part, report) in parts.iter().zip(&reports) {
                match report.outcomes.get(index) {
                    Some(outcome) => file.replay(part, outcome),
                    None => file.tolerate(part),
                }
            }
        }
        file.assert_matches();
        reports.iter().filter(|it| it.meetings > 0 && it.outcomes.len() < calls.len()).count() > 1
    });
}

#[test]
fn seeded_schedules_with_a_write_that_fails_count_only_what_is_there_and_spoil_no_later_call() {
    for_seeds(200, |g, seed| {
        let file = TestFile::in_memory(pick(g, &FILE_SYSTEMS));
        let (mut case, mut file) = Case::new(g, seed, file, &[0, 4095]);
        case.end += 100;
        file.forbid_growth();
        let failing = case.call(g, Direction::Write, 0);
        case.end = file.size;
        // With one salt, it does not matter which of the failed write's bytes are written again.
        let calls = [failing, case.call(g, Direction::Write, 0)];
        let reports = case.job.run(&file.storage, &calls);
        for (part, report) in calls[0].iter().zip(&reports) {
            let outcome = &report.outcomes[0];
            match &outcome.error {
                Some(error) => assert_eq!(error.raw_os_error(), Some(libc::EPERM)),
                None => assert_eq!(outcome.len, part.offsets.len()),
            }
            file.record(part, outcome.len);
            file.tolerate(part);
        }
        calls[1].iter().zip(&reports).for_each(|(part, report)| file.replay(part, &report.outcomes[1]));
        file.assert_matches();
        reports[0].meetings > 0 && reports.iter().all(|it| it.outcomes[0].error.is_some())
    });
}

#[test]
fn a_run_that_spans_two_copies_of_a_filetype_is_written_whole() {
    // Its ends are multiples of 8, as all of the other rank's are, but its pieces meet at a multiple of 4.
    let layouts = [Layout::new(504, &spaced(2, 8, bytes(4))), Layout::cyclic(504, 8, 16)];
    let part = |rank: usize, position, len| {
        Part::new(Direction::Write, &layouts[rank], position, Memory::dense(len), 0)
    };
    for hosts in [Hosts::One, Hosts::Blocks(1)] {
        let mut file = TestFile::on_disk(FileSystem::Local).with(0..1000, 1000);
        let job = Job::new(2, hosts, true, Hints::default());
        for parts in [vec![part(0, 4, 8), part(1, 0, 16)], vec![part(1, 0, 16), part(0, 4, 8)]] {
            assert!(job.check(&mut file, &[parts])[0].meetings > 0);
        }
    }
}
