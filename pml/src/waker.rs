//! Telling a caller with many operations which of them can go on, so that it need not poll them all.

use crate::request::{Interest, State};
use crate::{ContextId, Pml, RequestId, Waker};

impl Pml {
    /// Has `waker` [woken](Self::next_woken) once `request` has ended, which may be at once.
    pub fn wake_on_completion(&mut self, request: RequestId, waker: Waker) {
        let request = &mut self.core.requests[request];
        if request.state == State::Complete {
            self.core.wakers.woken.push_back(waker);
        } else {
            (request.interest, request.waker) = (Interest::Waker, waker);
        }
    }

    /// Has `waker` woken by the next unexpected message in `context`.
    pub fn wake_on_arrival(&mut self, context: ContextId, waker: Waker) {
        self.core.wakers.on_arrival.insert(context, waker);
    }

    /// Undoes [`wake_on_arrival`](Self::wake_on_arrival).
    pub fn ignore_arrivals(&mut self, context: ContextId) {
        self.core.wakers.on_arrival.remove(&context);
    }

    /// The oldest waker that has been woken and not yet returned here.
    #[inline]
    pub fn next_woken(&mut self) -> Option<Waker> {
        self.core.wakers.woken.pop_front()
    }
}
