//! Ending this process at once, whatever its threads hold.
//!
//! A signal handler may be the caller, and another thread may hold any lock for ever, as one does that waits in
//! `fgets`. So nothing here allocates or waits for a lock, and a timer interrupts any call that blocks.

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::io::{self, Cursor, Write};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;

/// The seconds after which the process exits, even if it is stuck where the timer cannot interrupt it.
const MAX_TICKS: i32 = 10;
/// The milliseconds that another thread gets to finish with a stream.
const LOCK_TRIES: u32 = 20;
/// The milliseconds that a launcher gets to read the last words.
const READ_TRIES: u32 = 500;
/// The largest pipe that Linux allows by default.
const ROOMY_PIPE: c_int = 1 << 20;

static STATUS: AtomicI32 = AtomicI32::new(1);
static TICKS: AtomicI32 = AtomicI32::new(0);

// The GNU C library's list of open streams, and what `libc` lacks of `stdio.h` and `stdio_ext.h`.
unsafe extern "C" {
    fn _IO_iter_begin() -> *mut c_void;
    fn _IO_iter_end() -> *mut c_void;
    fn _IO_iter_next(place: *mut c_void) -> *mut c_void;
    fn _IO_iter_file(place: *mut c_void) -> *mut libc::FILE;
    fn __fpending(stream: *mut libc::FILE) -> usize;
    fn ftrylockfile(stream: *mut libc::FILE) -> c_int;
    fn fileno_unlocked(stream: *mut libc::FILE) -> c_int;
    fn fflush_unlocked(stream: *mut libc::FILE) -> c_int;
    fn funlockfile(stream: *mut libc::FILE);
}

/// The status for an abort with `code`. Only its low byte survives an exit, and that must not turn a
/// failure into success.
pub fn exit_status(code: i32) -> u8 {
    if code != 0 && code as u8 == 0 { 1 } else { code as u8 }
}

/// Flushes the program's streams, prints `message`, calls `tell_launcher`, and exits.
///
/// Exit handlers are skipped, because they may call MPI or wait for a thread.
pub fn abort(code: i32, message: impl Display, tell_launcher: impl FnOnce()) -> ! {
    STATUS.store(exit_status(code).into(), Relaxed);
    start_timer();
    flush_streams();
    make_room(libc::STDERR_FILENO);
    // One write if it fits, so that the line stays whole among those of other ranks.
    let mut line = Cursor::new([0; libc::PIPE_BUF]);
    let _ = match writeln!(line, "{message}") {
        Ok(()) => Stderr.write_all(&line.get_ref()[..line.position() as usize]),
        Err(_) => writeln!(Stderr, "{message}"),
    };
    tell_launcher();
    exit()
}

/// Standard error without its lock.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: `bytes` is readable for its length.
        let written = unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
        // Not the error itself, or an interrupted write would be tried again.
        usize::try_from(written).map_err(|_| io::ErrorKind::Other.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn exit() -> ! {
    // SAFETY: takes no pointer.
    unsafe { libc::_exit(STATUS.load(Relaxed)) }
}

/// From now on this thread is interrupted every second, and by nothing else. A fault exits too.
fn start_timer() {
    extern "C" fn on_signal(signal: c_int) {
        if signal != libc::SIGALRM || TICKS.fetch_add(1, Relaxed) >= MAX_TICKS {
            exit();
        }
    }
    let second = libc::timespec { tv_sec: 1, tv_nsec: 0 };
    // SAFETY: zeros are valid for these structs, each outlives its call, and the handler is safe in any thread.
    unsafe {
        let (mut action, mut blocked): (libc::sigaction, libc::sigset_t) = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        libc::sigfillset(&mut blocked);
        for signal in [libc::SIGALRM, libc::SIGSEGV, libc::SIGBUS] {
            libc::sigaction(signal, &action, null_mut());
            libc::sigdelset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, null_mut());

        let (mut event, mut timer): (libc::sigevent, libc::timer_t) = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = libc::SIGALRM;
        event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0 {
            libc::timer_settime(
                timer,
                0,
                &libc::itimerspec { it_interval: second, it_value: second },
                null_mut(),
            );
        }
    }
}

/// `fflush(NULL)` would wait for the lock of every stream, and for that of their list.
fn flush_streams() {
    // SAFETY: the list holds open streams. Another thread may yet close one under this loop, as under `exit`'s;
    // the process is ending, and a fault only ends it sooner.
    unsafe {
        let mut place = _IO_iter_begin();
        while place != _IO_iter_end() {
            let stream = _IO_iter_file(place);
            if __fpending(stream) > 0 {
                let is_locked = (0..LOCK_TRIES).any(|tries| {
                    std::thread::sleep(Duration::from_millis(tries.min(1).into()));
                    ftrylockfile(stream) == 0
                });
                make_room(fileno_unlocked(stream));
                fflush_unlocked(stream);
                if is_locked {
                    funlockfile(stream);
                }
            }
            place = _IO_iter_next(place);
        }
    }
}

/// Waits a little for the pipes of standard output and error to empty. Hydra drops what it has not read when it hears
/// of an abort.
pub(crate) fn await_readers() {
    let has_unread = |descriptor: &c_int| {
        let mut unread: c_int = 0;
        // SAFETY: the first call takes no pointer and passes only on a pipe, and the second writes one integer.
        unsafe {
            libc::fcntl(*descriptor, libc::F_GETPIPE_SZ) > 0
                && libc::ioctl(*descriptor, libc::FIONREAD, &mut unread) == 0
                && unread > 0
        }
    };
    for _ in (0..READ_TRIES).take_while(|_| [libc::STDOUT_FILENO, libc::STDERR_FILENO].iter().any(has_unread))
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Lets the last words into a full pipe, so that they need not wait for a slow reader.
fn make_room(descriptor: c_int) {
    // SAFETY: takes no pointer, and fails on anything but a pipe.
    unsafe { libc::fcntl(descriptor, libc::F_SETPIPE_SZ, ROOMY_PIPE) };
}
