//! The few MPI calls that the benchmarks make, through the installed library's exported symbols.
//!
//! The default error handler ends the job, so no call returns an error.

use std::ffi::{c_char, c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

// MPICH's ABI fixes these.
const WORLD: c_int = 0x4400_0000;
const BYTE: c_int = 0x4c00_010d;
const IGNORE: *mut c_void = std::ptr::without_provenance_mut(1);

pub struct Mpi {
    pub rank: i32,
    pub size: i32,
    send: unsafe extern "C" fn(*const u8, c_int, c_int, c_int, c_int, c_int) -> c_int,
    recv: unsafe extern "C" fn(*mut u8, c_int, c_int, c_int, c_int, c_int, *mut c_void) -> c_int,
    isend: unsafe extern "C" fn(*const u8, c_int, c_int, c_int, c_int, c_int, *mut c_int) -> c_int,
    irecv: unsafe extern "C" fn(*mut u8, c_int, c_int, c_int, c_int, c_int, *mut c_int) -> c_int,
    waitall: unsafe extern "C" fn(c_int, *mut c_int, *mut c_void) -> c_int,
    bcast: unsafe extern "C" fn(*mut u8, c_int, c_int, c_int, c_int) -> c_int,
    barrier: unsafe extern "C" fn(c_int) -> c_int,
    finalize: unsafe extern "C" fn() -> c_int,
}

/// Where the messages of a burst lie: `len` bytes each, `stride` apart, which may be zero.
#[derive(Clone, Copy)]
pub struct Burst {
    pub count: usize,
    pub len: usize,
    pub stride: usize,
}

/// The most messages in a burst, each way.
pub const WINDOW: usize = 64;

impl Mpi {
    pub fn init(path: &Path) -> Result<Mpi> {
        type Init = unsafe extern "C" fn(*mut c_int, *mut *mut *mut c_char) -> c_int;
        type Query = unsafe extern "C" fn(c_int, *mut c_int) -> c_int;
        // SAFETY: the library is Halyard's and is never unloaded, and MPI gives the symbols these types.
        unsafe {
            let loaded = Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL);
            std::mem::forget(loaded.with_context(|| format!("cannot load {}", path.display()))?);
            // As in a linked program, a preloaded profiler's symbols come first.
            let library = Library::this();
            library.get::<Init>(b"MPI_Init")?(null_mut(), null_mut());
            let (mut rank, mut size) = (0, 0);
            library.get::<Query>(b"MPI_Comm_rank")?(WORLD, &mut rank);
            library.get::<Query>(b"MPI_Comm_size")?(WORLD, &mut size);
            Ok(Mpi {
                rank,
                size,
                send: *library.get(b"MPI_Send")?,
                recv: *library.get(b"MPI_Recv")?,
                isend: *library.get(b"MPI_Isend")?,
                irecv: *library.get(b"MPI_Irecv")?,
                waitall: *library.get(b"MPI_Waitall")?,
                bcast: *library.get(b"MPI_Bcast")?,
                barrier: *library.get(b"MPI_Barrier")?,
                finalize: *library.get(b"MPI_Finalize")?,
            })
        }
    }

    pub fn send(&self, peer: i32, bytes: &[u8]) {
        // SAFETY: `bytes` is readable for the count given.
        unsafe { (self.send)(bytes.as_ptr(), bytes.len() as c_int, BYTE, peer, 0, WORLD) };
    }

    pub fn receive(&self, peer: i32, bytes: &mut [u8]) {
        // SAFETY: `bytes` is writable for the count given.
        unsafe { (self.recv)(bytes.as_mut_ptr(), bytes.len() as c_int, BYTE, peer, 0, WORLD, IGNORE) };
    }

    /// Posts a burst of receives, or of sends, or both, and waits for them all.
    pub fn exchange(&self, peer: i32, burst: Burst, incoming: Option<&mut [u8]>, outgoing: Option<&[u8]>) {
        let span = (burst.count - 1) * burst.stride + burst.len;
        let incoming = incoming.map(|bytes| bytes[..span].as_mut_ptr());
        let outgoing = outgoing.map(|bytes| bytes[..span].as_ptr());
        let mut requests = [0; 2 * WINDOW];
        let (mut posted, len) = (0, burst.len as c_int);
        let offsets = (0..burst.count).map(|index| index * burst.stride);
        // SAFETY: each message lies within `span`, and all are complete before the borrows end.
        unsafe {
            if let Some(start) = incoming {
                for offset in offsets.clone() {
                    (self.irecv)(start.add(offset), len, BYTE, peer, 1, WORLD, &mut requests[posted]);
                    posted += 1;
                }
            }
            if let Some(start) = outgoing {
                for offset in offsets {
                    (self.isend)(start.add(offset), len, BYTE, peer, 1, WORLD, &mut requests[posted]);
                    posted += 1;
                }
            }
            (self.waitall)(posted as c_int, requests.as_mut_ptr(), IGNORE);
        }
    }

    /// Rank 0's `value`.
    pub fn broadcast(&self, value: u64) -> u64 {
        let mut bytes = value.to_ne_bytes();
        // SAFETY: `bytes` is readable and writable for the count given.
        unsafe { (self.bcast)(bytes.as_mut_ptr(), bytes.len() as c_int, BYTE, 0, WORLD) };
        u64::from_ne_bytes(bytes)
    }

    pub fn barrier(&self) {
        // SAFETY: takes no pointer.
        unsafe { (self.barrier)(WORLD) };
    }

    pub fn finalize(self) {
        // SAFETY: takes nothing.
        unsafe { (self.finalize)() };
    }
}
