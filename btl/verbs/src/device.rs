//! The open device, its registered memory and its completion queues.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::{io, ptr};

use halyard_btl::Access;
use rdma_sys::*;

use crate::handle::{Handle, lift_field, status};
use crate::port::Port;
use crate::wire::BUFFER;

/// One port with its protection domain and completion channel. Whatever is made from it holds it.
pub struct Device {
    channel: Handle<ibv_comp_channel>,
    pub domain: Handle<ibv_pd>,
    pub port: Port,
}

impl Device {
    pub fn open(port: Port) -> io::Result<Arc<Self>> {
        let context = port.context.as_ptr();
        // SAFETY: the context is open, and is dropped after both objects.
        unsafe {
            // Before Linux 5.13 a fork moves registered pages away from the device, unless the library
            // keeps them from the child. That comes too late only if another user of verbs came first.
            if ibv_is_fork_initialized() == IBV_FORK_DISABLED {
                ibv_fork_init();
            }
            let domain = Handle::new(ibv_alloc_pd(context), ibv_dealloc_pd)?;
            let channel = Handle::new(ibv_create_comp_channel(context), ibv_destroy_comp_channel)?;
            lift_field(&mut (*channel.as_ptr()).fd)?;
            status(libc::fcntl((*channel.as_ptr()).fd, libc::F_SETFL, libc::O_NONBLOCK))?;
            Ok(Arc::new(Self { channel, domain, port }))
        }
    }

    pub fn has_atomics(&self) -> bool {
        self.port.device.atomic_cap != ibv_atomic_cap::IBV_ATOMIC_NONE
    }

    /// The verbs flags for as much of `access` as the device can give.
    pub fn access_flags(&self, access: Access) -> u32 {
        let local_write = ibv_access_flags::IBV_ACCESS_LOCAL_WRITE.0;
        let atomic = if self.has_atomics() { ibv_access_flags::IBV_ACCESS_REMOTE_ATOMIC.0 } else { 0 };
        [
            (Access::LOCAL_WRITE, local_write),
            (Access::REMOTE_READ, ibv_access_flags::IBV_ACCESS_REMOTE_READ.0),
            (Access::REMOTE_WRITE, local_write | ibv_access_flags::IBV_ACCESS_REMOTE_WRITE.0),
            (Access::REMOTE_ATOMIC, local_write | atomic),
        ]
        .into_iter()
        .filter(|(wanted, _)| access.contains(*wanted))
        .fold(0, |all, (_, flags)| all | flags)
    }

    /// Readable once an armed completion queue has news.
    pub fn event_descriptor(&self) -> RawFd {
        // SAFETY: the channel is open.
        unsafe { (*self.channel.as_ptr()).fd }
    }

    /// Forgets the news so far.
    pub fn clear_events(&self) {
        let (mut queue, mut unused) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel is open, and a queue cannot be destroyed before its events are acknowledged.
        unsafe {
            while ibv_get_cq_event(self.channel.as_ptr(), &mut queue, &mut unused) == 0 {
                ibv_ack_cq_events(queue, 1);
            }
        }
    }
}

/// The way out, if the limit on locked memory can be what caused `error`.
pub fn locked_memory_advice(error: &io::Error) -> Option<String> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the kernel fills `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
    let refused = matches!(error.raw_os_error(), Some(libc::ENOMEM | libc::EPERM));
    (refused && limit.rlim_cur != libc::RLIM_INFINITY).then(|| {
        format!(
            "locked memory is limited to {} KiB; raise it with `ulimit -l unlimited`, or with `memlock` in \
             /etc/security/limits.conf",
            limit.rlim_cur / 1024
        )
    })
}

/// A range that the device may reach.
pub struct Registration {
    _region: Handle<ibv_mr>,
    pub local_key: u32,
    pub remote_key: u32,
    _device: Arc<Device>,
}

impl Registration {
    /// # Safety
    /// The range must stay mapped while this lives, and tolerate what `access` allows.
    pub unsafe fn new(device: &Arc<Device>, base: *mut u8, len: usize, access: Access) -> io::Result<Self> {
        let flags = device.access_flags(access) as i32;
        // SAFETY: the caller vouches for the range, and the region holds its device.
        unsafe {
            let region =
                Handle::new(ibv_reg_mr(device.domain.as_ptr(), base.cast(), len, flags), ibv_dereg_mr)?;
            let (local_key, remote_key) = ((*region.as_ptr()).lkey, (*region.as_ptr()).rkey);
            Ok(Self { _region: region, local_key, remote_key, _device: device.clone() })
        }
    }
}

/// A row of registered eager buffers, which peers cannot name.
pub struct Buffers {
    registration: Registration,
    pages: Pages,
    count: u32,
}

impl Buffers {
    pub fn new(device: &Arc<Device>, count: u32) -> io::Result<Self> {
        let pages = Pages::new(count as usize * BUFFER)?;
        // SAFETY: the pages are ours, and are dropped after the registration.
        let registration =
            unsafe { Registration::new(device, pages.0, pages.1.size(), Access::LOCAL_WRITE) }?;
        Ok(Self { registration, pages, count })
    }

    /// The address of [`BUFFER`] bytes.
    #[inline]
    pub fn at(&self, index: u32) -> *mut u8 {
        assert!(index < self.count);
        self.pages.0.wrapping_add(index as usize * BUFFER)
    }

    /// The first `len` bytes of a buffer, for a work request.
    #[inline]
    pub fn span(&self, index: u32, len: usize) -> ibv_sge {
        ibv_sge { addr: self.at(index) as u64, length: len as u32, lkey: self.registration.local_key }
    }
}

/// Whole pages, so that keeping them from a forked child takes nothing else from it.
struct Pages(*mut u8, Layout);

// SAFETY: it is the memory's only owner.
unsafe impl Send for Pages {}

impl Pages {
    fn new(len: usize) -> io::Result<Self> {
        let page = halyard_host::system::page_size();
        let layout = Layout::from_size_align(len.max(1), page).map_err(io::Error::other)?.pad_to_align();
        // SAFETY: the size is not zero.
        let base = unsafe { alloc::alloc(layout) };
        if base.is_null() { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(Self(base, layout)) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.0, self.1) };
    }
}

/// A completion queue, shared by as many queue pairs as cannot overflow it.
pub struct CompletionQueue {
    pub queue: Handle<ibv_cq>,
    pub capacity: u32,
    _device: Arc<Device>,
}

impl CompletionQueue {
    pub fn new(device: &Arc<Device>, capacity: u32) -> io::Result<Arc<Self>> {
        let (context, channel) = (device.port.context.as_ptr(), device.channel.as_ptr());
        // SAFETY: the queue holds its device.
        let queue = unsafe {
            Handle::new(ibv_create_cq(context, capacity as i32, ptr::null_mut(), channel, 0), ibv_destroy_cq)
        }?;
        Ok(Arc::new(Self { queue, capacity, _device: device.clone() }))
    }

    /// Takes the oldest completions.
    #[inline]
    pub fn poll<'a>(&self, space: &'a mut [MaybeUninit<ibv_wc>]) -> &'a [ibv_wc] {
        // SAFETY: the library writes at most the given number of entries.
        let count =
            unsafe { ibv_poll_cq(self.queue.as_ptr(), space.len() as i32, space.as_mut_ptr().cast()) };
        let count =
            usize::try_from(count).expect("the RDMA device failed: its completion queue is unreadable");
        // SAFETY: it wrote that many.
        unsafe { std::slice::from_raw_parts(space.as_ptr().cast(), count) }
    }

    /// Asks for one event at the next completion. False if the device refuses.
    pub fn arm(&self) -> bool {
        // SAFETY: the queue is alive.
        unsafe { ibv_req_notify_cq(self.queue.as_ptr(), 0) == 0 }
    }
}
