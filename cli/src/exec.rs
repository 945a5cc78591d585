//! `halyard exec`: what `mpiexec` does to make a rank load Halyard, for other launchers.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, anyhow};

use crate::os::{self, signal};
use crate::swap_in::{Start, SwapIn};
use crate::{Usage, executable, installation, print};

const HELP: &str = "\
Usage: halyard exec [--swap-in | --no-swap-in] PROGRAM [ARGUMENT]...

Becomes PROGRAM, with the variables by which mpiexec makes a rank load Halyard
in place of the MPI that it was built with. It is for other launchers:

    srun --mpi=pmi2 -n 8 halyard exec ./app

The options are mpiexec's. The exit status is the program's, or 126 if it cannot
be run, and 127 if it is not found.
";

pub fn main(mut arguments: &[OsString]) -> Result<u8> {
    let mut swap_in = SwapIn::default();
    while let Some(option) = arguments.first().filter(|word| word.as_bytes().starts_with(b"-")) {
        arguments = &arguments[1..];
        match option.to_string_lossy().trim_start_matches('-') {
            "" => break,
            "h" | "help" => return print(HELP),
            "swap-in" => swap_in = SwapIn::Always,
            "no-swap-in" => swap_in = SwapIn::Never,
            _ => return Err(Usage::from(anyhow!("unknown option {}\n\n{HELP}", option.display())).into()),
        }
    }
    let [name, arguments @ ..] = arguments else {
        return Err(Usage::from(anyhow!("no program is named; try `halyard exec ./program`")).into());
    };
    // Without its libraries, this command would silently do nothing.
    installation::find()?;
    let Some(program) = executable::find_here(name) else {
        say(&format!("cannot run {}: no such program here or on PATH", name.display()));
        return Ok(127);
    };
    let mut variables = std::env::vars_os().collect();
    let start =
        Start { program: &program, arguments, directory: ".".as_ref(), swap_in, has_own_search_path: false };
    start.prepare(&mut variables)?.inspect(|warning| say(warning));

    let mut command = Command::new(&program);
    command.arg0(name).args(arguments).envs(variables);
    let restore_signals = || {
        signal::INHERITED.apply();
        Ok(())
    };
    // SAFETY: `exec` does not fork, and the closure makes only system calls.
    let error = unsafe { command.pre_exec(restore_signals) }.exec();
    say(&format!("cannot run {}: {}", name.display(), os::describe(&error)));
    Ok(126)
}

fn say(message: &str) {
    let _ = writeln!(std::io::stderr(), "halyard: {message}");
}
