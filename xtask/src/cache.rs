//! Other people's software, fetched once from package registries into a cache outside the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::Result;

/// `PEERS_DIR`, or `halyard-peers` in the user's cache.
pub fn root() -> PathBuf {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let user_cache = || variable("XDG_CACHE_HOME").or(env::home_dir().map(|home| home.join(".cache")));
    variable("PEERS_DIR").unwrap_or_else(|| user_cache().unwrap_or_else(env::temp_dir).join("halyard-peers"))
}

/// The entry `name`, which `fetch` fills unless it already holds `proof`. A failed fetch leaves nothing.
pub fn entry(name: &str, proof: &str, fetch: impl FnOnce(&Path) -> Result) -> Result<PathBuf> {
    let directory = root().join(name);
    if !directory.join(proof).exists() {
        eprintln!("fetching {name} into {}", directory.display());
        fs::create_dir_all(root())?;
        if let Err(error) = fetch(&directory) {
            // The fetch may not have got as far as making it.
            let _ = fs::remove_dir_all(&directory);
            return Err(format!("cannot fetch {name}: {error}").into());
        }
    }
    Ok(directory)
}

/// Runs a command to its end, and shows its output only if it fails.
pub fn quietly(command: &mut Command) -> Result {
    output_of(command).map(drop)
}

/// The standard output of a command that succeeds.
fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {name}: {error}; is it installed?"))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    if output.status.success() {
        return Ok(stdout.into());
    }
    Err(format!("{command:?} failed:\n{stdout}{stderr}").into())
}

/// conda-forge packages, in an environment of their own.
pub fn conda(directory: &Path, packages: &[&str]) -> Result {
    let create = ["create", "-qy", "-c", "conda-forge", "-p"];
    quietly(Command::new("micromamba").args(create).arg(directory).args(packages))
}

/// PyPI packages, in a new virtual environment.
pub fn pip(directory: &Path, arguments: &[&str]) -> Result {
    quietly(Command::new("python3").args(["-m", "venv"]).arg(directory))?;
    quietly(Command::new(directory.join("bin/pip")).args(["install", "-q"]).args(arguments))
}

/// Debian packages, unpacked without their dependencies, so that no other MPI gets installed.
pub fn debian(directory: &Path, packages: &[&str]) -> Result {
    let downloads = directory.join("downloads");
    fs::create_dir_all(&downloads)?;
    quietly(Command::new("apt-get").arg("download").args(packages).current_dir(&downloads))?;
    for package in files(&downloads)? {
        quietly(Command::new("dpkg").arg("-x").arg(package).arg(directory))?;
    }
    Ok(fs::remove_dir_all(downloads)?)
}

/// The same, with those of their dependencies that this machine lacks.
pub fn debian_with_dependencies(directory: &Path, packages: &[&str]) -> Result {
    // With --print-uris it installs nothing, and only lists the files: 'URI' NAME_VERSION_ARCH.deb SIZE.
    let list = ["install", "--print-uris", "--reinstall", "--no-install-recommends", "-qq"];
    let files = output_of(Command::new("apt-get").args(list).args(packages)).map_err(|error| {
        format!("{error}This needs Debian's package lists, which apt-get update fetches.")
    })?;
    let names = files.lines().filter_map(|line| Some(line.split(' ').nth(1)?.split_once('_')?.0));
    debian(directory, &names.collect::<Vec<_>>())
}

/// Every file below `directory`, sorted.
pub fn files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        found.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    found.sort();
    Ok(found)
}
