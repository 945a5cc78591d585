//! How a request ends, and how its result is taken.

use crate::request::{Interest, State};
use crate::state::Core;
use crate::{Completion, Error, Pml, RequestId};

impl Pml {
    /// Whether `request` names a request that has been neither taken nor released.
    #[inline]
    pub fn is_live(&self, request: RequestId) -> bool {
        self.core
            .requests
            .get(request)
            .is_some_and(|request| request.state != State::Free && request.interest != Interest::Nobody)
    }

    /// Whether `request` has ended.
    #[inline]
    pub fn is_complete(&self, request: RequestId) -> bool {
        self.core.requests[request].state == State::Complete
    }

    /// The result of `request` if it has ended. The request lives on.
    #[inline]
    pub fn peek(&self, request: RequestId) -> Option<Completion> {
        self.is_complete(request).then(|| self.core.requests[request].completion())
    }

    /// The result of `request` if it has ended, in which case it is freed.
    #[inline(always)]
    pub fn take(&mut self, request: RequestId) -> Option<Completion> {
        let completion = self.peek(request)?;
        self.core.requests.remove(request);
        Some(completion)
    }

    /// Gives up the result of `request`. The operation goes on, and is freed when it ends.
    pub fn release(&mut self, request: RequestId) {
        self.core.release(request);
    }

    /// Frees a request that has succeeded already, and returns any other.
    pub(crate) fn unless_done(&mut self, id: RequestId) -> Option<RequestId> {
        let done = self.peek(id).is_some_and(|completion| completion.error.is_none());
        if done { self.take(id).and(None) } else { Some(id) }
    }
}

impl Core {
    /// Ends a request that holds neither a lease nor staged bytes.
    #[inline]
    pub fn complete(&mut self, id: RequestId) {
        let request = &mut self.requests[id];
        request.state = State::Complete;
        if request.interest != Interest::Caller {
            self.notify_or_discard(id);
        }
    }

    #[cold]
    fn notify_or_discard(&mut self, id: RequestId) {
        let request = &self.requests[id];
        if request.interest == Interest::Waker {
            self.wakers.woken.push_back(request.waker)
        } else {
            self.discard(id)
        }
    }

    /// Ends any request.
    pub fn finish(&mut self, id: RequestId, error: Option<Error>) {
        let request = &mut self.requests[id];
        request.error = request.error.or(error);
        if let Some(lease) = request.flow.lease.take() {
            self.spent_leases.push(lease);
            self.has_work = true;
        }
        match request.flow.staging.as_ref().and_then(|staging| staging.receive) {
            Some(receive) => self.finish_staged(id, receive),
            None => self.complete(id),
        }
    }

    pub fn release(&mut self, id: RequestId) {
        self.release_deliveries(id);
        self.requests[id].interest = Interest::Nobody;
        if self.requests[id].state == State::Complete {
            self.discard(id);
        }
    }

    #[cold]
    pub fn discard(&mut self, id: RequestId) {
        self.requests[id].flow.staging = None;
        self.requests.remove(id);
    }
}
