//! A view's positions lie where its filetype, written out in full, says.

use halyard_datatype::{Constructor, Datatype, Predefined};
use halyard_io::View;

use crate::model::{Model, below, random_type};
use crate::part::{Layout, bytes, resized, spaced};
use crate::{for_seeds, pick};

/// Just past the largest offset.
const END: u64 = i64::MAX as u64;

/// How many bytes it has.
fn len(view: &View) -> u64 {
    let has = |len: u64| view.holds(0, len as usize);
    (0..64).rev().fold(0, |len, bit| if has(len | 1 << bit) { len | 1 << bit } else { len })
}

#[test]
fn offsets_are_those_of_the_type_map_up_to_the_largest() {
    for_seeds(3000, |g, _| {
        let start = pick(g, &[0, 3, 1 << 32, END - 200_000]);
        let layout = Layout::random(g, start);
        let (len, size) = (len(&layout.view), layout.first.len() as u64);
        let last_copy = layout.offsets(len - size).take(size as usize).max().unwrap();
        assert!(len.is_multiple_of(size) && last_copy < END);
        // It ends only where offsets or positions run out. A type's bounds may lie beyond its data.
        match layout.extent {
            ..0 => assert_eq!(len, size),
            0 => assert!(len + last_copy > END - 200_000),
            _ => assert!(last_copy > END - 200_000 || len > END - size),
        }
        assert!(
            layout.view.holds(len - 1, 1) && !layout.view.holds(len, 1) && !layout.view.holds(u64::MAX, 2)
        );
        for position in [0, below(g, len as usize) as u64, len.saturating_sub(40)] {
            for (position, offset) in (position..len).zip(layout.offsets(position)).take(40) {
                assert_eq!(layout.view.offset(position), offset);
            }
        }
        layout.extent > 0
    });
}

#[test]
fn a_view_is_refused_if_its_first_copy_leaves_the_range_of_offsets() {
    for_seeds(3000, |g, _| {
        let filetype = random_type(g, 3);
        let offsets = Model::of(&filetype).bytes(1);
        let (Some(&least), Some(&most)) = (offsets.iter().min(), offsets.iter().max()) else { return false };
        let lowest = least.min(0).unsigned_abs() as u64;
        assert!(View::new(lowest, &filetype).is_some());
        assert!(lowest == 0 || View::new(lowest - 1, &filetype).is_none());
        assert!(View::new(END.wrapping_sub(most as u64), &filetype).is_none());
        lowest > 0
    });
}

#[test]
fn the_bytes_below_an_offset_are_counted() {
    for_seeds(3000, |g, _| {
        let start = pick(g, &[0, 50, END - 200_000]);
        let layout = Layout::random(g, start);
        if layout.extent <= 0 || !layout.offsets(0).take(2 * layout.first.len()).is_sorted() {
            return false;
        }
        for offset in [0, start, start + below(g, 50) as u64, start + below(g, 3000) as u64] {
            let expected = layout.offsets(0).take_while(|&it| it < offset).count();
            assert_eq!(layout.view.len_below(offset), expected as u64, "below {offset}");
        }
        assert_eq!(layout.view.len_below(u64::MAX), len(&layout.view));
        true
    });
}

#[test]
fn an_element_that_a_view_repeats_is_counted_each_time() {
    // MPI allows this in a file that is only read.
    let view = View::new(0, &spaced(3, 0, Predefined::Int.into())).unwrap();
    assert_eq!([0, 4, 40].map(|offset| view.len_below(offset)), [0, 12, 120]);
}

#[test]
fn the_view_of_every_byte_reaches_the_largest_offset() {
    let (whole, last) = (View::whole(), View::new(END - 1, &Datatype::BYTE).unwrap());
    assert_eq!((len(&whole), whole.offset(END - 1), whole.len_below(END - 1)), (END, END - 1, END - 1));
    assert_eq!((len(&last), last.offset(0)), (1, END - 1));
    assert!(View::new(END, &Datatype::BYTE).is_none() && View::new(u64::MAX, &Datatype::BYTE).is_none());
}

#[test]
fn an_empty_filetype_holds_only_empty_accesses() {
    let no_fields = Datatype::new(Constructor::Struct { fields: Vec::new() }).unwrap();
    for filetype in [bytes(0), resized(bytes(0), 8), resized(bytes(0), -8), no_fields, Predefined::Ub.into()]
    {
        for displacement in [0, 100, END] {
            let view = View::new(displacement, &filetype).unwrap();
            assert!(view.holds(0, 0) && view.holds(1000, 0) && !view.holds(0, 1));
            assert_eq!(view.len_below(END), 0);
        }
    }
}

#[test]
fn copies_with_no_extent_coincide_and_none_goes_backwards() {
    let [still, backwards] = [0, -4].map(|extent| View::new(1000, &resized(bytes(4), extent)).unwrap());
    assert_eq!([1, 4, (1 << 60) + 3].map(|position| still.offset(position)), [1001, 1000, 1003]);
    assert_eq!((len(&backwards), backwards.offset(3)), (4, 1003));
}

#[test]
fn the_widest_extent_leaves_room_for_one_copy() {
    let view = View::new(0, &resized(bytes(4), isize::MAX)).unwrap();
    assert_eq!((len(&view), view.len_below(END)), (4, 4));
}
