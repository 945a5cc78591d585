//! Sleeping and waking. The sleeper pays for the protocol, and a sender only reads a flag.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::Ordering::Relaxed;

use super::sync::{AtomicU32, heavy_fence, light_fence};
use crate::shared_memory::explain;
use crate::{Error, SharedHandle};

/// Says, in shared memory, that its owner is about to sleep. It has its cache lines to itself.
#[cfg_attr(loom, derive(Default))]
#[repr(C, align(128))]
pub struct SleepFlag(AtomicU32);

impl SleepFlag {
    /// Afterwards either the owner sees what a sender wrote, or that sender sees the flag. False if the
    /// kernel cannot promise it, in which case the owner must look again soon.
    pub fn raise(&self) -> bool {
        self.0.store(1, Relaxed);
        heavy_fence()
    }

    pub fn lower(&self) {
        self.0.store(0, Relaxed);
    }

    /// Asked by a sender after its write.
    #[inline(always)]
    pub fn is_raised(&self) -> bool {
        light_fence();
        self.0.load(Relaxed) != 0
    }

    /// True for the one sender that is to ring.
    pub fn claim(&self) -> bool {
        self.0.swap(0, Relaxed) != 0
    }
}

/// A datagram socket, so that one `poll` can wait on it and on other modules' descriptors. Its name is
/// abstract: no file is left behind.
pub struct Doorbell(UnixDatagram);

impl Doorbell {
    /// The doorbell of the process that owns `segment`.
    pub fn open(segment: &SharedHandle) -> Result<Self, Error> {
        let open = || {
            let socket = UnixDatagram::bind_addr(&address(segment)?)?;
            socket.set_nonblocking(true)?;
            Ok(Self(socket))
        };
        open().map_err(|error| explain("cannot open the shared-memory doorbell", &error))
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Wakes the owner of `segment`. One that is gone, or has been rung already, needs nothing.
    pub fn ring(&self, segment: &SharedHandle) {
        let Ok(address) = address(segment) else { return };
        if self.0.send_to_addr(&[0], &address).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            // Rings that hundreds of sleepers have yet to hear count against this socket's buffer.
            let _ = UnixDatagram::unbound().and_then(|spare| {
                spare.set_nonblocking(true)?;
                spare.send_to_addr(&[0], &address)
            });
        }
    }

    pub fn silence(&self) {
        while self.0.recv(&mut [0]).is_ok() {}
    }
}

fn address(segment: &SharedHandle) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("halyard-{}-{}", segment.pid, segment.inode))
}
