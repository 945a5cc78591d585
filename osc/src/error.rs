//! What can go wrong.

use std::fmt;

use halyard_btl::PeerId;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The call does not fit the epochs that are open.
    Sync,
    /// The access leaves the window.
    Range,
    /// The memory cannot be attached or detached.
    Attach,
    /// The memory cannot be shared.
    Shared,
    /// The memory cannot be allocated or registered.
    NoMemory,
    /// This member has failed.
    Lost(PeerId),
    /// A transport could not do its part.
    Transport,
}

/// An error: its kind, and a sentence for the user.
#[derive(Clone, Debug)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    #[cold]
    #[inline(never)]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

/// The host only fails a window by refusing it memory.
impl From<halyard_host::Error> for Error {
    fn from(cause: halyard_host::Error) -> Self {
        Self::new(ErrorKind::NoMemory, cause)
    }
}

/// Returns an error unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($format:tt)+) => {
        if !$condition {
            return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($format)+)).into());
        }
    };
}
pub(crate) use ensure;
