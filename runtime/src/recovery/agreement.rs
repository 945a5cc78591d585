//! One decision that all survivors share, whoever fails while it is made.
//!
//! The *leader* is the first member that has not failed. Each member sends it a ballot and accepts a
//! decision from it alone. The leader waits for every member's ballot or failure, and tells all. If it fails
//! halfway through that, a member that has the decision gives it to the next leader in place of a ballot,
//! even though its call has returned. So no leader decides anew while a survivor holds a decision.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use halyard_pmi::codec::Wire;
use halyard_pml::{Buffer, Envelope, Pattern, Pml, RequestId, Tag};

use crate::comm::{Lineage, Plane};
use crate::engine::{self, Engine, Guard};
use crate::watch::Awaited;
use crate::{Comm, ContextId, Group, PeerId, Rank, Result, error, lifecycle};

/// A decision is of use only until every member has it, which is over long before so many more are made.
const KEPT_DECISIONS: usize = 64;

halyard_pmi::wire! {
    /// One member's view, or that of several together. Members go by their place in a [`Round`].
    pub struct Ballot {
        pub is_decision: bool,
        /// The AND of the flags in the group that comes first, and in the other if there are two.
        pub flags: (i32, i32),
        pub failed: Vec<u32>,
        /// The failures that everyone has acknowledged.
        pub acknowledged: Vec<u32>,
    }
}

impl Ballot {
    fn merge(&mut self, other: Self) {
        if other.is_decision {
            *self = other;
        } else if !self.is_decision {
            self.flags = (self.flags.0 & other.flags.0, self.flags.1 & other.flags.1);
            self.failed =
                BTreeSet::from_iter(self.failed.iter().copied().chain(other.failed)).into_iter().collect();
            self.acknowledged.retain(|member| other.acknowledged.binary_search(member).is_ok());
        }
    }
}

#[derive(Clone, Copy)]
enum Way {
    ToLeader,
    FromLeader,
}

/// One agreement on one communicator.
struct Round {
    context: ContextId,
    number: u32,
    /// In an order that all share.
    members: Group,
    me: u32,
}

/// A decision that others may still lack.
pub(super) struct Decided {
    round: Round,
    decision: Ballot,
    /// The last leader that is known to have it.
    leader: u32,
}

/// The bytes of sends that have not ended.
#[derive(Default)]
pub(super) struct Outbox(Vec<(RequestId, Vec<u8>)>);

impl Outbox {
    fn is_empty(&mut self, pml: &mut Pml) -> bool {
        self.0.retain(|&(id, _)| pml.take(id).is_none());
        self.0.is_empty()
    }
}

impl Round {
    fn peer(&self, member: u32) -> PeerId {
        self.members.peer(Rank(member))
    }

    fn others(&self) -> impl Iterator<Item = u32> {
        (0..self.members.size()).filter(|&member| member != self.me)
    }

    fn leader(&self, pml: &Pml) -> u32 {
        (0..self.me).find(|&member| !pml.has_failed(self.peer(member))).unwrap_or(self.me)
    }

    fn places(&self, group: &Group) -> Vec<u32> {
        let places = group.peers().filter_map(|peer| Some(self.members.rank_of(peer)?.0));
        BTreeSet::from_iter(places).into_iter().collect()
    }

    fn envelope(&self, source: u32, way: Way) -> Envelope {
        let tag = Tag((self.number << 1 | way as u32) as i32 & i32::MAX);
        Envelope { context: self.context, source: Rank(source), tag }
    }

    fn send(&self, engine: &mut Engine, to: u32, way: Way, ballot: &Ballot) {
        let mut bytes = Vec::new();
        ballot.encode(&mut bytes);
        // SAFETY: the outbox keeps the bytes, which do not move with their vector, until the send has ended.
        let send = unsafe {
            let buffer = Buffer::bytes(bytes.as_mut_ptr(), bytes.len());
            engine.pml.send(self.peer(to), self.envelope(self.me, way), buffer, Default::default())
        };
        engine.recovery.outbox.0.extend(send.map(|id| (id, bytes)));
    }

    /// `None` if the sender has failed.
    fn receive(&self, engine: &mut Guard, from: u32, way: Way) -> Option<Ballot> {
        let (peer, pattern) = (self.peer(from), Pattern::exact(self.envelope(from, way)));
        let (claimed, probed) = engine.wait_for(Awaited::Probe(pattern, Some(peer)), |engine| {
            engine.pml.watch(peer);
            engine.pml.claim(pattern).map(Some).or_else(|| engine.pml.has_failed(peer).then_some(None))
        })?;
        let mut bytes = vec![0; probed.len];
        // SAFETY: the receive ends before the bytes are read or dropped.
        let id = unsafe {
            engine.pml.receive_claimed(
                claimed,
                Buffer::bytes(bytes.as_mut_ptr(), probed.len),
                Default::default(),
            )
        };
        let ballot = engine.finish_transfer(id).checked().ok().and_then(|_| Ballot::decode(&mut &bytes[..]));
        if ballot.is_none() {
            engine.pml.declare_failed(peer, "its part of an agreement did not arrive");
        }
        ballot
    }

    /// The decision, and the leader that gave it.
    fn decide(&self, engine: &mut Guard, mut ballot: Ballot) -> (Ballot, u32) {
        while let leader = self.leader(&engine.pml)
            && leader != self.me
        {
            self.send(engine, leader, Way::ToLeader, &ballot);
            if let Some(decision) = self.receive(engine, leader, Way::FromLeader) {
                return (decision, leader);
            }
        }
        for member in self.others() {
            let absent = || Ballot { is_decision: false, failed: vec![member], ..ballot.clone() };
            let theirs = self.receive(engine, member, Way::ToLeader).unwrap_or_else(absent);
            ballot.merge(theirs);
        }
        ballot.is_decision = true;
        self.others().for_each(|member| self.send(engine, member, Way::FromLeader, &ballot));
        (ballot, self.me)
    }
}

impl Engine {
    pub(super) fn relay_decisions(&mut self) {
        let mut decisions = std::mem::take(&mut self.recovery.decisions);
        for Decided { round, decision, leader: known } in &mut decisions {
            match round.leader(&self.pml) {
                leader if leader == *known && self.vigil.hears_of_deaths() => {}
                leader if leader == *known => self.pml.watch(round.peer(leader)),
                leader => {
                    *known = leader;
                    if leader == round.me {
                        round.others().for_each(|member| round.send(self, member, Way::FromLeader, decision));
                    } else {
                        round.send(self, leader, Way::ToLeader, decision);
                    }
                }
            }
        }
        self.recovery.decisions = decisions;
        self.recovery.outbox.is_empty(&mut self.pml);
    }
}

/// A decision, in one member's terms.
struct Outcome {
    flag: i32,
    failed: Group,
    is_acknowledged: bool,
    /// The same for all members, and for no other agreement.
    lineage: Lineage,
}

impl Comm {
    fn decide(&self, flag: i32) -> Outcome {
        let directory = &lifecycle::process().directory;
        let first = |group: &Group| directory.name(group.peer(Rank(0)));
        let (members, flags, is_second) = match self.remote_group() {
            Some(remote) if first(remote) < first(self.group()) => {
                (remote.union(self.group()), (!0, flag), true)
            }
            _ => (self.members().into_iter().collect(), (flag, !0), false),
        };
        let me = members.rank_of(directory.my_id()).expect("a communicator holds its own process").0;
        let number = self.recovery.agreements.fetch_add(1, Relaxed);
        let round = Round { context: self.context_of(Plane::Recovery), number, members, me };
        let (failed, acknowledged) =
            (round.places(&self.failed()), round.places(&self.acknowledged_failures()));

        let mut engine = engine::lock();
        let (decision, leader) =
            round.decide(&mut engine, Ballot { is_decision: false, flags, failed, acknowledged });
        let failed: Group = decision.failed.iter().map(|&member| round.peer(member)).collect();
        for peer in failed.peers().filter(|&peer| peer != directory.my_id()) {
            engine.pml.declare_failed(peer, "other ranks have lost it");
        }
        let outcome = Outcome {
            flag: if self.is_inter() == is_second { decision.flags.0 } else { decision.flags.1 },
            failed,
            is_acknowledged: decision.failed == decision.acknowledged,
            lineage: Lineage(round.context.0).with(number.into()),
        };
        let decisions = &mut engine.recovery.decisions;
        decisions.retain(|earlier| earlier.round.context != round.context);
        decisions.truncate(KEPT_DECISIONS - 1);
        decisions.push_front(Decided { round, decision, leader });
        engine.relay_decisions();
        engine.wait_until(|engine| (!engine.pml.has_backlog()).then_some(()));
        outcome
    }

    /// `MPIX_Comm_agree`. `flag` becomes the AND of the survivors' flags, or those of the remote group, even
    /// if there is an error.
    pub fn agree(&self, flag: &mut i32) -> Result {
        let outcome = self.decide(*flag);
        *flag = outcome.flag;
        if outcome.is_acknowledged {
            return Ok(());
        }
        let count = outcome.failed.size();
        Err(error!(
            ProcFailed,
            "{self} has lost {count} of its processes, and not every rank has called MPIX_Comm_failure_ack since"
        ))
    }

    /// `MPIX_Comm_shrink`.
    pub fn shrink(&self) -> Result<Arc<Self>> {
        let Outcome { failed, lineage, .. } = self.decide(!0);
        let remote = self.remote_group().map(|remote| remote.difference(&failed));
        if remote.as_ref().is_some_and(|remote| remote.size() == 0) {
            return Err(error!(ProcFailed, "the whole remote group of {self} has failed"));
        }
        Self::of_groups(lineage, self.group().difference(&failed), remote, self.errhandler.get())?
            .ok_or_else(|| error!(ProcFailed, "the other ranks of {self} have lost contact with this one"))
    }
}
