//! The engine that runs one rank's steps of a collective over the PML and the collective segment.

use std::task::Poll;

use halyard_datatype::{Buffer, Kernel};
use halyard_pml::{Envelope, Pattern, PeerId, Pml, Rank, RequestId, Tag, Waker};

use crate::kind::{Serial, Service};
use crate::scratch::Scratch;
use crate::shm::{self, Outcome, Poller, Tickets};
use crate::signature::Spread;
use crate::{Error, Members};

/// Transfers start and overlap until the next `Wait`. A step on the segment may suspend. The rest are done on the spot.
pub(crate) enum Step {
    Send {
        to: usize,
        tag: Tag,
        data: Buffer,
    },
    Receive {
        from: usize,
        tag: Tag,
        data: Buffer,
        /// The message is one rank's block, so a shorter one still lands where it belongs.
        is_block: bool,
    },
    Wait,
    Shm {
        step: shm::Step,
        /// How many of the next steps do the same work by messages.
        skip: usize,
    },
    Copy {
        from: Buffer,
        to: Buffer,
    },
    /// Copies `count` runs of `len` bytes. Each end is an address and a stride.
    CopyRuns {
        from: (*const u8, isize),
        to: (*mut u8, isize),
        len: usize,
        count: usize,
    },
    Combine {
        low: *const u8,
        high: *const u8,
        out: *mut u8,
        count: usize,
    },
    Call(UserCall),
    Widen {
        own: *mut Spread,
        other: *const Spread,
    },
    Agree(*const Spread),
}

/// Arguments for a user's operation, which computes `inout = input op inout`.
#[derive(Clone, Copy, Debug)]
pub struct UserCall {
    /// The left operands.
    pub input: *const u8,
    /// The right operands, and then the results.
    pub inout: *mut u8,
    /// The number of elements.
    pub count: usize,
}

/// What a schedule needs next.
#[derive(Debug)]
#[must_use]
pub enum Status {
    /// Progress of the PML, or a write to a collective segment.
    Waiting,
    /// This call of the user's operation, before it is advanced again.
    Call(UserCall),
    /// Nothing. No transfer touches its buffers any more.
    Done(Result<(), Error>),
}

/// One rank's plan for a collective, and how far it has come. It can be planned anew or run again.
#[derive(Default)]
pub struct Schedule {
    pub(crate) steps: Vec<Step>,
    pub(crate) scratch: Scratch,
    pub(crate) kernel: Option<Kernel>,
    pub(crate) serial: Serial,
    /// Whether a block must fill the room for it, as the standard says.
    pub(crate) is_strict: bool,
    /// It outlives a restart, since messages of the failed run may still be about.
    pub(crate) failure: Option<Error>,
    /// Its place in the queue for a segment, if it has steps there.
    pub(crate) tickets: Option<Tickets>,
    /// What creates that segment. It runs first, and even if this schedule has failed, since other ranks count on it.
    pub(crate) set_up: Option<Box<Schedule>>,
    has_told_others: bool,
    next: usize,
    /// The unfinished transfers, each with its step.
    pending: Vec<(RequestId, usize)>,
}

// SAFETY: the pointers lead to the schedule's own scratch memory, or to buffers that its planner
// vouched for on any thread. An operation's future holds only such pointers, and ones into its segment.
unsafe impl Send for Schedule {}

impl Schedule {
    /// Frees the temporaries that an earlier plan has left, and this one does not use.
    pub fn trim(&mut self) {
        self.scratch.trim();
    }

    /// Forgets the plan, and frees all but a few MiB of its temporaries. It must not be running.
    pub fn clear(&mut self) {
        self.restart();
        self.steps.clear();
        self.scratch.clear();
        (self.kernel, self.failure, self.tickets) = (None, None, None);
    }

    /// Goes back to the first step. It must not be running.
    pub(crate) fn restart(&mut self) {
        assert!(self.pending.is_empty(), "a running schedule was restarted");
        (self.next, self.has_told_others) = (0, false);
    }

    /// The bytes that the plan and its temporaries take.
    pub fn footprint(&self) -> usize {
        self.steps.len() * size_of::<Step>() + self.scratch.len()
    }

    /// Joins the queue for the segment, with a ticket for each operation there.
    pub(crate) fn take_tickets(&mut self) {
        if let Some(tickets) = &mut self.tickets {
            tickets.take(self.steps.iter().filter(|step| matches!(step, Step::Shm { .. })).count());
        }
    }

    /// The members that unfinished transfers wait for.
    fn awaited(&self) -> impl Iterator<Item = usize> {
        self.pending.iter().filter_map(|&(_, step)| self.steps[step].partner())
    }

    /// The process that has to write to the segment before the schedule can go on, which no request shows.
    pub fn awaited_in_segment(&self) -> Option<PeerId> {
        self.tickets.as_ref()?.awaited()
    }

    /// Whether it has done any work on the segment since the last call.
    pub fn take_moved(&mut self) -> bool {
        self.tickets.as_mut().is_some_and(|tickets| std::mem::take(&mut tickets.has_moved))
    }

    /// Follows each [`advance`](Self::advance) of a request, so that `poller` looks at the segments that are waited for.
    pub fn report_to(&self, poller: &mut Poller) {
        match &self.set_up.as_deref().unwrap_or(self).tickets {
            Some(tickets) if tickets.is_blocked => poller.watch(&tickets.channel),
            Some(_) => poller.prune(),
            None => {}
        }
    }

    /// Follows [`Status::Waiting`]. The PML or the [`Poller`] returns `waker` once the schedule may be able to go on.
    pub fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        let running = self.set_up.as_deref().unwrap_or(self);
        running.pending.iter().for_each(|&(request, _)| pml.wake_on_completion(request, waker));
        running.tickets.iter().for_each(|tickets| tickets.wake_on(waker));
    }

    /// Makes the schedule end with `error` as soon as its transfers are withdrawn.
    pub fn fail(&mut self, error: Error) {
        if let (Some(set_up), Error::Revoked) = (&mut self.set_up, &error) {
            set_up.fail(Error::Revoked);
        }
        self.failure.get_or_insert(error);
    }

    /// Takes every step that needs no waiting. `members` must be those it was planned for.
    pub fn advance(&mut self, pml: &mut Pml, members: &dyn Members) -> Status {
        // The channel keeps a set-up's result, for this collective and the later ones.
        if let Some(set_up) = &mut self.set_up {
            let Status::Done(_) = set_up.advance(pml, members) else { return Status::Waiting };
            self.set_up = None;
        }
        while self.failure.is_none() {
            match self.steps.get(self.next) {
                step @ (None | Some(Step::Wait)) => {
                    let is_last = step.is_none();
                    self.reap(pml, members);
                    if !self.pending.is_empty() {
                        self.heed_notices(pml, members);
                    }
                    match (&self.failure, self.pending.is_empty(), is_last) {
                        (Some(_), ..) => {}
                        (None, true, false) => self.next += 1,
                        (None, true, true) => return Status::Done(Ok(())),
                        (None, false, _) => return Status::Waiting,
                    }
                }
                Some(Step::Shm { step, skip }) => {
                    let tickets = self.tickets.as_mut().expect("they are planned with the step");
                    // SAFETY: the planner's caller vouched for the buffers, and the scratch is ours.
                    match unsafe { tickets.advance(step, pml) } {
                        Poll::Pending => return Status::Waiting,
                        Poll::Ready(Ok(Outcome::Complete)) => self.next += 1 + skip,
                        Poll::Ready(Ok(Outcome::NeedsMessages)) => self.next += 1,
                        Poll::Ready(Err(error)) => self.failure = Some(error),
                    }
                }
                Some(&Step::Call(call)) => {
                    self.next += 1;
                    return Status::Call(call);
                }
                Some(step) => {
                    // SAFETY: the planner's caller vouched for the buffers, and the scratch is ours.
                    match unsafe { step.perform(pml, members, self) } {
                        Ok(request) => self.pending.extend(request.map(|request| (request, self.next))),
                        Err(error) => self.failure = Some(error),
                    }
                    self.next += 1;
                }
            }
        }
        self.give_up(pml, members)
    }

    /// The envelope that names `source` as member `to` numbers it: across groups, the two trade places.
    #[inline]
    fn envelope(&self, source: usize, to: usize, tag: Tag, members: &dyn Members) -> Envelope {
        let size = members.size();
        let source = if to < size {
            source
        } else {
            source.checked_sub(size).unwrap_or(source + members.remote_size())
        };
        Envelope { context: self.serial.context(members), source: Rank(source as u32), tag }
    }

    /// Drops the finished transfers and keeps the first error among them.
    fn reap(&mut self, pml: &mut Pml, members: &dyn Members) {
        let Self { steps, pending, failure, is_strict, .. } = self;
        if pending.iter().all(|&(request, _)| !pml.is_complete(request)) {
            return;
        }
        pending.retain(|&(request, step)| {
            let Some(done) = pml.take(request) else { return true };
            let error = match (&steps[step], done.error) {
                (step, Some(halyard_pml::Error::PeerFailed(_))) => step.partner().map(Error::Lost),
                (Step::Receive { from, data, is_block, .. }, None | Some(halyard_pml::Error::Truncated)) => {
                    let (sent, expected) = (done.message_len, data.len());
                    let fits = sent == expected || sent < expected && *is_block && !*is_strict;
                    (!fits).then(|| Error::Length { rank: rank_of(*from, members), sent, expected })
                }
                (_, error) => error.map(|error| Error::Transport(error.to_string())),
            };
            if failure.is_none() {
                *failure = error;
            }
            false
        });
    }

    fn heed_notices(&mut self, pml: &mut Pml, members: &dyn Members) {
        let context = self.serial.context(members);
        let mut notice = |service| {
            let notice = pml.probe(Pattern::new(context, None, Some(self.serial.service_tag(service))))?;
            Some(notice.envelope.source.0 as usize)
        };
        let lost = notice(Service::Lost).map(Error::Lost);
        if let Some(error) = lost
            .or_else(|| notice(Service::Abandoned).map(|member| Error::Abandoned(rank_of(member, members))))
        {
            self.fail(error);
        }
    }

    #[cold]
    fn give_up(&mut self, pml: &mut Pml, members: &dyn Members) -> Status {
        let error = self.failure.clone().expect("only a failed schedule gives up");
        if !std::mem::replace(&mut self.has_told_others, true) {
            self.tell_others(pml, members, &error);
            for &(request, _) in &self.pending {
                pml.cancel(request);
            }
        }
        self.reap(pml, members);
        let has_left = self.tickets.as_mut().is_none_or(|tickets| tickets.abandon(pml, &error).is_ready());
        if self.pending.is_empty() && has_left { Status::Done(Err(error)) } else { Status::Waiting }
    }

    /// Sends a notice to whoever may wait for this rank in vain, who then gives up in turn.
    fn tell_others(&self, pml: &mut Pml, members: &dyn Members, error: &Error) {
        let me = members.rank();
        let mut others: Vec<usize> = match error {
            // Every rank knows already.
            Error::Revoked => return,
            Error::Disagreement(_) if matches!(self.steps[..self.next], [.., Step::Agree(_)]) => return,
            Error::Lost(_) | Error::Abandoned(_) => {
                self.steps[self.next..].iter().filter_map(Step::partner).chain(self.awaited()).collect()
            }
            // Ranks that disagree on sizes may follow different algorithms, so anyone may be waiting.
            _ => (0..members.size() + members.remote_size()).collect(),
        };
        others.sort_unstable();
        others.dedup();
        let (service, subject) = match *error {
            Error::Lost(member) => (Service::Lost, member),
            _ => (Service::Abandoned, me),
        };
        for other in others.into_iter().filter(|&other| other != me && other != subject) {
            let envelope = self.envelope(subject, other, self.serial.service_tag(service), members);
            // SAFETY: an empty message has no memory.
            let request =
                unsafe { pml.send(members.peer(other), envelope, Buffer::empty(), Default::default()) };
            if let Some(request) = request {
                pml.release(request);
            }
        }
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        // The PML may still write to the temporaries of a schedule that is dropped while it runs.
        if !self.pending.is_empty() {
            std::mem::forget(std::mem::take(&mut self.scratch));
        }
    }
}

impl Step {
    fn partner(&self) -> Option<usize> {
        match *self {
            Self::Send { to: member, .. } | Self::Receive { from: member, .. } => Some(member),
            _ => None,
        }
    }

    /// # Safety
    /// The step's memory must be valid until it, or the request it returns, is done.
    #[inline]
    unsafe fn perform(
        &self,
        pml: &mut Pml,
        members: &dyn Members,
        schedule: &Schedule,
    ) -> Result<Option<RequestId>, Error> {
        // SAFETY: the caller's promise; the planner sized each operand for its step.
        unsafe {
            match *self {
                Self::Send { to, tag, ref data } => {
                    let envelope = schedule.envelope(members.rank(), to, tag, members);
                    return Ok(pml.send(members.peer(to), envelope, data.clone(), Default::default()));
                }
                Self::Receive { from, tag, ref data, .. } => {
                    let pattern = Pattern::exact(Envelope {
                        context: schedule.serial.context(members),
                        source: Rank(from as u32),
                        tag,
                    });
                    return Ok(Some(pml.receive(
                        pattern,
                        Some(members.peer(from)),
                        data.clone(),
                        Default::default(),
                    )));
                }
                Self::Copy { ref from, ref to }
                    if from.len() > to.len() || from.len() < to.len() && schedule.is_strict =>
                {
                    return Err(Error::Length { rank: members.rank(), sent: from.len(), expected: to.len() });
                }
                Self::Copy { ref from, ref to } => to.copy_from(from, from.len()),
                Self::CopyRuns { from, to, len, count } => {
                    for run in 0..count as isize {
                        to.0.offset(run * to.1).copy_from_nonoverlapping(from.0.offset(run * from.1), len);
                    }
                }
                Self::Combine { low, high, out, count } => schedule
                    .kernel
                    .as_ref()
                    .expect("it is planned with its step")
                    .combine(low, high, out, count),
                Self::Widen { own, other } => (*own).widen(*other),
                Self::Agree(spread) => {
                    if let Some(calls) = (*spread).disagreement() {
                        return Err(Error::Disagreement(Box::new(calls)));
                    }
                }
                Self::Wait | Self::Shm { .. } | Self::Call(_) => {
                    unreachable!("`advance` takes these steps itself")
                }
            }
        }
        Ok(None)
    }
}

/// A member's rank in its own group.
fn rank_of(member: usize, members: &dyn Members) -> usize {
    member.checked_sub(members.size()).unwrap_or(member)
}
