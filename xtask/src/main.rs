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
mod outside;
mod probes;
mod setup;
mod soak;
mod table;

use std::error::Error;
use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
type Task = fn(&[String]) -> Result;

/// Each task's name, summary and entry point. A task answers its own `--help`.
const TASKS: &[(&str, &str, Task)] = &[
    ("install", "Build Halyard and install it in a directory", install::run),
    ("dist", "Build a tarball that runs wherever it is unpacked", dist::run),
    ("outside", "Run other people's programs and suites on Halyard", outside::run),
    ("compare", "Measure Halyard beside other MPIs", compare::run),
    ("probes", "Measure how jobs end, wait and grow", probes::run),
    ("soak", "Kill, pause and stop ranks in many small jobs", soak::run),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let name = arguments.first().map_or("--help", String::as_str);
    let Some((_, _, task)) = TASKS.iter().find(|(known, ..)| *known == name) else {
        println!("Usage: cargo xtask TASK [--help]\n");
        TASKS.iter().for_each(|(name, summary, _)| println!("  {name:<10}{summary}"));
        return ExitCode::from(if matches!(name, "--help" | "-h" | "help") { 0 } else { 2 });
    };
    match task(&arguments[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cargo xtask {name}: {error}");
            ExitCode::FAILURE
        }
    }
}
