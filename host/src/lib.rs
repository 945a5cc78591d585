//! What Halyard shares with the program in its process.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows nothing of peers, messages or MPI.
//!
//! | Module | Job |
//! |---|---|
//! | [`descriptor`] | Keeping Halyard's descriptors apart from the program's |

pub mod descriptor;
