//! Signals as events to read, and their names.

use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

use super::check;

const WATCHED: [i32; 9] = [SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];

/// The signals that a launcher passes on, held back from their usual effect.
pub struct Signals(File);

impl Signals {
    /// Call this before starting any thread, so that every thread holds them back.
    pub fn watch() -> io::Result<Signals> {
        let set = set_of(watched());
        // SAFETY: `set` is initialised, no handler is installed, and the new descriptor has no other owner.
        unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            // A shell starts background jobs with some ignored, and ranks would inherit that.
            watched().for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            let fd = check(libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
            Ok(Signals(File::from_raw_fd(fd)))
        }
    }

    /// The next signal that has arrived.
    pub fn take(&mut self) -> Option<i32> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        self.0.read_exact(&mut record).ok()?;
        record.first_chunk().map(|number| i32::from_ne_bytes(*number))
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Under `nohup`, SIGHUP stays ignored.
fn watched() -> impl Iterator<Item = i32> {
    WATCHED.into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(signal))
}

fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: only reads the disposition, into a struct for which zeros are valid.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

/// Gives every signal its usual effect in this thread. Safe between fork and exec.
pub fn release() {
    // SAFETY: the set is initialised.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &set_of([]), std::ptr::null_mut()) };
}

/// Whether the signal reached the process `pid`.
pub fn send(pid: u32, signal: i32) -> bool {
    // SAFETY: takes no pointer.
    pid > 0 && unsafe { libc::kill(pid as i32, signal) } == 0
}

/// Whether the signal reached the process group that `leader` began.
pub fn send_to_group(leader: u32, signal: i32) -> bool {
    // SAFETY: takes no pointer.
    leader > 1 && unsafe { libc::killpg(leader as i32, signal) } == 0
}

/// "SIGKILL" for 9.
pub fn name(signal: i32) -> String {
    macro_rules! names {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => stringify!($name).to_owned(),)*
                _ => format!("signal {signal}"),
            }
        };
    }
    names!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE
        SIGALRM SIGTERM SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGIO SIGPWR SIGSYS)
}
