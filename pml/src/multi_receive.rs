//! Multi-receive: one posted buffer that successive messages carve up.

use std::collections::VecDeque;

use halyard_btl::Retention;

use crate::matched::Match;
use crate::request::State;
use crate::state::{Core, MultiReceive};
use crate::{Buffer, Completion, Envelope, Flags, Pattern, Pml, RequestId};

/// One message of a multi-receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// Where in the buffer it lies.
    pub offset: usize,
    /// Its result. The last one is flagged [`Flags::RELEASED`].
    pub completion: Completion,
}

impl Pml {
    /// Posts `len` bytes at `base` for messages that match `pattern`, one after another, until fewer than
    /// `min_left` remain. Collect them with [`next_delivery`](Self::next_delivery), and end with
    /// [`release`](Self::release), after [`cancel`](Self::cancel) if the buffer is not full.
    ///
    /// ```
    /// # use halyard_btl::sim::{Network, SimConfig};
    /// # use halyard_pml::*;
    /// # let network = Network::new(1, SimConfig::calm());
    /// # let module: Box<dyn halyard_btl::Btl> = Box::new(network.module(0));
    /// # let mut pml = Pml::new(network.directory(0), vec![module.into()], Config::default());
    /// let (envelope, mut word, mut room) = (Envelope::default(), *b"ahoy", [0; 10]);
    /// // SAFETY: both arrays outlive the transfers.
    /// let request = unsafe {
    ///     for _ in 0..2 {
    ///         pml.send(PeerId(0), envelope, Buffer::bytes(word.as_mut_ptr(), 4), SendOptions::default());
    ///     }
    ///     pml.multi_receive(Pattern::exact(envelope), room.as_mut_ptr(), 10, 4)
    /// };
    /// while !pml.is_complete(request) {
    ///     pml.progress();
    /// }
    /// let [first, second] = [(); 2].map(|()| pml.next_delivery(request).unwrap());
    /// pml.release(request);
    /// assert_eq!((first.offset, second.offset, &room[..8]), (0, 4, &b"ahoyahoy"[..]));
    /// assert!(second.completion.flags.contains(Flags::RELEASED));
    /// ```
    ///
    /// # Safety
    /// The memory must stay valid until the request is complete and every delivery is collected.
    pub unsafe fn multi_receive(
        &mut self,
        pattern: Pattern,
        base: *mut u8,
        len: usize,
        min_left: usize,
    ) -> RequestId {
        // SAFETY: the caller vouches for the memory.
        let (id, _) = self
            .core
            .requests
            .insert(State::MultiPosted, None, pattern.0, unsafe { Buffer::bytes(base, len) });
        let multi =
            MultiReceive { base: base as usize, used: 0, min_left: min_left.max(1), parts: VecDeque::new() };
        self.core.multi_receives.insert(id, multi);
        self.core.posted.push(pattern, id);
        while !self.is_complete(id)
            && let Some((envelope, message)) = self.core.take_unexpected(pattern)
        {
            let part = self.core.carve(id, envelope, message.len);
            self.core.deliver(part, message);
        }
        self.drain_backlogs();
        id
    }

    /// The next message of a multi-receive, in the order of matching, once all of it is there.
    pub fn next_delivery(&mut self, request: RequestId) -> Option<Delivery> {
        let &(offset, part) = self.core.multi_receives.get(&request)?.parts.front()?;
        let completion = self.take(part)?;
        self.core.multi_receives.get_mut(&request)?.parts.pop_front();
        Some(Delivery { offset, completion })
    }
}

impl Core {
    /// Matches a message with what is left of a multi-receive, and returns the receive of that part.
    #[inline(never)]
    pub(crate) fn carve(&mut self, id: RequestId, envelope: Envelope, len: usize) -> RequestId {
        let multi =
            self.multi_receives.get_mut(&id).expect("a multi-receive is posted only while it has an entry");
        let (offset, room) = (multi.used, self.requests[id].buffer.len() - multi.used);
        let matched = Match::new(envelope, len, room, Some(multi.min_left));
        // SAFETY: the part lies within the buffer, for which the poster vouches.
        let buffer = unsafe { Buffer::bytes((multi.base + offset) as *mut u8, matched.len) };
        let (part, request) = self.requests.insert(State::Moving, None, envelope, buffer);
        (request.matched, request.retention) = (matched, Retention::Dereg);
        multi.used += matched.len;
        multi.parts.push_back((offset, part));
        if matched.flags.contains(Flags::RELEASED) {
            self.unpost(id);
            self.complete(id);
        }
        part
    }

    /// If `id` is a multi-receive, stops it and gives up its uncollected messages.
    pub(crate) fn release_deliveries(&mut self, id: RequestId) {
        let Some(multi) = self.multi_receives.remove(&id) else { return };
        if self.requests[id].state == State::MultiPosted {
            self.unpost(id);
            self.complete(id);
        }
        for (_, part) in multi.parts {
            self.release(part);
        }
    }
}
