//! `halyard completions`: the scripts beside this file, filled from the tables of commands and options.

use std::ffi::OsString;

use anyhow::{Result, anyhow};

use crate::Usage;
use crate::commands::COMMANDS;
use crate::mpiexec::flags::FLAGS;

pub fn main(arguments: &[OsString]) -> Result<u8> {
    match arguments {
        [shell] if shell == "bash" => crate::print(&fill(include_str!("bash"))),
        [shell] if shell == "zsh" => crate::print(&fill(include_str!("zsh"))),
        [shell] if shell == "fish" => crate::print(&fill(include_str!("fish"))),
        _ => Err(Usage::from(anyhow!("name one shell: bash, zsh or fish")).into()),
    }
}

/// Puts the tables' words into a completion script. A line with `@COMMAND@` is repeated for each command.
fn fill(script: &str) -> String {
    let flags: Vec<_> =
        FLAGS.iter().flat_map(|flag| flag.names).copied().chain(["--help", "--version"]).collect();
    let commands: Vec<_> = COMMANDS.iter().map(|command| command.name).collect();
    let expand = |line: &str| match line.contains("@COMMAND@") {
        true => COMMANDS
            .iter()
            .map(|command| line.replace("@COMMAND@", command.name).replace("@WORDS@", command.words))
            .collect(),
        false => line.replace("@FLAGS@", &flags.join(" ")).replace("@COMMANDS@", &commands.join(" ")),
    };
    script.split_inclusive('\n').map(expand).collect()
}
