//! The origin's side: sending requests, reading replies, and falling back to RDMA.

use std::sync::Arc;
use std::time::Duration;

use halyard_btl::AtomicOp;
use halyard_datatype::internal::strides;
use halyard_host::heap::PAGE;
use halyard_pml::Pml;

use crate::driver::Driver;
use crate::error::Result;
use crate::fragment::Fragment;
use crate::message::{Header, Kind, Message};
use crate::region::Region;
use crate::staging::Staging;
use crate::window::channel::{Channel, Outstanding};
use crate::window::{TargetGuard, Window, locked};

/// The bytes of requests that all origins together may have outstanding at a target. Each has an equal share.
const MAX_OUTSTANDING: usize = 4 << 20;
/// How long an origin waits for a reply before it cancels its requests.
const TIMEOUT: Duration = Duration::from_millis(1);
/// The same within a node group, where the fallback is CMA and takes no round trip.
const TIMEOUT_ON_NODE: Duration = Duration::from_micros(8);
/// The timeout grows by this for each run or page that the fallback would transfer: about what that costs.
const TIMEOUT_PER_RUN: Duration = Duration::from_micros(2);

impl<D: Driver> Window<D> {
    /// Whether an active message to `rank` is allowed, and likely to get a reply.
    pub(crate) fn is_responsive(&self, rank: usize) -> bool {
        let is_responsive = || locked(&self.channels).get(&rank).is_none_or(Channel::is_responsive);
        self.uses_active_messages && (is_responsive() || (D::progress() && is_responsive()))
    }

    /// Sends a fragment as a request. If it fetches, waits for it and returns the bytes.
    ///
    /// # Safety
    /// The fragment must be valid.
    pub(crate) unsafe fn send_request(
        &self,
        target: &TargetGuard<'_, D>,
        regions: &Arc<[Region]>,
        fragment: &Fragment<'_>,
    ) -> Result<Staging> {
        let rank = target.rank;
        let cost = strides::count(fragment.strides) + (fragment.target_len() / PAGE) as u32;
        let is_full = D::with(|pml| {
            self.channel(rank, |channel| {
                // SAFETY: the caller's promise.
                let message = Arc::new(unsafe { Message::request(self.context, channel.sent, fragment) });
                channel.add(Outstanding { message: message.clone(), regions: regions.clone(), cost });
                channel.send(pml, self.rank, self.targets[rank].peer, message);
                channel.outstanding_bytes > MAX_OUTSTANDING / self.size()
            })
        });
        if fragment.fetches || is_full {
            self.complete_requests(target)?;
        }
        if !fragment.fetches {
            return Ok(Staging::default());
        }
        match self.channel(rank, |channel| channel.fetched.take()) {
            Some(fetched) => Ok(fetched),
            // The target has executed it, but the reply has not arrived.
            None => self.read_reply_buffer(rank, fragment.target_len()),
        }
    }

    pub(super) fn read_reply(&self, pml: &mut Pml, from: usize, header: Header, reply: &Message) {
        self.channel(from, |channel| {
            channel.acknowledged = header.sequence + 1;
            channel.reap_sends(pml);
            if header.kind() == Kind::Executed {
                if channel.acknowledged == channel.sent && !channel.outstanding.is_empty() {
                    channel.fetched = Some(reply.fetched());
                }
                channel.retire_below(channel.acknowledged);
            }
        });
    }

    /// Completes the requests to `rank`.
    pub(crate) fn flush_requests(&self, rank: usize) -> Result {
        let is_idle = locked(&self.channels).get(&rank).is_none_or(|it| it.outstanding.is_empty());
        if is_idle { Ok(()) } else { self.complete_requests(&self.guard(rank)) }
    }

    /// Completes the requests to every target.
    pub(crate) fn flush_all_requests(&self) -> Result {
        let channels = locked(&self.channels);
        let busy = channels.iter().filter(|(_, it)| !it.outstanding.is_empty());
        let busy: Vec<_> = busy.map(|(&rank, _)| rank).collect();
        drop(channels);
        busy.into_iter().map(|rank| self.flush_requests(rank)).fold(Ok(()), Result::and)
    }

    /// Returns once the target or this origin has executed every request. Each reply restarts the timeout.
    pub(crate) fn complete_requests(&self, target: &TargetGuard<'_, D>) -> Result {
        let rank = target.rank;
        let timeout = if self.targets[rank].is_on_node() { TIMEOUT_ON_NODE } else { TIMEOUT };
        let oldest = |it: &mut Channel| {
            (!it.outstanding.is_empty()).then(|| (it.first_outstanding(), it.outstanding_cost))
        };
        while let Some((first, cost)) = self.channel(rank, oldest) {
            let has_replied = || self.channel(rank, |it| it.first_outstanding() != first);
            if !D::wait_timeout(timeout + TIMEOUT_PER_RUN * cost, has_replied) {
                self.fall_back(rank).inspect_err(|_| self.channel(rank, |it| it.retire_below(u64::MAX)))?;
            }
        }
        Ok(())
    }

    /// Cancels the outstanding requests and executes them by RDMA, unless the target has claimed the first.
    fn fall_back(&self, rank: usize) -> Result {
        self.check_alive(rank)?;
        let (first, sent, outstanding) =
            self.channel(rank, |it| (it.first_outstanding(), it.sent, it.outstanding.clone()));
        // Another thread may just have read the last reply, and what that fetched must be kept.
        if outstanding.is_empty() {
            return Ok(());
        }
        let cancel = AtomicOp::CompareSwap { expected: 2 * first, new: 2 * sent };
        let claim = self.atomic(rank, self.layout.claim(self.rank), cancel)?;
        if claim != 2 * first {
            self.channel(rank, |channel| channel.retire_below(claim / 2));
            return Ok(());
        }
        let fetched = self.atomically(rank, || {
            outstanding.iter().try_fold(Staging::default(), |_, Outstanding { message, regions, .. }| {
                // SAFETY: a message's fragment is valid.
                let execute =
                    |fragment: &Fragment<'_>| unsafe { self.execute_by_rdma(rank, regions, fragment) };
                message.with_fragment(execute).expect("an origin can read its own requests")
            })
        })?;
        self.channel(rank, |channel| {
            channel.retire_below(sent);
            (channel.cancelled, channel.fetched) = (sent, Some(fetched));
        });
        Ok(())
    }

    /// Waits for the replies to all requests, even cancelled ones, so that no message outlives the window.
    pub(crate) fn drain_replies(&self) {
        D::wait(|pml| {
            let channels = locked(&self.channels);
            let mut is_drained = true;
            for (&rank, _) in channels.iter().filter(|(_, it)| it.acknowledged < it.sent) {
                pml.watch(self.targets[rank].peer);
                is_drained = false;
            }
            // After a failure the others may have closed the window without waiting for this member.
            let is_broken = || self.targets.iter().any(|target| pml.has_failed(target.peer));
            (is_drained || (!pml.failures().is_empty() && is_broken())).then_some(())
        });
    }
}
