//! What a program can ask about where and how it runs.

use crate::hardware::{self, RESOURCES};
use crate::{Info, lifecycle};

/// The name of this host.
pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: it writes at most the given length, which leaves the last byte 0.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// Seconds since some moment, which is the same for all processes of a host.
#[inline]
pub fn time() -> f64 {
    read_clock(libc::clock_gettime)
}

/// The resolution of [`time`].
pub fn tick() -> f64 {
    read_clock(libc::clock_getres)
}

#[inline]
fn read_clock(read: unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both callers pass a function that only fills in `time`.
    unsafe { read(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// The contents of `MPI_INFO_ENV`: how this process was started.
pub fn launch_info() -> Info {
    let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let command_line = String::from_utf8_lossy(&command_line);
    let words: Vec<_> = command_line.split_terminator('\0').collect();
    let world = lifecycle::world();
    let pairs = [
        ("command", words.first().map(|command| command.to_string())),
        ("argv", words.get(1..).map(|arguments| arguments.join(" "))),
        ("maxprocs", world.as_ref().map(|world| world.everyone.size().to_string())),
        ("host", Some(host_name())),
        ("arch", Some(std::env::consts::ARCH.into())),
        ("wdir", std::env::current_dir().ok().map(|folder| folder.display().to_string())),
        ("thread_level", world.map(|world| lifecycle::thread_level_name(world.thread_level).into())),
        ("mpi_memory_alloc_kinds", Some(crate::info::MEMORY_KINDS.into())),
    ];
    let fits = |value: &String| (1..crate::info::MAX_VALUE).contains(&value.len());
    pairs.into_iter().filter_map(|(key, value)| Some((key, value.filter(fits)?))).collect()
}

/// For each kind of hardware resource, whether this process is bound within one.
pub fn hardware_info() -> Info {
    RESOURCES
        .iter()
        .zip(hardware::bindings())
        .map(|(name, it)| (format!("hwloc://{name}"), it.is_some()))
        .collect()
}
