//! A way round the limit on locked memory, for a put or get whose local buffer cannot be registered.

use halyard_btl::{Capabilities, PeerId};
use halyard_pml::{Pml, Retention};

use crate::error::Result;
use crate::region::Region;
use crate::traffic::Direction;
use crate::transfer::pieces;
use crate::{Driver, Window, locked};

const LEN: usize = 16 << 10;

/// A bounce buffer. It is registered as its window is made, since the limit may be used up when it is needed.
#[derive(Default)]
pub(crate) struct Bounce(Vec<u8>);

pub(crate) fn needs_registration(pml: &mut Pml, peer: PeerId) -> bool {
    pml.limits(peer).is_some_and(|limits| limits.capabilities.contains(Capabilities::NEEDS_REGISTRATION))
}

impl Bounce {
    pub fn new(pml: &mut Pml, routes: &[PeerId]) -> Self {
        if !routes.iter().any(|&peer| needs_registration(pml, peer)) {
            return Self::default();
        }
        let mut bytes = vec![0; LEN];
        // SAFETY: `withdraw` ends the registration before the memory goes. If there is none, each use tries again.
        _ = unsafe { pml.register(bytes.as_mut_ptr(), LEN) };
        Self(bytes)
    }

    pub fn withdraw(mut self, pml: &mut Pml) {
        if !self.0.is_empty() {
            pml.forget(self.0.as_mut_ptr(), LEN);
        }
    }
}

impl<D: Driver> Window<D> {
    /// Moves `len` bytes between `local` and a region of `rank` through the bounce buffer, and waits for it.
    #[cold]
    pub(crate) fn bounce(
        &self,
        direction: Direction,
        rank: usize,
        (region, address): (&Region, u64),
        local: *mut u8,
        len: usize,
    ) -> Result {
        let (peer, Bounce(bytes)) = (self.targets[rank].peer, &mut *locked(&self.bounce));
        bytes.resize(LEN, 0);
        let through = bytes.as_mut_ptr();
        pieces(len, LEN).try_for_each(|(offset, len)| {
            // SAFETY: the caller of `post` vouches for both ends, and the buffer is locked until the piece ends.
            unsafe {
                let request = D::with(|pml| {
                    let remote = region.remote(pml, peer, address + offset as u64);
                    if direction == Direction::Get {
                        return pml.get(peer, through, len, remote, Retention::Dereg);
                    }
                    through.copy_from_nonoverlapping(local.add(offset), len);
                    pml.put(peer, through, len, remote, Retention::Dereg)
                });
                request.map_or(Ok(()), |request| D::wait(|pml| self.outcome(pml, rank, request)))?;
                if direction == Direction::Get {
                    local.add(offset).copy_from_nonoverlapping(through, len);
                }
            }
            Ok(())
        })
    }
}
