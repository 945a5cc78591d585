//! The shared FIFO: one ring for all senders that have none of their own, behind a lock.
//!
//! The lock names its holder, and a frame is published by one store. So when a holder dies, the next
//! sender can take the lock over and find the ring whole.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use halyard_host::sync::{AtomicU32, AtomicU64};

use super::ring::{Cursor, DEFAULT_LEN, Producer, Ring, RingOf};

const FREE: u32 = 0;

/// All zeros is an empty one.
#[cfg_attr(loom, derive(Default))]
#[repr(C)]
pub struct SharedFifo {
    /// The holder's sender number plus one.
    holder: AtomicU32,
    next: AtomicU64,
    ring: RingOf<DEFAULT_LEN>,
}

impl SharedFifo {
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Runs `write` as the ring's only producer, or names the sender that holds the lock.
    pub fn with_producer<R>(&self, sender: u16, write: impl FnOnce(&mut Producer) -> R) -> Result<R, u16> {
        let taken = self.holder.compare_exchange(FREE, u32::from(sender) + 1, Acquire, Relaxed);
        taken.map_err(|holder| (holder - 1) as u16)?;
        // SAFETY: the producer ends before the lock is let go.
        let mut producer = unsafe { Producer::new(self.ring(), Cursor::unpack(self.next.load(Relaxed))) };
        let result = write(&mut producer);
        self.next.store(producer.position().pack(), Relaxed);
        self.holder.store(FREE, Release);
        Ok(result)
    }

    pub fn is_held_by(&self, sender: u16) -> bool {
        self.holder.load(Relaxed) == u32::from(sender) + 1
    }

    /// Frees the lock if `dead` holds it, keeping the frame it may have published.
    ///
    /// # Safety
    /// That sender must have ended.
    pub unsafe fn recover(&self, dead: u16, sender: u16) {
        if self.holder.compare_exchange(u32::from(dead) + 1, u32::from(sender) + 1, Acquire, Relaxed).is_ok()
        {
            if let Some(next) = self.ring().after(Cursor::unpack(self.next.load(Relaxed))) {
                self.next.store(next.pack(), Relaxed);
            }
            self.holder.store(FREE, Release);
        }
    }
}
