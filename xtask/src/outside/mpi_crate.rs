//! The examples in the released `mpi` crate, built with the MPI's own `mpicc`.

use std::fs;
use std::process::Command;

use super::Runner;
use crate::Result;
use crate::cache::{self, quietly};

/// What the examples need when they are built outside their own package.
const MANIFEST: &str = r#"
[package]
name = "mpi-examples"
edition = "2021"

[workspace]

[features]
default = ["user-operations"]
user-operations = []

[dependencies]
mpi = { version = "=0.8.2", features = ["derive", "complex"] }
memoffset = "0.9"
num-complex = "0.4"

[lints.rust]
unexpected_cfgs = "allow"

[profile.dev]
debug = false
"#;

pub fn run(runner: &mut Runner) -> Result {
    let project = cache::entry("mpi-crate", "examples", |directory| {
        fs::create_dir_all(directory.join("src"))?;
        fs::write(directory.join("Cargo.toml"), MANIFEST)?;
        fs::write(directory.join("src/lib.rs"), "")?;
        quietly(Command::new("cargo").arg("vendor").current_dir(directory))?;
        fs::rename(directory.join("vendor/mpi/examples"), directory.join("examples"))?;
        Ok(fs::remove_dir_all(directory.join("vendor"))?)
    })?;

    let target = runner.logs.join("mpi-crate");
    let cargo = |arguments: &[&str]| {
        let mpicc = runner.setup.prefix.join("bin/mpicc");
        quietly(
            Command::new("cargo")
                .args(arguments)
                .current_dir(&project)
                .env("CARGO_TARGET_DIR", &target)
                .env("MPICC", mpicc),
        )
    };
    // mpi-sys does not notice by itself that the header has changed.
    cargo(&["clean", "-p", "mpi-sys"])?;
    cargo(&["build", "--examples"])?;

    for source in cache::files(&project.join("examples"))? {
        let name = source.file_stem().unwrap_or_default();
        for ranks in [2, 3] {
            let job = runner.setup.mpiexec(ranks).arg(target.join("debug/examples").join(name));
            // The examples check themselves with assertions.
            runner.check("mpi 0.8.2 examples", &format!("{} -n {ranks}", name.display()), job, |_| true)?;
        }
    }
    Ok(())
}
