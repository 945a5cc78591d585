//! The calls of ULFM that involve every member: revoking, agreeing on a flag, and shrinking.

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use halyard_pml::{Pml, Waker};

use super::agreement::{Ballot, Round, Vote};
use super::revocation::is_revoked;
use crate::comm::{Lineage, Plane};
use crate::engine::{self, Engine};
use crate::request::{Operation, Request, Step};
use crate::watch::Awaited;
use crate::{Comm, Group, Rank, Result, error, lifecycle};

/// This member's part in one agreement.
struct Agreement {
    /// Until it is concluded.
    vote: Option<Vote>,
    number: u32,
    /// Whether its flag is the first of a ballot's two.
    reads_first_flag: bool,
}

/// A decision, in one member's terms.
struct Outcome {
    flag: i32,
    failed: Group,
    is_acknowledged: bool,
}

impl Agreement {
    fn new(comm: &Comm, flag: i32) -> Self {
        let directory = &lifecycle::process().directory;
        let first = |group: &Group| directory.name(group.peer(Rank(0)));
        let (members, flags, is_second) = match comm.remote_group() {
            Some(remote) if first(remote) < first(comm.group()) => {
                (remote.union(comm.group()), (!0, flag), true)
            }
            _ => (comm.members().into_iter().collect(), (flag, !0), false),
        };
        let me = members.rank_of(directory.my_id()).expect("a communicator holds its own process").0;
        let number = comm.recovery.begun.fetch_add(1, Relaxed);
        let round = Round { context: comm.context_of(Plane::Recovery), number, members, me };
        let (failed, acknowledged) =
            (round.places(&comm.failed()), round.places(&comm.acknowledged_failures()));
        let vote = Vote::new(round, Ballot { is_decision: false, flags, failed, acknowledged });
        Self { vote: Some(vote), number, reads_first_flag: comm.is_inter() == is_second }
    }

    /// Takes one step, if it can. Only the latest decision is kept, so one agreement waits for the one before.
    fn step(&mut self, comm: &Comm, engine: &mut Engine) -> Option<()> {
        (comm.recovery.concluded.load(Relaxed) == self.number).then_some(())?;
        self.vote.as_mut()?.step(&mut engine.pml, &mut engine.recovery.outbox)
    }

    /// The outcome, once, if there is a decision.
    fn conclude(&mut self, comm: &Comm, engine: &mut Engine) -> Option<Outcome> {
        let (decided, failed) = self.vote.take_if(|vote| vote.is_decided())?.conclude(&mut engine.pml);
        let decision = decided.decision.clone();
        engine.recovery.keep(&mut engine.pml, decided, engine.watchdog.reports_deaths());
        engine.pml.ignore_arrivals(comm.context_of(Plane::Recovery));
        if comm.recovery.concluded.fetch_add(1, Relaxed).wrapping_add(1) != comm.recovery.begun.load(Relaxed)
        {
            engine.operations.wake_all();
        }
        let flag = if self.reads_first_flag { decision.flags.0 } else { decision.flags.1 };
        Some(Outcome { flag, failed, is_acknowledged: decision.failed == decision.acknowledged })
    }

    fn awaited(&self) -> Awaited {
        self.vote.as_ref().map_or(Awaited::Unknown, Vote::awaited)
    }

    fn finish(mut self, comm: &Comm) -> Outcome {
        let mut engine = engine::lock();
        loop {
            engine.wait_for(self.awaited(), |engine| self.step(comm, engine));
            if let Some(outcome) = self.conclude(comm, &mut engine) {
                engine.wait_until(|engine| (!engine.pml.has_backlog()).then_some(()));
                return outcome;
            }
        }
    }
}

impl Outcome {
    fn check(&self, comm: &Comm) -> Result {
        if self.is_acknowledged {
            return Ok(());
        }
        let count = self.failed.size();
        Err(error!(
            ProcFailed,
            "{comm} has lost {count} of its processes, and not every rank has called MPIX_Comm_failure_ack since"
        ))
    }
}

/// An agreement behind a request.
struct Agreeing {
    comm: Arc<Comm>,
    agreement: Agreement,
    /// The program's, while the request is pending.
    flag: &'static AtomicI32,
    outcome: Option<Outcome>,
    awaited: Awaited,
}

impl Operation for Agreeing {
    fn advance(&mut self, engine: &mut Engine) -> Step {
        let Self { comm, agreement, flag, outcome, awaited } = self;
        while agreement.step(comm, engine).is_some() {}
        *outcome = outcome.take().or_else(|| agreement.conclude(comm, engine));
        *awaited = agreement.awaited();
        let Some(outcome) = outcome else { return Step::Waiting };
        // The decision must have left, as the program may compute for long once the request is complete.
        if let Some(send) = engine.recovery.outbox.pending(&mut engine.pml) {
            *awaited = Awaited::Transfer(send);
            return Step::Waiting;
        }
        flag.store(outcome.flag, Relaxed);
        Step::Done(outcome.check(comm).map_err(|error| error.in_context(comm.context())).into())
    }

    fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        match self.awaited {
            Awaited::Transfer(id) => pml.wake_on_completion(id, waker),
            Awaited::Probe(pattern, _) => pml.wake_on_arrival(pattern.context(), waker),
            _ => {}
        }
    }
}

impl Comm {
    /// `MPIX_Comm_is_revoked`. Programs call it in a loop.
    pub fn is_revoked(&self) -> bool {
        engine::lock().poll();
        is_revoked(self.context())
    }

    /// `MPIX_Comm_revoke`. It returns once its frames have left, as the program may then compute for long.
    pub fn revoke(&self) {
        let mut engine = engine::lock();
        if engine.revoke(self) {
            engine.wait_until(|engine| (!engine.pml.has_backlog()).then_some(()));
        }
    }

    /// `MPIX_Comm_agree`. `flag` becomes the AND of the survivors' flags, or those of the remote group, even
    /// if there is an error.
    pub fn agree(&self, flag: &mut i32) -> Result {
        let outcome = Agreement::new(self, *flag).finish(self);
        *flag = outcome.flag;
        outcome.check(self)
    }

    /// `MPIX_Comm_iagree`.
    ///
    /// # Safety
    ///
    /// `flag` is valid, and nothing else uses it, until the request is complete.
    pub unsafe fn start_agreement(self: Arc<Self>, flag: *mut i32) -> Request {
        // SAFETY: the caller's promise. It is not used later.
        let flag = unsafe { AtomicI32::from_ptr(flag) };
        let agreement = Agreement::new(&self, flag.load(Relaxed));
        engine::lock().submit(Box::new(Agreeing {
            comm: self,
            agreement,
            flag,
            outcome: None,
            awaited: Awaited::Unknown,
        }))
    }

    /// `MPIX_Comm_shrink`.
    pub fn shrink(&self) -> Result<Arc<Self>> {
        let agreement = Agreement::new(self, !0);
        // The same for all members, and for no other agreement.
        let lineage = Lineage(self.context_of(Plane::Recovery).0).with(agreement.number.into());
        let failed = agreement.finish(self).failed;
        let remote = self.remote_group().map(|remote| remote.difference(&failed));
        if remote.as_ref().is_some_and(|remote| remote.size() == 0) {
            return Err(error!(ProcFailed, "the whole remote group of {self} has failed"));
        }
        Self::of_groups(lineage, self.group().difference(&failed), remote, self.errhandler.get())?
            .ok_or_else(|| error!(ProcFailed, "the other ranks of {self} have lost contact with this one"))
    }
}
