//! The ring that all senders without one of their own share, one at a time.
//!
//! The lock names its holder, and a frame is published by one store. So when a holder dies, the next
//! sender can take the lock over and find the ring whole.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::ring::{Cursor, NARROW, Producer, Ring, RingOf};
use super::sync::{AtomicU32, AtomicU64};

const FREE: u32 = 0;

/// All zeros is an empty inbox.
#[cfg_attr(loom, derive(Default))]
#[repr(C)]
pub struct Inbox {
    /// The holder's sender number plus one.
    holder: AtomicU32,
    next: AtomicU64,
    ring: RingOf<NARROW>,
}

impl Inbox {
    #[inline(always)]
    pub fn ring(&self) -> &Ring {
        &self.ring
    }

    /// Runs `write` as the ring's only producer, or names the sender that holds the lock.
    pub fn with_producer<R>(&self, sender: u16, write: impl FnOnce(&mut Producer) -> R) -> Result<R, u16> {
        let taken = self.holder.compare_exchange(FREE, u32::from(sender) + 1, Acquire, Relaxed);
        taken.map_err(|holder| (holder - 1) as u16)?;
        let mut producer = Producer::resume(self.ring(), Cursor::unpack(self.next.load(Relaxed)));
        let result = write(&mut producer);
        self.next.store(producer.next.pack(), Relaxed);
        self.holder.store(FREE, Release);
        Ok(result)
    }

    pub fn is_held_by(&self, sender: u16) -> bool {
        self.holder.load(Relaxed) == u32::from(sender) + 1
    }

    /// Frees the lock if `dead` holds it, keeping the frame it may have published.
    pub fn recover(&self, dead: u16, sender: u16) {
        if self.holder.compare_exchange(u32::from(dead) + 1, u32::from(sender) + 1, Acquire, Relaxed).is_ok()
        {
            if let Some(next) = self.ring().after(Cursor::unpack(self.next.load(Relaxed))) {
                self.next.store(next.pack(), Relaxed);
            }
            self.holder.store(FREE, Release);
        }
    }
}
