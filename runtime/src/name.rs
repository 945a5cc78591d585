//! The printable name of a communicator, datatype or window.

use std::sync::Mutex;

use crate::locked;

/// `MPI_MAX_OBJECT_NAME` without the terminator.
const MAX_LEN: usize = 127;

/// A name that the program may change. It starts empty.
#[derive(Debug, Default)]
pub struct Name(Mutex<String>);

impl Name {
    /// The name of a predefined object.
    pub fn new(name: &str) -> Self {
        Self(Mutex::new(name.into()))
    }

    /// The current name.
    pub fn get(&self) -> String {
        locked(&self.0).clone()
    }

    /// Renames. As the standard says, a long name is cut and trailing spaces do not count.
    pub fn set(&self, name: &str) {
        let end = (0..=MAX_LEN).rfind(|&end| name.is_char_boundary(end)).unwrap_or(0);
        *locked(&self.0) = name[..end].trim_end_matches(' ').into();
    }
}
