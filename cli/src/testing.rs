//! What `#[halyard::test]` expands to.
//!
//! The test program plays every part, so nothing need be installed. The test starts it again as the
//! launcher, which starts it as the helper and as each rank, with arguments that select that one test.

use std::io::{Read, Write};
use std::process::{Command, ExitCode, Stdio, Termination, exit};
use std::sync::mpsc::channel;
use std::time::Duration;
use std::{env, io, panic, thread};

use crate::launcher::TIMED_OUT;
use crate::os::process::Setup;
use crate::{HELPER, LAUNCHER};

/// Among a rank's arguments. The test harness takes it for a filter that matches nothing.
const RANK: &str = "halyard: rank";
/// A rank's last words, without which a harness that ran no test would pass.
const FINISHED: &str = "halyard: the test ran to its end";
const FAILED: i32 = 101;
/// How long the launcher gets, past the time limit, to say what its ranks wait for and end them.
const GRACE: Duration = Duration::from_secs(30);
/// The longest limit that `--timeout` takes.
const MAX_SECONDS: u64 = 999_999_999;

/// Runs before the harness does, and takes over if this process is a launcher or a helper.
pub extern "C" fn serve_as_launcher() {
    let first = env::args_os().nth(1).unwrap_or_default();
    if first == LAUNCHER || first == HELPER {
        // SAFETY: installs no handler. Rust's start-up code would have done the same before `main`.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
        exit(crate::status().into());
    }
}

/// Runs the test at `path` as a job or, in a rank of that job, runs `body`.
#[track_caller]
pub fn run(path: &str, ranks: u32, seconds: u64, body: fn()) {
    if env::args_os().any(|argument| argument == RANK) {
        be_rank(body);
    }
    let name = path.split_once("::").map_or(path, |(_crate, name)| name);
    let job = launch(name, ranks, seconds.clamp(1, MAX_SECONDS)).expect("the test program can start itself");
    let finished = job.output.lines().filter(|line| line.ends_with(FINISHED)).count();
    let output = without_chatter(&job.output);
    match job.succeeded {
        None => panic!("the job did not end within {seconds} s; `seconds = N` sets this limit\n{output}"),
        Some(false) => panic!("the job failed\n{output}"),
        Some(true) if finished != ranks as usize => {
            panic!("only {finished} of {ranks} ranks reached the end of {name}\n{output}")
        }
        Some(true) => print!("{output}"),
    }
}

/// Fails the rank if the test's function returned an error.
#[track_caller]
pub fn check(returned: impl Termination) {
    assert!(returned.report() == ExitCode::SUCCESS, "the test returned an error");
}

fn be_rank(body: fn()) -> ! {
    let default = panic::take_hook();
    // Unwinding would finalize MPI, and so wait for ranks that are waiting for this one.
    panic::set_hook(Box::new(move |panic| {
        eprint!("rank {} failed:", env::var("PMI_RANK").unwrap_or_default());
        default(panic);
        exit(FAILED);
    }));
    body();
    println!("\n{FINISHED}");
    exit(0)
}

struct Job {
    /// `None` if it was ended at its limit.
    succeeded: Option<bool>,
    /// Both streams, each line tagged with its rank.
    output: String,
}

fn launch(name: &str, ranks: u32, seconds: u64) -> io::Result<Job> {
    let program = env::current_exe()?;
    let (mut reader, writer) = io::pipe()?;
    let mut command = Command::new(&program);
    command.args([LAUNCHER, "--timeout", &seconds.to_string()]);
    // Tests run side by side, so pinning would put all their ranks on the first cores.
    command.args(["-n", &ranks.to_string(), "-l", "-bind-to", "none", "--"]).arg(program);
    command.args(["--exact", name, RANK, "--include-ignored", "--nocapture", "--quiet"]);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    Setup::default().apply(&mut command);
    let mut launcher = command.spawn()?;
    drop(command);

    let (sender, ended) = channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Err(error) = reader.read_to_end(&mut bytes) {
            let _ = writeln!(bytes, "cannot read the rest: {error}");
        }
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    if let Ok(output) = ended.recv_timeout(Duration::from_secs(seconds) + GRACE) {
        let status = launcher.wait()?;
        let is_in_time = status.code() != Some(TIMED_OUT.into());
        return Ok(Job { succeeded: is_in_time.then_some(status.success()), output });
    }
    launcher.kill()?;
    launcher.wait()?;
    Ok(Job { succeeded: None, output: ended.recv_timeout(GRACE).unwrap_or_default() })
}

/// Leaves out what the harness and this module print in every rank.
fn without_chatter(output: &str) -> String {
    let is_chatter = |line: &&str| {
        let text = line.strip_prefix('[').and_then(|rest| rest.split_once(']')).map(|(_, text)| text.trim());
        matches!(text, Some("" | "running 1 test" | FINISHED))
    };
    output.lines().filter(|line| !is_chatter(line)).map(|line| format!("{line}\n")).collect()
}
