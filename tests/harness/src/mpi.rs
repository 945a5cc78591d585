//! The installation under test, its compiler and its launcher.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use crate::{Job, repository, target_directory};

/// An installed MPI.
#[derive(Debug)]
pub struct Mpi {
    prefix: PathBuf,
    kind: Kind,
    /// Each program is compiled once, however many tests run it.
    programs: Mutex<BTreeMap<PathBuf, Arc<OnceLock<()>>>>,
}

#[derive(Clone, Debug, Hash, PartialEq)]
enum Kind {
    Halyard,
    HalyardStandardAbi,
    /// With the directories of Open MPI's headers and modules.
    HalyardOpenMpiAbi(Vec<PathBuf>),
    Peer,
}

impl Mpi {
    /// Halyard, installed from this checkout on first use.
    ///
    /// `MPI_TEST_PROFILE` names the cargo profile (`dev` by default). `MPI_TEST_PREFIX` names a
    /// Halyard that is already installed, and `MPI_TEST_PEER` another MPI, to be used instead.
    pub fn under_test() -> &'static Mpi {
        static MPI: OnceLock<Result<Mpi, String>> = OnceLock::new();
        let mpi = MPI.get_or_init(|| match env::var_os("MPI_TEST_PEER") {
            Some(prefix) => Ok(Mpi::at(prefix.into(), Kind::Peer)),
            None => Mpi::halyard(Kind::Halyard),
        });
        mpi.as_ref().unwrap_or_else(|error| panic!("{error}"))
    }

    /// Halyard as [`Mpi::under_test`] finds it, compiling for the MPI 5 standard ABI.
    pub fn standard_abi() -> &'static Mpi {
        static MPI: OnceLock<Result<Mpi, String>> = OnceLock::new();
        let mpi = MPI.get_or_init(|| Mpi::halyard(Kind::HalyardStandardAbi));
        mpi.as_ref().unwrap_or_else(|error| panic!("{error}"))
    }

    /// The same installation, compiling with the `headers` and modules of Open MPI in these directories.
    pub fn open_mpi_abi(headers: Vec<PathBuf>) -> Mpi {
        Mpi::at(Mpi::standard_abi().prefix.clone(), Kind::HalyardOpenMpiAbi(headers))
    }

    /// The MPI that `MPI_TEST_BUILT_WITH` names, to build programs that then run on Halyard.
    pub fn built_with() -> &'static Mpi {
        static MPI: OnceLock<Mpi> = OnceLock::new();
        let prefix = || env::var_os("MPI_TEST_BUILT_WITH").expect("MPI_TEST_BUILT_WITH is set");
        MPI.get_or_init(|| Mpi::at(prefix().into(), Kind::Peer))
    }

    /// The Halyard that is installed under `prefix`.
    pub fn installed(prefix: PathBuf) -> Mpi {
        Mpi::at(prefix, Kind::Halyard)
    }

    /// The directory that holds `bin`, `include` and `lib`.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// A command from `bin`, such as `halyard`.
    pub fn command(&self, name: &str) -> Job {
        // Cargo points this at its own output, where libraries of the same name may lie.
        let job = Job::new(self.prefix.join("bin").join(name)).env_remove("LD_LIBRARY_PATH");
        match self.kind {
            Kind::Halyard | Kind::HalyardStandardAbi | Kind::HalyardOpenMpiAbi(_) => job,
            Kind::Peer => job
                .env("PATH", self.search_path())
                .env("I_MPI_ROOT", &self.prefix)
                .env("I_MPI_FABRICS", "shm")
                .env("UCX_TLS", "self,sm")
                .env("OMPI_ALLOW_RUN_AS_ROOT", "1")
                .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
                .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        }
    }

    /// `mpiexec -n RANKS`; add its other flags, then the program and its arguments.
    pub fn mpiexec(&self, ranks: usize) -> Job {
        self.command("mpiexec").arg("-n").arg(ranks.to_string())
    }

    /// `mpifort` for this ABI, running gfortran or the compiler that `MPI_TEST_FC` names.
    pub fn mpifort(&self) -> Job {
        let (wrapper, compiler) =
            (self.command("mpifort"), env::var_os("MPI_TEST_FC").unwrap_or("gfortran".into()));
        match &self.kind {
            Kind::HalyardOpenMpiAbi(headers) => self
                .for_open_mpi(Job::new(compiler), headers)
                .args(["-fallow-argument-mismatch", "-l:libmpi_mpifh.so.40"]),
            Kind::Halyard => wrapper.env("HALYARD_FC", compiler),
            Kind::HalyardStandardAbi => {
                wrapper.env("HALYARD_FC", compiler).args(["-mpi-abi", "-DSTANDARD_ABI"])
            }
            Kind::Peer => wrapper
                .env("MPICH_FC", &compiler)
                .env("OMPI_FC", &compiler)
                .args(["-DPEER", "-fallow-argument-mismatch", "-Xlinker", "-rpath", "-Xlinker"])
                .arg(self.prefix.join("lib")),
        }
    }

    /// Compiles a `.c` or `.F90` file, named from `mpi-tests`, and returns the program. It may include the
    /// `check.h` of its language.
    ///
    /// Compiling is slow under emulation, so a program is first looked for under `MPI_TEST_PROGRAMS`,
    /// by its source's name without `.c`.
    ///
    /// # Panics
    /// With the compiler's messages, if it fails.
    pub fn compile(&self, source: impl AsRef<Path>) -> PathBuf {
        self.compile_with(source, &[])
    }

    /// [`Mpi::compile`] with more flags, such as `-shared`.
    pub fn compile_with(&self, source: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
        let ready = env::var_os("MPI_TEST_PROGRAMS")
            .map(|folder| Path::new(&folder).join(&source).with_extension(""));
        if let Some(program) = ready.filter(|program| flags.is_empty() && program.is_file()) {
            return program;
        }
        let source = repository().join("mpi-tests").join(source);
        let mut hasher = DefaultHasher::new();
        (&self.prefix, &self.kind, &source, flags).hash(&mut hasher);
        let directory = target_directory().join(format!("mpi-tests/programs/{:016x}", hasher.finish()));
        let program = directory.join(source.file_stem().expect("the source is a file"));
        let built = Arc::clone(self.programs.lock().unwrap().entry(program.clone()).or_default());
        built.get_or_init(|| {
            fs::create_dir_all(&directory).expect("the target directory is writable");
            // Under nextest another process may be running the program, so it is replaced whole.
            let fresh = program.with_extension(std::process::id().to_string());
            self.compiler(&source).args(flags).arg("-lm").arg("-o").arg(&fresh).run().assert_succeeded();
            fs::rename(fresh, &program).expect("the compiler wrote the program");
        });
        program
    }

    fn compiler(&self, source: &Path) -> Job {
        if source.extension().is_some_and(|extension| extension == "F90") {
            let headers = repository().join("mpi-tests/fortran");
            return self.mpifort().arg(source).args(["-O1", "-g", "-I"]).arg(headers);
        }
        let lib = self.prefix.join("lib");
        let compiler = match &self.kind {
            Kind::HalyardOpenMpiAbi(headers) => self.for_open_mpi(Job::new("cc"), headers).arg(source),
            Kind::Halyard => self.command("mpicc").arg(source),
            Kind::HalyardStandardAbi => self.command("mpicc").arg("-mpi-abi").arg(source),
            // A packaged peer's own wrapper often names a compiler that is not installed.
            Kind::Peer => Job::new("cc")
                .arg(source)
                .args([Path::new("-I"), &self.prefix.join("include"), Path::new("-L"), &lib])
                .args([Path::new("-Xlinker"), Path::new("-rpath"), Path::new("-Xlinker"), &lib])
                .arg("-lmpi"),
        };
        compiler
            .args(["-O1", "-g", "-pthread", "-Werror=implicit-function-declaration", "-I"])
            .arg(repository().join("mpi-tests/c"))
    }

    /// Halyard has no wrapper for that ABI.
    fn for_open_mpi(&self, compiler: Job, headers: &[PathBuf]) -> Job {
        let lib = self.prefix.join("lib");
        compiler
            .args(headers.iter().flat_map(|directory| [Path::new("-I"), directory]))
            .args([
                Path::new("-L"),
                &lib,
                Path::new("-Xlinker"),
                Path::new("-rpath"),
                Path::new("-Xlinker"),
                &lib,
            ])
            .args(["-DOPEN_MPI_ABI", "-Wl,--no-as-needed", "-l:libmpi.so.40"])
    }

    fn search_path(&self) -> std::ffi::OsString {
        let inherited = env::var_os("PATH").unwrap_or_default();
        env::join_paths([self.prefix.join("bin")].into_iter().chain(env::split_paths(&inherited)))
            .expect("the prefix has no colon in it")
    }

    fn at(prefix: PathBuf, kind: Kind) -> Mpi {
        Mpi { prefix: repository().join(prefix), kind, programs: Mutex::default() }
    }

    fn halyard(kind: Kind) -> Result<Mpi, String> {
        let prefix = match env::var_os("MPI_TEST_PREFIX") {
            Some(prefix) => prefix.into(),
            None => install(&env::var("MPI_TEST_PROFILE").unwrap_or("dev".into()), kind != Kind::Halyard)?,
        };
        Ok(Mpi::at(prefix, kind))
    }
}

/// Installs this checkout under the target directory with a cargo profile, and returns the prefix.
///
/// An installation with every ABI has a prefix of its own, so most runs never build it.
pub fn install(profile: &str, standard_abi: bool) -> Result<PathBuf, String> {
    let (suffix, flags): (_, &[&str]) = if standard_abi { ("-abi", &["--abi", "all"]) } else { ("", &[]) };
    let prefix = target_directory().join(format!("mpi-tests/{profile}{suffix}"));
    let failed = |error| format!("cannot install Halyard in {}: {error}", prefix.display());
    fs::create_dir_all(&prefix).map_err(failed)?;

    // nextest runs each test in a process of its own; only the first of a run installs.
    let lock = File::create(prefix.with_extension("lock")).map_err(failed)?;
    // SAFETY: flock touches no memory, and the descriptor is open.
    unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX) };
    let (stamp, run) = (prefix.with_extension("run"), env::var("NEXTEST_RUN_ID").ok());
    if run.is_some() && run == fs::read_to_string(&stamp).ok() {
        return Ok(prefix);
    }

    let output = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .current_dir(repository())
        .args(["xtask", "install", "--profile", profile, "--prefix"])
        .arg(&prefix)
        .args(flags)
        .output()
        .map_err(failed)?;
    if !output.status.success() {
        return Err(format!("cargo xtask install failed:\n{}", String::from_utf8_lossy(&output.stderr)));
    }
    fs::write(stamp, run.unwrap_or_default()).map_err(failed)?;
    Ok(prefix)
}
