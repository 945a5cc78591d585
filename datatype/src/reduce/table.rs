//! Which operation applies to which type.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Sub};

use half::{bf16, f16};

use super::Op;
use super::loops::{Binary, Isa, Loop, scalar, select};
use super::number::{Band, Bor, Bxor, Complex, Land, Locate, Located, Lor, Lxor, Max, Min, Prod, Sum, Truth};
use super::wide::{F80, F128};
use crate::predefined::{Class, Number, Predefined};

/// Builds the loop for an operation: in vector form only where the processor has the arithmetic.
trait Build: Copy {
    fn build<T: Copy, O: Binary<T>>(self) -> Loop;
}

#[derive(Clone, Copy)]
struct Scalar;

impl Build for Scalar {
    fn build<T: Copy, O: Binary<T>>(self) -> Loop {
        scalar::<T, O>
    }
}

impl Build for Isa {
    fn build<T: Copy, O: Binary<T>>(self) -> Loop {
        self.vector::<T, O>()
    }
}

pub(super) fn find(isa: Isa, op: Op, basic: Predefined) -> Option<Loop> {
    use Op::*;
    match (basic.class(), op) {
        (_, Replace) => selection::<true>(basic.size()),
        (_, NoOp) => selection::<false>(basic.size()),
        (Class::Integer | Class::Real, _)
        | (Class::Logical, Land | Lor | Lxor)
        | (Class::Byte, Band | Bor | Bxor)
        | (Class::Complex, Sum | Prod) => numeric(isa, op, basic.number(), basic.class() == Class::Complex),
        (Class::Pair(value, index), Minloc) => location::<false>(value.number(), index.number()),
        (Class::Pair(value, index), Maxloc) => location::<true>(value.number(), index.number()),
        _ => None,
    }
}

fn numeric(isa: Isa, op: Op, number: Number, complex: bool) -> Option<Loop> {
    match number {
        Number::I8 => integer::<i8, Wrapping<u8>>(isa, op),
        Number::I16 => integer::<i16, Wrapping<u16>>(isa, op),
        Number::I32 => integer::<i32, Wrapping<u32>>(isa, op),
        Number::I64 => integer::<i64, Wrapping<u64>>(isa, op),
        Number::I128 => integer::<i128, Wrapping<u128>>(Scalar, op),
        Number::U8 => integer::<u8, Wrapping<u8>>(isa, op),
        Number::U16 => integer::<u16, Wrapping<u16>>(isa, op),
        Number::U32 => integer::<u32, Wrapping<u32>>(isa, op),
        Number::U64 => integer::<u64, Wrapping<u64>>(isa, op),
        Number::F16 => floating::<f16>(Scalar, op, complex),
        Number::BF16 => floating::<bf16>(Scalar, op, complex),
        Number::F32 => floating::<f32>(isa, op, complex),
        Number::F64 => floating::<f64>(isa, op, complex),
        Number::F80 => floating::<F80>(Scalar, op, complex),
        Number::F128 => floating::<F128>(Scalar, op, complex),
    }
}

/// Only comparisons depend on the sign, so all else shares the loops of the unsigned `Bits`.
fn integer<T, Bits>(how: impl Build, op: Op) -> Option<Loop>
where
    T: Copy + PartialOrd,
    Bits: Truth + Add<Output = Bits> + Mul<Output = Bits>,
    Bits: BitAnd<Output = Bits> + BitOr<Output = Bits> + BitXor<Output = Bits>,
{
    Some(match op {
        Op::Max => how.build::<T, Max>(),
        Op::Min => how.build::<T, Min>(),
        Op::Sum => how.build::<Bits, Sum>(),
        Op::Prod => how.build::<Bits, Prod>(),
        Op::Land => how.build::<Bits, Land>(),
        Op::Lor => how.build::<Bits, Lor>(),
        Op::Lxor => how.build::<Bits, Lxor>(),
        Op::Band => how.build::<Bits, Band>(),
        Op::Bor => how.build::<Bits, Bor>(),
        Op::Bxor => how.build::<Bits, Bxor>(),
        _ => return None,
    })
}

fn floating<T>(how: impl Build, op: Op, complex: bool) -> Option<Loop>
where
    T: Copy + PartialOrd + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    Some(match op {
        Op::Sum if complex => how.build::<Complex<T>, Sum>(),
        Op::Prod if complex => how.build::<Complex<T>, Prod>(),
        Op::Max => how.build::<T, Max>(),
        Op::Min => how.build::<T, Min>(),
        Op::Sum => how.build::<T, Sum>(),
        Op::Prod => how.build::<T, Prod>(),
        _ => return None,
    })
}

fn location<const MAX: bool>(value: Number, index: Number) -> Option<Loop> {
    Some(match (value, index) {
        (Number::I16, Number::I32) => scalar::<Located<i16, i32>, Locate<MAX>>,
        (Number::I32, Number::I32) => scalar::<Located<i32, i32>, Locate<MAX>>,
        (Number::I64, Number::I32) => scalar::<Located<i64, i32>, Locate<MAX>>,
        (Number::F32, Number::I32) => scalar::<Located<f32, i32>, Locate<MAX>>,
        (Number::F64, Number::I32) => scalar::<Located<f64, i32>, Locate<MAX>>,
        (Number::F80, Number::I32) => scalar::<Located<F80, i32>, Locate<MAX>>,
        (Number::F128, Number::I32) => scalar::<Located<F128, i32>, Locate<MAX>>,
        (Number::F32, Number::F32) => scalar::<Located<f32, f32>, Locate<MAX>>,
        (Number::F64, Number::F64) => scalar::<Located<f64, f64>, Locate<MAX>>,
        _ => return None,
    })
}

fn selection<const FIRST: bool>(size: usize) -> Option<Loop> {
    Some(match size {
        1 => select::<FIRST, 1>,
        2 => select::<FIRST, 2>,
        4 => select::<FIRST, 4>,
        6 => select::<FIRST, 6>,
        8 => select::<FIRST, 8>,
        12 => select::<FIRST, 12>,
        16 => select::<FIRST, 16>,
        20 => select::<FIRST, 20>,
        32 => select::<FIRST, 32>,
        _ => return None,
    })
}
