//! What may keep this process and the others of its kernel apart: namespaces, users, limits and sandboxes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::time::Duration;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::local_socket;
use crate::shared_memory::broker::Broker;
use crate::shared_memory::{self, Request, SharedHandle, SharedMemory};
use crate::system::soft_limit;

/// How long a broker that has a thread may take to answer in a trial.
const TRIAL: Duration = Duration::from_secs(10);

/// Equal for processes that can share memory: those of one kernel, one network namespace and one user's jobs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C)]
pub struct HostId(pub u64);

impl HostId {
    /// The host of the calling process.
    pub fn here() -> Self {
        for_user(host(), user())
    }
}

/// What a process finds around itself, for others to compare with their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Surroundings {
    /// Its host.
    pub host: HostId,
    /// Its host as a process with no `/proc` names it.
    pub host_without_proc: HostId,
    /// Processes of one host that have the same view, other than zero, can map each other's memory unaided.
    pub view: u64,
    /// Not zero if it was moved to a network namespace that leads nowhere. It counts to its launcher's host then, and
    /// the processes there must [meet in the file system](meet_in_file_system).
    pub is_cut_off: u64,
}

impl Surroundings {
    /// Those of the calling process, given a socket that its `launcher` made.
    pub fn here(launcher: Option<RawFd>) -> Self {
        let socket = local_socket::unbound().ok();
        let network = socket.as_ref().and_then(|socket| network_of(socket.as_raw_fd()));
        let left = launcher.and_then(network_of).filter(|&theirs| network.is_some_and(|ours| ours != theirs));
        if let Some(left) = left.filter(|_| !has_interface()) {
            let host = host_without_proc(Some(left));
            return Self { host, host_without_proc: host, view: 0, is_cut_off: 1 };
        }
        let is_open = socket.is_some() && is_dumpable() && shared_memory::shows_files();
        // SAFETY: the call takes nothing and cannot fail.
        let user = (user(), unsafe { libc::getegid() });
        let view = if is_open { hash((pid_namespace(), namespace("user"), user, capabilities())) } else { 0 };
        Self { host: host(), host_without_proc: host_without_proc(network), view, is_cut_off: 0 }
    }
}

/// Memory that a neighbour tries to map, to show whether processes with different views can share any.
pub struct Trial(SharedMemory);

impl Trial {
    /// Starts the broker's thread. `None` if this process cannot share memory with isolated ones.
    pub fn offer() -> Option<Self> {
        let (memory, broker) = (SharedMemory::create(0).ok()?, Broker::get()?);
        let passes_files = || broker.expect_queries() && Request::new(memory.handle()).is_answered(TRIAL);
        (memory.handle().is_system_v() || passes_files()).then_some(())?;
        // Some window may pass any limit, so the kind of memory that is used past it must work too.
        let is_limited = soft_limit(libc::RLIMIT_FSIZE) != libc::RLIM_INFINITY;
        Some(Self(if is_limited { SharedMemory::create_without_file(0).ok()? } else { memory }))
    }

    /// What the neighbour needs.
    pub fn handle(&self) -> SharedHandle {
        self.0.handle()
    }

    /// Whether the memory can be had from any namespace.
    pub fn crosses_namespaces(&self) -> bool {
        !self.handle().is_system_v()
    }

    /// Whether this process can map a neighbour's trial memory, and reach its sockets.
    pub fn passes(neighbour: &SharedHandle) -> bool {
        SharedMemory::attach_within(neighbour, TRIAL).is_some() && neighbour.has_living_creator()
    }
}

/// Whether `pid` names a process that this one may look into, and that has the same PID and IPC namespaces.
pub fn is_near(pid: u32) -> bool {
    let is_same = |kind| {
        std::fs::metadata(format!("/proc/{pid}/ns/{kind}")).is_ok_and(|it| Some(it.ino()) == namespace(kind))
    };
    is_same("pid") && is_same("ipc")
}

/// Whether `socket` was made in this process's network namespace. In doubt the answer is yes.
pub fn shares_network_with(socket: RawFd) -> bool {
    network_of(socket).zip(own_network()).is_none_or(|(theirs, ours)| theirs == ours)
}

/// Lets this process reach those in other network namespaces that do the same. It must have shared no memory yet.
pub fn meet_in_file_system() {
    local_socket::use_files();
}

/// Has a thread hand out this process's shared memory from now on, for a process that polls no `shm` module.
pub fn serve_memory_unpolled() {
    Broker::open().map(Broker::expect_queries);
}

/// Says whether MPI runs. No thread hands out memory while it does not.
pub fn set_running(is_running: bool) {
    Broker::get().into_iter().for_each(|broker| broker.set_resting(!is_running));
}

/// The user that this process runs as.
pub fn user() -> u64 {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }.into()
}

/// Shared memory lets a peer write anywhere in a process, so each user's jobs have a `host` of their own.
pub fn for_user(host: HostId, user: u64) -> HostId {
    HostId(hash((host, user)))
}

/// The kernel, and the network namespace within it.
pub(crate) fn host() -> HostId {
    match (std::fs::read("/proc/sys/kernel/random/boot_id"), namespace("net")) {
        (Ok(boot), Some(network)) => HostId(hash((boot, network))),
        _ => host_without_proc(own_network()),
    }
}

/// Names the kernel by the nanosecond at which it started. Setting the clock changes that, and two processes
/// then merely take each other for strangers.
fn host_without_proc(network: Option<u64>) -> HostId {
    let read = |clock| {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes one `timespec`.
        unsafe { libc::clock_gettime(clock, &mut now) };
        i128::from(now.tv_sec) * 1_000_000_000 + i128::from(now.tv_nsec)
    };
    // The coarse clocks stand still between ticks, so their difference is exact.
    let boot = loop {
        let (uptime, time) = (read(libc::CLOCK_MONOTONIC_COARSE), read(libc::CLOCK_REALTIME_COARSE));
        if uptime == read(libc::CLOCK_MONOTONIC_COARSE) {
            break time - uptime;
        }
    };
    HostId(hash((boot, network)))
}

fn has_interface() -> bool {
    if_addrs::get_if_addrs().is_ok_and(|all| all.iter().any(|it| it.is_oper_up() && !it.is_loopback()))
}

fn own_network() -> Option<u64> {
    network_of(local_socket::unbound().ok()?.as_raw_fd())
}

/// The network namespace in which `socket` was made. Kernels before 5.14 do not say.
fn network_of(socket: RawFd) -> Option<u64> {
    let (mut network, mut len) = (0_u64, size_of::<u64>() as libc::socklen_t);
    let value = (&raw mut network).cast();
    // SAFETY: the kernel writes at most `len` bytes.
    let result =
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_NETNS_COOKIE, value, &mut len) };
    (result == 0).then_some(network)
}

/// This process's PID namespace, or zero if it cannot tell.
pub(crate) fn pid_namespace() -> u32 {
    static NAMESPACE: LazyLock<u32> = LazyLock::new(|| namespace("pid").unwrap_or(0) as u32);
    *NAMESPACE
}

/// The threads of process `pid`, first to last. Once the first has ended, only the others' ids lead to the process's
/// memory and descriptors. The list is read only if the first does not do.
pub fn threads_of(pid: i32) -> impl Iterator<Item = i32> {
    let listed =
        std::iter::once_with(move || std::fs::read_dir(format!("/proc/{pid}/task"))).flatten().flatten();
    let ids = listed.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    std::iter::once(pid).chain(ids.filter(move |&id| id != pid))
}

/// Whether other processes of the same user may look into this one.
pub(crate) fn is_dumpable() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::prctl(libc::PR_GET_DUMPABLE, 0, 0, 0, 0) == 1 }
}

/// `/proc/self` would not do: it loses its namespaces when the first thread ends.
fn namespace(kind: &str) -> Option<u64> {
    std::fs::metadata(format!("/proc/thread-self/ns/{kind}")).map(|file| file.ino()).ok()
}

fn capabilities() -> [u32; 6] {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, mut sets) = ([VERSION_3, 0], [0; 6]);
    // SAFETY: for this version the kernel uses a header of two words, and writes six.
    unsafe { libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()) };
    sets
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
