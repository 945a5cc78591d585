//! `cargo xtask`: what is done from a checkout and is more than one cargo command.

mod cache;
mod compare;
mod dist;
mod environment;
mod espresso;
mod hpcc;
mod install;
mod lammps;
mod loader;
mod mpi4py;
mod outside;
mod probes;
mod setup;
mod soak;
mod table;

use std::error::Error;
use std::process::ExitCode;

use lexopt::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

struct Task {
    name: &'static str,
    summary: &'static str,
    help: fn() -> String,
    run: fn(Parser) -> Result,
}

const TASKS: &[Task] = &[
    Task {
        name: "install",
        summary: "Build Halyard and install it in a directory",
        help: || install::HELP.into(),
        run: install::run,
    },
    Task {
        name: "dist",
        summary: "Build a tarball that runs wherever it is unpacked",
        help: || dist::HELP.into(),
        run: dist::run,
    },
    Task {
        name: "outside",
        summary: "Run other people's programs and suites on Halyard",
        help: || outside::HELP.into(),
        run: outside::run,
    },
    Task {
        name: "compare",
        summary: "Measure Halyard beside other MPIs",
        help: compare::help,
        run: compare::run,
    },
    Task {
        name: "probes",
        summary: "Measure how jobs end, wait and grow",
        help: || probes::HELP.into(),
        run: probes::run,
    },
    Task {
        name: "soak",
        summary: "Kill, pause and stop ranks in many small jobs",
        help: || soak::HELP.into(),
        run: soak::run,
    },
];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let name = arguments.first().map_or("--help".into(), |name| name.to_string_lossy());
    let Some(task) = TASKS.iter().find(|task| task.name == name) else {
        println!("Usage: cargo xtask TASK [--help]\n");
        TASKS.iter().for_each(|task| println!("  {:<10}{}", task.name, task.summary));
        return ExitCode::from(if matches!(&*name, "--help" | "-h" | "help") { 0 } else { 2 });
    };
    if arguments.iter().any(|word| word == "--help" || word == "-h") {
        println!("{}", (task.help)());
        return ExitCode::SUCCESS;
    }
    let Err(error) = (task.run)(Parser::from_args(&arguments[1..])) else { return ExitCode::SUCCESS };
    eprintln!("cargo xtask {name}: {error}");
    if error.is::<lexopt::Error>() {
        eprintln!("\n{}", (task.help)());
    }
    ExitCode::FAILURE
}
