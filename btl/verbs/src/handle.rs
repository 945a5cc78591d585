//! Owners of the C objects and descriptors that the module uses.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::ptr::NonNull;

use halyard_host::descriptor::{adopt, lift};

/// A libibverbs object, destroyed on drop by the process that made it.
pub struct Handle<T> {
    object: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
    creator: u32,
}

// SAFETY: libibverbs is thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    /// Takes the result of a constructor that answers null and `errno` when it fails.
    ///
    /// # Safety
    /// `destroy` must be the object's destructor, and what it was made from must outlive the handle.
    pub unsafe fn new(object: *mut T, destroy: unsafe extern "C" fn(*mut T) -> c_int) -> io::Result<Self> {
        let object = NonNull::new(object).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { object, destroy, creator: std::process::id() })
    }

    pub fn as_ptr(&self) -> *mut T {
        self.object.as_ptr()
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // A forked child shares the device's descriptor, so it would destroy its parent's object.
        if std::process::id() == self.creator {
            // SAFETY: promised to `new`; nothing uses the object afterwards.
            unsafe { (self.destroy)(self.as_ptr()) };
        }
    }
}

/// Reads the status of a verb that answers zero or an error number.
pub fn status(code: c_int) -> io::Result<()> {
    match code {
        0 => Ok(()),
        1.. => Err(io::Error::from_raw_os_error(code)),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Lifts a descriptor that libibverbs keeps in one of its objects, and reads from there at each use.
///
/// # Safety
/// The object owns the descriptor, and nothing uses the object meanwhile.
pub unsafe fn lift_field(field: &mut RawFd) -> io::Result<()> {
    if *field >= 0 {
        // SAFETY: it is open, and is closed only once the object has its replacement.
        unsafe {
            let lifted = lift(BorrowedFd::borrow_raw(*field).try_clone_to_owned()?)?;
            libc::close(std::mem::replace(field, lifted.into_raw_fd()));
        }
    }
    Ok(())
}

/// A descriptor that is readable while one of `sources` is.
pub fn any_of(sources: [RawFd; 2]) -> io::Result<OwnedFd> {
    // SAFETY: the descriptor is new.
    let set: OwnedFd = unsafe { adopt(libc::epoll_create1(libc::EPOLL_CLOEXEC)) }?;
    for source in sources {
        let mut event = libc::epoll_event { events: libc::EPOLLIN as u32, u64: 0 };
        // SAFETY: the kernel only reads `event`.
        status(unsafe { libc::epoll_ctl(set.as_raw_fd(), libc::EPOLL_CTL_ADD, source, &mut event) })?;
    }
    Ok(set)
}

/// Lets one thread end another's sleep.
pub struct Bell(OwnedFd);

impl Bell {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the descriptor is new.
        unsafe { adopt(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK)) }.map(Self)
    }

    /// Readable from a ring until it is silenced.
    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    pub fn ring(&self) {
        // SAFETY: it takes no pointer.
        unsafe { libc::eventfd_write(self.descriptor(), 1) };
    }

    pub fn silence(&self) {
        // SAFETY: the kernel writes one word to the temporary.
        unsafe { libc::eventfd_read(self.descriptor(), &mut 0) };
    }
}
