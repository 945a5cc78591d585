//! Error handlers. The shim runs them, because it knows the codes and handles they are given.

use std::fmt;
use std::sync::{Arc, Mutex};

use crate::{Result, ensure, locked};

/// What an error handler or attribute key is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ObjectKind {
    Comm,
    Datatype,
    File,
    Session,
    Win,
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Comm => "communicators",
            Self::Datatype => "datatypes",
            Self::File => "files",
            Self::Session => "sessions",
            Self::Win => "windows",
        })
    }
}

/// What to do about an error.
pub enum Errhandler {
    /// `MPI_ERRORS_ARE_FATAL`: end the job.
    Fatal,
    /// `MPI_ERRORS_ABORT`: end the object's processes, and so the job.
    Abort,
    /// `MPI_ERRORS_RETURN`: return the code.
    Return,
    /// Call the program with the object's handle and the code, then return the code.
    User(ObjectKind, Box<dyn Fn(u32, i32) + Send + Sync>),
}

impl Errhandler {
    /// Refuses a handler that was made for another kind of object.
    pub fn check_kind(&self, kind: ObjectKind) -> Result {
        if let Self::User(made_for, _) = self {
            ensure!(*made_for == kind, Errhandler, "the error handler was made for {made_for}, not {kind}");
        }
        Ok(())
    }

    /// The same for the private communicator of the window or file whose handle is `owner`.
    pub(crate) fn relayed_for(self: Arc<Self>, owner: u32) -> Arc<Self> {
        if !matches!(*self, Self::User(..)) {
            return self;
        }
        let relay = move |_, code| {
            if let Self::User(_, function) = &*self {
                function(owner, code);
            }
        };
        Arc::new(Self::User(ObjectKind::Comm, Box::new(relay)))
    }
}

/// The error handler of one object.
pub struct ErrhandlerSlot {
    kind: ObjectKind,
    handler: Mutex<Arc<Errhandler>>,
}

impl ErrhandlerSlot {
    /// The slot of an object of `kind`, which starts with `handler`.
    pub fn new(kind: ObjectKind, handler: Arc<Errhandler>) -> Self {
        Self { kind, handler: Mutex::new(handler) }
    }

    /// The current handler.
    pub fn get(&self) -> Arc<Errhandler> {
        locked(&self.handler).clone()
    }

    /// Replaces the handler.
    pub fn set(&self, handler: Arc<Errhandler>) -> Result {
        handler.check_kind(self.kind)?;
        *locked(&self.handler) = handler;
        Ok(())
    }
}
