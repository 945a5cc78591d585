//! Threads that the library starts for itself.

use std::cell::Cell;
use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use crate::activity;

/// The signals that a thread causes itself. Blocked, they would kill a program whose handler mends the cause.
const FAULTS: [libc::c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];
/// Between two looks at whether the program's threads have all ended.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

thread_local! {
    static IS_SERVICE: Cell<bool> = const { Cell::new(false) };
}

/// Whether [`spawn_service`] started the calling thread.
pub(crate) fn is_service() -> bool {
    IS_SERVICE.get()
}

/// Starts a thread that takes no signal but its own faults, so that the program's threads get the rest.
/// Its `name` begins with `halyard-`.
pub fn spawn_service(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let run = || {
        IS_SERVICE.set(true);
        run();
    };
    without_signals(|| Builder::new().name(name.into()).spawn(run))
}

/// Runs `start` so that the threads it makes take no signal but their own faults.
pub fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is written before it is read, and the caller's mask is put back.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        FAULTS.into_iter().for_each(|fault| _ = libc::sigdelset(all.as_mut_ptr(), fault));
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}

/// A process exits when its last thread ends, which service threads would prevent. So if the calling thread
/// ends by itself, a watch begins that exits once only they are left. The library must stay loaded.
pub fn exit_with_last_thread() {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    // Unlike a `thread_local`, a key's destructor runs for `pthread_exit` on the first thread, and not for `exit`.
    let create = || {
        let mut key = 0;
        // SAFETY: the pointer is valid, and the destructor ignores its argument.
        (unsafe { libc::pthread_key_create(&mut key, Some(begin_watch)) } == 0).then_some(key)
    };
    if let &Some(key) = KEY.get_or_init(create) {
        // SAFETY: the key exists, and the value only has to be other than null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

extern "C" fn begin_watch(_: *mut c_void) {
    static WATCH: OnceLock<io::Result<JoinHandle<()>>> = OnceLock::new();
    let watch = || {
        while activity::has_program_thread() {
            std::thread::sleep(LOOK_INTERVAL);
        }
        std::process::exit(0)
    };
    if activity::has_service_thread() {
        WATCH.get_or_init(|| spawn_service("halyard-exit", watch));
    }
}
