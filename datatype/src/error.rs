//! Why a datatype or a buffer was refused.

use std::fmt;

/// How deep derived types may nest. It bounds the stack that any operation on a type needs.
pub const MAX_NESTING: usize = 1024;

/// Why a datatype or a buffer was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A size, bound or displacement does not fit in an address.
    Overflow,
    /// The type would nest deeper than [`MAX_NESTING`].
    TooDeep,
    /// The arguments contradict each other; the text says how.
    Invalid(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overflow => f.write_str(
                "the size or extent does not fit in an address; check the counts, strides and displacements",
            ),
            Self::TooDeep => write!(
                f,
                "datatypes nest at most {MAX_NESTING} deep; give many blocks to one constructor instead"
            ),
            Self::Invalid(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}

/// Narrows the result of wide address arithmetic.
pub(crate) fn narrow(wide: i128) -> Result<isize, Error> {
    isize::try_from(wide).map_err(|_| Error::Overflow)
}
