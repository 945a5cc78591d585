//! Known values, limits and refusals.

use halyard_datatype::{
    Buffer, Constructor, Datatype, Dimension, Distribution, Error, Field, MAX_NESTING, Order,
    Predefined as P, Slice,
};

fn structure(fields: &[(isize, Datatype)]) -> Result<Datatype, Error> {
    let fields =
        fields.iter().cloned().map(|(offset, datatype)| Field { offset, len: 1, datatype }).collect();
    Datatype::new(Constructor::Struct { fields })
}

fn vector(count: usize, block_len: usize, stride: isize, inner: Datatype) -> Result<Datatype, Error> {
    Datatype::new(Constructor::Vector { count, block_len, stride, inner })
}

fn resized(lower_bound: isize, extent: isize, inner: Datatype) -> Result<Datatype, Error> {
    Datatype::new(Constructor::Resized { lower_bound, extent, inner })
}

/// A buffer that is only measured, never read or written.
fn at_bottom(count: usize, datatype: &Datatype) -> Result<Buffer, Error> {
    // SAFETY: no test moves data through it.
    unsafe { Buffer::typed(std::ptr::null_mut(), count, datatype) }
}

#[test]
fn a_struct_is_padded_as_in_c_unless_markers_set_its_bounds() {
    let padded = structure(&[(0, P::Double.into()), (8, P::Char.into())]).unwrap();
    assert_eq!((padded.size(), padded.extent(), padded.true_extent()), (9, 16, 9));
    let backwards = vector(3, 1, -2, padded).unwrap();
    assert_eq!((backwards.lower_bound(), backwards.extent()), (-64, 80));

    let marked = structure(&[(-3, P::Lb.into()), (0, P::Int.into()), (6, P::Ub.into())]).unwrap();
    let two = Datatype::new(Constructor::Contiguous { count: 2, inner: marked }).unwrap();
    assert_eq!((two.lower_bound(), two.extent(), two.true_lower_bound(), two.true_extent()), (-3, 18, 0, 13));
}

#[test]
fn pairs_are_laid_out_as_c_structs() {
    for (pair, size, extent) in
        [(P::ShortInt, 6, 8), (P::DoubleInt, 12, 16), (P::LongDoubleInt, 20, 32), (P::TwoInt, 8, 8)]
    {
        let datatype = Datatype::from(pair);
        assert_eq!((datatype.size(), datatype.extent(), datatype.elements_in(size)), (size, extent, Some(2)));
        assert_eq!((pair.size(), pair.extent() as isize), (size, extent));
    }
}

#[test]
fn a_type_without_gaps_makes_a_contiguous_buffer() {
    let halves = structure(&[(8, P::Int.into()), (12, P::Float.into())]).unwrap();
    let buffer = at_bottom(5, &vector(4, 3, 3, halves).unwrap()).unwrap();
    assert_eq!((buffer.as_contiguous().map(<*mut u8>::addr), buffer.len()), (Some(8), 480));
    assert!(size_of::<Buffer>() <= 32);
}

#[test]
fn a_trillion_elements_cost_no_more_than_their_description() {
    let plane = vector(1 << 20, 1, 3, vector(1 << 20, 1, 2, P::Int.into()).unwrap()).unwrap();
    let huge = structure(&[(0, plane.clone()), (-1, P::Char.into())]).unwrap();
    assert_eq!(huge.elements_in(huge.size() - 5), Some((1 << 40) - 1));
    let mut runs = Vec::new();
    at_bottom(1, &huge)
        .unwrap()
        .for_each_run(huge.size() - 3, 3, |at, len| runs.push((at.addr() as isize, len)));
    assert_eq!(runs, [(plane.extent() - 2, 2), (-1, 1)]);
}

#[test]
fn the_deepest_type_packs_and_one_deeper_is_refused() {
    let deeper = |inner| structure(&[(2, inner), (0, P::Char.into())]);
    let deepest = (0..MAX_NESTING).fold(Datatype::BYTE, |inner, _| deeper(inner).unwrap());
    assert_eq!(deeper(deepest.clone()).unwrap_err(), Error::TooDeep);
    assert_eq!(deepest.elements_in(1), Some(1));

    let mut memory: Vec<u8> = (0..=2 * MAX_NESTING).map(|i| (i / 2) as u8).collect();
    let mut packed = vec![0; MAX_NESTING + 1];
    // SAFETY: the type takes every second byte of `memory`, and `packed` has room for them.
    unsafe {
        let buffer = Buffer::typed(memory.as_mut_ptr(), 1, &deepest).unwrap();
        buffer.pack(0, packed.as_mut_ptr(), 1);
        buffer.pack(1, packed.as_mut_ptr().add(1), MAX_NESTING);
    }
    assert!(packed.into_iter().eq((0..=MAX_NESTING).rev().map(|i| i as u8)));
}

#[test]
fn whatever_overflows_an_address_is_refused() {
    let int = || Datatype::from(P::Int);
    let wide = resized(0, isize::MAX / 2 + 1, int()).unwrap();
    let slice = Slice { size: 1 << 31, start: 0, len: 1 };
    let refusals = [
        vector(1 << 31, 1 << 31, 0, int()),
        vector(usize::MAX, 1, isize::MIN / 4, int()),
        vector(2, 1, isize::MAX, int()),
        vector(2, 1, 1, wide.clone()),
        resized(1, isize::MAX, int()),
        structure(&[(isize::MAX - 3, int())]),
        structure(&[(isize::MIN, int()), (0, int())]),
        Datatype::new(Constructor::Indexed { blocks: vec![(1, isize::MAX / 2)], inner: int() }),
        Datatype::new(Constructor::Subarray { slices: vec![slice; 2], order: Order::C, inner: int() }),
    ];
    for (index, refusal) in refusals.into_iter().enumerate() {
        assert_eq!(refusal.unwrap_err(), Error::Overflow, "case {index}");
    }
    assert_eq!(at_bottom(1 << 61, &int()).unwrap_err(), Error::Overflow);
    assert_eq!(at_bottom(3, &wide).unwrap_err(), Error::Overflow);
}

#[test]
fn arrays_that_contradict_themselves_are_refused_with_the_reason() {
    let reason = |constructor| Datatype::new(constructor).unwrap_err().to_string();
    let subarray = |slices| reason(Constructor::Subarray { slices, order: Order::C, inner: Datatype::BYTE });
    assert!(subarray(vec![]).contains("at least one dimension"));
    assert!(subarray(vec![Slice { size: 4, start: 3, len: 2 }]).contains("2 cannot be taken from index 3"));

    let darray = |size, rank, distribution| {
        let dimensions = vec![Dimension { size: 10, distribution, processes: 2 }];
        reason(Constructor::Darray { size, rank, dimensions, order: Order::C, inner: Datatype::BYTE })
    };
    assert!(darray(2, 2, Distribution::Block(None)).contains("rank 2 is outside"));
    assert!(darray(3, 0, Distribution::Block(None)).contains("multiply to 3"));
    assert!(darray(2, 0, Distribution::Block(Some(4))).contains("at least 5"));
    assert!(darray(2, 0, Distribution::Cyclic(Some(0))).contains("at least 1"));
}

#[test]
fn a_fortran_kind_is_the_smallest_that_suffices() {
    let real = |precision, range| Datatype::new(Constructor::F90Real { precision, range }).map(|t| t.basic());
    assert_eq!(real(6, -1), Ok(Some(P::Real4)));
    assert_eq!(real(6, 38), Ok(Some(P::Real8)));
    assert_eq!(real(33, -1), Ok(Some(P::Real16)));
    assert!(real(34, -1).is_err());
    assert_eq!(Datatype::new(Constructor::F90Integer { range: 10 }).unwrap().size(), 8);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_long_double_is_quadruple_precision_in_external32() {
    let datatype = Datatype::from(P::LongDouble);
    let minus_three = 0xc000cu128 << 60 | 1;
    let (mut value, mut external) = (minus_three | u128::MAX << 80, [0; 16]);
    // SAFETY: both locals hold one long double.
    unsafe {
        let buffer = Buffer::typed((&raw mut value).cast(), 1, &datatype).unwrap();
        datatype.pack_external32(&buffer, external.as_mut_ptr());
        datatype.unpack_external32(&buffer, external.as_ptr());
    }
    assert_eq!((u128::from_be_bytes(external), value), (0xc0008 << 108 | 1 << 49, minus_three));
}
