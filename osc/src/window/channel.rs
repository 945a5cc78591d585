//! The active messages that are in flight to one other member.

use std::collections::VecDeque;
use std::sync::Arc;

use halyard_btl::PeerId;
use halyard_datatype::Buffer;
use halyard_pml::{Envelope, Pml, Rank, RequestId, SendOptions, Tag};

use crate::message::{CONTEXT, Message};
use crate::region::Region;
use crate::staging::Staging;

/// A request that is not known to be executed. The origin keeps it in case it must execute it by RDMA.
#[derive(Clone)]
pub(crate) struct Outstanding {
    pub message: Arc<Message>,
    /// The target's regions that hold its runs.
    pub regions: Arc<[Region]>,
    /// What RDMA would cost: its runs plus its pages.
    pub cost: u32,
}

#[derive(Default)]
pub(crate) struct Channel {
    /// The sequence number of the next request.
    pub sent: u64,
    /// The target has replied to all requests below this number.
    pub acknowledged: u64,
    /// The end of the requests that were cancelled last.
    pub cancelled: u64,
    /// The last requests that were sent.
    pub outstanding: VecDeque<Outstanding>,
    pub outstanding_bytes: usize,
    pub outstanding_cost: u32,
    /// What the last request fetched.
    pub fetched: Option<Staging>,
    /// The PML's sends that have not ended, of requests and replies.
    sends: VecDeque<(RequestId, Arc<Message>)>,
}

impl Channel {
    /// Whether the target seems to be in MPI: it has replied to every request that timed out.
    pub fn is_responsive(&self) -> bool {
        self.acknowledged >= self.cancelled
    }

    pub fn first_outstanding(&self) -> u64 {
        self.sent - self.outstanding.len() as u64
    }

    pub fn add(&mut self, request: Outstanding) {
        (self.sent, self.fetched) = (self.sent + 1, None);
        self.outstanding_bytes += request.message.len();
        self.outstanding_cost += request.cost;
        self.outstanding.push_back(request);
    }

    /// Forgets the requests whose numbers are below `sequence`.
    pub fn retire_below(&mut self, sequence: u64) {
        while self.first_outstanding() < sequence
            && let Some(request) = self.outstanding.pop_front()
        {
            self.outstanding_bytes -= request.message.len();
            self.outstanding_cost -= request.cost;
        }
    }

    /// Sends a message from the member `source` to `peer`.
    pub fn send(&mut self, pml: &mut Pml, source: usize, peer: PeerId, message: Arc<Message>) {
        let envelope = Envelope { context: CONTEXT, source: Rank(source as u32), tag: Tag(0) };
        // SAFETY: `sends` keeps the bytes until the send has ended.
        let request = unsafe {
            let buffer = Buffer::bytes(message.as_ptr().cast_mut(), message.len());
            pml.send(peer, envelope, buffer, SendOptions::default())
        };
        self.sends.extend(request.map(|request| (request, message)));
        self.reap_sends(pml);
    }

    pub fn reap_sends(&mut self, pml: &mut Pml) {
        while self.sends.front().is_some_and(|&(request, _)| pml.take(request).is_some()) {
            self.sends.pop_front();
        }
    }

    /// Leaves unfinished sends to the PML, and leaks their bytes. There are some only after a member has failed.
    pub fn abandon_sends(&mut self, pml: &mut Pml) {
        for (request, message) in self.sends.drain(..) {
            if pml.take(request).is_none() {
                pml.release(request);
                std::mem::forget(message);
            }
        }
    }
}
