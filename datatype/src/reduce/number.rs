//! What each operation does to two values.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Sub};

use super::loops::Binary;

/// A complex number.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complex<T>(T, T);

impl<T: Add<Output = T>> Add for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Mul for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

/// A value and its index, in packed form.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Located<V, I>(V, I);

/// An integer taken as a truth value.
pub(super) trait Truth: Copy {
    fn is_true(self) -> bool;
    fn from_bool(value: bool) -> Self;
}

macro_rules! truth {
    ($($integer:ty)*) => {$(
        impl Truth for std::num::Wrapping<$integer> {
            #[inline(always)]
            fn is_true(self) -> bool {
                self.0 != 0
            }

            #[inline(always)]
            fn from_bool(value: bool) -> Self {
                Self(value.into())
            }
        }
    )*};
}

truth!(u8 u16 u32 u64 u128);

macro_rules! operations {
    ($($name:ident [$($bound:tt)*] |$a:ident, $b:ident| $result:expr;)*) => {$(
        pub(super) struct $name;

        impl<T: $($bound)*> Binary<T> for $name {
            #[inline(always)]
            fn of($a: T, $b: T) -> T {
                $result
            }
        }
    )*};
}

operations! {
    Max [PartialOrd] |a, b| if a > b { a } else { b };
    Min [PartialOrd] |a, b| if a < b { a } else { b };
    Sum [Add<Output = T>] |a, b| a + b;
    Prod [Mul<Output = T>] |a, b| a * b;
    Band [BitAnd<Output = T>] |a, b| a & b;
    Bor [BitOr<Output = T>] |a, b| a | b;
    Bxor [BitXor<Output = T>] |a, b| a ^ b;
    Land [Truth] |a, b| T::from_bool(a.is_true() & b.is_true());
    Lor [Truth] |a, b| T::from_bool(a.is_true() | b.is_true());
    Lxor [Truth] |a, b| T::from_bool(a.is_true() ^ b.is_true());
}

/// `MPI_MAXLOC` if `MAX`, and otherwise `MPI_MINLOC`. Of equal values the lower index wins.
pub(super) struct Locate<const MAX: bool>;

impl<V: Copy + PartialOrd, I: Copy + PartialOrd, const MAX: bool> Binary<Located<V, I>> for Locate<MAX> {
    #[inline(always)]
    fn of(a: Located<V, I>, b: Located<V, I>) -> Located<V, I> {
        let (Located(u, i), Located(v, j)) = (a, b);
        let better = if MAX { u > v } else { u < v };
        if better || (u == v && i < j) { a } else { b }
    }
}
