//! The two send windows of one reliable connection.
//!
//! Internal to Halyard: not a supported interface, and any release may change it.
//!
//! A message needs *room* in the local send queue and a *credit* for the peer's receive queue.
//! Completions return room. The peer returns credits on its own messages, or in a pure ACK.
//!
//! This crate knows no device and does no I/O, so it is tested on machines without RDMA.
//!
//! | Module | Job |
//! |---|---|
//! | `lib` | [`Windows`]: what may be posted, and what each completion gives back |
//! | `tests` | Two peers on a model network, under random schedules |

#[cfg(test)]
mod tests;

/// Entries that each queue has beyond its window: one for a pure ACK and one for the goodbye.
///
/// One ACK slot is enough. An ACK carries more than half a window of credits, and only one window of
/// them exists, so a second cannot leave before the peer has taken the first and reposted its buffer.
/// Locally an ACK waits for the previous one's completion, which needs no help from the peer's process.
pub const RESERVED: u32 = 2;

/// Leave to post one work request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The send buffer that belongs to the request until its room comes back. Below the window's size.
    pub slot: u32,
    /// The credits that the request must carry to the peer.
    pub credits: u32,
    /// If set, the request must be signalled, and this goes to [`Windows::completed`].
    pub retires: Option<u32>,
}

/// The peer returned credits that it never had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ForgedCredits;

/// One window. Once it has refused, it stays shut until an eighth is free, so that senders resume in bursts.
#[derive(Clone, Debug)]
struct Window {
    size: u32,
    free: u32,
    needed: u32,
}

impl Window {
    fn new(size: u32) -> Self {
        assert!(size > 0, "a window holds at least one request");
        Self { size, free: size, needed: 1 }
    }

    #[inline]
    fn admits(&mut self) -> bool {
        let open = self.free >= self.needed;
        self.needed = if open { 1 } else { self.size.div_ceil(8) };
        open
    }

    fn is_whole(&self) -> bool {
        self.free == self.size
    }
}

/// One side's flow control.
#[derive(Clone, Debug)]
pub struct Windows {
    room: Window,
    credits: Window,
    /// Receive buffers that are posted again, of which the peer has not heard.
    owed: u32,
    /// Requests since the last signalled one.
    unsignalled: u32,
    next_slot: u32,
    ack_in_flight: bool,
    sent_since_check: bool,
}

impl Windows {
    /// The windows of a side whose queues hold `size` requests, towards a peer whose hold `peer_size`,
    /// in each case besides the [`RESERVED`] ones.
    pub fn new(size: u32, peer_size: u32) -> Self {
        Self {
            room: Window::new(size),
            credits: Window::new(peer_size),
            owed: 0,
            unsignalled: 0,
            next_slot: 0,
            ack_in_flight: false,
            sent_since_check: false,
        }
    }

    /// Admits a message, which needs both windows. One is signalled every quarter window.
    #[inline]
    pub fn message(&mut self) -> Option<Grant> {
        if !(self.room.admits() && self.credits.admits()) {
            return None;
        }
        self.credits.free -= 1;
        self.sent_since_check = true;
        let grant = self.take_room(self.unsignalled + 1 >= self.room.size.div_ceil(4));
        Some(Grant { credits: std::mem::take(&mut self.owed), ..grant })
    }

    /// Admits a put, get or atomic. It takes no receive buffer, so no credit, and is always signalled.
    #[inline]
    pub fn one_sided(&mut self) -> Option<Grant> {
        self.room.admits().then(|| self.take_room(true))
    }

    /// Admits a keep-alive, unless a request that may be unacknowledged will show the peer's loss anyway.
    pub fn keep_alive(&mut self) -> Option<Grant> {
        let awaits_completion = self.ack_in_flight || self.room.free + self.unsignalled < self.room.size;
        if std::mem::take(&mut self.sent_since_check) || awaits_completion { None } else { self.one_sided() }
    }

    /// Admits an empty put if the last messages were not signalled, so that their arrival shows.
    pub fn confirmation(&mut self) -> Option<Grant> {
        if self.unsignalled > 0 { self.one_sided() } else { None }
    }

    /// The credits for a pure ACK, if one is due: past half a window, and while its slot is free.
    #[inline]
    pub fn ack(&mut self) -> Option<u32> {
        if self.owed <= self.room.size / 2 || self.ack_in_flight {
            return None;
        }
        self.ack_in_flight = true;
        Some(std::mem::take(&mut self.owed))
    }

    /// Admits the one goodbye, from its reserved slot. It is signalled, and has no buffer.
    pub fn goodbye(&mut self) -> Grant {
        let retires = Some(std::mem::take(&mut self.unsignalled));
        Grant { slot: 0, credits: std::mem::take(&mut self.owed), retires }
    }

    /// A signalled request completed, and with it the unsignalled ones before it.
    #[inline]
    pub fn completed(&mut self, retires: u32) {
        self.room.free += retires;
        assert!(self.room.free <= self.room.size, "more requests completed than were posted");
    }

    /// A pure ACK completed. That frees its own slot and no other.
    pub fn ack_completed(&mut self) {
        self.ack_in_flight = false;
    }

    /// The buffer of a message from the peer is posted again. ACKs and the goodbye do not count.
    #[inline]
    pub fn reposted(&mut self) {
        self.owed += 1;
    }

    /// The peer returned `credits`. The buffer that they came in must be posted again before the next send.
    #[inline]
    pub fn credited(&mut self, credits: u32) -> Result<(), ForgedCredits> {
        if credits > self.credits.size - self.credits.free {
            return Err(ForgedCredits);
        }
        self.credits.free += credits;
        Ok(())
    }

    /// True if every request, ACKs and the goodbye aside, is known to have reached the peer's device.
    pub fn all_completed(&self) -> bool {
        self.room.is_whole()
    }

    /// True if the peer is known to have taken every message.
    pub fn all_consumed(&self) -> bool {
        self.credits.is_whole()
    }

    #[inline]
    fn take_room(&mut self, signalled: bool) -> Grant {
        let slot = self.next_slot;
        self.next_slot = if slot + 1 == self.room.size { 0 } else { slot + 1 };
        self.room.free -= 1;
        self.unsignalled += 1;
        Grant { slot, credits: 0, retires: signalled.then(|| std::mem::take(&mut self.unsignalled)) }
    }
}
