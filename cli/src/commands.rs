//! The subcommands of `halyard`.

use std::ffi::OsString;

use anyhow::{Result, anyhow};

use crate::compiler::modules;
use crate::{Usage, bench, completions, doctor, exec, info, installation, manual, mpiexec};

pub struct Command {
    pub name: &'static str,
    summary: &'static str,
    /// Its `--help`, unless it answers that itself.
    help: Option<&'static str>,
    /// What a shell offers after it.
    pub words: &'static str,
    run: fn(&[OsString]) -> Result<u8>,
}

pub const COMMANDS: &[Command] = &[
    Command {
        name: "run",
        summary: "Run an MPI job; the same as mpiexec",
        help: None,
        words: "",
        run: mpiexec::main,
    },
    Command {
        name: "exec",
        summary: "Run one process on Halyard, under another launcher such as srun",
        help: None,
        words: "--swap-in --no-swap-in",
        run: exec::main,
    },
    Command {
        name: "bench",
        summary: "Measure latency, bandwidth or message rate",
        help: Some(bench::HELP),
        words: "latency bw bibw rate --json --min --max --iterations",
        run: bench::main,
    },
    Command {
        name: "info",
        summary: "Show the transports, their protocols and every setting",
        help: Some(info::HELP),
        words: "",
        run: info::main,
    },
    Command {
        name: "doctor",
        summary: "Check this host, and a program, for what usually goes wrong",
        help: Some(doctor::HELP),
        words: "",
        run: doctor::main,
    },
    Command {
        name: "install",
        summary: "Write the commands, the headers and the libraries to a directory",
        help: Some(installation::HELP),
        words: "--prefix",
        run: installation::main,
    },
    Command {
        name: "modules",
        summary: "Compile the Fortran modules in the prefix, for pkg-config",
        help: Some(modules::HELP),
        words: "",
        run: modules::main,
    },
    Command {
        name: "completions",
        summary: "Print a shell's completion script",
        help: Some(
            "Usage: halyard completions bash|zsh|fish\n\nPrints a script that completes halyard, mpiexec and mpirun. In bash and fish,\n\
             source it. For zsh, save it as _halyard in a directory of $fpath.\n",
        ),
        words: "bash zsh fish",
        run: completions::main,
    },
    Command {
        name: "manual",
        summary: "Print a page of the manual",
        help: Some(
            "Usage: halyard manual mpiexec|settings\n\nPrints mpiexec's man page, or the table of settings as Markdown.\n",
        ),
        words: "mpiexec settings",
        run: manual::page,
    },
];

pub fn main(arguments: &[OsString]) -> Result<u8> {
    let name = arguments.first().map_or("help".into(), |name| name.to_string_lossy());
    let rest = arguments.get(1..).unwrap_or_default();
    match (&*name, COMMANDS.iter().find(|command| command.name == name)) {
        (_, Some(Command { help: Some(help), .. }))
            if rest.iter().any(|word| word == "--help" || word == "-h") =>
        {
            crate::print(help)
        }
        (_, Some(command)) => (command.run)(rest),
        ("help", _) if !rest.is_empty() => main(&[rest[0].clone(), "--help".into()]),
        ("help" | "--help" | "-h", _) => crate::print(&overview()),
        ("--version" | "-V", _) => crate::print(&format!("halyard {}\n", crate::VERSION)),
        _ => Err(Usage::from(anyhow!("unknown command {name:?}\n\n{}", overview().trim_end())).into()),
    }
}

fn overview() -> String {
    let commands: String =
        COMMANDS.iter().map(|command| format!("  {:<13}{}\n", command.name, command.summary)).collect();
    format!(
        "Halyard, an MPI library.\n\nUsage: halyard COMMAND [ARGUMENT]...\n\n{commands}\n`halyard COMMAND --help` says more.\n"
    )
}
