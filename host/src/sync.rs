//! The primitives under the protocols in shared memory. `--cfg loom` swaps in loom's, for the crates' `models`.

#[cfg(loom)]
pub use loom::{
    cell::UnsafeCell,
    sync::atomic::{AtomicU32, AtomicU64, AtomicUsize},
};
#[cfg(not(loom))]
pub use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

/// [`std::cell::UnsafeCell`] with the interface of loom's.
#[cfg(not(loom))]
#[repr(transparent)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    /// Lends the value for reading.
    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    /// Lends the value for writing.
    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Stands for plain bytes that lie elsewhere, so that loom sees races on them. It is empty in a normal build.
pub struct Lines(#[cfg(loom)] Vec<UnsafeCell<()>>);

#[cfg(not(loom))]
impl Lines {
    /// Notes a write of `len` bytes at `offset`, if there is one.
    #[inline]
    pub fn note_write(&self, _offset: Option<usize>, _len: usize) {}

    /// Notes a read likewise.
    #[inline]
    pub fn note_read(&self, _offset: Option<usize>, _len: usize) {}
}

#[cfg(loom)]
#[allow(missing_docs, reason = "as in a normal build")]
impl Lines {
    pub fn new(len: usize) -> Self {
        Self((0..len).step_by(crate::copy::LINE).map(|_| UnsafeCell::new(())).collect())
    }

    pub fn note_write(&self, offset: Option<usize>, len: usize) {
        self.covering(offset, len).iter().for_each(|line| line.with_mut(drop));
    }

    pub fn note_read(&self, offset: Option<usize>, len: usize) {
        self.covering(offset, len).iter().for_each(|line| line.with(drop));
    }

    fn covering(&self, offset: Option<usize>, len: usize) -> &[UnsafeCell<()>] {
        offset.map_or(&[], |offset| {
            &self.0[offset / crate::copy::LINE..(offset + len).div_ceil(crate::copy::LINE)]
        })
    }
}

/// The waker's half of an asymmetric fence. It costs no instruction, and orders nothing against another light fence.
#[inline(always)]
pub fn light_fence() {
    #[cfg(loom)]
    model::OWN.with(|&own| model::fence_on(own));
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// The sleeper's half: makes every [`light_fence`] of a process that has [joined](join_fences) a full
/// one. False if the kernel refuses.
pub fn heavy_fence() -> bool {
    #[cfg(loom)]
    (0..loom::MAX_THREADS).for_each(model::fence_on);
    cfg!(loom) || membarrier(libc::MEMBARRIER_CMD_GLOBAL_EXPEDITED)
}

/// Lets other processes' [`heavy_fence`] reach this one. A loom model must call it before it starts a thread.
pub fn join_fences() {
    // Loom orders the first use of a static before all others, which would hide races.
    #[cfg(loom)]
    light_fence();
    membarrier(libc::MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
}

pub(crate) fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// `membarrier` interrupts every core. So each thread has a word, which its own light fences and all heavy ones pass.
#[cfg(loom)]
mod model {
    use std::sync::atomic::Ordering::{AcqRel, Relaxed};

    use super::AtomicU32;

    loom::lazy_static! {
        static ref CORES: [AtomicU32; loom::MAX_THREADS] = Default::default();
        static ref THREADS: std::sync::atomic::AtomicUsize = 0.into();
    }
    loom::thread_local!(pub static OWN: usize = THREADS.fetch_add(1, Relaxed));

    pub fn fence_on(core: usize) {
        CORES[core].fetch_add(1, AcqRel);
    }
}
