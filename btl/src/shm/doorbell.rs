//! Sleeping and waking. The sleeper pays for the protocol, and a sender only reads a flag.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::Ordering::Relaxed;

use halyard_host::local_socket;
use halyard_host::shared_memory::{SharedHandle, explain};
use halyard_host::sync::{AtomicU32, heavy_fence, light_fence};

use crate::Error;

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

/// A datagram socket, so that one `poll` can wait on it and on other modules' descriptors.
pub struct Doorbell {
    pub socket: UnixDatagram,
}

impl Doorbell {
    /// The doorbell of the process that owns `segment`.
    pub fn open(segment: &SharedHandle) -> Result<Self, Error> {
        let doorbell = local_socket::bind(&segment.name()).map(|socket| Self { socket });
        doorbell.map_err(|error| explain("cannot open the shared-memory doorbell", &error))
    }

    /// Wakes the owner of `segment`. One that is gone, or has been rung already, needs nothing.
    pub fn ring(&self, segment: &SharedHandle) {
        let ring = |socket: &UnixDatagram| local_socket::send(socket, &segment.name(), &[0]);
        if ring(&self.socket).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            // Datagrams that sleepers have yet to read fill this socket's buffer.
            let _ = local_socket::unbound().and_then(|spare| ring(&spare));
        }
    }

    pub fn silence(&self) {
        while self.socket.recv(&mut [0]).is_ok() {}
    }
}
