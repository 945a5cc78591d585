//! Halyard's command line: one program that is also `mpiexec`, `mpirun`, `mpicc` and `mpicxx`.
//!
//! The commands are supported; the Rust items hidden from this page are internal. The launcher knows
//! nothing of MPI's objects: to it, a rank is a process that speaks PMI.
//!
//! | Module | Job |
//! |---|---|
//! | `commands` | The subcommands of `halyard` |
//! | `mpiexec` | Options and hostfiles |
//! | `launcher` | The process that knows the whole job |
//! | `helper` | The process on each host that starts its ranks |
//! | `link` | What those two say to each other |
//! | `compiler` | `mpicc` and `mpicxx` |
//! | `bench`, `info`, `doctor` | The subcommands of those names |
//! | `manual` | Help, the man page and completions |
//! | `executable`, `installation` | Finding the user's program, and Halyard's own files |
//! | `os` | System calls |

mod bench;
mod commands;
mod compiler;
mod doctor;
mod executable;
mod helper;
mod info;
mod installation;
mod launcher;
#[doc(hidden)]
pub mod link;
mod manual;
#[doc(hidden)]
pub mod mpiexec;
mod os;

use std::ffi::OsString;
use std::fmt;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use compiler::Language;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The argument that makes this program a helper, under whichever name it has.
const HELPER: &str = "--internal-helper";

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

/// Runs the command that this process was started as.
#[doc(hidden)]
pub fn main() -> ExitCode {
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
        ("mpiexec" | "mpirun", _) => mpiexec::main(&arguments),
        ("mpicc", _) => compiler::main(Language::C, &arguments),
        ("mpicxx" | "mpic++", _) => compiler::main(Language::Cxx, &arguments),
        _ => commands::main(&arguments),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "{name}: {error:#}");
        if error.is::<Usage>() { 2 } else { 1 }
    }))
}

/// Writes a command's output, and returns its status. A reader that has seen enough is no error.
fn print(text: &str) -> Result<u8> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}
