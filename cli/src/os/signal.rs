//! Signals as events to read, and their names.

use std::fs::File;
use std::io::{self, Read};
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd};
use std::sync::LazyLock;

use halyard_pmi::wire;
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};

use super::check;

const WATCHED: [i32; 9] = [SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];

wire! {
    /// What of a process's signals survives `exec`, as bit N - 1 for signal N.
    #[derive(Copy)]
    pub struct Dispositions {
        /// Those that it ignores.
        pub ignored: u64,
        /// Its mask.
        pub blocked: u64,
    }
}

/// What this process was started with.
pub static INHERITED: LazyLock<Dispositions> = LazyLock::new(|| {
    let mut mask = set_of([]);
    // SAFETY: only reads the mask, into an initialised set.
    let is_blocked = unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
        move |signal| libc::sigismember(&mask, signal) == 1
    };
    let bits = |holds: &dyn Fn(i32) -> bool| ALL.filter(|&signal| holds(signal)).map(bit).sum();
    Dispositions { ignored: bits(&is_ignored), blocked: bits(&is_blocked) }
});

/// Rust ignores SIGPIPE before `main`, so [`INHERITED`] is read earlier still.
#[used]
#[unsafe(link_section = ".init_array")]
static READ_INHERITED: extern "C" fn() = {
    extern "C" fn read() {
        LazyLock::force(&INHERITED);
    }
    read
};

const ALL: std::ops::RangeInclusive<i32> = 1..=64;

fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

impl Dispositions {
    /// Safe between fork and exec.
    pub fn apply(self) {
        let blocked = set_of(ALL.filter(|&signal| self.blocked & bit(signal) != 0));
        // SAFETY: no handler is installed, and the set is initialised.
        unsafe {
            for signal in ALL {
                libc::signal(
                    signal,
                    if self.ignored & bit(signal) == 0 { libc::SIG_DFL } else { libc::SIG_IGN },
                );
            }
            libc::sigprocmask(libc::SIG_SETMASK, &blocked, std::ptr::null_mut());
        }
    }
}

/// The signals that a launcher passes on, held back from their usual effect.
pub struct Signals(File);

impl Signals {
    /// Call this before starting any thread, so that every thread holds them back.
    pub fn watch() -> io::Result<Signals> {
        LazyLock::force(&INHERITED);
        let set = set_of(WATCHED);
        // SAFETY: `set` is initialised, no handler is installed, and the new descriptor has no other owner.
        unsafe {
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            // While it is ignored, a child's status is thrown away.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            let fd = check(libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))?;
            Ok(Signals(File::from_raw_fd(fd)))
        }
    }

    /// The next signal that has arrived, and that is not to be ignored.
    pub fn take(&mut self) -> Option<i32> {
        use libc::signalfd_siginfo as Record;
        let mut record = [0; size_of::<Record>()];
        loop {
            self.0.read_exact(&mut record).ok()?;
            let field = |at| record[at..].first_chunk().map(|bytes| i32::from_ne_bytes(*bytes));
            let (signal, code) =
                (field(offset_of!(Record, ssi_signo))?, field(offset_of!(Record, ssi_code))?);
            if is_heeded(signal, code == libc::SI_KERNEL) {
                return Some(signal);
            }
        }
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// What was ignored at the start, as under `nohup`, neither ends nor stops the job.
fn is_heeded(signal: i32, is_from_terminal: bool) -> bool {
    match signal {
        _ if INHERITED.ignored & bit(signal) == 0 => true,
        // A script's shell ignores these for every job in the background, only to shield it from the keyboard.
        SIGINT | SIGQUIT => !is_from_terminal,
        _ => !matches!(signal, SIGHUP | SIGTERM | SIGTSTP),
    }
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
