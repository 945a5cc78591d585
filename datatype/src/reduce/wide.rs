//! The floating-point formats that Rust lacks: x87 extended and IEEE quadruple precision.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};

/// An x87 number in the low 80 bits; the rest is padding, which results set to zero.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct F80(pub(crate) u128);

/// An IEEE 754 binary128 number.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct F128(pub(crate) u128);

impl F80 {
    pub(crate) fn soft(self) -> X87DoubleExtended {
        X87DoubleExtended::from_bits(self.0 & ((1 << 80) - 1))
    }
}

impl F128 {
    fn soft(self) -> Quad {
        Quad::from_bits(self.0)
    }
}

macro_rules! comparison {
    ($($format:ident)*) => {$(
        impl PartialEq for $format {
            fn eq(&self, other: &Self) -> bool {
                self.soft() == other.soft()
            }
        }

        impl PartialOrd for $format {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.soft().partial_cmp(&other.soft())
            }
        }
    )*};
}

comparison!(F80 F128);

macro_rules! arithmetic {
    ($($operator:ident $method:ident $instruction:literal;)*) => {$(
        impl $operator for F128 {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.soft().$method(other.soft()).value.to_bits())
            }
        }

        impl $operator for F80 {
            type Output = Self;

            #[cfg(target_arch = "x86_64")]
            #[inline]
            fn $method(self, other: Self) -> Self {
                let mut result = Self(0);
                // SAFETY: it reads and writes ten bytes of locals, and pops the two values it pushes.
                unsafe {
                    std::arch::asm!(
                        "fld tbyte ptr [{a}]",
                        "fld tbyte ptr [{b}]",
                        concat!($instruction, " st(1), st"),
                        "fstp tbyte ptr [{result}]",
                        a = in(reg) &raw const self,
                        b = in(reg) &raw const other,
                        result = in(reg) &raw mut result,
                        out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                        out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                        options(nostack),
                    );
                }
                result
            }

            #[cfg(not(target_arch = "x86_64"))]
            fn $method(self, other: Self) -> Self {
                Self(self.soft().$method(other.soft()).value.to_bits())
            }
        }
    )*};
}

arithmetic! {
    Add add "faddp";
    Sub sub "fsubp";
    Mul mul "fmulp";
}
