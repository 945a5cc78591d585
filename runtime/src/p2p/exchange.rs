//! Sending and receiving in one call.

use halyard_pml::{Buffer, Pml, RequestId, Waker};

use super::{Destination, Mode, PackedCopy, Selector, Source};
use crate::Result;
use crate::engine::{self, Engine};
use crate::request::{Operation, Request, Status, Step};

struct Exchange {
    send: Option<RequestId>,
    receive: Option<RequestId>,
    sent: Result,
    received: Status,
    /// What the send reads, if the receive overwrites the original.
    _copy: Option<PackedCopy>,
}

impl Exchange {
    #[inline(always)]
    fn begin(
        engine: &mut Engine,
        to: Destination,
        out: Option<Buffer>,
        from: Selector,
        into: Buffer,
    ) -> Result<Self> {
        let (out, copy) = match out {
            Some(out) => (out, None),
            None if to.rank.is_none() || from.source == Source::Nobody => (into.clone(), None),
            None => {
                let mut copy = PackedCopy::of(&into)?;
                // SAFETY: the copy has that length, and is kept until the send has ended.
                (unsafe { copy.buffer(into.len()) }, Some(copy))
            }
        };
        // The receive comes first, since a send that cannot go at once polls.
        let receive = from.begin(engine, into);
        let (send, sent) = match to.begin(engine, out, Mode::Standard) {
            Ok(send) => (send, Ok(())),
            Err(error) => (None, Err(error)),
        };
        Ok(Self { send, receive, sent, received: Status::FROM_NOBODY, _copy: copy })
    }

    #[inline(always)]
    fn status(&mut self, engine: &mut Engine) -> Option<Status> {
        if let Some(status) = self.send.and_then(|id| engine.take_transfer(id)) {
            (self.send, self.sent) = (None, status.checked().map(drop));
        }
        if let Some(id) = self.receive {
            if self.sent.is_err() {
                engine.pml.cancel(id);
            }
            (self.received, self.receive) = (engine.take_transfer(id)?, None);
        }
        self.send.is_none().then(|| {
            let mut status = std::mem::replace(&mut self.received, Status::EMPTY);
            status.error = status.error.or(self.sent.clone().err());
            status
        })
    }
}

impl Operation for Exchange {
    fn advance(&mut self, engine: &mut Engine) -> Step {
        self.status(engine).map_or(Step::Waiting, Step::Done)
    }

    fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        self.send.into_iter().chain(self.receive).for_each(|id| pml.wake_on_completion(id, waker));
    }

    fn is_driven(&self) -> bool {
        false
    }

    fn cancel(&mut self, engine: &mut Engine) -> Result {
        self.send.into_iter().chain(self.receive).for_each(|id| engine.pml.cancel(id));
        Ok(())
    }
}

/// Sends `out` and receives `into`. Without `out`, it sends what `into` held.
#[inline(always)]
pub fn exchange(to: Destination, out: Option<Buffer>, from: Selector, into: Buffer) -> Result<Status> {
    let mut engine = engine::lock();
    let mut exchange = Exchange::begin(&mut engine, to, out, from, into)?;
    Ok(engine.wait_until(|engine| exchange.status(engine)))
}

/// Starts an [`exchange`].
pub fn start_exchange(to: Destination, out: Option<Buffer>, from: Selector, into: Buffer) -> Result<Request> {
    let mut engine = engine::lock();
    let exchange = Exchange::begin(&mut engine, to, out, from, into)?;
    Ok(engine.submit(Box::new(exchange)))
}
