//! The MPIs that programs are run on, each in its fastest known set-up.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use halyard_harness::{Job, repository};
use halyard_host::topology::usable_cpus;

use crate::Result;
use crate::cache::{self, quietly};

/// The peers that can be fetched, as [`Setup::peer`] names them.
pub const PEERS: [&str; 7] =
    ["mpich", "mvapich", "intel", "openmpi", "openmpi-ucx", "mpich-tcp", "openmpi-tcp"];

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Halyard,
    /// Started by MPICH's launcher, Hydra.
    Mpich,
    Intel,
    OpenMpi,
    /// An installation that the user named, of which only `mpicc`, `mpifort` and `mpiexec -n` are assumed.
    Given,
}

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Fortran,
}

/// The binary interface that a program was built for.
#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Mpich,
    OpenMpi,
}

impl Interface {
    /// The MPI that it comes from, as [`Setup::peer`] and mpi4py name it.
    pub fn peer(self) -> &'static str {
        match self {
            Interface::Mpich => "mpich",
            Interface::OpenMpi => "openmpi",
        }
    }

    pub fn soname(self) -> &'static str {
        match self {
            Interface::Mpich => "libmpi.so.12",
            Interface::OpenMpi => "libmpi.so.40",
        }
    }

    /// The libraries for other languages that programs here load.
    fn companions(self) -> &'static [&'static str] {
        match self {
            Interface::Mpich => &["libmpifort.so", "libmpicxx.so"],
            Interface::OpenMpi => &["libmpi_mpifh.so", "libmpi_usempi_ignore_tkr.so", "libmpi_usempif08.so"],
        }
    }
}

/// One MPI over one transport.
#[derive(Clone)]
pub struct Setup {
    pub name: String,
    pub prefix: PathBuf,
    /// Whether it talks over loopback TCP and not shared memory.
    pub tcp: bool,
    family: Family,
}

impl Setup {
    pub fn halyard(prefix: &Path, tcp: bool) -> Result<Setup> {
        Setup::installed(if tcp { "halyard-tcp" } else { "halyard" }, prefix, Family::Halyard, tcp)
    }

    /// One of [`PEERS`], fetched if need be, or `NAME=PREFIX` for any other installation.
    pub fn peer(name: &str) -> Result<Setup> {
        if let Some((name, prefix)) = name.split_once('=') {
            return Setup::installed(name, prefix.as_ref(), Family::Given, false);
        }
        if !PEERS.contains(&name) {
            return Err(
                format!("no peer is called {name}; try NAME=PREFIX or one of {}", PEERS.join(", ")).into()
            );
        }
        let package = name.split_once('-').map_or(name, |(package, _)| package);
        let family = match package {
            "intel" => Family::Intel,
            "openmpi" => Family::OpenMpi,
            _ => Family::Mpich,
        };
        Setup::installed(name, &fetch(package)?, family, name.ends_with("-tcp"))
    }

    fn installed(name: &str, prefix: &Path, family: Family, tcp: bool) -> Result<Setup> {
        if !prefix.join("bin/mpiexec").exists() {
            return Err(format!("{} has no bin/mpiexec", prefix.display()).into());
        }
        Ok(Setup { name: name.into(), prefix: prefix.canonicalize()?, tcp, family })
    }

    pub fn is_halyard(&self) -> bool {
        self.family == Family::Halyard
    }

    /// The library that runs programs built for `interface`, which not every MPI has.
    pub fn library(&self, interface: Interface) -> Result<PathBuf> {
        let (soname, peer) = (interface.soname(), interface.peer());
        let paths = ["as-mpich", "lib"].map(|folder| self.prefix.join(folder).join(soname));
        paths.into_iter().find(|path| path.exists()).ok_or_else(|| {
            let prefix = self.prefix.display();
            format!("{prefix} has no {soname}; choose an MPI that runs programs built for {peer}").into()
        })
    }

    /// The interface of its own programs. That is taken to be MPICH's unless it has only Open MPI's.
    pub fn interface(&self) -> Interface {
        let has = |interface| self.library(interface).is_ok();
        if has(Interface::OpenMpi) && !has(Interface::Mpich) { Interface::OpenMpi } else { Interface::Mpich }
    }

    /// Where programs find this MPI's libraries, and then those in `others`.
    pub fn library_path(&self, others: &[PathBuf]) -> OsString {
        let own = ["as-mpich", "lib"].map(|folder| self.prefix.join(folder));
        env::join_paths(own.iter().chain(others)).expect("no folder has a colon in its name")
    }

    /// The launcher, ready for a program. Ranks are pinned unless they outnumber the cores.
    pub fn mpiexec(&self, ranks: usize) -> Job {
        self.launcher(ranks, ranks <= usable_cpus())
    }

    /// The launcher for a job that spawns, at which Hydra fails if it has been told how to bind.
    pub fn mpiexec_for_spawning(&self, ranks: usize) -> Job {
        self.launcher(ranks, false)
    }

    /// The launcher for a program that is tied to an MPI of its own, as by an rpath.
    pub fn mpiexec_swapping_in(&self, interface: Interface, ranks: usize) -> Result<Job> {
        let mut preload = OsString::from("LD_PRELOAD=");
        preload.push(self.library(interface)?);
        if self.is_halyard() {
            return Ok(self.mpiexec(ranks).arg("--swap-in"));
        }
        for name in interface.companions() {
            preload.extend([":".into(), self.prefix.join("lib").join(name).into_os_string()]);
        }
        Ok(self.mpiexec(ranks).arg("env").arg(preload))
    }

    fn launcher(&self, ranks: usize, pins: bool) -> Job {
        let bind = if pins { "core" } else { "none" };
        let mut path = self.prefix.join("bin").into_os_string();
        path.extend([":".into(), env::var_os("PATH").unwrap_or_default()]);
        let job = Job::new(self.prefix.join("bin/mpiexec"))
            .args(["-n", &ranks.to_string()])
            .env("PATH", path)
            .env("LD_LIBRARY_PATH", self.library_path(&[]))
            .env("UCX_TLS", if self.tcp { "self,tcp" } else { "self,sm" });
        match self.family {
            Family::Halyard if self.tcp => {
                job.env("HALYARD_BTL", "self,tcp").env("HALYARD_TCP_INTERFACES", "lo")
            }
            Family::Mpich if self.tcp => {
                job.args(["-bind-to", bind]).env("MPIR_CVAR_NOLOCAL", "1").env("UCX_NET_DEVICES", "lo")
            }
            Family::Mpich if pins => job.args(["-bind-to", bind]),
            Family::Halyard | Family::Mpich | Family::Given => job,
            Family::Intel => job.env("I_MPI_ROOT", &self.prefix).env("I_MPI_FABRICS", "shm"),
            Family::OpenMpi => {
                let parameters: &[[&str; 2]] = match self.name.as_str() {
                    "openmpi-ucx" => &[["pml", "ucx"], ["pml_ucx_tls", "any"], ["pml_ucx_devices", "any"]],
                    "openmpi-tcp" => &[["pml", "ob1"], ["btl", "self,tcp"], ["btl_tcp_if_include", "lo"]],
                    _ => &[["pml", "ob1"], ["btl", "self,sm"]],
                };
                // A rank that spins would keep the one it waits for off the core.
                let yielding = (!pins).then_some(&["mpi_yield_when_idle", "1"]);
                job.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", bind])
                    .args(parameters.iter().chain(yielding).flat_map(|&[name, value]| ["--mca", name, value]))
            }
        }
    }

    /// Makes `output` for this MPI from `arguments`, which are files and perhaps `-c`.
    pub fn compile(&self, language: Language, arguments: &[impl AsRef<OsStr>], output: &Path) -> Result {
        let own_wrapper = matches!(self.family, Family::Halyard | Family::Given);
        let mut compiler = Command::new(match language {
            Language::C if own_wrapper => self.prefix.join("bin/mpicc"),
            Language::Fortran if own_wrapper => self.prefix.join("bin/mpifort"),
            // The packaged peers' wrappers name compilers that are not installed.
            Language::C => "cc".into(),
            Language::Fortran => gfortran()?,
        });
        compiler.arg("-O2").args(arguments).arg("-o").arg(output);
        if !own_wrapper {
            let (include, lib) = (self.prefix.join("include"), self.prefix.join("lib"));
            compiler.arg("-I").arg(&include).arg("-L").arg(&lib);
            match (language, self.family) {
                (Language::C, _) => &mut compiler,
                (_, Family::OpenMpi) => compiler.args(["-lmpi_usempif08", "-lmpi_mpifh"]),
                (_, Family::Intel) => {
                    compiler.arg("-I").arg(include.join("mpi/gfortran/15.1.0")).arg("-lmpifort")
                }
                _ => compiler.arg("-lmpifort"),
            };
            compiler.args(["-lmpi", "-Xlinker", "-rpath-link", "-Xlinker"]).arg(lib);
        }
        quietly(&mut compiler)
    }
}

/// Builds a program of `mpi-tests` against the real MPI of `interface`, and ties it to that with `DT_RPATH`.
pub fn compile_tied(interface: Interface, source: &str, output: &Path) -> Result {
    let (peer, tests) = (Setup::peer(interface.peer())?, repository().join("mpi-tests"));
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", peer.prefix.join("lib").display());
    peer.compile(Language::C, &[tests.join(source), "-I".into(), tests.join("c"), rpath.into()], output)
}

/// A compiler that reads the modules of every packaged peer.
fn gfortran() -> Result<PathBuf> {
    const PROGRAM: &str = "bin/gfortran";
    Ok(cache::entry("gfortran", PROGRAM, |directory| cache::conda(directory, &["gfortran=15"]))?
        .join(PROGRAM))
}

fn fetch(package: &str) -> Result<PathBuf> {
    let prefix = cache::entry(package, "bin/mpiexec", |directory| match package {
        "mpich" => cache::conda(directory, &["mpich=5.0.2"]),
        "mvapich" => cache::conda(directory, &["mvapich=4.1"]),
        "openmpi" => cache::conda(directory, &["openmpi=5.0.11"]),
        _ => cache::pip(directory, &["impi-rt", "impi-devel"]),
    })?;
    // The MPICH ABI goes by several names, and no peer answers to all of them.
    let version = if package == "mvapich" { 0 } else { 12 };
    for (name, own) in [("mpi", "mpi"), ("mpich", "mpi"), ("mpichfort", "mpifort")] {
        let alias = prefix.join(format!("as-mpich/lib{name}.so.12"));
        if package != "openmpi" && !alias.exists() {
            fs::create_dir_all(prefix.join("as-mpich"))?;
            std::os::unix::fs::symlink(format!("../lib/lib{own}.so.{version}"), alias)?;
        }
    }
    Ok(prefix)
}

/// The OSU benchmarks as MVAPICH ships them, untied from it so that they load any `libmpi.so.12`.
pub fn osu() -> Result<PathBuf> {
    cache::entry("osu", "osu_scatterv", |directory| {
        let shipped = fetch("mvapich")?.join("libexec/osu-micro-benchmarks");
        let tools = cache::entry("patchelf", "bin/patchelf", |tools| cache::pip(tools, &["patchelf"]))?;
        let patchelf = || Command::new(tools.join("bin/patchelf"));
        fs::create_dir_all(directory)?;
        for program in cache::files(&shipped)? {
            let copy = directory.join(program.file_name().unwrap_or_default());
            fs::copy(program, &copy)?;
            quietly(patchelf().arg("--remove-rpath").arg(&copy))?;
            quietly(patchelf().args(["--replace-needed", "libmpi.so.0", "libmpi.so.12"]).arg(&copy))?;
        }
        Ok(())
    })
}
