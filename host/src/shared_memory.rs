//! Anonymous memory that other processes of the host can map. It has no name in any file system.
//!
//! | The memory is | When | Another process gets it |
//! |---|---|---|
//! | A `memfd` | Usually | From `/proc/PID/fd` if it may look there, and else from the creator's [`broker`] |
//! | A System V segment | No such file can be had, as under `ulimit -f` | By its id |

pub mod broker;
mod request;
mod system_v;
#[cfg(test)]
mod tests;

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::time::Duration;

use crate::descriptor::{self, adopt};
use crate::system::{page_size, soft_limit};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use self::broker::{Broker, Key};
pub use self::request::Request;
use crate::{Error, Secret, isolation};

/// How long a wait for a broker lasts before it checks that the broker's process lives.
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// Names a [`SharedMemory`] to other processes, for as long as its creator holds it. It holds the key to the
/// memory, so it goes only where the job's secret may.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct SharedHandle {
    /// The name of the creator's broker, or zero if it has none.
    broker: u64,
    key: Key,
    len: u64,
    /// Tells the memory from whatever else has its number: a file's inode, or a segment's random mark.
    tag: u32,
    /// The file's descriptor, or the complement of the segment's id.
    number: i32,
    pid: i32,
    /// Where `pid` holds, or zero if that is unknown.
    pid_namespace: u32,
}

impl SharedHandle {
    /// A handle with a random key and tag, for `len` bytes of this process.
    fn draw(len: usize) -> io::Result<Self> {
        let random = Secret::random().map_err(io::Error::other)?;
        let (key, rest) = Key::read_from_prefix(&random.0).expect("a secret is longer than a key");
        let (tag, _) = u32::read_from_prefix(rest).expect("and than a tag too");
        let (pid, pid_namespace) = (std::process::id() as i32, isolation::pid_namespace());
        let broker = Broker::open().map_or(0, Broker::name);
        Ok(Self { broker, key, len: len as u64, tag, number: 0, pid, pid_namespace })
    }

    /// The creator's process id, if it names the creator here too.
    pub fn pid(&self) -> Option<i32> {
        (self.pid_namespace != 0 && self.pid_namespace == isolation::pid_namespace()).then_some(self.pid)
    }

    /// A name that no other memory of the host has.
    pub fn name(&self) -> String {
        format!("halyard-{:x}-{:x}", self.broker, self.tag)
    }

    pub(crate) fn is_system_v(&self) -> bool {
        self.number < 0
    }

    /// Whether this process sees the file among the creator's descriptors, which shows that the creator holds it.
    pub fn is_visible(&self) -> bool {
        self.visible_path().is_some()
    }

    /// Whether this process can attach only with the help of the creator's broker.
    pub fn needs_broker(&self) -> bool {
        !self.is_system_v() && !self.is_visible()
    }

    /// Whether the creator's process lives. This holds no descriptor for it. In doubt the answer is yes.
    pub fn has_living_creator(&self) -> bool {
        // SAFETY: signal 0 is not sent.
        let is_free = |pid| unsafe { libc::kill(pid, 0) } != 0 && errno() == Some(libc::ESRCH);
        !self.pid().is_some_and(is_free) && broker::is_there(self.broker)
    }

    fn visible_path(&self) -> Option<String> {
        let pid = self.pid().filter(|_| !self.is_system_v())?;
        let paths = isolation::threads_of(pid).map(|thread| format!("/proc/{thread}/fd/{}", self.number));
        paths.take(2).find(|path| std::fs::metadata(path).is_ok_and(|file| self.names(&file)))
    }

    fn names(&self, file: &Metadata) -> bool {
        file.is_file() && file.nlink() == 0 && file.ino() as u32 == self.tag && file.len() >= self.len
    }

    /// The length of a mapping, which cannot be empty.
    fn mapped_len(&self) -> usize {
        if self.is_system_v() { system_v::marked_len(self.len as usize) } else { self.len.max(1) as usize }
    }

    /// The same memory as a process in another PID namespace finds it.
    pub(crate) fn hidden(self) -> Self {
        Self { pid_namespace: 0, ..self }
    }
}

/// A mapping of zero-filled shared memory. Pages cost nothing until they are touched.
#[derive(Debug)]
pub struct SharedMemory {
    base: *mut u8,
    handle: SharedHandle,
    /// What the creator keeps so that others can attach.
    source: Option<Source>,
}

#[derive(Debug)]
enum Source {
    File(File),
    SystemV(i32),
}

// SAFETY: the mapping belongs to the process, and this type only hands out its address.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// Creates `len` bytes, aligned to a page.
    pub fn create(len: usize) -> Result<Self, Error> {
        let created = match create_file(len.max(1)) {
            Ok(file) => Self::create_in(file, len),
            Err(error) => Self::create_without_file(len).map_err(|_| error),
        };
        created.map_err(|error| explain(&format!("cannot create {len} bytes of shared memory"), &error))
    }

    fn create_in(file: File, len: usize) -> io::Result<Self> {
        let (tag, number) = (file.metadata()?.ino() as u32, file.as_raw_fd());
        let handle = SharedHandle { tag, number, ..SharedHandle::draw(len)? };
        let base = map(&file, &handle)?;
        Broker::get().into_iter().for_each(|broker| broker.offer(&handle));
        Ok(Self { base, handle, source: Some(Source::File(file)) })
    }

    pub(crate) fn create_without_file(len: usize) -> io::Result<Self> {
        let handle = SharedHandle::draw(len)?;
        let (id, base) = system_v::create(len, handle.tag)?;
        Ok(Self { base, handle: SharedHandle { number: !id, ..handle }, source: Some(Source::SystemV(id)) })
    }

    /// Maps memory that another process of this host created. Where that takes the creator's broker, it waits
    /// for the answer.
    pub fn attach(handle: &SharedHandle) -> Result<Self, Error> {
        let mut request = Request::new(*handle);
        loop {
            if let Some(memory) = request.advance(CHECK_INTERVAL)? {
                return Ok(memory);
            }
        }
    }

    /// As [`attach`](Self::attach), for memory that is not worth more than `patience`.
    pub fn attach_within(handle: &SharedHandle, patience: Duration) -> Option<Self> {
        Request::new(*handle).advance(patience).ok()?
    }

    /// Maps the memory with no help from its creator. `None` if this process needs that.
    fn attach_unaided(handle: &SharedHandle) -> io::Result<Option<Self>> {
        if handle.is_system_v() {
            let base = system_v::attach(!handle.number, handle.len as usize, handle.tag)?;
            return Ok(Some(Self { base, handle: *handle, source: None }));
        }
        let Some(path) = handle.visible_path() else { return Ok(None) };
        let attach = || {
            let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
            let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(&path);
            file.map(|file| Self::attach_file(handle, &file))
        };
        match attach() {
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => with_empty_table(attach).transpose(),
            opened => opened.ok().transpose(),
        }
    }

    fn attach_file(handle: &SharedHandle, file: &File) -> io::Result<Self> {
        if !handle.names(&file.metadata()?) {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        Ok(Self { base: map(file, handle)?, handle: *handle, source: None })
    }

    /// The first byte.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.base
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.handle.len as usize
    }

    /// Whether the size is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Has the kernel supply the pages of `range` in one go. Older kernels refuse, and fault for each instead.
    pub fn populate(&self, range: Range<usize>) {
        assert!(range.start <= range.end && range.end <= self.len());
        // SAFETY: the range's pages lie within the mapping, whose bytes this leaves as they are.
        unsafe {
            let start = range.start - range.start % page_size();
            libc::madvise(self.base.add(start).cast(), range.end - start, libc::MADV_POPULATE_WRITE);
        }
    }

    /// Gives the creator's descriptor back and keeps the mapping. Nobody can attach afterwards.
    pub fn seal(&mut self) {
        match self.source.take() {
            Some(Source::File(file)) => broker::withdraw(file.as_raw_fd()),
            Some(Source::SystemV(id)) => system_v::seal(id),
            None => {}
        }
    }

    /// What another process passes to [`attach`](Self::attach).
    pub fn handle(&self) -> SharedHandle {
        self.handle
    }

    /// Makes [`handle`](Self::handle) lead through the broker, as it does for a process in another PID namespace.
    pub fn hide(&mut self) {
        self.handle = self.handle.hidden();
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        self.seal();
        // SAFETY: the mapping is this value's, and is unmapped only here.
        unsafe { libc::munmap(self.base.cast(), self.handle.mapped_len()) };
    }
}

/// Runs `work` on a thread that has an empty table of descriptors to itself, for a process whose table is full.
fn with_empty_table<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> Option<T> {
    let run = || {
        // SAFETY: the call leaves the table that the other threads use as it is.
        let result = unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) };
        (result == 0).then(work)?.ok()
    };
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("halyard-open".into());
        crate::thread::without_signals(|| builder.spawn_scoped(scope, run)).ok()?.join().ok()?
    })
}

/// Whether this process may make files of any size, and finds them under its process id in `/proc`.
pub(crate) fn shows_files() -> bool {
    let is_shown = |file: File| {
        let (tag, number) = (inode_of(file.as_raw_fd())? as u32, file.as_raw_fd());
        let (pid, pid_namespace) = (std::process::id() as i32, isolation::pid_namespace());
        SharedHandle { tag, number, pid, pid_namespace, ..SharedHandle::default() }.visible_path()
    };
    soft_limit(libc::RLIMIT_FSIZE) == libc::RLIM_INFINITY && create_file(0).ok().and_then(is_shown).is_some()
}

fn create_file(len: usize) -> io::Result<File> {
    // Merely trying would raise SIGXFSZ.
    if len as libc::rlim_t > soft_limit(libc::RLIMIT_FSIZE) {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    // SAFETY: the name is a C string, and the descriptor is new.
    let file: File = unsafe { adopt(libc::memfd_create(c"halyard".as_ptr(), libc::MFD_CLOEXEC)) }?;
    file.set_len(len as u64)?;
    Ok(file)
}

fn map(file: &File, handle: &SharedHandle) -> io::Result<*mut u8> {
    let (len, access) = (handle.mapped_len(), libc::PROT_READ | libc::PROT_WRITE);
    let hint = crate::huge_pages::address_for_own_mapping(len);
    // SAFETY: the address is only a hint, so the new mapping disturbs no memory.
    let base = unsafe { libc::mmap(hint as _, len, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    if base == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(base.cast()) }
}

fn errno() -> Option<i32> {
    io::Error::last_os_error().raw_os_error()
}

/// The inode of the file that `descriptor` names, if it is open.
fn inode_of(descriptor: RawFd) -> Option<u64> {
    descriptor::status(descriptor).map(|status| status.st_ino)
}

/// Adds the remedy for the causes that have one.
pub fn explain(what: &str, error: &io::Error) -> Error {
    let remedy = match error.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => "; raise the limit on open files (ulimit -n)",
        Some(libc::ENOMEM) => "; free some memory, or raise ulimit -v or vm.max_map_count",
        Some(libc::EFBIG) => {
            "; raise the limit on file sizes (ulimit -f), or kernel.shmmni and kernel.shmmax"
        }
        Some(libc::ENOENT | libc::ESRCH) => "; the process has ended",
        _ => "",
    };
    Error::new(format!("{what}: {error}{remedy}"))
}
