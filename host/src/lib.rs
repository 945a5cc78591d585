//! What Halyard shares with the program in its process.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows nothing of peers, messages or MPI.
//!
//! | Module | Job |
//! |---|---|
//! | [`activity`] | Whether the program's threads or timers can still do anything |
//! | [`descriptor`] | Keeping Halyard's descriptors apart from the program's |
//! | [`library`] | The file that this code was loaded from |
//! | [`lock`] | A lock that costs a lone thread next to nothing |
//! | [`system`] | The size of a page, and a process's parent |
//! | [`thread`] | Threads that the library starts for itself |

pub mod activity;
pub mod descriptor;
pub mod library;
pub mod lock;
pub mod system;
pub mod thread;
