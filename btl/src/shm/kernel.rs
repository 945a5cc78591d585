//! Copies between two processes by the kernel (cross-memory attach).

use std::io;

/// Why the kernel did not copy.
pub enum Refusal {
    /// It is not allowed to, or does not know how: another way may work.
    Denied,
    /// The process or the memory is not there.
    Failed(io::Error),
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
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
    let mut done = 0;
    while done < len {
        let rest = |base: u64| libc::iovec { iov_base: (base + done as u64) as *mut _, iov_len: len - done };
        // SAFETY: the kernel checks both ranges, and the caller vouches for their meaning.
        match unsafe { call(pid, &rest(local), 1, &rest(remote), 1, 0) } {
            copied @ 1.. => done += copied as usize,
            _ => {
                let error = io::Error::last_os_error();
                let missing = matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ESRCH));
                return Err(if missing { Refusal::Failed(error) } else { Refusal::Denied });
            }
        }
    }
    Ok(())
}

/// Lets `ancestor` and its descendants copy to and from this process where Yama restricts that.
pub fn allow(ancestor: u32) {
    // SAFETY: the call takes no pointer. Without Yama it fails, and nothing needs allowing.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::c_ulong::from(ancestor), 0, 0, 0) };
}
