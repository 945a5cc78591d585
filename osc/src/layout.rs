//! The layout of a member's metadata block, which holds the locks on its memory and what origins leave there.
//!
//! ```text
//! | accumulate lock | log header | window lock | a Record for each member | a reply buffer for each member |
//! ```
//!
//! The members on one host map each other's blocks. The rest reach them by RDMA.

use std::mem::offset_of;

use crate::fragment::MAX_VALUE_LEN;
use crate::lock::RwLock;
use crate::message::MAX_PAYLOAD;

/// Contended words stay this far apart, since processors fetch cache lines in pairs.
pub(crate) const SPACING: usize = 128;
pub(crate) const WORD: usize = size_of::<u64>();
/// The offset of the lock that every atomic operation holds.
pub(crate) const ACCUMULATE_LOCK: usize = 0;
/// The offset of the header that says where a dynamic window's log is.
pub(crate) const LOG_HEADER: usize = SPACING;
/// The offset of the lock that `MPI_Win_lock` takes.
pub(crate) const WINDOW_LOCK: usize = 2 * SPACING;

/// What a block holds for one other member.
#[repr(C)]
struct Record {
    /// Decides whether that member's next active message is executed or cancelled.
    claim: u64,
    /// Set if that member has cached this one's table of attached memory.
    subscribed: u64,
    /// Set if this member's cache of that one's table is out of date.
    stale: u64,
}

/// The offsets in every block of one window.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// How many atomicity domains the locks have: 1 or 2.
    pub domains: usize,
    records: usize,
    replies: usize,
    /// The most bytes that an active message may fetch.
    pub reply_len: usize,
    pub len: usize,
}

impl Layout {
    /// `reply_room` is for the reply buffers of all members together.
    pub fn new(members: usize, domains: usize, reply_room: usize) -> Self {
        let records = (WINDOW_LOCK + RwLock::words(members, domains) * WORD).next_multiple_of(SPACING);
        let replies = records + members * size_of::<Record>();
        let reply_len =
            if reply_room == 0 { 0 } else { (reply_room / members).clamp(MAX_VALUE_LEN, MAX_PAYLOAD) };
        let len = (replies + members * reply_len).next_multiple_of(SPACING);
        Self { domains, records, replies, reply_len, len }
    }

    fn record(&self, member: usize) -> usize {
        self.records + member * size_of::<Record>()
    }

    pub fn claim(&self, member: usize) -> usize {
        self.record(member) + offset_of!(Record, claim)
    }

    pub fn subscribed(&self, member: usize) -> usize {
        self.record(member) + offset_of!(Record, subscribed)
    }

    pub fn stale(&self, member: usize) -> usize {
        self.record(member) + offset_of!(Record, stale)
    }

    /// A copy of what `member`'s last active message fetched.
    pub fn reply(&self, member: usize) -> usize {
        self.replies + member * self.reply_len
    }
}
