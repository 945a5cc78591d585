//! What can go wrong.

use std::fmt;

use halyard_btl::PeerId;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call does not fit the epochs that are open.
    Sync,
    /// The access leaves the window.
    Range,
    /// The memory cannot be attached or detached.
    Attach,
    /// The memory cannot be shared.
    Shared,
    /// The memory cannot be had.
    NoMemory,
    /// This member has failed.
    Lost(PeerId),
    /// A transport could not do its part.
    Transport,
}

/// A fault, and a sentence about it for the user.
#[derive(Clone, Debug)]
pub struct Error(Box<(Fault, String)>);

impl Error {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(fault: Fault, message: impl fmt::Display) -> Self {
        Self(Box::new((fault, message.to_string())))
    }

    /// Its kind.
    pub fn fault(&self) -> Fault {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// Returns an error unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $fault:ident, $($format:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($crate::Fault::$fault, format_args!($($format)+)).into());
        }
    };
}
pub(crate) use ensure;
