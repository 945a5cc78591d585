//! Random types behave as their type maps, written out in full, say they should.

use halyard_datatype::{Buffer, Datatype, Error, Predefined, Section};
use quickcheck::{Arbitrary, Gen};

use crate::model::{Model, below, random_type};

fn for_random_types(property: impl Fn(&mut Gen, &Datatype, &Model)) {
    for seed in 0..6000 {
        let mut g = Gen::from_size_and_seed(100, seed);
        let datatype = random_type(&mut g, 1 + seed as usize % 4);
        property(&mut g, &datatype, &Model::of(&datatype));
    }
}

/// Random memory under some instances of a type, with a margin on either side.
struct Memory {
    bytes: Vec<u8>,
    /// The index in `bytes` of every packed byte.
    places: Vec<usize>,
    buffer: Buffer,
}

impl Memory {
    fn new(g: &mut Gen, datatype: &Datatype, model: &Model, count: usize) -> Self {
        let offsets = model.bytes(count);
        let start = offsets.iter().min().unwrap_or(&0) - 64;
        let end = offsets.iter().max().unwrap_or(&0) + 64;
        let mut bytes = noise(g, (end - start) as usize);
        // SAFETY: `bytes` covers every offset and lives as long as the buffer.
        let buffer =
            unsafe { Buffer::typed(bytes.as_mut_ptr().wrapping_offset(-start), count, datatype) }.unwrap();
        assert_eq!(buffer.len(), offsets.len(), "{count} of {datatype:?}");
        Self { bytes, places: offsets.iter().map(|offset| (offset - start) as usize).collect(), buffer }
    }

    fn packed(&self) -> Vec<u8> {
        self.places.iter().map(|&place| self.bytes[place]).collect()
    }

    /// What the memory should hold once `data` is unpacked at `offset`. MPI does not say for bytes
    /// that are written twice.
    fn after(&self, offset: usize, data: &[u8]) -> Vec<Option<u8>> {
        let mut bytes: Vec<_> = self.bytes.iter().copied().map(Some).collect();
        let mut written = vec![false; bytes.len()];
        for (&place, &byte) in self.places[offset..].iter().zip(data) {
            bytes[place] = (!written[place]).then_some(byte);
            written[place] = true;
        }
        bytes
    }

    fn holds(&self, expected: &[Option<u8>]) -> bool {
        self.bytes.iter().zip(expected).all(|(&byte, expected)| expected.is_none_or(|e| e == byte))
    }

    /// The whole of the packed form, and some parts of it, as `(offset, len)`.
    fn ranges(&self, g: &mut Gen) -> [(usize, usize); 6] {
        let total = self.places.len();
        std::array::from_fn(|index| {
            let offset = below(g, total + 1);
            if index == 0 { (0, total) } else { (offset, below(g, total - offset + 1)) }
        })
    }
}

fn noise(g: &mut Gen, len: usize) -> Vec<u8> {
    let salt = u64::arbitrary(g);
    (0..len as u64).map(|i| (i.wrapping_add(salt).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}

fn some_instances(g: &mut Gen, datatype: &Datatype, model: &Model) -> Memory {
    let count = *g.choose(&[0, 1, 1, 2, 3, 6, 40]).unwrap();
    Memory::new(g, datatype, model, count)
}

#[test]
fn size_and_bounds_are_those_of_the_type_map() {
    for_random_types(|_, datatype, model| {
        let span = |count| {
            let bytes = model.bytes(count);
            *bytes.iter().min().unwrap_or(&0)..bytes.iter().max().map_or(0, |last| last + 1)
        };
        assert_eq!(
            (datatype.size(), datatype.lower_bound(), datatype.extent()),
            (model.bytes(1).len(), model.lower_bound(), model.extent()),
            "{datatype:?}"
        );
        let true_bounds = datatype.true_lower_bound()..datatype.true_lower_bound() + datatype.true_extent();
        assert_eq!((true_bounds, datatype.span(3).unwrap()), (span(1), span(3)), "{datatype:?}");
        let in_a_row = model.bytes(2).into_iter().eq(0..2 * datatype.size() as isize);
        assert!(in_a_row || !datatype.is_dense(), "{datatype:?}");
    });
}

#[test]
fn packing_resumes_at_any_byte_and_writes_no_further() {
    for_random_types(|g, datatype, model| {
        let memory = some_instances(g, datatype, model);
        for (offset, len) in memory.ranges(g) {
            let mut packed = vec![0xee; len + 64];
            // SAFETY: the range is within the buffer, and `packed` is longer.
            unsafe { memory.buffer.pack(offset, packed.as_mut_ptr().add(32), len) };
            let expected = [&[0xee; 32], &memory.packed()[offset..][..len], &[0xee; 32]].concat();
            assert!(packed == expected, "{len} from {offset} of {datatype:?}");
        }
    });
}

#[test]
fn unpacking_resumes_at_any_byte_and_leaves_the_gaps_alone() {
    for_random_types(|g, datatype, model| {
        let memory = some_instances(g, datatype, model);
        for (offset, len) in memory.ranges(g) {
            let data = noise(g, len);
            let expected = memory.after(offset, &data);
            // SAFETY: the range is within the buffer, and `data` is as long.
            unsafe { memory.buffer.unpack(offset, data.as_ptr(), len) };
            assert!(memory.holds(&expected), "{len} from {offset} of {datatype:?}");
        }
    });
}

#[test]
fn runs_cover_exactly_the_bytes_asked_for_in_order() {
    for_random_types(|g, datatype, model| {
        let memory = some_instances(g, datatype, model);
        for (offset, len) in memory.ranges(g) {
            let mut places = Vec::new();
            memory.buffer.for_each_run(offset, len, |at, len| {
                assert!(len > 0, "an empty run in {datatype:?}");
                places.extend((at.addr() - memory.bytes.as_ptr().addr()..).take(len));
            });
            assert!(places == memory.places[offset..][..len], "{len} from {offset} of {datatype:?}");
        }
    });
}

#[test]
fn runs_are_counted_as_they_are_visited() {
    for_random_types(|g, datatype, model| {
        let memory = some_instances(g, datatype, model);
        for (offset, len) in memory.ranges(g) {
            let (counted, mut visited) = (memory.buffer.count_runs(offset, len), 0);
            memory.buffer.for_each_run(offset, len, |_, _| visited += 1);
            let fewest = memory.places[offset..][..len].chunk_by(|a, b| a + 1 == *b).count();
            assert!(counted == visited && counted >= fewest, "{len} from {offset} of {datatype:?}");
        }
    });
}

#[test]
fn a_type_ascends_if_each_byte_lies_above_the_one_before() {
    for_random_types(|_, datatype, model| {
        assert_eq!(datatype.is_ascending(), model.bytes(1).is_sorted_by(|a, b| a < b), "{datatype:?}");
    });
}

#[test]
fn runs_start_and_end_on_their_alignment() {
    for_random_types(|_, datatype, model| {
        let bytes = model.bytes(2);
        let inner =
            bytes.windows(2).filter(|pair| pair[0] + 1 != pair[1]).flat_map(|pair| [pair[0] + 1, pair[1]]);
        let mut edges = inner.chain(bytes.first().copied()).chain(bytes.last().map(|last| last + 1));
        assert!(edges.all(|edge| edge.trailing_zeros() >= datatype.run_alignment()), "{datatype:?}");
    });
}

#[test]
fn a_scaled_type_is_its_description_over_elements_of_other_sizes() {
    let sizes: [fn(Predefined) -> usize; 3] =
        [Predefined::external_size, |_| 1, |basic| 2 * basic.size() + 1];
    for_random_types(|g, datatype, _| {
        let size_of = *g.choose(&sizes).unwrap();
        let scaled = datatype.scaled(&mut |basic| Ok::<_, Error>(size_of(basic))).unwrap();
        let (found, expected) = (Model::of(&scaled), Model::scaled(datatype, Some(size_of)));
        assert!(found.bytes(2) == expected.bytes(2), "{datatype:?}");
        assert_eq!(
            (scaled.size(), scaled.lower_bound(), scaled.extent()),
            (expected.bytes(1).len(), expected.lower_bound(), expected.extent()),
            "{datatype:?}"
        );
    });
}

#[test]
fn scaling_fails_if_an_element_has_no_size_or_the_whole_overflows() {
    for_random_types(|_, datatype, model| {
        let refused = datatype.scaled(&mut |_| Err(Error::Overflow));
        let huge = datatype.scaled(&mut |_| Ok::<_, Error>(1 << 62));
        assert!(model.elements.is_empty() || refused.is_err(), "{datatype:?}");
        assert!(model.elements.len() < 2 || huge.is_err(), "{datatype:?}");
    });
}

#[test]
fn copying_between_two_layouts_is_packing_and_then_unpacking() {
    for_random_types(|g, datatype, model| {
        let other = random_type(g, 2);
        let (from, to) = (Memory::new(g, datatype, model, 9), Memory::new(g, &other, &Model::of(&other), 20));
        let len = from.buffer.len().min(to.buffer.len());
        let expected = to.after(0, &from.packed()[..len]);
        // SAFETY: both buffers hold `len` bytes, in different allocations.
        unsafe { to.buffer.copy_from(&from.buffer, len) };
        assert!(to.holds(&expected), "{datatype:?} to {other:?}");
    });
}

#[test]
fn elements_are_counted_at_their_boundaries_and_nowhere_else() {
    for_random_types(|_, datatype, model| {
        let mut bytes = 0;
        for (count, (_, basic)) in model.elements.iter().chain(&model.elements).enumerate() {
            assert_eq!(datatype.elements_in(bytes), Some(count), "{datatype:?}");
            assert_eq!(datatype.bytes_of(count), Some(bytes), "{datatype:?}");
            assert!(basic.size() == 1 || datatype.elements_in(bytes + 1).is_none(), "{datatype:?}");
            bytes += basic.size();
        }
    });
}

#[test]
fn external32_is_each_element_big_endian_and_reads_back() {
    for_random_types(|g, datatype, model| {
        let memory = Memory::new(g, datatype, model, 2);
        let (mut expected, mut read_back) = (Vec::new(), memory.packed());
        let mut rest = &mut read_back[..];
        for &(_, basic) in model.elements.iter().chain(&model.elements) {
            let value = rest.split_off_mut(..basic.size()).unwrap();
            let (kept, dropped) =
                value.split_at_mut(if basic == Predefined::Long { 4 } else { basic.size() });
            dropped.fill(if kept[kept.len() - 1] < 0x80 { 0 } else { 0xff });
            expected.extend(kept.iter().rev());
        }
        let mut external = vec![0; 2 * datatype.external32_size()];
        assert_eq!(external.len(), expected.len(), "{datatype:?}");
        let target = Memory::new(g, datatype, model, 2);
        let filled = target.after(0, &read_back);
        // SAFETY: both buffers were made with the type, and `external` holds two instances.
        unsafe {
            datatype.pack_external32(&memory.buffer, external.as_mut_ptr());
            datatype.unpack_external32(&target.buffer, external.as_ptr());
        }
        assert!(external == expected && target.holds(&filled), "{datatype:?}");
    });
}

/// A section of an array of up to four dimensions, and the offset of each of its bytes.
fn random_section(g: &mut Gen, at_least: usize) -> (Section, Vec<isize>) {
    let element_len = *g.choose(&[1, 4, 8, 12, 16]).unwrap();
    let (mut places, mut dimensions) = ((0..element_len).collect::<Vec<isize>>(), Vec::new());
    let (rank, mut whole_stride) = (1 + below(g, 4), element_len);
    for dimension in 1..=rank {
        let least = if dimension == rank { at_least.div_ceil(places.len()).max(1) } else { 1 };
        let (count, step) =
            ((least + below(g, 4)) as isize, *g.choose(&[1, 1, 1, 2, 3, -1, -2_isize]).unwrap());
        let stride = whole_stride * step;
        places =
            (0..count).flat_map(|index| places.iter().map(move |place| place + index * stride)).collect();
        dimensions.push((count as usize, stride));
        whole_stride *= count * step.abs() + below(g, 2) as isize;
    }
    (Section::new(element_len as usize, dimensions.into_iter()), places)
}

#[test]
fn an_overlay_finds_in_a_section_what_the_type_finds_in_its_compact_form() {
    let tried = std::cell::Cell::new(0);
    for_random_types(|g, datatype, model| {
        let count = 1 + below(g, 40);
        let Ok(span) = datatype.span(count) else { return };
        if span.start < 0 || span.is_empty() || span.end > 4000 || count * datatype.size() > 4000 {
            return;
        }
        let (section, places) = random_section(g, span.end as usize);
        let overlay = section.overlay(count, datatype).unwrap();
        let expected: Vec<_> = model.bytes(count).iter().map(|&offset| places[offset as usize]).collect();
        assert_eq!(Model::of(&overlay).bytes(1), expected, "{count} of {datatype:?} in {section:?}");
        assert_eq!(section.size(), places.len());
        let apart = 1 + below(g, places.len());
        if let Some(step) = section.step(apart) {
            assert!(
                places.iter().zip(&places[apart..]).all(|(a, b)| b - a == step),
                "{apart} in {section:?}"
            );
        }
        tried.set(tried.get() + 1);
    });
    assert!(tried.get() > 1000, "only {} types were tried", tried.get());
}
