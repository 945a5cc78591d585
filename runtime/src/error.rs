//! The error of every fallible operation.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::{Comm, ContextId, ErrorClass};

/// The outcome of a fallible operation. `Result<()>` is one word.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A class and a message. The shim puts the rank and the call in front of the message.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    class: ErrorClass,
    message: String,
    user_code: Option<i32>,
    status_code: Option<i32>,
    context: Option<ContextId>,
    /// Keeps that communicator, and so its handler, alive.
    _comm: Option<Arc<dyn Any + Send + Sync>>,
}

/// Makes an [`Error`] from a class and a format: `error!(Tag, "tag {tag} is negative")`.
///
/// Formatting takes the addresses of its arguments, so a hot path calls it from a `#[cold]` function.
#[macro_export]
macro_rules! error {
    ($class:ident, $($format:tt)+) => {
        $crate::Error::new($crate::ErrorClass::$class, format_args!($($format)+))
    };
}

/// Returns an [`error!`] unless a condition holds: `ensure!(tag >= 0, Tag, "tag {tag} is negative")`.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error!($($error)+));
        }
    };
}

impl Error {
    /// An error of `class`. The message names the value at fault and, where there is one, the remedy.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            class,
            message: message.to_string(),
            user_code: None,
            status_code: None,
            context: None,
            _comm: None,
        }))
    }

    /// The outcome of the program's own `callback`. A code other than 0 goes back to it unchanged.
    pub fn check_callback(code: i32, callback: &str) -> Result {
        if code == 0 {
            return Ok(());
        }
        let mut error = error!(Other, "the program's {callback} returned error code {code}");
        error.0.user_code = Some(code);
        Err(error)
    }

    /// Sends the error to the handler of the communicator with `context`, whatever the call was given.
    #[cold]
    pub fn in_context(mut self, context: ContextId) -> Self {
        self.0.context = Some(context);
        self
    }

    /// As [`in_context`](Self::in_context), for a communicator that the failed call frees all the same.
    #[cold]
    pub(crate) fn outliving(mut self, comm: &Arc<Comm>) -> Self {
        self.0._comm = Some(comm.clone());
        self.in_context(comm.context())
    }

    /// Notes the `code` in the status of the request that is to blame for an `MPI_ERR_IN_STATUS`.
    #[cold]
    pub fn with_status_code(mut self, code: i32) -> Self {
        self.0.status_code = Some(code);
        self
    }

    /// What [`with_status_code`](Self::with_status_code) set.
    pub fn status_code(&self) -> Option<i32> {
        self.0.status_code
    }

    /// MPI's name for what went wrong.
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }

    /// The code, if a callback of the program chose it.
    pub fn user_code(&self) -> Option<i32> {
        self.0.user_code
    }

    /// What [`in_context`](Self::in_context) set.
    pub fn context(&self) -> Option<ContextId> {
        self.0.context
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<halyard_btl::Error> for Error {
    fn from(error: halyard_btl::Error) -> Self {
        Self::new(ErrorClass::Other, error)
    }
}
