//! What a finished job printed and left behind, and assertions on that.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

/// A finished job. Each assertion prints all of it on failure, and returns it for the next one.
#[derive(Debug)]
pub struct Outcome {
    /// The command line, with its variables.
    pub command: String,
    /// How it ended, or `None` if it was ended at its time limit.
    pub status: Option<ExitStatus>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// Time from start to end.
    pub elapsed: Duration,
    /// Processes that outlived it, and files left in its `TMPDIR` or named for Halyard in `/dev/shm`.
    pub leftovers: Vec<String>,
}

impl Outcome {
    /// Whether the job ended by itself with status 0.
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// Whether either stream holds `text`.
    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// The job ended by itself with status 0.
    #[track_caller]
    pub fn assert_succeeded(&self) -> &Self {
        self.check(self.succeeded(), "the job should succeed")
    }

    /// The job succeeded and printed the line `ok`.
    #[track_caller]
    pub fn assert_ok(&self) -> &Self {
        self.assert_succeeded().check(self.stdout.lines().any(|line| line == "ok"), "the job should print ok")
    }

    /// The job ended by itself, and not with status 0.
    #[track_caller]
    pub fn assert_failed(&self) -> &Self {
        self.check(self.status.is_some_and(|status| !status.success()), "the job should fail by itself")
    }

    /// One of the streams holds `text`.
    #[track_caller]
    pub fn assert_says(&self, text: &str) -> &Self {
        self.check(self.says(text), &format!("the job should say {text:?}"))
    }

    /// Neither stream holds `text`.
    #[track_caller]
    pub fn assert_never_says(&self, text: &str) -> &Self {
        self.check(!self.says(text), &format!("the job should not say {text:?}"))
    }

    /// No process or file of the job is left.
    #[track_caller]
    pub fn assert_left_nothing(&self) -> &Self {
        self.check(self.leftovers.is_empty(), "the job should leave nothing behind")
    }

    #[track_caller]
    fn check(&self, holds: bool, claim: &str) -> &Self {
        assert!(holds, "{claim}\n{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "command: {}", self.command)?;
        match self.status {
            Some(status) => writeln!(f, "{status} after {:.1?}", self.elapsed)?,
            None => writeln!(f, "ended at its time limit, after {:.1?}", self.elapsed)?,
        }
        for leftover in &self.leftovers {
            writeln!(f, "left behind: {leftover}")?;
        }
        write!(f, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}
