//! The collectives that only move data. Each function needs valid buffers of the shape that its call describes.

use halyard_datatype::Buffer;
use halyard_host::copy;
use halyard_host::tuning::CopyLoop;
use halyard_pml::unpack_piece;

use super::arguments::Arguments;
use super::operation::{Operation, Pieces, due};
use crate::Error;

/// The root publishes the data piece by piece.
pub async unsafe fn bcast(op: Operation<'_>, call: &Arguments) {
    let (data, root) = (&call.output, call.root.expect("a broadcast has a root"));
    let pieces = Pieces::of(data.len(), op.one_way_piece(data.len()));
    op.begin(pieces.count).await;
    for round in 0..pieces.count {
        let (offset, len) = pieces.get(round);
        if op.me() == root {
            let place = op.reserve(round, len).await;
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

/// Allgather and all-to-all: each rank publishes what the others need, and fetches its part of everybody's piece.
///
/// A piece of an all-to-all has a part for each other rank, the next rank's first. One of an allgather has one for all.
/// An output that `is_cold` is written without reading the lines that it replaces.
pub async unsafe fn exchange<const IS_ALLTOALL: bool>(op: Operation<'_>, call: &Arguments, is_cold: bool) {
    let (block, parts) = (call.output.len(), if IS_ALLTOALL { op.size() - 1 } else { 1 });
    let (pieces, lead) = op.exchanged_pieces(block, parts, 64);
    op.begin(pieces.count).await;
    if call.input.len() != block {
        return op.fail(Error::Length { rank: op.me(), sent: call.input.len(), expected: block }).await;
    }
    // SAFETY: the buffers have these blocks, all of one length. A part lies within each, and within its piece.
    // In place, what a part overwrites has been published.
    unsafe {
        let store = |output: &Buffer, offset, bytes, len| match output.as_contiguous() {
            Some(to) if is_cold => copy::with(CopyLoop::NonTemporal, bytes, to.add(offset), len),
            _ => unpack_piece(output, offset, bytes, len),
        };
        for round in 0..pieces.count {
            for round in due(round, lead, pieces.count) {
                let (offset, len) = pieces.get(round);
                let place = op.reserve_exchanged(round, parts * len).await;
                op.write_parts(place, parts, offset..offset + len, |rank| {
                    call.input_for(if IS_ALLTOALL { rank } else { op.me() })
                });
                op.publish(round, place);
                let (own, home) = (call.input_for(op.me()), call.output_from(op.me()));
                match own.as_contiguous() {
                    Some(own) if Some(own) != home.as_contiguous() => {
                        store(&home, offset, own.add(offset), len)
                    }
                    None if round == 0 && !call.profile.in_place => home.copy_from(&own, block),
                    _ => {}
                }
            }
            let (offset, len) = pieces.get(round);
            for (index, rank) in op.others().enumerate() {
                let piece = op.fetch(rank, round).await;
                let part = piece.add((parts - 1).saturating_sub(index) * len);
                store(&call.output_from(rank), offset, part, len);
                op.recycle(piece);
            }
            op.all_have_come();
            op.finish(round, pieces.count);
        }
    }
}
