//! Facts about this host and its processes that several layers need.

use std::sync::LazyLock;

/// The size of a page.
pub fn page_size() -> usize {
    // SAFETY: the call takes no pointer.
    static SIZE: LazyLock<usize> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize });
    *SIZE
}

/// The limit on `resource` that binds this process.
pub(crate) fn soft_limit(resource: libc::__rlimit_resource_t) -> libc::rlim_t {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes one `rlimit`.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

/// The parent of process `pid`, if `/proc` shows it.
pub fn parent_of(pid: u32) -> Option<u32> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes before, in parentheses, and may hold any bytes.
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}
