//! A command with a time limit and a private directory.
//!
//! Launchers move their ranks into other process groups and sessions, so a job's processes are
//! recognised by their working directory, which no other job shares.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Outcome;

/// Generous, because tests must hold on a loaded machine.
const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// How long processes get to go once they have been told to.
const GRACE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A command that has not started yet.
#[derive(Debug)]
#[must_use]
pub struct Job {
    command: Command,
    limit: Duration,
    files: Vec<(PathBuf, Vec<u8>)>,
    input: Vec<u8>,
}

impl Job {
    /// Any program. [`crate::Mpi::mpiexec`] starts an MPI job.
    pub fn new(program: impl AsRef<OsStr>) -> Job {
        Job { command: Command::new(program), limit: DEFAULT_LIMIT, files: Vec::new(), input: Vec::new() }
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Job {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Job {
        self.command.args(arguments);
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Job {
        self.command.env(name, value);
        self
    }

    /// Removes an inherited variable.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Job {
        self.command.env_remove(name);
        self
    }

    /// Replaces the default limit of two minutes.
    pub fn limit(self, limit: Duration) -> Job {
        Job { limit, ..self }
    }

    /// Puts a file in the job's working directory.
    pub fn file(mut self, name: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Job {
        self.files.push((name.into(), contents.into()));
        self
    }

    /// Gives the job standard input, which is otherwise empty.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Job {
        Job { input: input.into(), ..self }
    }

    /// Runs the job to its end or its limit.
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    /// Starts the job, for a test that acts on it while it runs.
    ///
    /// # Panics
    /// If the program cannot be started.
    pub fn spawn(mut self) -> Running {
        let description = format!("{:?}", self.command);
        let home = private_directory();
        let create = |name: &Path, contents: &[u8]| {
            let mut file = File::create(home.join(name)).expect("the job's directory is writable");
            file.write_all(contents).expect("the job's directory has room");
            file
        };
        for (name, contents) in &self.files {
            create(&Path::new("work").join(name), contents);
        }
        create("stdin".as_ref(), &self.input);
        self.command
            .current_dir(home.join("work"))
            .env("TMPDIR", home.join("tmp"))
            .stdin(File::open(home.join("stdin")).map_or(Stdio::null(), Stdio::from))
            .stdout(create("stdout".as_ref(), b""))
            .stderr(create("stderr".as_ref(), b""));
        let shared_before = shared_memory_files();
        let started = Instant::now();
        let child =
            self.command.spawn().unwrap_or_else(|error| panic!("cannot start {description}: {error}"));
        Running { child, description, home, started, limit: self.limit * slowdown(), shared_before }
    }
}

/// A job that has started. Dropping it ends all of its processes and removes its directory.
#[derive(Debug)]
pub struct Running {
    child: Child,
    description: String,
    home: PathBuf,
    started: Instant,
    limit: Duration,
    shared_before: Vec<PathBuf>,
}

impl Running {
    /// The process that was started, usually the launcher.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The job's working directory.
    pub fn directory(&self) -> PathBuf {
        self.home.join("work")
    }

    /// Every live process of the job, the launcher included.
    pub fn processes(&self) -> Vec<u32> {
        let directory = self.directory();
        let works_here =
            |id: &u32| fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd == directory);
        let ids = entries("/proc").into_iter().filter_map(|path| path.file_name()?.to_str()?.parse().ok());
        ids.filter(works_here).collect()
    }

    /// Sends a signal to one of the job's processes. Returns whether it was there to take it.
    pub fn signal(&self, process: u32, signal: i32) -> bool {
        // SAFETY: kill touches no memory.
        self.processes().contains(&process) && unsafe { libc::kill(process as i32, signal) == 0 }
    }

    /// Waits until either stream holds `text`, and returns both so far.
    ///
    /// # Panics
    /// If the job ends or reaches its limit first.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        loop {
            let over = self.wait(POLL_INTERVAL).is_some() || self.started.elapsed() > self.limit;
            let output = self.read("stdout") + &self.read("stderr");
            if output.contains(text) {
                return output;
            }
            assert!(!over, "{} never said {text:?}:\n{output}", self.description);
        }
    }

    /// Waits for the job's end, or ends it at its limit.
    pub fn finish(mut self) -> Outcome {
        let status = self.wait(self.limit.saturating_sub(self.started.elapsed()));
        let elapsed = self.started.elapsed();
        if status.is_none() {
            // A launcher that is asked politely ends its ranks and flushes their output.
            self.signal(self.id(), libc::SIGTERM);
            self.wait(GRACE);
        }
        let leftovers = self.leftovers();
        let (stdout, stderr) = (self.read("stdout"), self.read("stderr"));
        Outcome { command: self.description.clone(), status, stdout, stderr, elapsed, leftovers }
    }

    /// Sleeps on a pidfd, so that start-up times are exact and benchmarks are not disturbed.
    fn wait(&mut self, patience: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + patience;
        loop {
            let status = self.child.try_wait().expect("the job is our child");
            let left = deadline.saturating_duration_since(Instant::now());
            if status.is_some() || left.is_zero() {
                return status;
            }
            // SAFETY: pidfd_open touches no memory, and the id is still ours as it has not been reaped.
            let raw = unsafe { libc::syscall(libc::SYS_pidfd_open, self.id(), 0) } as i32;
            if raw < 0 {
                sleep(POLL_INTERVAL);
                continue;
            }
            // SAFETY: the descriptor was just opened and has no other owner.
            let pidfd = unsafe { OwnedFd::from_raw_fd(raw) };
            let mut ended = libc::pollfd { fd: pidfd.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: `ended` is one valid entry.
            unsafe { libc::poll(&mut ended, 1, left.as_millis().try_into().unwrap_or(i32::MAX).max(1)) };
        }
    }

    fn leftovers(&self) -> Vec<String> {
        let deadline = Instant::now() + GRACE;
        while !self.processes().is_empty() && Instant::now() < deadline {
            sleep(POLL_INTERVAL);
        }
        let processes = self.processes().into_iter().map(|id| {
            let name = fs::read_to_string(format!("/proc/{id}/comm")).unwrap_or_default();
            format!("process {id} ({})", name.trim())
        });
        let shared = shared_memory_files().into_iter().filter(|path| !self.shared_before.contains(path));
        let files = entries(self.home.join("tmp")).into_iter().chain(shared);
        processes.chain(files.map(|path| format!("file {}", path.display()))).collect()
    }

    fn read(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.home.join(stream)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for process in self.processes() {
            self.signal(process, libc::SIGKILL);
        }
        // These fail only when there is nothing left to do.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = fs::remove_dir_all(&self.home);
    }
}

/// `MPI_TEST_SLOWDOWN` stretches every limit, for a machine that is emulated.
fn slowdown() -> u32 {
    std::env::var("MPI_TEST_SLOWDOWN").map_or(1, |factor| factor.parse().expect("the slowdown is a number"))
}

/// Under the system's temporary directory, whose short path leaves room for Unix sockets' names.
fn private_directory() -> PathBuf {
    static JOBS: AtomicU32 = AtomicU32::new(0);
    let home = loop {
        let name = format!("mpi-job-{}-{}", std::process::id(), JOBS.fetch_add(1, Ordering::Relaxed));
        let home = std::env::temp_dir().join(name);
        match fs::create_dir(&home) {
            Ok(()) => break home,
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            Err(error) => panic!("cannot create {}: {error}", home.display()),
        }
    };
    for folder in ["work", "tmp"] {
        fs::create_dir(home.join(folder)).expect("the job's directory is writable");
    }
    home.canonicalize().expect("the directory was just made")
}

fn shared_memory_files() -> Vec<PathBuf> {
    entries("/dev/shm").into_iter().filter(|path| path.to_string_lossy().contains("halyard")).collect()
}

fn entries(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
