//! Decides when a block of memory has carried enough of this process's transfers to pay for a huge page.

use halyard_host::huge_pages::BLOCK;
use hashbrown::HashMap;

use crate::PeerId;

/// After so many bytes a huge page would have saved the 2 ms that it costs. The owner is asked again after as many more,
/// since the program may have other memory at the address by then.
const PERIOD: u64 = 48 * BLOCK as u64;
/// With more blocks than this, all counts start again.
const MAX_BLOCKS: usize = 8192;

/// After so much other traffic a block has left the caches. A huge page then saves far less, so it loses most of the
/// count of one pass over it.
const COLD_AFTER: u64 = 64 << 20;
const COLD_DISCOUNT: u64 = BLOCK as u64 / 8 * 7;

#[derive(Default)]
struct Block {
    /// What it has carried since its owner was last asked.
    bytes: u64,
    /// The total traffic at its last use.
    used_at: u64,
    has_asked: bool,
}

#[derive(Default)]
pub struct Traffic {
    /// By owner, which is `None` for this process, and address.
    blocks: HashMap<(Option<PeerId>, u64), Block>,
    total: u64,
}

impl Traffic {
    /// Counts a transfer, and calls `promote` for each block that is due. True if most bytes lie in blocks that were.
    pub fn count(
        &mut self,
        owner: Option<PeerId>,
        start: u64,
        len: usize,
        mut promote: impl FnMut(u64),
    ) -> bool {
        if self.blocks.len() >= MAX_BLOCKS {
            self.blocks.clear();
        }
        let (end, mut promoted) = (start + len as u64, 0);
        for address in (start - start % BLOCK as u64..end).step_by(BLOCK) {
            let share = end.min(address + BLOCK as u64) - start.max(address);
            let block = self.blocks.entry((owner, address)).or_default();
            promoted += if block.has_asked { share } else { 0 };
            if self.total - std::mem::replace(&mut block.used_at, self.total) > COLD_AFTER {
                block.bytes = block.bytes.saturating_sub(COLD_DISCOUNT);
            }
            // A block at the edge of a buffer holds up the side that copies it, and so the whole transfer.
            block.bytes += share.max(len.min(BLOCK) as u64 / 2);
            if block.bytes >= PERIOD {
                (block.bytes, block.has_asked) = (0, true);
                promote(address);
            }
        }
        self.total += len as u64;
        2 * promoted > len as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_that_is_cold_at_each_use_takes_far_longer_to_pay() {
        let (mut traffic, mut is_promoted) = (Traffic::default(), false);
        let passes = (1..).find(|_| {
            traffic.count(None, 0, 2 * COLD_AFTER as usize, |_| is_promoted = true);
            is_promoted
        });
        assert_eq!(passes, Some(377));
    }

    #[test]
    fn each_block_is_promoted_once_it_has_paid_and_again_now_and_then() {
        let (mut traffic, mut promotions, block) = (Traffic::default(), Vec::new(), BLOCK as u64);
        for transfer in 1..=100 {
            let is_promoted =
                traffic.count(None, block, 2 * BLOCK, |at| promotions.push((transfer, at / block)));
            assert_eq!(is_promoted, transfer > 48);
        }
        assert_eq!(promotions, [(48, 1), (48, 2), (96, 1), (96, 2)]);
        assert!(!traffic.count(Some(PeerId(1)), block, BLOCK, |_| panic!("another's block has not paid")));
    }
}
