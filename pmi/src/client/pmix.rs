//! PMIx, as Open MPI's launcher and `srun --mpi=pmix` answer it, through their own `libpmix`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use halyard_host::descriptor;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::socket::{Socket, broken};
use super::{Identity, Names, Protocol, environment};
use crate::{Error, Result};

const LIBRARY: &str = "libpmix.so.2";
const SUCCESS: c_int = 0;
/// A non-blocking call finished at once, and will not call back.
const OPERATION_SUCCEEDED: c_int = -157;
const ALL_RANKS: u32 = u32::MAX - 1;
const SCOPE_GLOBAL: u8 = 3;
const TYPE_BOOL: u16 = 1;
const TYPE_STRING: u16 = 3;
const TYPE_UINT32: u16 = 14;
const TYPE_BYTES: u16 = 27;

/// `pmix_proc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Proc {
    namespace: [c_char; 256],
    rank: u32,
}

/// `pmix_value_t`.
#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    /// A string or a byte object, which both begin with their pointer.
    span: Span,
    largest: [usize; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Span(*const u8, usize);

type Key = [u8; 512];

/// `pmix_info_t`.
#[repr(C)]
struct Info(Key, u32, Value);

/// `pmix_pdata_t`.
#[repr(C)]
struct Published(Proc, Key, Value);

type Done = unsafe extern "C" fn(c_int, *mut c_void);

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($parameter:ty),*) -> $result:ty;)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Functions {
            /// # Safety
            /// `library` must be PMIx, and stay loaded.
            unsafe fn find(library: &Library) -> std::result::Result<Functions, libloading::Error> {
                // SAFETY: the PMIx standard gives the symbols these types.
                unsafe { Ok(Functions { $($field: *library.get($symbol)?,)* }) }
            }
        }
    };
}

functions! {
    init = b"PMIx_Init" (*mut Proc, *const Info, usize) -> c_int;
    finalize = b"PMIx_Finalize" (*const Info, usize) -> c_int;
    abort = b"PMIx_Abort" (c_int, *const c_char, *const Proc, usize) -> c_int;
    put = b"PMIx_Put" (u8, *const u8, *const Value) -> c_int;
    commit = b"PMIx_Commit" () -> c_int;
    fence = b"PMIx_Fence_nb" (*const Proc, usize, *const Info, usize, Done, *mut c_void) -> c_int;
    get = b"PMIx_Get" (*const Proc, *const u8, *const Info, usize, *mut *mut Value) -> c_int;
    publish = b"PMIx_Publish" (*const Info, usize) -> c_int;
    lookup = b"PMIx_Lookup" (*mut Published, usize, *const Info, usize) -> c_int;
    unpublish = b"PMIx_Unpublish" (*const *const u8, *const Info, usize) -> c_int;
    error_string = b"PMIx_Error_string" (c_int) -> *const c_char;
}

pub(super) struct Pmix {
    functions: Functions,
    me: Proc,
    size: u32,
    is_connected: AtomicBool,
    /// The two ends of a socket on which the library's thread reports the status of each fence. They also stand
    /// for the library's own descriptors: a program that has closed these has closed those.
    fence_reports: Socket,
    fence_reporter: Arc<Socket>,
}

/// What a fence needs until it ends.
struct Fence {
    collect: Info,
    reporter: Arc<Socket>,
}

pub(super) fn from_env() -> Result<Option<(Identity, Pmix)>> {
    if environment::address(environment::PMIX_NAMESPACE).is_none() || std::env::var_os("PMIX_RANK").is_none()
    {
        return Ok(None);
    }
    let (reports, reporter) = UnixStream::pair().map_err(broken)?;
    let mut pmix = Pmix {
        functions: load()?,
        me: Proc { namespace: [0; 256], rank: 0 },
        size: 0,
        is_connected: AtomicBool::new(false),
        fence_reports: Socket::new(reports)?,
        fence_reporter: Arc::new(Socket::new(reporter)?),
    };
    pmix.me = pmix.connect()?;
    pmix.size =
        pmix.number(ALL_RANKS, "pmix.job.size").ok_or_else(|| Error::new("PMIx gave no size for the job"))?;
    let identity = Identity {
        rank: pmix.me.rank,
        size: pmix.size,
        appnum: pmix.number(pmix.me.rank, "pmix.appnum").unwrap_or(0),
        universe_size: pmix.number(ALL_RANKS, "pmix.univ.size"),
        job_name: pmix.namespace(),
        placement: None,
        is_confined: false,
    };
    Ok(Some((identity, pmix)))
}

/// The launcher's own copy is surest to suit it.
fn load() -> Result<Functions> {
    let beside_launcher =
        std::env::var_os("OMPI_LIBDIR_LOC").map(|directory| Path::new(&directory).join(LIBRARY));
    let path = beside_launcher.filter(|path| path.exists()).unwrap_or(PathBuf::from(LIBRARY));
    // SAFETY: the library is the launcher's or the system's. It is never unloaded, as it runs a thread.
    let functions = unsafe {
        Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL)
            .and_then(|library| Functions::find(&std::mem::ManuallyDrop::new(library)))
    };
    functions.map_err(|error| {
        Error::new(format!(
            "this process was started by a PMIx launcher, and PMIx cannot be loaded ({error}); add the directory \
             of {LIBRARY} to LD_LIBRARY_PATH, or start the program with Halyard's mpiexec"
        ))
    })
}

/// Runs `start` so that the threads it makes take no signal, and the descriptors it opens are not small ones.
fn out_of_the_way<T>(start: impl FnOnce() -> T) -> T {
    let opened = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok());
    let _small_numbers: Vec<_> = opened.take_while(|file| file.as_raw_fd() < descriptor::LOWEST).collect();
    halyard_host::thread::without_signals(start)
}

fn key_of(text: &str) -> Result<Key> {
    let mut key = [0; 512];
    let room = key[..511]
        .get_mut(..text.len())
        .ok_or_else(|| Error::new(format!("{text:?} is too long for PMIx")))?;
    room.copy_from_slice(text.as_bytes());
    Ok(key)
}

impl Info {
    fn flag(key: &str) -> Result<Info> {
        Ok(Info(key_of(key)?, 0, Value { kind: TYPE_BOOL, data: Data { flag: true } }))
    }
}

impl Value {
    fn span(kind: u16, bytes: &[u8]) -> Value {
        Value { kind, data: Data { span: Span(bytes.as_ptr(), bytes.len()) } }
    }

    /// The value's bytes, if it is of a type that is used here.
    ///
    /// # Safety
    /// The library must have filled the value and given it away.
    unsafe fn into_bytes(self) -> Option<Vec<u8>> {
        // SAFETY: `kind` says which member is set, and the library allocates with `malloc`.
        unsafe {
            let bytes = match self.kind {
                TYPE_UINT32 => return Some(self.data.number.to_ne_bytes().to_vec()),
                TYPE_STRING | TYPE_BYTES if self.data.span.0.is_null() => return Some(Vec::new()),
                TYPE_STRING => CStr::from_ptr(self.data.span.0.cast()).to_bytes().to_vec(),
                TYPE_BYTES => std::slice::from_raw_parts(self.data.span.0, self.data.span.1).to_vec(),
                _ => return None,
            };
            libc::free(self.data.span.0.cast_mut().cast());
            Some(bytes)
        }
    }
}

impl Pmix {
    fn connect(&self) -> Result<Proc> {
        let mut me = self.me;
        // SAFETY: fills `me`, and takes no directives.
        let status = out_of_the_way(|| unsafe { (self.functions.init)(&mut me, null(), 0) });
        self.check(status, "reach the launcher")?;
        self.is_connected.store(true, Release);
        Ok(me)
    }

    fn namespace(&self) -> String {
        // SAFETY: the library ended the name with a zero.
        unsafe { CStr::from_ptr(self.me.namespace.as_ptr()) }.to_string_lossy().into_owned()
    }

    fn check(&self, status: c_int, action: &str) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        // SAFETY: every status has a static name.
        let name = unsafe { CStr::from_ptr((self.functions.error_string)(status)) };
        Err(Error::new(format!("cannot {action}: PMIx says {}", name.to_string_lossy())))
    }

    fn number(&self, rank: u32, key: &str) -> Option<u32> {
        Some(u32::from_ne_bytes(self.get(rank, key).ok()?.try_into().ok()?))
    }
}

impl Protocol for Pmix {
    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        // SAFETY: the library copies the key and the bytes before it returns.
        let status = unsafe {
            (self.functions.put)(SCOPE_GLOBAL, key_of(key)?.as_ptr(), &Value::span(TYPE_BYTES, value))
        };
        self.check(status, &format!("store {key}"))
    }

    fn get(&self, rank: u32, key: &str) -> Result<Vec<u8>> {
        let (owner, mut value) = (Proc { rank, ..self.me }, null_mut());
        // SAFETY: the key ends with a zero, there are no directives, and `value` is writable.
        let status = unsafe { (self.functions.get)(&owner, key_of(key)?.as_ptr(), null(), 0, &mut value) };
        self.check(status, &format!("get {key} from rank {rank}"))?;
        // SAFETY: on success the library gave away a value from `malloc`.
        let bytes = unsafe {
            let bytes = value.read().into_bytes();
            libc::free(value.cast());
            bytes
        };
        bytes.ok_or_else(|| Error::new(format!("PMIx gave {key} an unexpected type")))
    }

    /// Collects what was put. Fetching it on demand is unreliable under Slurm, and the server on each host
    /// keeps one copy for all its ranks.
    fn begin_barrier(&self, _: bool) -> Result<()> {
        unsafe extern "C" fn report(status: c_int, fence: *mut c_void) {
            // SAFETY: this is the box made below, and it comes here once.
            let _ = unsafe { Box::from_raw(fence.cast::<Fence>()) }.reporter.send(&status.to_ne_bytes());
        }
        self.fence_reports.checked()?;
        // SAFETY: takes nothing.
        self.check(unsafe { (self.functions.commit)() }, "publish this rank's address")?;
        let collect = Info::flag("pmix.collect")?;
        let fence = Box::into_raw(Box::new(Fence { collect, reporter: self.fence_reporter.clone() }));
        // SAFETY: no list of processes means the whole job, and `fence` lives until it is reported. The library
        // calls back only if it answers SUCCESS.
        unsafe {
            match (self.functions.fence)(null(), 0, &raw const (*fence).collect, 1, report, fence.cast()) {
                SUCCESS => {}
                OPERATION_SUCCEEDED => report(SUCCESS, fence.cast()),
                failure => report(failure, fence.cast()),
            }
        }
        Ok(())
    }

    fn is_barrier_over(&self) -> Result<bool> {
        let mut status = [0; size_of::<c_int>()];
        if self.fence_reports.receive(&mut status, 0)? == 0 {
            return Ok(false);
        }
        self.check(c_int::from_ne_bytes(status), "wait for the other ranks").map(|()| true)
    }

    fn barrier_descriptor(&self) -> RawFd {
        self.fence_reports.descriptor()
    }

    fn finalize(&self) -> Result<()> {
        if !self.is_connected.swap(false, AcqRel) {
            return Ok(());
        }
        self.fence_reports.checked()?;
        // SAFETY: takes no directives.
        self.check(unsafe { (self.functions.finalize)(null(), 0) }, "finalize")
    }

    fn step_out(&self) {
        // A launcher that is gone need not know.
        let _ = self.finalize();
    }

    fn rejoin(&self) -> Result<()> {
        if self.is_connected.load(Acquire) {
            return Ok(());
        }
        environment::replace(environment::PMIX_NAMESPACE, &self.namespace());
        let outcome = self.connect();
        environment::take_addresses();
        outcome.map(drop)
    }

    fn abort(&self, code: i32) {
        if self.is_connected.load(Acquire) && self.fence_reports.checked().is_ok() {
            // SAFETY: the message is a string, and no list of processes means the whole job.
            unsafe { (self.functions.abort)(code, c"the job was aborted".as_ptr(), null(), 0) };
        }
    }

    fn names(&self) -> Option<&dyn Names> {
        Some(self)
    }
}

impl Names for Pmix {
    fn publish(&self, service: &str, port: &str) -> Result<()> {
        let port = CString::new(port).map_err(|_| Error::new("a port's name holds a zero byte"))?;
        let info = Info(key_of(service)?, 0, Value::span(TYPE_STRING, port.as_bytes_with_nul()));
        // SAFETY: `info` is one entry, and its string outlives the call.
        self.check(unsafe { (self.functions.publish)(&info, 1) }, &format!("publish the service {service:?}"))
    }

    fn lookup(&self, service: &str) -> Result<String> {
        let mut entry =
            Published(self.me, key_of(service)?, Value { kind: 0, data: Data { largest: [0; 3] } });
        // SAFETY: `entry` is one writable entry.
        let status = unsafe { (self.functions.lookup)(&mut entry, 1, null(), 0) };
        self.check(status, &format!("look up the service {service:?}"))?;
        // SAFETY: the library filled the value, or left it with no type.
        let port = unsafe { entry.2.into_bytes() };
        let port = port.ok_or_else(|| Error::new(format!("the service {service:?} is not published")))?;
        Ok(String::from_utf8_lossy(&port).into_owned())
    }

    fn unpublish(&self, service: &str) -> Result<()> {
        // PMIx withdraws an unknown name without complaint, and MPI must not.
        self.lookup(service)?;
        let key = key_of(service)?;
        // SAFETY: the list ends with a null pointer, and the key with a zero.
        let status = unsafe { (self.functions.unpublish)([key.as_ptr(), null()].as_ptr(), null(), 0) };
        self.check(status, &format!("unpublish the service {service:?}"))
    }
}
