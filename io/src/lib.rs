//! MPI-IO: moving data between a program's buffers and its view of a file, alone or together.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//! It knows no handle, communicator or file pointer, owns no global, and reaches other ranks only through a
//! [`Team`]. It takes no lock on a file, and never writes a byte that it was not given.
//!
//! | Module | Job |
//! |---|---|
//! | `view` | Which bytes of the file a rank sees |
//! | `access` | One read or write, and how far it came |
//! | `independent` | An access that goes straight to the file |
//! | `scatter` | Writing many small runs |
//! | `collective` | Accesses that ranks make together |
//! | `storage` | An open file, and the system calls on it |
//! | `folder` | Names that other hosts have changed |
//! | `file_system` | What differs between file systems |

mod access;
pub mod collective;
mod file_system;
mod folder;
mod independent;
mod scatter;
mod storage;
mod view;

pub use access::{Access, Direction, Outcome};
pub use collective::{Collective, Hints, Team};
pub use file_system::{FileSystem, Geometry};
pub use folder::remove;
pub use storage::{Creation, Options, Storage, without_prefix};
pub use view::View;
