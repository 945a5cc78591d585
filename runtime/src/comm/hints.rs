//! The info hints of a communicator.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use halyard_pml::Retention;

use crate::{Info, engine};

/// A hint that is `true` or `false`, and starts as `false`.
#[derive(Clone, Copy, Debug)]
pub enum Hint {
    /// Send buffers stay registered after a transfer.
    KeepSendRegistrations,
    /// Receive buffers stay registered after a transfer.
    KeepReceiveRegistrations,
}

/// Bit by bit: [`Hint`], then the standard's assertions, which are kept but buy no speed here.
const KEYS: [&str; 7] = [
    "halyard_keep_send_registrations",
    "halyard_keep_receive_registrations",
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// The hints in force.
#[derive(Default)]
pub struct Hints(AtomicU8);

impl Hints {
    /// What `hint` says of a transfer's registration.
    #[inline]
    pub(crate) fn retention(&self, hint: Hint) -> Retention {
        if self.0.load(Relaxed) >> hint as u8 & 1 != 0 { Retention::NoDereg } else { Retention::Dereg }
    }

    /// Takes the hints that `info` sets, and keeps the others. Unknown keys and values are ignored.
    pub fn update(&self, info: &Info) {
        let before = self.0.load(Relaxed);
        for (bit, key) in KEYS.iter().enumerate() {
            match info.flag(key) {
                Some(true) => self.0.fetch_or(1 << bit, Relaxed),
                Some(false) => self.0.fetch_and(!(1 << bit), Relaxed),
                None => continue,
            };
        }
        end_promises(before & !self.0.load(Relaxed));
    }

    /// Turns every hint off.
    pub(super) fn clear(&self) {
        end_promises(self.0.swap(0, Relaxed));
    }

    /// Every hint with its value.
    pub fn info(&self) -> Info {
        let bits = self.0.load(Relaxed);
        let mut info: Info = KEYS.iter().enumerate().map(|(bit, key)| (key, bits >> bit & 1 != 0)).collect();
        info.set("mpi_memory_alloc_kinds", crate::info::MEMORY_KINDS);
        info
    }
}

/// Once a hint that kept registrations is `turned_off`, the program may unmap the buffers.
fn end_promises(turned_off: u8) {
    if turned_off & (1 << Hint::KeepSendRegistrations as u8 | 1 << Hint::KeepReceiveRegistrations as u8) != 0
    {
        engine::lock().pml.forget(std::ptr::null_mut(), usize::MAX);
    }
}
