//! Whether the program can still do anything by itself: by a thread, or when a timer expires.
//!
//! In doubt the answer is yes.

use std::fs;
use std::mem::MaybeUninit;
use std::path::Path;

/// Names a thread, under its number in `/proc`. That differs from `gettid` in some PID namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId(u32);

impl ThreadId {
    /// The calling thread, if `/proc` is there.
    pub fn current() -> Option<Self> {
        thread_local!(static CURRENT: Option<ThreadId> = {
            ThreadId::of(&fs::read_link("/proc/thread-self").ok()?)
        });
        CURRENT.with(|id| *id)
    }

    fn of(task: &Path) -> Option<Self> {
        task.file_name()?.to_str()?.parse().ok().map(Self)
    }
}

/// Whether a timer of the process can still run a handler or start a thread.
pub fn has_timer() -> bool {
    let mut timer = MaybeUninit::<libc::itimerval>::zeroed();
    // SAFETY: the pointer is valid, and all zero is a valid value should the call fail.
    let left = unsafe {
        libc::getitimer(libc::ITIMER_REAL, timer.as_mut_ptr());
        timer.assume_init().it_value
    };
    let has_alarm = (left.tv_sec, left.tv_usec) != (0, 0) && is_handled(libc::SIGALRM);
    // Not every kernel lists a process's timers. It numbers them from zero.
    let ids: Vec<i32> = match fs::read_to_string("/proc/self/timers") {
        Ok(list) => list.lines().filter_map(|line| line.strip_prefix("ID: ")?.parse().ok()).collect(),
        Err(_) => (0..1024).collect(),
    };
    has_alarm || ids.into_iter().any(is_armed)
}

fn is_handled(signal: libc::c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: the call changes nothing, and all zero is a valid value should it fail.
    let action = unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init()
    };
    ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
}

fn is_armed(timer: i32) -> bool {
    let mut times = MaybeUninit::<libc::itimerspec>::zeroed();
    // SAFETY: the pointer is valid, and all zero is a valid value should there be no such timer.
    let left = unsafe {
        libc::syscall(libc::SYS_timer_gettime, timer, times.as_mut_ptr());
        times.assume_init().it_value
    };
    (left.tv_sec, left.tv_nsec) != (0, 0)
}

/// Whether any thread but `known` and Halyard's own runs, or waits for something outside the process.
///
/// The workers of an idle pool do neither: they wait, with no time limit, for another thread to wake them. But
/// a signal handler may post what a thread waits for, so none counts as idle in a program that expects a signal.
pub fn has_active_thread(known: &[ThreadId]) -> bool {
    // One thread may wake another that has been looked at, and fall asleep before its own turn.
    let first = idle_threads(known);
    first.as_ref().is_none_or(|idle| !idle.is_empty() && expects_signal()) || first != idle_threads(known)
}

/// Leaves out the signals that ask a program to end, which every Python program handles.
fn expects_signal() -> bool {
    let named = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGCHLD, libc::SIGIO];
    named.into_iter().chain(libc::SIGRTMIN()..=libc::SIGRTMAX()).any(is_handled)
}

/// Each other thread with its counts of context switches, if all are idle.
fn idle_threads(known: &[ThreadId]) -> Option<Vec<(ThreadId, Vec<String>)>> {
    let others = living_threads()?.into_iter().filter(|it| !it.is_service && !known.contains(&it.id));
    let idle = |Thread { id, status, .. }| {
        let call = fs::read_to_string(format!("/proc/self/task/{}/syscall", id.0)).ok()?;
        let switches = status.lines().filter(|it| it.contains("ctxt_switches")).map(Into::into);
        is_private(awaited_word(&call)?)?.then(|| (id, switches.collect()))
    };
    others.map(idle).collect()
}

pub(crate) fn has_program_thread() -> bool {
    // A list can miss a thread that is started by one that then ends.
    (0..2).any(|_| living_threads().is_none_or(|all| all.iter().any(|it| !it.is_service)))
}

pub(crate) fn has_service_thread() -> bool {
    living_threads().is_none_or(|all| all.iter().any(|it| it.is_service))
}

struct Thread {
    id: ThreadId,
    is_service: bool,
    status: String,
}

fn living_threads() -> Option<Vec<Thread>> {
    let (program, mut threads) = (fs::read("/proc/self/comm").ok()?, Vec::new());
    for task in fs::read_dir("/proc/self/task").ok()? {
        let task = task.ok()?.path();
        let (name, status) = (fs::read(task.join("comm")).ok()?, fs::read(task.join("status")).ok()?);
        let status = String::from_utf8_lossy(&status).into_owned();
        // A first thread that has ended stays as a zombie.
        if !status.contains("State:\tZ") {
            let is_service = name.starts_with(b"halyard-") && name != program;
            threads.push(Thread { id: ThreadId::of(&task)?, is_service, status });
        }
    }
    Some(threads)
}

/// The futex that a thread waits for.
enum Word {
    Private,
    /// Any process that maps this address can wake it. `pthread_join` waits so.
    At(u64),
}

/// `call` is a thread's system call and its arguments. `None` unless it waits for a futex with no time limit.
fn awaited_word(call: &str) -> Option<Word> {
    let (number, arguments) = call.split_once(' ')?;
    let arguments: Option<Vec<_>> = arguments.split_whitespace().map(hexadecimal).collect();
    let [address, operation, _, limit, ..] = arguments?[..] else { return None };
    let operation = operation as i32 & !libc::FUTEX_CLOCK_REALTIME;
    let is_wait = matches!(operation & !libc::FUTEX_PRIVATE_FLAG, libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET);
    let word = if operation & libc::FUTEX_PRIVATE_FLAG == 0 { Word::At(address) } else { Word::Private };
    (number.parse() == Ok(libc::SYS_futex) && is_wait && limit == 0).then_some(word)
}

fn is_private(word: Word) -> Option<bool> {
    let Word::At(address) = word else { return Some(true) };
    String::from_utf8_lossy(&fs::read("/proc/thread-self/maps").ok()?).lines().find_map(|mapping| {
        let mut fields = mapping.split([' ', '-']);
        let range = hexadecimal(fields.next()?)?..hexadecimal(fields.next()?)?;
        range
            .contains(&address)
            .then(|| mapping.split(' ').nth(1).is_some_and(|access| access.ends_with('p')))
    })
}

fn hexadecimal(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok()
}
