//! All-to-all.

use super::{BATCH, Planner};
use crate::choose::{Messages, Profile};
use crate::data::Packed;
use crate::schedule::Step;
use crate::{Blocks, Kind};

/// An exchange in place sets this many bytes aside at a time, or one block if that is larger.
const IN_PLACE_ROOM: usize = 256 << 10;

impl Planner<'_> {
    pub(super) fn alltoall(&mut self, kind: Kind, send: Option<Blocks<'_>>, receive: Blocks<'_>) {
        let (source, len) = (send.unwrap_or(receive), receive.regular_len().unwrap_or(0));
        match self.choose(Profile { in_place: send.is_none(), ..Profile::new(kind, len) }) {
            Messages::Bruck => self.alltoall_by_bits(source, receive, len),
            Messages::PairwiseInPlace => self.alltoall_in_place(receive),
            Messages::Linear => self.alltoall_directly(source, receive),
            other => unreachable!("{other:?} is no algorithm for an all-to-all"),
        }
    }

    fn alltoall_directly(&mut self, send: Blocks<'_>, receive: Blocks<'_>) {
        let group = self.group;
        for distance in 1..group.size {
            let (to, from) = (group.ahead(distance), group.behind(distance));
            self.send(to, send.get(to));
            self.receive(from, receive.get(from));
            self.pace(distance - 1);
        }
        self.copy(send.get(group.me), receive.get(group.me));
    }

    /// In step `t` the ranks that add up to `t` swap blocks. All ranks thus meet their partners in one
    /// order, so each may wait between whichever steps it likes.
    fn alltoall_in_place(&mut self, blocks: Blocks<'_>) {
        let group = self.group;
        let partners = || {
            (0..group.size)
                .map(|step| (step + group.size - group.me) % group.size)
                .filter(|&rank| rank != group.me)
        };
        let largest = partners().map(|rank| blocks.len_of(rank)).max().unwrap_or(0);
        let batch = (IN_PLACE_ROOM / largest.max(1)).clamp(1, BATCH.min(group.size));
        let room = self.scratch(batch * largest);
        for (step, partner) in partners().enumerate() {
            if step % batch == 0 {
                self.wait();
            }
            let block = blocks.get(partner);
            let saved = Packed { len: block.len(), ..room.blocks(step % batch..batch, largest) };
            self.copy(block.clone(), saved);
            self.send(partner, saved);
            self.receive(partner, block);
        }
    }

    /// Bruck's algorithm: a block that has to travel `d` ranks makes one hop for each bit of `d`.
    fn alltoall_by_bits(&mut self, send: Blocks<'_>, receive: Blocks<'_>, len: usize) {
        let (group, size) = (self.group, self.group.size);
        let by_distance = self.scratch(size * len);
        let [outgoing, incoming] = [(); 2].map(|()| self.scratch(size / 2 * len));
        let at = |distance: usize| by_distance.blocks(distance..distance + 1, len);
        match send.packed().filter(|packed| packed.len == by_distance.len) {
            Some(packed) => {
                self.copy(packed.blocks(group.me..size, len), by_distance.blocks(0..size - group.me, len));
                self.copy(packed.blocks(0..group.me, len), by_distance.blocks(size - group.me..size, len));
            }
            None => (0..size).for_each(|distance| self.copy(send.get(group.ahead(distance)), at(distance))),
        }
        for bit in group.doublings() {
            // The distances with this bit form whole runs, and perhaps a shorter one at the end.
            let (runs, rest) = (size / (2 * bit), (size % (2 * bit)).saturating_sub(bit));
            let (run, moving) = (bit * len, runs * bit + rest);
            let (spread, last) =
                ((at(bit).base, 2 * run as isize), by_distance.blocks(size - rest..size, len));
            self.push(Step::CopyRuns {
                from: (spread.0, spread.1),
                to: (outgoing.base, run as isize),
                len: run,
                count: runs,
            });
            self.copy(last, outgoing.blocks(moving - rest..moving, len));
            self.send(group.ahead(bit), outgoing.blocks(0..moving, len));
            self.receive(group.behind(bit), incoming.blocks(0..moving, len));
            self.wait();
            self.push(Step::CopyRuns {
                from: (incoming.base, run as isize),
                to: spread,
                len: run,
                count: runs,
            });
            self.copy(incoming.blocks(moving - rest..moving, len), last);
        }
        let Some(packed) = receive.packed() else {
            return (0..size)
                .for_each(|distance| self.copy(at(distance), receive.get(group.behind(distance))));
        };
        for distances in [0..group.me + 1, group.me + 1..size].into_iter().filter(|range| !range.is_empty()) {
            let to = (packed.base.wrapping_add(group.behind(distances.start) * len), -(len as isize));
            self.push(Step::CopyRuns {
                from: (at(distances.start).base, len as isize),
                to,
                len,
                count: distances.len(),
            });
        }
    }
}
