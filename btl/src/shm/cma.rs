//! Cross-memory attach (CMA): the kernel copies between two processes.

use std::io;
use std::path::Path;

use halyard_host::isolation;
use halyard_host::system::parent_of;

use super::bulk::Direction;

/// Why the kernel did not copy. Either way the processes can copy through a ring, if they live.
#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It cannot pin these pages, or not now.
    ThisCopy,
    /// It is not allowed to, does not know how, or does not find the process.
    AllCopies,
}

/// Copies `len` bytes between `local` here and `remote` in process `pid`.
///
/// # Safety
/// The range that is written must be meant for these bytes.
pub unsafe fn copy(
    direction: Direction,
    pid: i32,
    local: u64,
    remote: u64,
    len: usize,
) -> Result<(), Refusal> {
    let call = match direction {
        Direction::Read => libc::process_vm_readv,
        Direction::Write => libc::process_vm_writev,
    };
    let (mut done, mut threads) = (0, isolation::threads_of(pid));
    let mut thread = threads.next();
    while done < len {
        let rest = |base: u64| libc::iovec { iov_base: (base + done as u64) as *mut _, iov_len: len - done };
        // SAFETY: the kernel checks both ranges, and the caller vouches for their meaning.
        match unsafe { call(thread.ok_or(Refusal::AllCopies)?, &rest(local), 1, &rest(remote), 1, 0) } {
            copied @ 1.. => done += copied as usize,
            _ => match io::Error::last_os_error().raw_os_error() {
                Some(libc::ESRCH) => thread = threads.next(),
                Some(libc::EFAULT | libc::ENOMEM | libc::EINTR) => return Err(Refusal::ThisCopy),
                _ => return Err(Refusal::AllCopies),
            },
        }
    }
    Ok(())
}

/// Lets `ancestor` and its descendants copy to and from this process where Yama restricts that.
pub fn allow(ancestor: u32) {
    // A launcher outside this process's PID namespace gives an id that names a stranger here.
    if Path::new("/proc/sys/kernel/yama").exists() && is_ancestor(ancestor) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::c_ulong::from(ancestor), 0, 0, 0) };
    }
}

fn is_ancestor(pid: u32) -> bool {
    let ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), |&it| parent_of(it));
    ancestors.take_while(|&ancestor| ancestor != 0).any(|ancestor| ancestor == pid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_above_this_one_is_an_ancestor() {
        assert!(is_ancestor(std::os::unix::process::parent_id()));
        assert!(!is_ancestor(std::process::id()) && !is_ancestor(0));
    }
}
