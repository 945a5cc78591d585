//! The target's side: executing a request. It runs inside progress, so it never waits.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use halyard_datatype::internal::strides;
use halyard_pml::Pml;

use crate::driver::Driver;
use crate::fragment::Fragment;
use crate::lock::AccumulateGuard;
use crate::message::Message;
use crate::region;
use crate::window::{Flavor, Window, locked};

impl<D: Driver> Window<D> {
    /// Executes or declines a request, and returns the reply. `None` if the accumulate lock is taken.
    pub(super) fn execute_request(&self, origin: usize, sequence: u64, request: &Message) -> Option<Message> {
        let reply = |fetched| Some(Message::reply(self.context, sequence, fetched));
        let claim = self.own_word(self.layout.claim(origin));
        let execute = |fragment: &Fragment<'_>| {
            if claim.load(SeqCst) != 2 * sequence || !self.is_in_bounds(fragment) {
                return reply(None);
            }
            // It ignores a reservation: the lock is held only briefly, and later requests queue behind this one.
            let _guard =
                AccumulateGuard::try_lock_unfairly(self.mapped_accumulate_lock(self.rank)?, self.rank)?;
            if claim.compare_exchange(2 * sequence, 2 * sequence + 1, SeqCst, SeqCst).is_err() {
                return reply(None);
            }
            let reply_buffer =
                self.targets[self.rank].metadata_region.address as usize + self.layout.reply(origin);
            // SAFETY: the runs are in the window, and what they hold fits the reply buffer if it is fetched.
            let fetched = unsafe {
                let fetched = fragment.execute_locally();
                (reply_buffer as *mut u8).copy_from_nonoverlapping(fetched.as_ptr(), fetched.len());
                fetched
            };
            claim.store(2 * sequence + 2, SeqCst);
            reply(Some(fetched))
        };
        request.with_fragment(execute).unwrap_or_else(|| reply(None))
    }

    pub(super) fn send_reply(&self, pml: &mut Pml, origin: usize, reply: Message) {
        self.channel(origin, |it| it.send(pml, self.rank, self.targets[origin].peer, Arc::new(reply)));
    }

    fn is_in_bounds(&self, fragment: &Fragment<'_>) -> bool {
        let attachments = (self.flavor == Flavor::Dynamic).then(|| locked(&self.attachments));
        let holding = |address| match &attachments {
            Some(attachments) => attachments.table.holding(address),
            None => region::holding(&*self.targets[self.rank].memory, address),
        };
        (!fragment.fetches || fragment.target_len() <= self.layout.reply_len)
            && strides::runs(fragment.strides).all(|(at, len)| region::cover(holding, at, len))
    }
}
