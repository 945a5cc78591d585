//! Having cargo build the compiled parts of an installation from Halyard's sources.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{AUDIT_LIBRARY, Abi, LIBRARIES, Library, Part, SENTINELS, VERBS_PLUGIN};

/// Gives a development build the features that `cargo test` has, so that the two share the BTL crate and all those
/// above it. Nothing in the libraries calls the code that `conformance` adds.
const FEATURES_OF_TESTS: &[&str] = &["--package", "halyard", "--features", "halyard-btl/conformance"];

/// Skylake and its successors up to Cascade Lake cannot cache a decoded jump that crosses a 32-byte boundary (Intel's
/// JCC erratum). Without this, a short call takes up to a seventh longer, by where the linker happens to put it.
const ALIGN_JUMPS: &str = "-Cllvm-args=-x86-branches-within-32B-boundaries";

/// One way to build the workspace. Each method returns the files that it built.
pub struct Build<'a> {
    /// The top of the sources.
    pub workspace: &'a Path,
    /// Cargo's target directory.
    pub output: &'a Path,
    /// The cargo profile.
    pub profile: &'a str,
    /// The target triple, unless it is this machine's.
    pub triple: Option<&'a str>,
}

impl Build<'_> {
    /// The program `halyard`, without the libraries inside, and the libraries for each of `abis`.
    pub fn program_and_libraries(&self, abis: &[Abi]) -> Result<(PathBuf, Vec<Part<PathBuf>>)> {
        let built = self.cargo(&[packages(abis), vec!["halyard"]].concat())?;
        Ok((built.join("halyard"), self.parts(&built, abis)?))
    }

    /// The libraries for each of `abis`.
    pub fn libraries(&self, abis: &[Abi]) -> Result<Vec<Part<PathBuf>>> {
        self.parts(&self.cargo(&packages(abis))?, abis)
    }

    /// The verbs plug-in. It is built apart, so that its failure need not stop the rest.
    pub fn verbs_plugin(&self) -> Result<Part<PathBuf>> {
        let remedy = "it needs libibverbs-dev, librdmacm-dev, libclang-dev and pkg-config";
        let probe = Command::new("pkg-config").args(["--exists", "libibverbs", "librdmacm"]).status();
        ensure!(
            probe.is_ok_and(|status| status.success()),
            "pkg-config finds no libibverbs and librdmacm; {remedy}"
        );
        let built = self.cargo(&["halyard-verbs"]).map_err(|error| anyhow::anyhow!("{error:#}; {remedy}"))?;
        Ok((VERBS_PLUGIN, built.join("libhalyard_verbs.so")))
    }

    /// The libraries that cargo has put in `built`, and the audit library, which only a release can be.
    fn parts(&self, built: &Path, abis: &[Abi]) -> Result<Vec<Part<PathBuf>>> {
        let audit = Build { profile: "release", ..*self }.cargo(&["halyard-audit"])?;
        let private = [
            (AUDIT_LIBRARY, audit.join("libhalyard_audit.so")),
            (SENTINELS, built.join("libhalyard_sentinels.so")),
        ];
        let file =
            |library: &Library| (library.soname, built.join(format!("lib{}.so", library.link_names[0])));
        Ok(libraries_of(abis).map(file).chain(private).collect())
    }

    /// Returns the directory that the products are in.
    fn cargo(&self, packages: &[&str]) -> Result<PathBuf> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["build", "--profile", self.profile]);
        cargo.args(if self.profile == "dev" { FEATURES_OF_TESTS } else { &["--no-default-features"] });
        cargo.arg("--manifest-path").arg(self.workspace.join("Cargo.toml"));
        cargo.arg("--target-dir").arg(self.output);
        cargo.args(self.triple.into_iter().flat_map(|triple| ["--target", triple]));
        cargo.args(packages.iter().flat_map(|package| ["--package", package]));
        // Either would move the products, or make them something else.
        cargo.env_remove("CARGO_BUILD_TARGET").env_remove("RUSTC_WORKSPACE_WRAPPER");
        if self.profile != "dev" && self.triple.unwrap_or(env::consts::ARCH).starts_with("x86_64") {
            add_rustflag(&mut cargo, ALIGN_JUMPS);
        }
        ensure!(cargo.status().context("cannot run cargo")?.success(), "the build failed");
        let folder = if self.profile == "dev" { "debug" } else { self.profile };
        Ok(self.output.join(self.triple.unwrap_or_default()).join(folder))
    }
}

/// Adds `flag` to `build.rustflags`, which cargo ignores if the user has set `RUSTFLAGS`.
fn add_rustflag(cargo: &mut Command, flag: &str) {
    let others = env::var("CARGO_BUILD_RUSTFLAGS").unwrap_or_default();
    cargo.env("CARGO_BUILD_RUSTFLAGS", format!("{others} {flag}"));
    // A build script always has this variable, and even an empty one would take precedence.
    if env::var_os("CARGO_ENCODED_RUSTFLAGS").is_some_and(|flags| flags.is_empty()) {
        cargo.env_remove("CARGO_ENCODED_RUSTFLAGS");
    }
}

/// The contents of a file that was built or installed.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn libraries_of(abis: &[Abi]) -> impl Iterator<Item = &Library> {
    LIBRARIES.iter().filter(|library| abis.contains(&library.abi))
}

fn packages(abis: &[Abi]) -> Vec<&str> {
    libraries_of(abis).map(|library| library.package).chain(["halyard-sentinels"]).collect()
}
