//! Child processes: how they start, and making sure that none is left.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use halyard_host::system::parent_of;
use halyard_host::topology::CpuSet;

use super::check;
use super::signal::{self, Dispositions};

/// What a child gets besides what [`Command`] can say. It always leads a process group of its own, so that
/// the terminal's signals reach it only through the launcher, and it dies with its parent unless it
/// `outlives_parent`.
#[derive(Default)]
pub struct Setup {
    pub outlives_parent: bool,
    /// A socket to pass on, and the number it gets.
    pub socket: Option<(RawFd, RawFd)>,
    /// The CPUs to pin it to. `None` leaves it the mask of its parent.
    pub affinity: Option<CpuSet>,
    pub file_limit: Option<libc::rlimit>,
    /// By default it ignores the signals that its parent does, and blocks none.
    pub signals: Option<Dispositions>,
}

impl Setup {
    pub fn apply(self, command: &mut Command) {
        let parent = std::process::id();
        let prepare = move || {
            self.signals.map_or_else(signal::release, Dispositions::apply);
            // SAFETY: each pointer is to a value that this closure owns, with its true size.
            unsafe {
                if !self.outlives_parent {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    if libc::getppid() as u32 != parent {
                        libc::_exit(1);
                    }
                }
                if let Some((from, to)) = self.socket {
                    check(libc::dup2(from, to))?;
                    check(libc::fcntl(to, libc::F_SETFD, 0))?;
                }
                if let Some(limit) = &self.file_limit {
                    libc::setrlimit(libc::RLIMIT_NOFILE, limit);
                }
            }
            if let Some(affinity) = &self.affinity {
                affinity.bind_this_thread();
            }
            Ok(())
        };
        // SAFETY: `prepare` makes only system calls, which are safe between fork and exec.
        unsafe { command.process_group(0).pre_exec(prepare) };
    }
}

/// Runs `work` in a copy of this process, which then exits. This one returns at once.
///
/// # Safety
/// This process has no other thread.
pub unsafe fn in_background<T, E>(work: impl FnOnce() -> Result<T, E>) -> io::Result<()> {
    // SAFETY: with one thread, the copy holds no lock that it cannot release.
    if check(unsafe { libc::fork() })? == 0 {
        std::process::exit(work().is_err().into());
    }
    Ok(())
}

pub fn limit(resource: libc::__rlimit_resource_t) -> libc::rlimit {
    let mut limit = MaybeUninit::zeroed();
    // SAFETY: writes one `rlimit`, for which zeros are valid too.
    unsafe {
        libc::getrlimit(resource, limit.as_mut_ptr());
        limit.assume_init()
    }
}

/// Allows this process as many descriptors as it may have, and returns the limit it had.
pub fn raise_file_limit() -> libc::rlimit {
    let old = limit(libc::RLIMIT_NOFILE);
    // SAFETY: reads one `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: old.rlim_max, ..old }) };
    old
}

/// Makes orphaned descendants children of this process, where [`end_descendants`] finds them.
pub fn keep_orphans() -> io::Result<()> {
    // SAFETY: takes no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) }).map(drop)
}

fn wait(flags: i32) -> io::Result<(u32, i32)> {
    let mut status = 0;
    // SAFETY: writes one integer.
    check(unsafe { libc::waitpid(-1, &mut status, flags) }).map(|pid| (pid as u32, status))
}

/// The pid and status of a child that has ended.
pub fn reap() -> Option<(u32, i32)> {
    wait(libc::WNOHANG).ok().filter(|&(pid, _)| pid != 0)
}

/// Kills children, and then the orphans that this leaves, until there are none that it may kill.
pub fn end_descendants() {
    while let Ok((pid, _)) = wait(libc::WNOHANG) {
        if pid == 0 {
            let killed = children().filter(|&child| signal::send(child, libc::SIGKILL)).count();
            if killed == 0 {
                return;
            }
            (0..killed).for_each(|_| drop(wait(0)));
        }
    }
}

fn children() -> impl Iterator<Item = u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(move |&pid| parent_of(pid) == Some(std::process::id()))
}

/// Whether the kernel lets this process read the memory of another, as ranks do for large messages.
pub fn try_reading_a_child() -> io::Result<()> {
    let mut child = Command::new("sh").stdin(std::process::Stdio::piped()).spawn()?;
    let mut byte = 0u8;
    let local = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // Permission is checked before the address is, so a bad address tells the two apart.
    let remote = libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 1 };
    // SAFETY: at most one byte is written, to `byte`.
    let read = check(unsafe { libc::process_vm_readv(child.id() as i32, &local, 1, &remote, 1, 0) } as i32);
    child.wait()?;
    match read {
        Err(error) if error.raw_os_error() != Some(libc::EFAULT) => Err(error),
        _ => Ok(()),
    }
}
