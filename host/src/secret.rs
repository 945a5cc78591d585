//! Random secrets, and comparing the seals that prove to know one.

use std::fmt;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Error;

/// A job's random secret. Whoever connects to one of its processes must prove to know it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Secret(pub [u8; 32]);

impl Secret {
    /// A fresh secret from the kernel.
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 32];
        // SAFETY: the kernel writes at most the given length to `bytes`.
        match unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), 0) } {
            32 => Ok(Self(bytes)),
            _ => Err(Error::new(format!("no random bytes: {}", std::io::Error::last_os_error()))),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Compares in constant time.
pub fn seals_match(a: &[u8; 32], b: &[u8; 32]) -> bool {
    a.iter().zip(b).fold(0, |difference, (a, b)| std::hint::black_box(difference | (a ^ b))) == 0
}
