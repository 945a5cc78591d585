//! Decides when a block of memory has carried enough of this process's transfers to pay for a huge page.

use halyard_host::huge_pages::BLOCK;
use hashbrown::HashMap;

use crate::PeerId;

/// A huge page would by then have saved about what it costs.
const FIRST_AFTER: u64 = 16 * BLOCK as u64;
/// The owner is asked again this often, since the program may have other memory at the address by then.
const AGAIN_AFTER: u64 = 64 * BLOCK as u64;
/// With more blocks than this, all counts start again.
const MAX_BLOCKS: usize = 8192;

/// The bytes so far, by each block's owner (`None` for this process) and address.
#[derive(Default)]
pub struct Traffic(HashMap<(Option<PeerId>, u64), u64>);

impl Traffic {
    /// Counts a transfer, and calls `promote` for each block that is due. True if most bytes lie in blocks that were.
    pub fn count(
        &mut self,
        owner: Option<PeerId>,
        start: u64,
        len: usize,
        mut promote: impl FnMut(u64),
    ) -> bool {
        if self.0.len() >= MAX_BLOCKS {
            self.0.clear();
        }
        let (end, mut promoted) = (start + len as u64, 0);
        let due = |bytes: u64| (bytes + AGAIN_AFTER - FIRST_AFTER) / AGAIN_AFTER;
        for block in (start - start % BLOCK as u64..end).step_by(BLOCK) {
            let share = end.min(block + BLOCK as u64) - start.max(block);
            let bytes = self.0.entry((owner, block)).or_default();
            // A block at the edge of a buffer slows its copies down as much as one that it fills.
            let before = std::mem::replace(bytes, *bytes + share.max(len.min(BLOCK) as u64 / 2));
            if due(*bytes) > due(before) {
                promote(block);
            }
            promoted += if before >= FIRST_AFTER { share } else { 0 };
        }
        2 * promoted > len as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_block_is_promoted_once_it_has_paid_and_again_now_and_then() {
        let (mut traffic, mut promotions, block) = (Traffic::default(), Vec::new(), BLOCK as u64);
        for transfer in 1..=80 {
            let is_promoted =
                traffic.count(None, block, 2 * BLOCK, |at| promotions.push((transfer, at / block)));
            assert_eq!(is_promoted, transfer > 16);
        }
        assert_eq!(promotions, [(16, 1), (16, 2), (80, 1), (80, 2)]);
        assert!(!traffic.count(Some(PeerId(1)), block, BLOCK, |_| panic!("another's block has not paid")));
    }
}
