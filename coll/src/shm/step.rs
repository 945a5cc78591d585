//! The steps that a schedule takes on a segment.

use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, ready};

use halyard_pml::{PeerId, Pml, Waker};

use super::arguments::Arguments;
use super::channel::Channel;
use super::dispatch::{Outcome, Runner, dispatch, resume};
use super::segment::{Awaited, Segment};
use super::set_up::{PendingSegment, SetUpMessage};
use crate::{Error, Form, Kind};

pub enum Step {
    /// One operation, which takes one ticket.
    Operation(Box<Arguments>),
    /// The local parts of a set-up, which take one ticket together.
    Create(*mut SetUpMessage),
    Attach(*mut SetUpMessage),
    Open(*const SetUpMessage),
}

type Progress = Poll<Result<Outcome, Error>>;

/// One schedule's place in a channel.
pub struct Tickets {
    pub channel: Arc<Channel>,
    pub kind: Kind,
    pub form: Form,
    left: Range<u64>,
    running: Option<Running>,
    /// There is one if the schedule is a set-up.
    pub pending_segment: Option<Box<PendingSegment>>,
    /// Whether the last call here could not go on.
    pub is_blocked: bool,
    /// Set whenever an operation is resumed.
    pub has_moved: bool,
}

struct Running {
    /// It borrows from the segment, which is dropped after it, and from its step.
    future: Pin<Box<dyn Future<Output = ()>>>,
    segment: Arc<Segment>,
    awaited: Option<Awaited>,
}

struct Boxed;

impl Runner<'static> for Boxed {
    type Output = Pin<Box<dyn Future<Output = ()>>>;

    fn run<F: Future<Output = ()> + 'static>(self, start: impl FnOnce() -> F + 'static) -> Self::Output {
        Box::pin(start())
    }
}

impl Tickets {
    pub fn new(channel: Arc<Channel>, kind: Kind, form: Form) -> Self {
        let (left, running, pending_segment, is_blocked, has_moved) = Default::default();
        Self { channel, kind, form, left, running, pending_segment, is_blocked, has_moved }
    }

    /// Joins the channel's queue with `count` tickets.
    pub fn take(&mut self, count: usize) {
        let state = &mut *self.channel.lock();
        let first = state.serving + state.wakers.len() as u64;
        state.wakers.resize(state.wakers.len() + count, None);
        self.left = first..first + count as u64;
    }

    /// Takes `step` as far as it goes without waiting.
    ///
    /// # Safety
    /// The step must stay in place, and its memory valid, until it is over, or has been [abandoned](Self::abandon).
    pub unsafe fn advance(&mut self, step: &Step, pml: &mut Pml) -> Progress {
        // SAFETY: the caller's promise. No transfer uses the set-up message during these steps.
        unsafe {
            match *step {
                Step::Operation(ref call) => return self.operate(call, pml),
                Step::Create(message) => {
                    if ready!(self.poll_acquire())?.is_some() {
                        self.release(pml, None);
                        return Poll::Ready(Ok(Outcome::Complete));
                    }
                    message.write(self.set_up().create());
                }
                Step::Attach(message) => self.set_up().attach(&mut *message),
                Step::Open(message) => {
                    self.channel.lock().segment = self.set_up().open(&*message).map(Arc::new);
                    self.release(pml, None);
                }
            }
        }
        Poll::Ready(Ok(Outcome::NeedsMessages))
    }

    fn set_up(&mut self) -> &mut PendingSegment {
        self.pending_segment.as_mut().expect("a set-up has a pending segment")
    }

    /// The channel's segment, once it is the turn of the next ticket.
    fn poll_acquire(&mut self) -> Poll<Result<Option<Arc<Segment>>, Error>> {
        let state = self.channel.lock();
        self.is_blocked = state.serving != self.left.start;
        if self.is_blocked {
            Poll::Pending
        } else {
            Poll::Ready(state.failure.clone().map_or(Ok(state.segment.clone()), Err))
        }
    }

    unsafe fn operate(&mut self, call: &Arguments, pml: &mut Pml) -> Progress {
        if self.running.is_none() {
            let Some(segment) = ready!(self.poll_acquire())? else {
                self.release(pml, None);
                return Poll::Ready(Ok(Outcome::NeedsMessages));
            };
            let algorithm = call.algorithm(&segment);
            // SAFETY: the caller keeps the step and its buffers, and this ticket has the turn.
            let future =
                unsafe { dispatch(&*Arc::as_ptr(&segment), &*std::ptr::from_ref(call), algorithm, Boxed) };
            self.running = Some(Running { future, segment, awaited: None });
        }
        let Running { segment, future, awaited } = self.running.as_mut().expect("an operation is running");
        let outcome = loop {
            if let Some(awaited) = *awaited {
                let answer = segment.check(awaited, pml);
                self.is_blocked = answer.is_none();
                ready!(answer.map_or(Poll::Pending, Poll::Ready))?;
            }
            self.has_moved = true;
            // SAFETY: this ticket has the turn.
            match unsafe { resume(segment, future.as_mut()) } {
                Ok(next @ Some(_)) => (*awaited, self.channel.lock().awaited) = (next, next),
                end => break Outcome::of(call.algorithm(segment), end.map(drop)).map_err(|error| *error)?,
            }
            segment.wake_sleepers(pml);
        };
        self.release(pml, None);
        Poll::Ready(Ok(outcome))
    }

    /// Gives up every ticket that is left, each in its turn. Whoever waits for this rank there hears of `error`.
    pub fn abandon(&mut self, pml: &mut Pml, error: &Error) -> Poll<()> {
        self.is_blocked = false;
        while !self.left.is_empty() {
            let _ = ready!(self.poll_acquire());
            self.release(pml, Some(error));
        }
        Poll::Ready(())
    }

    /// Ends the turn.
    fn release(&mut self, pml: &mut Pml, error: Option<&Error>) {
        let state = &mut *self.channel.lock();
        (self.running, state.awaited) = (None, None);
        (self.left.start, state.serving) = (self.left.start + 1, state.serving + 1);
        state.wakers.pop_front();
        if let Some(pending_segment) = self.pending_segment.take() {
            state.set_ups -= 1;
            state.failure = error.filter(|_| state.segment.is_none()).cloned();
            // Others may have seen the vote pass, and must not wait for this rank.
            if let Some(segment) = pending_segment.segment {
                segment.move_to(u64::MAX, error);
                segment.wake_sleepers(pml);
            }
        } else if let Some(segment) = &state.segment {
            // SAFETY: this ticket had the turn, and its future is gone.
            unsafe { segment.end(error) };
            segment.wake_sleepers(pml);
            // Requests nearly always suspend, so they stay on the list and save its cache line two trips.
            if self.form == Form::Blocking {
                segment.set_sleeping(false);
            }
        }
    }

    /// Who has to write to the segment before the running operation can go on.
    pub fn awaited(&self) -> Option<PeerId> {
        let running = self.running.as_ref()?;
        Some(running.segment.owner(running.awaited?))
    }

    pub fn wake_on(&self, waker: Waker) {
        if self.is_blocked {
            let state = &mut *self.channel.lock();
            state.wakers[(self.left.start - state.serving) as usize] = Some(waker);
        }
    }
}
