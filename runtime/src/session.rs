//! Sessions: MPI for one part of a program, with no world communicator.

use crate::ErrhandlerSlot;

/// One session.
pub struct Session {
    /// What happens on an error.
    pub errhandler: ErrhandlerSlot,
}
