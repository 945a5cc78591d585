//! Blocking collectives in which only the two ranks of a pair know the length of its block: gather, scatter, and the
//! `v` and `w` forms.
//!
//! Ranks cannot agree on an algorithm then, so each sender decides alone. It publishes all its blocks in one piece, or
//! *declines* and sends them as messages.
//!
//! ```text
//! | where each block ends, or DECLINED | the blocks |
//! ```

use std::cell::Cell;

use halyard_datatype::Buffer;
use halyard_pml::unpack_piece;

use super::operation::Operation;
use crate::choose::MAX_PAIRWISE_PIECE;
use crate::{Blocks, Call, Collective, Error, Signature};

const DECLINED: u32 = u32::MAX;

/// One rank's blocks in one direction.
#[derive(Clone, Copy)]
enum Side<'a> {
    None,
    /// One for this rank.
    One(usize, &'a Buffer),
    /// The same for every rank.
    Same(&'a Buffer),
    /// The caller's own block of these, for every rank.
    Own(Blocks<'a>),
    Each(Blocks<'a>),
}

impl Side<'_> {
    #[inline(always)]
    fn get(self, me: usize, rank: usize) -> Buffer {
        match self {
            Self::One(only, block) if only == rank => block.clone(),
            Self::None | Self::One(..) => Buffer::empty(),
            Self::Same(block) => block.clone(),
            Self::Own(blocks) => blocks.get(me),
            Self::Each(blocks) => blocks.get(rank),
        }
    }
}

/// One rank's part in such a collective.
pub struct Pairwise<'a> {
    pub(crate) signature: [u64; 2],
    me: usize,
    sends: Side<'a>,
    receives: Side<'a>,
    /// Whether a sender has a block for each rank, and not one in all.
    has_table: bool,
    is_in_place: bool,
    /// A bit for each sender that has declined, or has yet to be heard.
    declined: Cell<u64>,
}

impl<'a> Pairwise<'a> {
    /// `None` for any other call, and for an all-to-all in place.
    #[inline(always)]
    pub fn of(call: &Call<'a>, me: usize) -> Option<Self> {
        let own_of = |root, own: Option<&'a Buffer>| own.map_or(Side::None, |own| Side::One(root, own));
        let all_at = |root, all| if me == root { Side::Each(all) } else { Side::None };
        let (sends, receives, root, has_table, is_in_place) = match call.collective {
            _ if !call.kind.is_pairwise_on_segment() => return None,
            Collective::Gather { own, all, root } => {
                (own_of(root, own), all_at(root, all), Some(root), false, own.is_none())
            }
            Collective::Scatter { own, all, root } => {
                (all_at(root, all), own_of(root, own), Some(root), true, own.is_none())
            }
            Collective::Allgather { own, all } => {
                (own.map_or(Side::Own(all), Side::Same), Side::Each(all), None, false, own.is_none())
            }
            Collective::Alltoall { send, receive } => {
                (Side::Each(send?), Side::Each(receive), None, true, false)
            }
            // Its operation ends at once, which tells whoever waits for its piece.
            Collective::Withdrawn { .. } => (Side::None, Side::None, None, false, true),
            _ => return None,
        };
        let signature = Signature::new(call.kind, call.form, root, None, 0).to_words();
        Some(Self { signature, me, sends, receives, has_table, is_in_place, declined: u64::MAX.into() })
    }

    /// Moves the blocks of every sender that does not decline.
    ///
    /// # Safety
    /// The buffers must be valid.
    pub async unsafe fn run(&self, op: Operation<'_>) {
        let (me, size) = (self.me, op.size());
        let blocks = match self.sends {
            Side::None => 0,
            Side::One(root, _) => usize::from(root != me),
            _ if self.has_table => size,
            _ => 1,
        };
        let block = |index: usize| match self.sends {
            Side::One(_, block) => block.clone(),
            _ if self.has_table && index == me => Buffer::empty(),
            _ => self.sends.get(me, index),
        };
        let table_len = size_of::<u32>() * if self.has_table { size } else { 1 };
        let len = (0..blocks).fold(table_len, |len, index| len.saturating_add(block(index).len()));
        let mut declined = u64::from(len > MAX_PAIRWISE_PIECE) << me;
        if blocks > 0 {
            let (place, mut end) =
                (op.reserve(0, if declined == 0 { len } else { table_len }).await, table_len);
            // SAFETY: the piece is aligned, and has room for the table and for the blocks that are written.
            unsafe {
                place.cast::<u32>().write(DECLINED);
                for index in (0..blocks).filter(|_| declined == 0) {
                    let block = block(index);
                    op.write(place.add(end), &block, 0, block.len());
                    end += block.len();
                    place.cast::<u32>().add(index).write(end as u32);
                }
            }
            op.publish(0, place);
        }
        for rank in op.others() {
            let room = self.receives.get(me, rank);
            if room.is_empty() {
                continue;
            }
            let piece = op.fetch(rank, 0).await;
            // SAFETY: its sender has made the same call, so the piece has such a table, and the bytes that it lists.
            unsafe {
                let end_of = |index: usize| piece.cast::<u32>().add(index).read() as usize;
                if end_of(0) == DECLINED as usize {
                    declined |= 1 << rank;
                    continue;
                }
                let index = if self.has_table { me } else { 0 };
                let start = index.checked_sub(1).map_or(table_len, end_of);
                let sent = end_of(index) - start;
                if sent > room.len() {
                    return op.fail(Error::Length { rank, sent, expected: room.len() }).await;
                }
                unpack_piece(&room, 0, piece.add(start), sent);
            }
        }
        self.declined.set(declined);
    }

    /// Whether any blocks are left to messages.
    #[inline]
    pub fn needs_messages(&self) -> bool {
        self.declined.get() != 0
    }

    /// The sends and receives that are left among so many ranks. After a failure, all that a rank may be waiting for.
    pub fn messages(&self, size: usize) -> [Vec<(usize, Buffer)>; 2] {
        let (me, has_declined) = (self.me, |rank: usize| self.declined.get() >> rank & 1 != 0);
        let sends = (1..size).map(|distance| (me + distance) % size).filter(|_| has_declined(me));
        let receives =
            (1..size).map(|distance| (me + size - distance) % size).filter(|&rank| has_declined(rank));
        [
            sends.map(|rank| (rank, self.sends.get(me, rank))).collect(),
            receives.map(|rank| (rank, self.receives.get(me, rank))).collect(),
        ]
    }

    /// The block that this rank has for itself, and the room for it. `None` if it is there already.
    #[inline(always)]
    pub fn own_block(&self) -> Option<[Buffer; 2]> {
        let has_both = !matches!(self.sends, Side::None) && !matches!(self.receives, Side::None);
        (has_both && !self.is_in_place)
            .then(|| [self.sends, self.receives].map(|side| side.get(self.me, self.me)))
    }
}
