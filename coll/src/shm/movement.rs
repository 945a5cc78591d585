//! The collectives that only move data. Each function needs valid buffers of the shape that its call describes.

use halyard_pml::unpack_piece;

use super::arguments::Arguments;
use super::operation::{Operation, Pieces, due};
use super::segment::PIECE;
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
    let pieces = Pieces::of(home.len(), PIECE);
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
    let pieces = Pieces::of(block, if block * others <= PIECE { PIECE } else { (PIECE / others) & !63 });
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

fn wrong_len(op: Operation<'_>, call: &Arguments<'_>) -> Error {
    Error::Length { rank: op.me(), sent: call.input.len(), expected: call.output.len() }
}
