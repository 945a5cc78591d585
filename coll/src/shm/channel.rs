//! A sequence of collectives that all ranks start in one order, and the segment that it gets once it is busy.
//!
//! A communicator has one channel for its blocking calls and one for its nonblocking calls, since ranks may
//! interleave the two differently. Each persistent request has its own, since those start in any order.
//!
//! Every operation and set-up takes a *ticket*, and runs when all earlier ones are over. So whether an operation finds
//! a segment depends only on its place in the sequence, and all ranks agree on that without waiting for each other.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use halyard_host::lock::locked;
use halyard_pml::Waker;

use super::segment::{Awaited, ROUNDS_PER_OPERATION, Segment};
use crate::Error;

/// A channel gets its segment at this call, which is about when that has paid for itself.
/// If that fails it tries again whenever the count has doubled.
const BUSY_AFTER: u64 = 16;

#[derive(Default)]
pub struct Channel(Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    calls: u64,
    /// The ticket whose turn it is.
    pub serving: u64,
    /// An entry for each ticket from that one on, with the waker of a request that is blocked at it.
    pub wakers: VecDeque<Option<Waker>>,
    /// What the operation that has the turn waits for.
    pub awaited: Option<Awaited>,
    /// The set-ups that are not over.
    pub set_ups: usize,
    pub segment: Option<Arc<Segment>>,
    /// A failed set-up leaves it open who has a segment, so every later operation fails too.
    pub failure: Option<Error>,
}

impl Drop for State {
    fn drop(&mut self) {
        // A set-up takes a segment that has had no operation for a new one, which others can still map.
        let is_sound = |it: &Segment| {
            !it.is_persistent
                && it.first.get() > ROUNDS_PER_OPERATION
                && it.flags(it.me).cause.load(Relaxed) == 0
        };
        let is_idle = self.wakers.is_empty();
        if let Some(segment) =
            self.segment.take().and_then(Arc::into_inner).filter(|it| is_idle && is_sound(it))
        {
            segment.permit.0.replace_spare(Some(segment));
        }
    }
}

/// What is known of the segment when a call is planned.
pub enum Access {
    None,
    Undecided,
    Open(Arc<Segment>),
}

impl Channel {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }

    /// Counts a call that could use a segment. True if it must begin with a set-up.
    pub fn count_call(&self) -> bool {
        let state = &mut *self.lock();
        state.calls += 1;
        let is_due = state.calls >= BUSY_AFTER && state.calls.is_power_of_two() && state.segment.is_none();
        state.set_ups += usize::from(is_due);
        is_due
    }

    pub fn access(&self) -> Access {
        match &*self.lock() {
            State { segment: Some(segment), .. } => Access::Open(Arc::clone(segment)),
            State { set_ups: 0, failure: None, .. } => Access::None,
            _ => Access::Undecided,
        }
    }
}

/// Finds the requests that can go on, which no completion in the PML shows. A poll costs one look at each channel
/// that has a blocked request, however many are queued there.
#[derive(Default)]
pub struct Poller {
    channels: Vec<Arc<Channel>>,
}

impl Poller {
    pub(crate) fn watch(&mut self, channel: &Arc<Channel>) {
        if !self.channels.iter().any(|other| Arc::ptr_eq(other, channel)) {
            self.channels.push(Arc::clone(channel));
        }
    }

    /// Lets go of the channels that no request is using.
    pub(crate) fn prune(&mut self) {
        self.channels.retain(|channel| !channel.lock().wakers.is_empty());
    }

    /// The [waker](crate::Schedule::wake_on) of a schedule that can go on. Each is returned once.
    #[inline]
    pub fn next_woken(&mut self) -> Option<Waker> {
        self.channels.iter().find_map(|channel| {
            let State { wakers, awaited, segment, .. } = &mut *channel.lock();
            let is_ready =
                || segment.as_ref().zip(*awaited).is_none_or(|(it, awaited)| it.poll(awaited).is_some());
            wakers.front_mut()?.take_if(|_| is_ready())
        })
    }
}
