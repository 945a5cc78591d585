//! An access that goes straight to the file does what it does on a plain array.

use halyard_datatype::Buffer;
use halyard_io::Direction::{Read, Write};
use halyard_io::{Access, FileSystem, View};

use crate::file::TestFile;
use crate::model::below;
use crate::part::{Layout, Memory, Part, bytes, resized, spaced};
use crate::{FILE_SYSTEMS, for_seeds, pick};

/// Just past the largest offset.
const END: u64 = i64::MAX as u64;

fn check(file: &mut TestFile, part: &Part) {
    file.replay(part, &file.storage.access(part.access()));
    file.assert_matches();
}

#[test]
fn random_views_and_buffers_match_a_plain_array() {
    for_seeds(1500, |g, _| {
        let (file_system, len) = (pick(g, &FILE_SYSTEMS), pick(g, &[300, 3000, 20_000]));
        let (file, start) = match below(g, 8) {
            0 => (TestFile::in_memory(file_system), END - 200_000),
            _ => (TestFile::on_disk(file_system), pick(g, &[0, 1, 4090, (1 << 32) - 100])),
        };
        let mut file =
            file.with(start.saturating_sub(100)..start + len + 100, start + below(g, len as usize) as u64);
        let (layout, mut moved) = (Layout::random(g, start), 0);
        for (salt, direction) in (0..).zip([Read, Write, Read]) {
            let most = below(g, 4000);
            let part = Part::random(g, direction, &layout, most, start + len, salt);
            check(&mut file, &part);
            moved += part.offsets.len();
        }
        moved > 1000
    });
}

#[test]
fn accesses_longer_than_a_stage_or_a_batch_match_it_too() {
    const LEN: u64 = 9 << 20;
    let backwards = resized(spaced(3, -1000, spaced(20, 40, bytes(30))), 3000);
    // Sieved and mapped; too far apart for either; large runs; one run; runs that do not ascend.
    let cases = [
        (Layout::cyclic(5, 100, 3001), 300_000),
        (Layout::cyclic(5, 9, 300_007), 9 * 30),
        (Layout::cyclic(5, 300_001, 4_000_000), 750_000),
        (Layout::cyclic(LEN / 2, 1, 1), 600_000),
        (Layout::new(LEN / 2, &backwards), 300_000),
    ];
    for file_system in [FileSystem::Local, FileSystem::Parallel] {
        let mut file = TestFile::on_disk(file_system).with(0..LEN, LEN / 2 + 77);
        for (salt, (layout, len)) in (0..).zip(&cases) {
            for (direction, has_gaps) in [(Read, true), (Write, salt % 2 == 1), (Read, false)] {
                let memory = Memory::new(len / 30, &resized(bytes(30), if has_gaps { 32 } else { 30 }));
                let part = Part::new(direction, layout, 0, memory, salt);
                file.replay(&part, &file.storage.access(part.access()));
            }
        }
        file.assert_matches();
    }
}

#[test]
fn a_write_may_outgrow_a_mapping() {
    let mut file = TestFile::in_memory(FileSystem::Local).with(0..41 << 20, 0);
    check(&mut file, &Part::new(Write, &Layout::cyclic(1, 3, 13_001), 0, Memory::dense(3 * 3300), 0));
}

#[test]
fn data_with_gaps_may_outgrow_the_stage_for_a_server() {
    const LEN: u64 = 5 << 20;
    let mut file = TestFile::on_disk(FileSystem::CloseToOpen).with(0..LEN, 0);
    let layout = Layout::cyclic(3, 100_000, 100_001);
    for direction in [Write, Read] {
        check(
            &mut file,
            &Part::new(direction, &layout, 0, Memory::new(4300, &resized(bytes(1000), 1001)), 0),
        );
    }
}

#[test]
fn the_last_bytes_that_a_file_can_have_are_written_and_read() {
    for file_system in FILE_SYSTEMS {
        for (run, period) in [(1, 1), (4, 10)] {
            let mut file = TestFile::in_memory(file_system).with(END - 2000..END, 0);
            let layout = Layout::cyclic(END - 100 * period as u64, run, period);
            for direction in [Read, Write, Read] {
                check(&mut file, &Part::new(direction, &layout, 0, Memory::dense(100 * run), 0));
            }
        }
    }
}

#[test]
fn a_write_that_fails_counts_what_is_there() {
    for_seeds(500, |g, _| {
        let mut file = TestFile::in_memory(pick(g, &FILE_SYSTEMS)).with(0..20_000, below(g, 10_000) as u64);
        file.forbid_growth();
        let layout = Layout::random(g, 0);
        let part = Part::random(g, Write, &layout, 6000, 20_000, 0);
        let (outcome, fits) =
            (file.storage.access(part.access()), part.offsets.iter().all(|&it| it < file.size));
        assert_eq!(outcome.error.map(|it| it.raw_os_error()), (!fits).then_some(Some(libc::EPERM)));
        // The kernel may refuse all of the run that passes the end.
        let inside = part.offsets.iter().take_while(|&&it| it < file.size).count();
        let lost = &part.offsets[outcome.len..part.offsets.len().min(inside + 1)];
        assert!(lost.windows(2).all(|pair| pair[0] + 1 == pair[1]) && lost.is_empty() == fits);
        file.record(&part, outcome.len);
        file.tolerate(&part);
        file.assert_matches();
        !fits
    });
}

#[test]
fn an_empty_access_moves_nothing_whatever_its_view() {
    let (file, data) = (TestFile::on_disk(FileSystem::Local).with(0..100, 50), Buffer::empty());
    for view in [View::whole(), View::new(70, &bytes(0)).unwrap(), Layout::cyclic(0, 4, 8).view] {
        for direction in [Read, Write] {
            // SAFETY: the buffer has no bytes.
            let outcome = file.storage.access(unsafe { Access::new(direction, &view, END, &data) });
            assert!(outcome.len == 0 && outcome.error.is_none());
        }
    }
    file.assert_matches();
}

/// A byte for each run would be a terabyte, and a step for each would take hours.
#[test]
fn a_filetype_of_a_trillion_runs_is_never_flattened() {
    const ROW: u64 = 5_000_011;
    let row = spaced(1_000_000, 5, bytes(2));
    let view = View::new(7, &spaced(1_000_000, ROW as isize, row)).unwrap();
    let offset = |position: u64| 7 + position / 2_000_000 * ROW + position % 2_000_000 / 2 * 5 + position % 2;
    // From the last row but one into the last.
    let position = 2_000_000 * 999_999 - 501;
    assert_eq!((view.offset(position), view.len_below(offset(position))), (offset(position), position));
    for file_system in FILE_SYSTEMS {
        let mut file =
            TestFile::in_memory(file_system).with(offset(position) - 100..offset(position) + 5000, END);
        let layout = Layout {
            view: view.clone(),
            first: (position..position + 1000).map(offset).collect(),
            extent: 0,
        };
        for direction in [Write, Read] {
            let mut part = Part::new(direction, &layout, 0, Memory::dense(1000), 0);
            part.position = position;
            check(&mut file, &part);
        }
    }
}
