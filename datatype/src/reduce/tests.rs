use quickcheck::{Arbitrary, Gen};

use super::{Isa, Kernel, Op};
use crate::predefined::{Class, Number};
use crate::{Buffer, Constructor, Datatype, Field, Predefined as P};

fn reduce<T: Copy>(op: Op, basic: P, input: &[T], inout: &[T]) -> Vec<T> {
    let kernel = Kernel::find(op, &basic.into()).expect("the operation applies");
    let mut result = inout.to_vec();
    // SAFETY: both slices hold that many values.
    unsafe {
        kernel.apply(input.as_ptr().cast(), result.as_mut_ptr().cast(), size_of_val(input) / basic.extent())
    };
    result
}

#[test]
fn integers_wrap_and_compare_by_their_sign() {
    assert_eq!(reduce(Op::Sum, P::SignedChar, &[127i8, -1], &[1, -2]), [-128, -3]);
    assert_eq!(reduce(Op::Prod, P::Int, &[-3, 1 << 30], &[5, 4]), [-15, 0]);
    assert_eq!(reduce(Op::Max, P::Short, &[-1i16], &[1]), [1]);
    assert_eq!(reduce(Op::Max, P::UnsignedShort, &[-1i16], &[1]), [-1]);
    assert_eq!(reduce(Op::Min, P::Integer16, &[-1i128 << 100], &[7]), [-1 << 100]);
}

#[test]
fn logical_operations_take_any_nonzero_value_as_true_and_bitwise_ones_do_not() {
    let (a, b) = ([0, 0, 2, 6], [0, 4, 0, 3]);
    assert_eq!(reduce(Op::Land, P::Int, &a, &b), [0, 0, 0, 1]);
    assert_eq!(reduce(Op::Lor, P::Logical, &a, &b), [0, 1, 1, 1]);
    assert_eq!(reduce(Op::Lxor, P::Int, &a, &b), [0, 1, 1, 0]);
    assert_eq!(reduce(Op::Band, P::Int, &a, &b), [0, 0, 0, 2]);
    assert_eq!(reduce(Op::Bor, P::Byte, &a, &b), [0, 4, 2, 7]);
    assert_eq!(reduce(Op::Bxor, P::Int, &a, &b), [0, 4, 2, 5]);
}

#[test]
fn half_and_quadruple_precision_do_real_arithmetic() {
    assert_eq!(reduce(Op::Sum, P::Real2, &[0x3c00u16], &[0x4000]), [0x4200]);
    assert_eq!(reduce(Op::Prod, P::Bfloat16, &[0x4000u16], &[0x4040]), [0x40c0]);
    let (one, two) = (0x3fffu128 << 112, 0x4000u128 << 112);
    assert_eq!(reduce(Op::Sum, P::Real16, &[one + 2], &[one]), [two + 1]);
    assert_eq!(reduce(Op::Prod, P::Complex32, &[0, one], &[0, two]), [two | 1 << 127, 0]);
    assert_eq!(reduce(Op::Max, P::Real16, &[two | 1 << 127], &[one]), [one]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn long_doubles_keep_all_their_bits_and_ignore_their_padding() {
    let (one, two, padding) = (0x3fff8u128 << 60, 0x40008u128 << 60, u128::MAX << 80);
    assert_eq!(reduce(Op::Sum, P::LongDouble, &[(one + 2) | padding], &[one]), [two + 1]);
    assert_eq!(reduce(Op::Min, P::LongDouble, &[one], &[two | padding]), [one]);
    assert_eq!(reduce(Op::Prod, P::CLongDoubleComplex, &[0, one], &[0, two]), [two | 1 << 79, 0]);
}

#[test]
fn of_equal_values_the_lower_index_wins_and_padding_is_left_alone() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Pair(i16, u16, i32);
    let (a, b) = ([Pair(1, 0, 5), Pair(2, 0, 3), Pair(2, 0, 7)], [Pair(2, 9, 4); 3]);
    assert_eq!(reduce(Op::Minloc, P::ShortInt, &a, &b), [Pair(1, 9, 5), Pair(2, 9, 3), Pair(2, 9, 4)]);
    assert_eq!(reduce(Op::Maxloc, P::ShortInt, &a, &b), [Pair(2, 9, 4), Pair(2, 9, 3), Pair(2, 9, 4)]);
}

#[test]
fn each_operation_applies_to_exactly_the_types_mpi_allows() {
    use Op::*;
    let allowed = |basic: P| -> Vec<Op> {
        Op::ALL.into_iter().filter(|&op| Kernel::find(op, &basic.into()).is_some()).collect()
    };
    for &basic in P::ALL {
        let mut expected = match basic.class() {
            Class::Integer => vec![Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor],
            Class::Real => vec![Max, Min, Sum, Prod],
            Class::Complex => vec![Sum, Prod],
            Class::Logical => vec![Land, Lor, Lxor],
            Class::Byte => vec![Band, Bor, Bxor],
            Class::Pair(..) => vec![Minloc, Maxloc],
            Class::Opaque => vec![],
            Class::Marker => continue,
        };
        expected.extend([Replace, NoOp]);
        assert_eq!(allowed(basic), expected, "{}", basic.name());
    }
    let field = |offset, basic: P| Field { offset, len: 1, datatype: basic.into() };
    let mixed = Constructor::Struct { fields: vec![field(0, P::Int), field(4, P::Float)] };
    assert!(Kernel::find(Sum, &Datatype::new(mixed).unwrap()).is_none());
}

/// Random values, of which the floating-point ones are finite and cannot overflow.
fn random_values(random: &mut Gen, basic: P, count: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..count * basic.size()).map(|_| u8::arbitrary(random)).collect();
    if matches!(basic.number(), Number::F32 | Number::F64) {
        bytes.iter_mut().skip(3).step_by(4).for_each(|top| *top &= 0xbf);
    }
    bytes
}

#[test]
fn long_unaligned_arrays_get_the_bits_of_single_values_on_every_path_and_in_place() {
    const COUNT: usize = 333;
    let mut random = Gen::from_size_and_seed(256, 1);
    let mut paths = vec![Isa::Baseline];
    #[cfg(target_arch = "x86_64")]
    paths.extend(is_x86_feature_detected!("avx2").then_some(Isa::Avx2));
    #[cfg(target_arch = "x86_64")]
    paths.extend(Isa::has_avx512().then_some(Isa::Avx512));
    for (&basic, op) in P::ALL.iter().flat_map(|basic| Op::ALL.map(|op| (basic, op))) {
        let Some(plain) = Kernel::find_for(Isa::Baseline, op, &basic.into()) else { continue };
        let [a, b] = [(); 2].map(|()| [vec![0], random_values(&mut random, basic, COUNT)].concat());
        let mut expected = vec![0; a.len()];
        for at in (0..COUNT).map(|index| 1 + index * basic.size()) {
            // SAFETY: there is one value at each place.
            unsafe {
                plain.combine_packed(a[at..].as_ptr(), b[at..].as_ptr(), expected[at..].as_mut_ptr(), 1)
            };
        }
        for (isa, target) in paths.iter().flat_map(|&isa| [0, 1, 2].map(|target| (isa, target))) {
            let kernel = Kernel::find_for(isa, op, &basic.into()).unwrap();
            let mut arrays = [a.clone(), b.clone(), vec![0; a.len()]];
            let starts = arrays.each_mut().map(|array| array.as_mut_ptr().wrapping_add(1));
            // SAFETY: each array holds `COUNT` values after its first byte.
            unsafe { kernel.combine_packed(starts[0], starts[1], starts[target], COUNT) };
            assert!(arrays[target] == expected, "{} of {} by {isa:?} into {target}", op.name(), basic.name());
        }
    }
}

#[test]
fn a_derived_type_of_one_basic_type_is_reduced_around_its_gaps() {
    const COUNT: usize = 3000;
    let thirds = Constructor::Vector { count: COUNT, block_len: 1, stride: 3, inner: P::Int.into() };
    let thirds = Datatype::new(thirds).unwrap();
    let input: Vec<i32> = (0..3 * COUNT as i32).collect();
    let mut inout = vec![7; 3 * COUNT];
    // SAFETY: both arrays hold one instance.
    unsafe {
        Kernel::find(Op::Sum, &thirds).unwrap().apply(input.as_ptr().cast(), inout.as_mut_ptr().cast(), 1)
    };
    assert!(inout.iter().zip(0..).all(|(&value, i)| value == if i % 3 == 0 { 7 + i } else { 7 }));

    // SAFETY: the array holds one instance, and the range is all of it but the first value.
    unsafe {
        let target = Buffer::typed(inout.as_mut_ptr().cast(), 1, &thirds).unwrap();
        Kernel::find(Op::Replace, &thirds).unwrap().accumulate(
            input.as_ptr().cast(),
            &target,
            4,
            4 * COUNT - 4,
        );
    }
    assert!(
        inout.iter().zip(0..).all(|(&value, i)| value == if i % 3 == 0 && i > 0 { i / 3 - 1 } else { 7 })
    );
}
