//! Sleeping on descriptors.

use std::os::fd::RawFd;
use std::time::Duration;

/// How the caller may sleep, as a module answers when it is armed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sleep {
    /// Becomes readable when there is something to poll.
    pub descriptor: Option<RawFd>,
    /// Poll again after this long at the latest. Zero forbids sleeping.
    pub limit: Option<Duration>,
}

impl Sleep {
    /// Sleeps until one of `sleeps` ends, or a signal arrives.
    pub fn wait(sleeps: &[Self]) {
        let readable = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let mut descriptors: Vec<_> =
            sleeps.iter().filter_map(|sleep| sleep.descriptor).map(readable).collect();
        let limit = sleeps.iter().filter_map(|sleep| sleep.limit).min();
        let limit = limit.map(|limit| libc::timespec {
            tv_sec: limit.as_secs().min(i32::MAX as u64) as _,
            tv_nsec: limit.subsec_nanos().into(),
        });
        let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the pointers are valid for the call, and a null limit means none.
        unsafe { libc::ppoll(descriptors.as_mut_ptr(), descriptors.len() as _, limit, std::ptr::null()) };
    }
}
