//! The table of named types.

use std::ffi::c_char;

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Number {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    /// The x87 format: ten bytes of value and six of padding.
    F80,
    F128,
}

impl Number {
    pub(crate) const fn size(self) -> usize {
        match self {
            I8 | U8 => 1,
            I16 | U16 | F16 | BF16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
            I128 | F80 | F128 => 16,
        }
    }
}

/// The groups by which MPI says what may be reduced how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Integer,
    Real,
    /// Two numbers, real part first.
    Complex,
    Logical,
    Byte,
    /// A value and its index, for `MPI_MINLOC` and `MPI_MAXLOC`.
    Pair(Predefined, Predefined),
    /// Data that can only be moved.
    Opaque,
    /// `MPI_LB` and `MPI_UB`, which hold no data.
    Marker,
}

use Class::{Byte, Complex, Integer, Logical, Marker, Opaque, Pair, Real};
use Number::{BF16, F16, F32, F64, F80, F128, I8, I16, I32, I64, I128, U8, U16, U32, U64};
use Predefined as P;

const CHAR: Number = if c_char::MIN == 0 { U8 } else { I8 };
const LONG_DOUBLE: Number = if cfg!(target_arch = "x86_64") { F80 } else { F128 };
const _: () = assert!(size_of::<usize>() == 8, "the table assumes 64-bit longs and addresses");

macro_rules! predefined {
    ($($variant:ident $name:literal $class:expr, $number:expr;)*) => {
        /// A type that MPI names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(u8)]
        pub enum Predefined {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Predefined {
            /// Every named type, indexed by its discriminant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name MPI gives it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(crate) const fn class(self) -> Class {
                match self { $(Self::$variant => $class,)* }
            }

            /// The format of the value, or of each half of a complex one.
            pub(crate) const fn number(self) -> Number {
                match self { $(Self::$variant => $number,)* }
            }
        }
    };
}

predefined! {
    Byte "MPI_BYTE" Byte, U8;
    Packed "MPI_PACKED" Opaque, U8;
    Char "MPI_CHAR" Integer, CHAR;
    SignedChar "MPI_SIGNED_CHAR" Integer, I8;
    UnsignedChar "MPI_UNSIGNED_CHAR" Integer, U8;
    Wchar "MPI_WCHAR" Opaque, U32;
    Short "MPI_SHORT" Integer, I16;
    UnsignedShort "MPI_UNSIGNED_SHORT" Integer, U16;
    Int "MPI_INT" Integer, I32;
    Unsigned "MPI_UNSIGNED" Integer, U32;
    Long "MPI_LONG" Integer, I64;
    UnsignedLong "MPI_UNSIGNED_LONG" Integer, U64;
    LongLong "MPI_LONG_LONG_INT" Integer, I64;
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" Integer, U64;
    Int8 "MPI_INT8_T" Integer, I8;
    Int16 "MPI_INT16_T" Integer, I16;
    Int32 "MPI_INT32_T" Integer, I32;
    Int64 "MPI_INT64_T" Integer, I64;
    Uint8 "MPI_UINT8_T" Integer, U8;
    Uint16 "MPI_UINT16_T" Integer, U16;
    Uint32 "MPI_UINT32_T" Integer, U32;
    Uint64 "MPI_UINT64_T" Integer, U64;
    Aint "MPI_AINT" Integer, I64;
    Offset "MPI_OFFSET" Integer, I64;
    Count "MPI_COUNT" Integer, I64;
    Float16 "MPIX_C_FLOAT16" Real, F16;
    Bfloat16 "MPIX_BFLOAT16" Real, BF16;
    Float "MPI_FLOAT" Real, F32;
    Double "MPI_DOUBLE" Real, F64;
    LongDouble "MPI_LONG_DOUBLE" Real, LONG_DOUBLE;
    CBool "MPI_C_BOOL" Logical, U8;
    CFloatComplex "MPI_C_COMPLEX" Complex, F32;
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Complex, F64;
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" Complex, LONG_DOUBLE;
    CxxBool "MPI_CXX_BOOL" Logical, U8;
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Complex, F32;
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Complex, F64;
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" Complex, LONG_DOUBLE;
    Character "MPI_CHARACTER" Integer, CHAR;
    Integer "MPI_INTEGER" Integer, I32;
    Integer1 "MPI_INTEGER1" Integer, I8;
    Integer2 "MPI_INTEGER2" Integer, I16;
    Integer4 "MPI_INTEGER4" Integer, I32;
    Integer8 "MPI_INTEGER8" Integer, I64;
    Integer16 "MPI_INTEGER16" Integer, I128;
    Real "MPI_REAL" Real, F32;
    DoublePrecision "MPI_DOUBLE_PRECISION" Real, F64;
    Real2 "MPI_REAL2" Real, F16;
    Real4 "MPI_REAL4" Real, F32;
    Real8 "MPI_REAL8" Real, F64;
    Real16 "MPI_REAL16" Real, F128;
    Complex "MPI_COMPLEX" Complex, F32;
    DoubleComplex "MPI_DOUBLE_COMPLEX" Complex, F64;
    Complex4 "MPI_COMPLEX4" Complex, F16;
    Complex8 "MPI_COMPLEX8" Complex, F32;
    Complex16 "MPI_COMPLEX16" Complex, F64;
    Complex32 "MPI_COMPLEX32" Complex, F128;
    Logical "MPI_LOGICAL" Logical, I32;
    Logical1 "MPI_LOGICAL1" Logical, I8;
    Logical2 "MPI_LOGICAL2" Logical, I16;
    Logical4 "MPI_LOGICAL4" Logical, I32;
    Logical8 "MPI_LOGICAL8" Logical, I64;
    Logical16 "MPI_LOGICAL16" Logical, I128;
    FloatInt "MPI_FLOAT_INT" Pair(P::Float, P::Int), F32;
    DoubleInt "MPI_DOUBLE_INT" Pair(P::Double, P::Int), F64;
    LongInt "MPI_LONG_INT" Pair(P::Long, P::Int), I64;
    ShortInt "MPI_SHORT_INT" Pair(P::Short, P::Int), I16;
    TwoInt "MPI_2INT" Pair(P::Int, P::Int), I32;
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair(P::LongDouble, P::Int), LONG_DOUBLE;
    TwoInteger "MPI_2INTEGER" Pair(P::Integer, P::Integer), I32;
    TwoReal "MPI_2REAL" Pair(P::Real, P::Real), F32;
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair(P::DoublePrecision, P::DoublePrecision), F64;
    Lb "MPI_LB" Marker, U8;
    Ub "MPI_UB" Marker, U8;
}

/// Sizes by discriminant: zero where an array of the type is not one run of bytes. It has an entry
/// for every `u8`, so that a look-up needs no bounds check.
const DENSE_SIZES: [u8; 256] = {
    let mut sizes = [0; 256];
    let mut index = 0;
    while index < P::ALL.len() {
        let size = P::ALL[index].size_by_class();
        if size == P::ALL[index].extent() {
            sizes[index] = size as u8;
        }
        index += 1;
    }
    sizes
};

impl Predefined {
    /// Bytes of data in one value.
    #[inline]
    pub const fn size(self) -> usize {
        if let Some(size) = self.dense_size() { size } else { self.size_by_class() }
    }

    const fn size_by_class(self) -> usize {
        match self.class() {
            Marker => 0,
            Complex => 2 * self.number().size(),
            Pair(value, index) => value.number().size() + index.number().size(),
            _ => self.number().size(),
        }
    }

    /// Bytes from one value of an array to the next.
    pub const fn extent(self) -> usize {
        match self.class() {
            Pair(..) => 2 * self.alignment(),
            _ => self.size_by_class(),
        }
    }

    /// The value and index types of a pair such as `MPI_DOUBLE_INT`.
    pub const fn pair(self) -> Option<(Self, Self)> {
        match self.class() {
            Pair(value, index) => Some((value, index)),
            _ => None,
        }
    }

    /// Whether it is an integer, a logical or a byte: equal values have equal bits.
    pub const fn is_discrete(self) -> bool {
        matches!(self.class(), Integer | Logical | Byte)
    }

    /// The size, unless the type is empty or padded.
    #[inline(always)]
    pub const fn dense_size(self) -> Option<usize> {
        match DENSE_SIZES[self as usize] {
            0 => None,
            size => Some(size as usize),
        }
    }

    /// C's alignment, which for a pair is also the offset of its index.
    pub(crate) const fn alignment(self) -> usize {
        match self.class() {
            Pair(value, index) if index.number().size() > value.number().size() => index.number().size(),
            _ => self.number().size(),
        }
    }

    /// Bytes in the external32 representation.
    pub const fn external_size(self) -> usize {
        match (self, self.pair()) {
            (P::Long | P::UnsignedLong, _) => 4,
            (P::Wchar, _) => 2,
            (_, Some((value, index))) => value.external_size() + index.external_size(),
            _ => self.size(),
        }
    }
}
