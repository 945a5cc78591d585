//! Many small puts and gets to a rank of this node group: they wait for the flush, and then travel together.
//!
//! One by one, each would be an active message or a system call.

use std::sync::atomic::Ordering::Relaxed;

use halyard_datatype::Buffer;
use halyard_datatype::internal::strides;

use crate::driver::Driver;
use crate::error::Result;
use crate::rdma::{Direction, Transfer};
use crate::staging::Staging;
use crate::window::bundle::Bundle;
use crate::window::{Flavor, TargetGuard, Window, locked};

/// The longest put or get that joins a bundle.
const MAX_LEN: usize = 256;
/// So many after each flush leave at once, since a bundle would only delay a lone one.
const UNBUNDLED: u32 = 2;

impl<D: Driver> Window<D> {
    /// Adds a transfer to its target's bundle. False if it has to go by itself.
    ///
    /// # Safety
    /// The local bytes must be valid, and those of a get stay so until the bundle has been [sent](Self::send_bundle).
    pub(crate) unsafe fn bundle(&self, transfer: Transfer) -> Result<bool> {
        let Transfer { direction, rank, remote, local, len } = transfer;
        if !(1..=MAX_LEN).contains(&len) || self.flavor == Flavor::Dynamic || !self.targets[rank].is_on_node()
        {
            return Ok(false);
        }
        // Threads may lose counts, which does no harm.
        if let count @ ..UNBUNDLED = self.small_transfers.load(Relaxed) {
            self.small_transfers.store(count + 1, Relaxed);
            return Ok(false);
        }
        let mut bundles = locked(&self.bundles);
        let bundle = bundles.entry(rank).or_default();
        match direction {
            Direction::Get => bundle.gets.push((remote, local, len)),
            Direction::Put => {
                strides::push(&mut bundle.put_runs, remote, len);
                // SAFETY: the caller's promise.
                unsafe { bundle.put_bytes.append(local, len) };
            }
        }
        if bundle.is_full() {
            drop(bundles);
            self.send_bundle(rank)?;
        }
        Ok(true)
    }

    /// Starts the puts that wait for `rank`, and completes the gets.
    pub fn send_bundle(&self, rank: usize) -> Result {
        self.small_transfers.store(0, Relaxed);
        if !locked(&self.bundles).contains_key(&rank) {
            return Ok(());
        }
        // The entry stays meanwhile, so that another thread's flush waits for the guard.
        let target = self.guard(rank);
        let taken = locked(&self.bundles).get_mut(&rank).map(std::mem::take);
        let Bundle { put_runs, put_bytes, gets } = taken.unwrap_or_default();
        let regions = self.targets[rank].memory.clone() as _;
        let put = if put_runs.is_empty() {
            Ok(())
        } else {
            self.put_packed(&target, &regions, &put_runs, put_bytes)
        };
        let got = if gets.is_empty() { Ok(()) } else { self.get_all(&target, gets) };
        let mut bundles = locked(&self.bundles);
        if bundles.get(&rank).is_some_and(Bundle::is_empty) {
            bundles.remove(&rank);
        }
        put.and(got)
    }

    /// [`send_bundle`](Self::send_bundle) for every target.
    pub(crate) fn send_all_bundles(&self) -> Result {
        self.small_transfers.store(0, Relaxed);
        let ranks: Vec<_> = locked(&self.bundles).keys().copied().collect();
        ranks.into_iter().map(|rank| self.send_bundle(rank)).fold(Ok(()), Result::and)
    }

    fn get_all(&self, target: &TargetGuard<'_, D>, mut gets: Vec<(u64, *mut u8, usize)>) -> Result {
        // In order, neighbours share one transfer.
        gets.sort_unstable_by_key(|&(remote, ..)| remote);
        let mut runs = Vec::new();
        gets.iter().for_each(|&(remote, _, len)| strides::push(&mut runs, remote, len));
        let (mut packed, regions) =
            (Staging::uninit(strides::len(&runs)), self.targets[target.rank].memory.clone() as _);
        // SAFETY: `packed` holds all the runs, and outlives the wait. Whoever bundled a get vouches for its bytes.
        unsafe {
            let all = Buffer::bytes(packed.as_mut_ptr(), packed.len());
            self.blocking(target.rank, || {
                match self.gets_by_message(target.rank, &runs, 1) && all.len() <= self.layout.reply_len {
                    true => self.get_by_message(target, &regions, &runs, &all, 0),
                    false => self.get_runs(target.rank, &regions, &runs, &all, 0),
                }
            })?;
            gets.into_iter().fold(packed.as_ptr(), |from, (_, local, len)| {
                local.copy_from_nonoverlapping(from, len);
                from.add(len)
            });
        }
        Ok(())
    }
}
