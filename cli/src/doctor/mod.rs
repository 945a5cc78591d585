//! `halyard doctor`: checks what usually goes wrong, and gives a remedy for each finding.

mod program;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use halyard_host::topology::{self, CpuSet};
use halyard_layout::{Abi, Tree};
use halyard_settings::Settings;

use crate::compiler::fortran::{self, Compiler};
use crate::compiler::{self, modules};
use crate::os::{self, process};
use crate::text::{size, wrap};
use crate::{Usage, executable, installation, print, transports};

pub const HELP: &str = "\
Usage: halyard doctor [PROGRAM]...

Checks the installation, the settings, the Fortran compiler, cores and quota,
copies between processes, locked memory, RDMA ports and network interfaces,
and runs a short job. For each PROGRAM, which may be a shared library, it says
which MPI interface it needs, which libraries it will load, and which of its MPI
symbols Halyard lacks. Every finding comes with a remedy. The exit status is 1
if something would stop a job.
";

/// The short job takes a fraction of this on an idle host.
const JOB_LIMIT: Duration = Duration::from_secs(60);
/// Enough for eager buffers and a few large messages in flight.
const ENOUGH_LOCKED: u64 = 256 << 20;

enum Finding {
    Fine(String),
    /// Jobs run, but worse than they could. With its remedy.
    Warning(String, String),
    Problem(String, String),
}
use Finding::{Fine, Problem, Warning};

pub fn main(programs: &[OsString]) -> Result<u8> {
    if let Some(option) = programs.iter().find(|word| word.to_string_lossy().starts_with('-')) {
        return Err(Usage::from(anyhow!("unknown option {}\n\n{HELP}", option.display())).into());
    }
    let mut problems = 0;
    let mut report = |topic: &str, finding: Finding| {
        problems += u8::from(matches!(finding, Problem(..)) && problems == 0);
        let (mark, what, remedy) = match finding {
            Fine(what) => ("ok", what, String::new()),
            Warning(what, remedy) => ("warning", what, wrap(&format!("Remedy: {remedy}."), 9)),
            Problem(what, remedy) => ("PROBLEM", what, wrap(&format!("Remedy: {remedy}."), 9)),
        };
        print(&format!("{mark:<9}{topic}: {}\n{remedy}", what.replace('\n', "\n         ")))
    };
    let tree = match installation::find() {
        Ok(tree) => tree,
        Err(error) => {
            return report("installation", Problem(format!("{error:#}"), "install Halyard again".into()))
                .map(|_| 1);
        }
    };
    report("installation", commands_on_path(&tree))?;
    let settings = Settings::from_env();
    report("settings", check_settings(&settings))?;
    let settings = settings.unwrap_or_default();
    report("Fortran", fortran_compiler(&settings, &tree))?;
    for name in programs {
        for finding in program::check(name, &tree) {
            report(&name.to_string_lossy(), finding)?;
        }
    }
    report("cores", cores())?;
    report("copies between processes (CMA)", cross_memory_attach())?;
    report("locked memory", locked_memory())?;
    report("RDMA ports", rdma_ports(&settings, &tree))?;
    report("network interfaces", interfaces(&settings))?;
    report("a job of two ranks", short_job(&tree)?)?;
    Ok(problems)
}

/// By contents, since a wheel holds copies where an installation has links.
fn same_file(a: &Path, b: &Path) -> bool {
    std::fs::read(a).is_ok_and(|a| std::fs::read(b).is_ok_and(|b| a == b))
}

fn commands_on_path(tree: &Tree) -> Finding {
    // A program that stands alone has its tree in a cache, which is no place to rely on.
    let remedy = match std::env::current_exe().is_ok_and(|own| own.starts_with(tree.prefix())) {
        true => format!("put {} first on PATH", tree.prefix().join("bin").display()),
        false => {
            "use `halyard run`, or run `halyard install --prefix DIR` and put DIR/bin first on PATH".into()
        }
    };
    for name in ["mpiexec", "mpicc", "mpifort"] {
        match executable::find_here(name.as_ref()) {
            Some(path) if same_file(&path, &tree.program()) => {}
            Some(path) => {
                return Warning(
                    format!("{name} on PATH is {}, which is not this Halyard's", path.display()),
                    remedy,
                );
            }
            None => return Warning(format!("{name} is not on PATH"), remedy),
        }
    }
    Fine(format!("Halyard {} in {}", crate::VERSION, tree.prefix().display()))
}

fn check_settings(settings: &Result<Settings, halyard_settings::Error>) -> Finding {
    let remedy = "correct or unset it".to_owned();
    match settings {
        Err(error) => Problem(error.to_string(), remedy),
        Ok(settings) if !settings.warnings.is_empty() => Warning(settings.warnings.join("\n"), remedy),
        Ok(_) => Fine("every HALYARD_* variable is valid".into()),
    }
}

fn fortran_compiler(settings: &Settings, tree: &Tree) -> Finding {
    let remedy = "name another compiler in HALYARD_FC".to_owned();
    let command = fortran::default_command(settings);
    let compiler = match compiler::split(&command).and_then(|words| Compiler::identify(&words)) {
        Ok(compiler) => compiler,
        Err(error) if command == Settings::default().fc => {
            return Fine(format!("{error}; only mpifort needs a compiler, and HALYARD_FC can name another"));
        }
        Err(error) => return Warning(error.to_string(), remedy),
    };
    match modules::find_or_compile(&compiler, tree, Abi::Mpich) {
        Ok(directory) => Fine(format!("{}, with modules in {}", compiler.title(), directory.display())),
        Err(error) => Warning(format!("{error:#}"), format!("mend that, or {remedy}")),
    }
}

fn cores() -> Finding {
    let allowed = CpuSet::allowed().len();
    match topology::usable_cpus() {
        usable if usable < allowed => Warning(
            format!("{allowed} in the affinity mask, but the cgroup's quota pays for {usable}"),
            format!("start at most {usable} ranks for full speed, or raise the quota (docker run --cpus)"),
        ),
        1 => Warning(
            "only 1, so ranks take turns".into(),
            "widen the affinity mask (taskset) or give the machine more cores".into(),
        ),
        usable => Fine(format!("{usable}; up to that many ranks are pinned, and more take turns")),
    }
}

fn cross_memory_attach() -> Finding {
    match process::try_reading_a_child() {
        Ok(()) => Fine("allowed".into()),
        Err(error) => Warning(
            format!("denied ({}), so large messages are copied twice", os::describe(&error)),
            "set the sysctl kernel.yama.ptrace_scope to 1 or 0, or in a container add --cap-add SYS_PTRACE"
                .into(),
        ),
    }
}

fn names_in(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

fn rdma_devices() -> Vec<String> {
    names_in("/sys/class/infiniband")
}

fn locked_memory() -> Finding {
    match process::limit(libc::RLIMIT_MEMLOCK).rlim_cur {
        libc::RLIM_INFINITY => Fine("unlimited".into()),
        limit if limit < ENOUGH_LOCKED && !rdma_devices().is_empty() => Warning(
            format!("limited to {}, which RDMA soon uses up", size(limit as usize)),
            "run `ulimit -l unlimited`, which may need a memlock line in /etc/security/limits.conf".into(),
        ),
        limit => Fine(format!("{}; only RDMA needs any", size(limit as usize))),
    }
}

fn rdma_ports(settings: &Settings, tree: &Tree) -> Finding {
    let devices = rdma_devices();
    let is_required =
        settings.btl.allows("verbs") && (settings.verbs_device.is_some() || !settings.btl.allows("tcp"));
    match transports::describe_verbs(settings, tree) {
        Ok(port) => Fine(port),
        Err(why) if is_required => Problem(
            format!("the settings ask for verbs, but: {why}"),
            "to fall back on TCP, unset HALYARD_VERBS_DEVICE and have HALYARD_BTL allow tcp".into(),
        ),
        Err(_) if devices.is_empty() && settings.verbs_device.is_none() => {
            Fine("none, so hosts talk over TCP".into())
        }
        Err(why) => Warning(
            format!("verbs cannot be used: {why}"),
            "see that `ibv_devinfo` shows an active port; until then hosts talk over TCP".into(),
        ),
    }
}

fn interfaces(settings: &Settings) -> Finding {
    let is_down = |name: &String| {
        std::fs::read_to_string(format!("/sys/class/net/{name}/operstate"))
            .map_or(true, |state| state.trim() == "down")
    };
    let up: Vec<_> = names_in("/sys/class/net").into_iter().filter(|name| !is_down(name)).collect();
    match transports::open_tcp(settings) {
        Err(why) => Problem(
            why.to_string(),
            format!("set HALYARD_TCP_INTERFACES to some of {}, or unset it", up.join(", ")),
        ),
        Ok(_) if up.iter().all(|name| name == "lo") => {
            Warning("only loopback is up".into(), "bring one up before running on several hosts".into())
        }
        Ok(_) => Fine(format!("up: {}", up.join(", "))),
    }
}

fn short_job(tree: &Tree) -> Result<Finding> {
    let mut command = Command::new(tree.program());
    command.args(["bench", "latency", "--max", "1M", "--iterations", "4"]);
    let mut job = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let started = Instant::now();
    while job.try_wait()?.is_none() {
        if started.elapsed() > JOB_LIMIT {
            job.kill()?;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    let output = job.wait_with_output()?;
    Ok(match output.status.success() {
        true => Fine("messages of 1 B to 1 MiB arrived intact".into()),
        false => Problem(
            format!("it failed ({})\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim_end()),
            "mend the findings above, then try `halyard bench latency`".into(),
        ),
    })
}
