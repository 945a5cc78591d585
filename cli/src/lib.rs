//! Halyard's command line: one program that is also `mpiexec`, `mpirun`, `mpicc`, `mpicxx` and `mpifort`.
//!
//! The commands and [`macro@test`] are supported; the Rust items hidden from this page are internal. The launcher knows
//! nothing of MPI's objects: to it, a rank is a process that speaks PMI.
//!
//! | Module | Job |
//! |---|---|
//! | `commands` | The subcommands of `halyard` |
//! | `mpiexec` | Options and hostfiles |
//! | `launcher` | The process that knows the whole job |
//! | `helper` | The process on each host that starts its ranks |
//! | `link` | What those two say to each other |
//! | `compiler` | `mpicc`, `mpicxx` and `mpifort`, and compiling the Fortran modules |
//! | `bench`, `info`, `doctor`, `exec` | The subcommands of those names |
//! | `transports`, `text` | Trying the transports of this host; paragraphs and sizes |
//! | `manual`, `completions` | Help and the man page; scripts for shells |
//! | `executable`, `installation` | Finding the user's program, and Halyard's own files |
//! | `swap_in`, `loader` | Making a program load Halyard; asking the loader what it would load |
//! | `testing` | Running a [`macro@test`] as a job |
//! | `os` | System calls |

mod bench;
mod commands;
mod compiler;
mod completions;
mod doctor;
mod exec;
mod executable;
mod helper;
mod info;
mod installation;
mod launcher;
#[allow(missing_docs, reason = "exported only through `internal`")]
mod link;
mod loader;
mod manual;
#[allow(missing_docs, reason = "exported only through `internal`")]
mod mpiexec;
mod os;
mod swap_in;
mod testing;
mod text;
mod transports;

use std::ffi::OsString;
use std::fmt;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::Result;
use compiler::Language;
/// Runs a test as an MPI job, under `cargo test` or nextest, with no launcher installed.
///
/// ```text
/// #[halyard::test(ranks = 4)]
/// fn every_rank_sees_four(world: SimpleCommunicator) {
///     assert_eq!(world.size(), 4);
/// }
/// ```
///
/// A function that takes the `mpi` crate's `SimpleCommunicator` is given the world; one that takes nothing
/// starts MPI itself. It may return a `Result`. The first panic in any rank ends the job, and the test
/// fails with that rank's number and message. `seconds = N` replaces the time limit of 60 s.
pub use halyard_macros::test;

/// What the program's `main`, the expansion of [`macro@test`] and the fuzzers need.
#[doc(hidden)]
pub mod internal {
    pub use crate::link::{Order, Report, Wire, read_frame, write_frame};
    pub use crate::mpiexec::hostfile;
    pub use crate::testing::{check, run, serve_as_launcher};

    pub fn main() -> std::process::ExitCode {
        crate::status().into()
    }
}

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The argument that makes this program a helper, under whichever name it has.
const HELPER: &str = "--internal-helper";
/// The same for `mpiexec`, whose own arguments follow.
const LAUNCHER: &str = "--internal-mpiexec";

/// A mistake on the command line.
#[derive(Debug)]
struct Usage(anyhow::Error);

impl From<anyhow::Error> for Usage {
    fn from(error: anyhow::Error) -> Usage {
        Usage(error)
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for Usage {}

/// Runs the command that this process was started as, and returns its exit status.
fn status() -> u8 {
    let mut words = std::env::args_os();
    let path = words.next().unwrap_or_default();
    let name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
    let arguments: Vec<OsString> = words.collect();
    // Distributions add a suffix, as in `mpicc.halyard`.
    let result = match (name.split('.').next().unwrap_or_default(), &arguments[..]) {
        (_, [only]) if only == HELPER => helper::main(),
        (_, [only]) if only == halyard_pmi::spawn::ADOPT => {
            launcher::adopt_parent(halyard_pmi::spawn::ADOPTED_SOCKET)
        }
        (_, [first, rest @ ..]) if first == LAUNCHER => mpiexec::main(rest),
        ("mpiexec" | "mpirun", _) => mpiexec::main(&arguments),
        ("mpicc", _) => compiler::main(Language::C, &arguments),
        ("mpicxx" | "mpic++", _) => compiler::main(Language::Cxx, &arguments),
        (name, _) if halyard_layout::FORTRAN_WRAPPERS.contains(&name) => {
            compiler::main(Language::Fortran, &arguments)
        }
        _ => commands::main(&arguments),
    };
    result.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "{name}: {error:#}");
        if error.is::<Usage>() { 2 } else { 1 }
    })
}

/// Writes a command's output, and returns its status. A reader that has seen enough is no error.
fn print(text: &str) -> Result<u8> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}
