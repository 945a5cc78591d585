//! A call in the form that the algorithms take. It borrows nothing, so a schedule can keep it.

use halyard_datatype::{Buffer, PackedKernel};

use super::segment::Segment;
use crate::choose::{Algorithm, Profile, choose};
use crate::{Blocks, Call, Collective, Kind, Operator, Signature};

/// The length in the signature of a rank whose block of an allgather is shorter than the room for it.
pub const SHORT_BLOCK: usize = isize::MAX as usize;

pub struct Arguments {
    pub profile: Profile,
    pub(super) signature: [u64; 2],
    /// Of a buffer with a block for each rank, the first block.
    pub(super) input: Buffer,
    pub(super) output: Buffer,
    /// The distance between blocks in those two.
    strides: [isize; 2],
    pub(super) root: Option<usize>,
    pub(super) kernel: Option<PackedKernel>,
}

impl Arguments {
    /// `None` if no algorithm on a segment can do `call`. Ranks that make the same call agree on that.
    #[inline(always)]
    pub fn of(call: &Call<'_>) -> Option<Self> {
        let (mut root, mut operator, mut kernel) = (None, None, None);
        let (mut strides, mut in_place, mut has_short_block) = ([0; 2], false, false);
        let (input, output) = match call.collective {
            _ if call.kind.is_pairwise_on_segment() => return None,
            Collective::Barrier => (Buffer::empty(), Buffer::empty()),
            Collective::Bcast { data, .. } => (Buffer::empty(), data.clone()),
            Collective::Reduce(reduction, _)
            | Collective::Allreduce(reduction)
            | Collective::Scan(reduction) => {
                let Operator::Predefined(_, predefined) = reduction.operator else { return None };
                (operator, kernel) = (Some(reduction.operator), Some(predefined.packed()));
                (reduction.input.into(), reduction.input.at(reduction.output).into())
            }
            Collective::ReduceScatter(reduction, bounds) if call.kind == Kind::ReduceScatterBlock => {
                let Operator::Predefined(_, predefined) = reduction.operator else { return None };
                (operator, kernel) = (Some(reduction.operator), Some(predefined.packed()));
                strides[0] = Blocks::Regular(reduction.input, bounds[1]).stride()?;
                let first = reduction.input.slice(0..bounds[1]);
                (first.into(), first.at(reduction.output).into())
            }
            Collective::Allgather { own, all } => {
                (strides, in_place) =
                    ([if own.is_some() { 0 } else { all.stride()? }, all.stride()?], own.is_none());
                has_short_block = own.is_some_and(|own| own.len() < all.len_of(0));
                (own.map_or_else(|| all.get(0), Buffer::clone), all.get(0))
            }
            Collective::Alltoall { send, receive } => {
                let source = send.unwrap_or(receive);
                (strides, in_place) = ([source.stride()?, receive.stride()?], send.is_none());
                (source.get(0), receive.get(0))
            }
            // The others use the segment, so this rank must give the operation up there.
            Collective::Withdrawn { has_user_operation: false } if call.kind == Kind::Reduce => {
                (Buffer::empty(), Buffer::empty())
            }
            _ => return None,
        };
        if let Collective::Bcast { root: given, .. } | Collective::Reduce(_, given) = call.collective {
            root = Some(given);
        }
        let profile =
            Profile { form: call.form, in_place, has_short_block, ..Profile::new(call.kind, output.len()) };
        let len = if has_short_block { SHORT_BLOCK } else { output.len() };
        let signature = Signature::new(call.kind, call.form, root, operator, len).to_words();
        Some(Self { profile, signature, input, output, strides, root, kernel })
    }

    #[inline(always)]
    pub fn algorithm(&self, segment: &Segment) -> Algorithm {
        choose(&self.profile, &segment.topology, &segment.tuning)
    }

    /// # Safety
    /// The input must have a block for `rank`.
    #[inline]
    pub(super) unsafe fn input_for(&self, rank: usize) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe { self.input.shifted(self.strides[0].wrapping_mul(rank as isize)) }
    }

    /// # Safety
    /// The output must have a block for `rank`.
    #[inline]
    pub(super) unsafe fn output_from(&self, rank: usize) -> Buffer {
        // SAFETY: the caller's promise.
        unsafe { self.output.shifted(self.strides[1].wrapping_mul(rank as isize)) }
    }
}
