//! The collectives that only move data. Each function needs valid buffers of the shape that its call describes.

use halyard_datatype::Buffer;
use halyard_host::copy;
use halyard_pml::unpack_piece;

use super::arguments::Arguments;
use super::operation::{Operation, Pieces, due};
use super::segment::{PIECE, SLICE};
use crate::Error;

/// The root publishes the data piece by piece, in its ring or in its slice of the scratch area.
pub async unsafe fn bcast(op: Operation<'_>, call: &Arguments<'_>, in_scratch: bool) {
    let (data, root) = (&call.output, call.root.expect("a broadcast has a root"));
    let pieces = Pieces::of(data.len(), op.one_way_piece(data.len()));
    if op.is_long(pieces.count) {
        op.meet_and_extend(pieces.count).await;
    }
    if in_scratch && op.me() == root {
        op.acquire_scratch(0).await;
    }
    for round in 0..pieces.count {
        let (offset, len) = pieces.get(round);
        if op.me() == root {
            let place =
                if in_scratch { op.reserve_in_scratch(round).await } else { op.reserve(round, len).await };
            // SAFETY: the piece lies within `data`, and `len` bytes are reserved.
            unsafe { op.write(place, data, offset, len) };
            op.publish(round, place);
        } else {
            // SAFETY: as above.
            unsafe { unpack_piece(data, offset, op.fetch(root, round).await, len) };
        }
        op.finish(round, pieces.count);
    }
}

/// Each rank publishes its block, and fetches everybody else's.
pub async unsafe fn allgather(op: Operation<'_>, call: &Arguments<'_>) {
    // SAFETY: the output has a block for each rank.
    let home = unsafe { call.output_from(op.me()) };
    let own = if call.profile.in_place { &home } else { &call.input };
    let pieces = Pieces::of(home.len(), op.exchanged_piece(home.len()));
    if op.is_long(pieces.count) {
        op.meet_and_extend(pieces.count).await;
    }
    if own.len() != home.len() {
        return op.fail(wrong_len(op, call)).await;
    }
    for round in 0..pieces.count {
        for round in due(round, op.lead(), pieces.count) {
            let (offset, len) = pieces.get(round);
            let place = op.reserve_exchanged(round, len).await;
            // SAFETY: the piece lies within both blocks, and `len` bytes are reserved.
            unsafe {
                op.write(place, own, offset, len);
                // A published bounce buffer is no longer this rank's to read.
                if own.as_contiguous().is_none() && !call.profile.in_place {
                    home.unpack(offset, place, len);
                }
                op.publish(round, place);
                if let Some(own) = own.as_contiguous().filter(|&own| Some(own) != home.as_contiguous()) {
                    home.unpack(offset, own.add(offset), len);
                }
            }
        }
        let (offset, len) = pieces.get(round);
        for rank in op.others() {
            let piece = op.fetch(rank, round).await;
            // SAFETY: the piece lies within every block.
            unsafe { unpack_piece(&call.output_from(rank), offset, piece, len) };
            op.recycle(piece);
        }
        op.all_have_come();
        op.finish(round, pieces.count);
    }
}

/// A piece holds a part of each block that goes to another rank, the next rank's first.
pub async unsafe fn alltoall(op: Operation<'_>, call: &Arguments<'_>) {
    let (others, block) = (op.size() - 1, call.output.len());
    let whole = op.exchanged_piece(block);
    let pieces = Pieces::of(block, if block * others <= whole { whole } else { (whole / others) & !63 });
    if op.is_long(pieces.count) {
        op.meet_and_extend(pieces.count).await;
    }
    if call.input.len() != call.output.len() {
        return op.fail(wrong_len(op, call)).await;
    }
    for round in 0..pieces.count {
        for round in due(round, op.lead(), pieces.count) {
            let (offset, len) = pieces.get(round);
            let place = op.reserve_exchanged(round, others * len).await;
            for (index, rank) in op.others().enumerate() {
                // SAFETY: the part lies within the block, and there is room for all parts.
                unsafe { op.write(place.add(index * len), &call.input_for(rank), offset, len) };
            }
            op.publish(round, place);
        }
        if round == 0 && !call.profile.in_place {
            // SAFETY: the blocks have one length.
            unsafe { call.output_from(op.me()).copy_from(&call.input_for(op.me()), block) };
        }
        let (offset, len) = pieces.get(round);
        for (index, rank) in op.others().enumerate() {
            let piece = op.fetch(rank, round).await;
            let part = piece.wrapping_add((others - 1 - index) * len);
            // SAFETY: the part lies within the block. In place, what it overwrites has been published.
            unsafe { unpack_piece(&call.output_from(rank), offset, part, len) };
            op.recycle(piece);
        }
        op.all_have_come();
        op.finish(round, pieces.count);
    }
}

/// An all-to-all in which ranks swap whole blocks in pairs, through the scratch area.
///
/// For data that outgrows the caches these two copies cost less than CMA's one, which pins every page and reads
/// each line of the destination before it overwrites it.
pub async unsafe fn pairwise(op: Operation<'_>, call: &Arguments<'_>) {
    let pieces = Pieces::of(call.output.len(), PIECE);
    let rounds = steps(op.size()) * pieces.count;
    let part =
        |round| Some((partner(op.me(), op.size(), round / pieces.count)?, pieces.get(round % pieces.count)));
    if call.input.len() != call.output.len() {
        return op.fail(wrong_len(op, call)).await;
    }
    // SAFETY: the blocks have one length.
    unsafe {
        let (own, home) = (call.input_for(op.me()), call.output_from(op.me()));
        match own.as_contiguous() {
            _ if call.profile.in_place => {}
            Some(bytes) => unpack_non_temporal(&home, 0, bytes, own.len()),
            None => home.copy_from(&own, own.len()),
        }
    }
    op.meet_and_extend(rounds).await;
    op.acquire_scratch(0).await;
    for round in 0..rounds {
        // With half of its slice filled and half free, a rank runs longest before it needs another.
        for round in due(round, SLICE / PIECE / 2, rounds) {
            let Some((partner, (offset, len))) = part(round) else { continue };
            let place = op.reserve_in_scratch(round).await;
            // SAFETY: the part lies within the block, and a piece is reserved.
            unsafe { op.write(place, &call.input_for(partner), offset, len) };
            op.publish(round, place);
        }
        if let Some((partner, (offset, len))) = part(round) {
            let piece = op.fetch(partner, round).await;
            // SAFETY: the part lies within the block. In place, what it overwrites has been published.
            unsafe { unpack_non_temporal(&call.output_from(partner), offset, piece, len) };
        }
        op.finish(round, rounds);
    }
}

/// The steps of a round-robin tournament of so many ranks.
fn steps(size: usize) -> usize {
    (size - 1) | 1
}

/// Whom `rank` meets in `step`. With an odd number of ranks, one sits out.
fn partner(rank: usize, size: usize, step: usize) -> Option<usize> {
    let circle = steps(size);
    if rank == circle {
        Some(step)
    } else if rank == step {
        (circle < size).then_some(circle)
    } else {
        Some((2 * step + circle - rank) % circle)
    }
}

fn wrong_len(op: Operation<'_>, call: &Arguments<'_>) -> Error {
    Error::Length { rank: op.me(), sent: call.input.len(), expected: call.output.len() }
}

/// Copies `len` packed `bytes` to their `offset` in `block`, without reading the lines that they replace.
unsafe fn unpack_non_temporal(block: &Buffer, offset: usize, bytes: *const u8, len: usize) {
    // SAFETY: the caller vouches for both ranges.
    unsafe {
        match block.as_contiguous() {
            Some(base) => copy::non_temporal(bytes, base.add(offset), len),
            None => block.unpack(offset, bytes, len),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_two_ranks_meet_in_exactly_one_step() {
        for size in 2..=crate::members::MAX_NODE_GROUP {
            for rank in 0..size {
                let meetings = (0..steps(size)).filter_map(|step| Some((partner(rank, size, step)?, step)));
                let mut met = vec![rank];
                for (other, step) in meetings {
                    assert_eq!(partner(other, size, step), Some(rank));
                    met.push(other);
                }
                met.sort_unstable();
                assert_eq!(met, Vec::from_iter(0..size));
            }
        }
    }
}
