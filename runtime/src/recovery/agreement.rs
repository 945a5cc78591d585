//! One decision that all survivors share, whoever fails while it is made.
//!
//! The *leader* is the first member that has not failed. Each member sends it a ballot and accepts a
//! decision from it alone. The leader waits for every member's ballot or failure, and tells all. If it fails
//! halfway through that, a member that has the decision gives it to the next leader in place of a ballot,
//! even though its call has returned. So no leader decides anew while a survivor holds a decision.

use std::collections::BTreeSet;

use halyard_pmi::codec::Wire;
use halyard_pml::{Buffer, Envelope, Pattern, Pml, RequestId, Tag};

use crate::engine::Engine;
use crate::watch::Awaited;
use crate::{ContextId, Group, PeerId, Rank};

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
pub(super) struct Round {
    pub context: ContextId,
    pub number: u32,
    /// In an order that all share.
    pub members: Group,
    pub me: u32,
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
    /// Forgets those that have ended, and returns one that has not.
    pub fn pending(&mut self, pml: &mut Pml) -> Option<RequestId> {
        self.0.retain(|&(id, _)| pml.take(id).is_none());
        self.0.last().map(|&(id, _)| id)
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

    pub fn places(&self, group: &Group) -> Vec<u32> {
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
}

/// One member's part in a [`Round`], which goes on one message at a time.
pub(super) struct Vote {
    round: Round,
    ballot: Ballot,
    stage: Stage,
    /// The awaited ballot, once it has begun to arrive.
    inbound: Option<(RequestId, Vec<u8>)>,
}

#[derive(Clone, Copy)]
enum Stage {
    Unbegun,
    /// For the ballot of this member, or the decision of this leader.
    Waiting(u32, Way),
    /// By this leader.
    Decided(u32),
}

impl Vote {
    pub fn new(round: Round, ballot: Ballot) -> Self {
        Self { round, ballot, stage: Stage::Unbegun, inbound: None }
    }

    pub fn is_decided(&self) -> bool {
        matches!(self.stage, Stage::Decided(_))
    }

    /// What the next step needs.
    pub fn awaited(&self) -> Awaited {
        match (self.stage, &self.inbound) {
            (_, Some((id, _))) => Awaited::Transfer(*id),
            (Stage::Waiting(from, way), None) => {
                Awaited::Probe(Pattern::exact(self.round.envelope(from, way)), Some(self.round.peer(from)))
            }
            _ => Awaited::Unknown,
        }
    }

    /// Takes the next step, unless that must wait.
    pub fn step(&mut self, engine: &mut Engine) -> Option<()> {
        match self.stage {
            Stage::Unbegun => self.follow_or_lead(engine),
            Stage::Waiting(leader, Way::FromLeader) => match self.receive(engine, leader, Way::FromLeader)? {
                Some(decision) => (self.ballot, self.stage) = (decision, Stage::Decided(leader)),
                None => self.follow_or_lead(engine),
            },
            Stage::Waiting(member, Way::ToLeader) => {
                let theirs = self.receive(engine, member, Way::ToLeader)?;
                let absent = || Ballot { is_decision: false, failed: vec![member], ..self.ballot.clone() };
                self.ballot.merge(theirs.unwrap_or_else(absent));
                self.lead(engine, member + 1);
            }
            Stage::Decided(_) => return None,
        }
        Some(())
    }

    fn follow_or_lead(&mut self, engine: &mut Engine) {
        let leader = self.round.leader(&engine.pml);
        if leader == self.round.me {
            return self.lead(engine, 0);
        }
        self.round.send(engine, leader, Way::ToLeader, &self.ballot);
        self.stage = Stage::Waiting(leader, Way::FromLeader);
    }

    /// Turns to the members from `first` on, and decides if there are none.
    fn lead(&mut self, engine: &mut Engine, first: u32) {
        let Self { round, ballot, stage, .. } = self;
        *stage = match (first..round.members.size()).find(|&member| member != round.me) {
            Some(member) => Stage::Waiting(member, Way::ToLeader),
            None => {
                ballot.is_decision = true;
                round.others().for_each(|member| round.send(engine, member, Way::FromLeader, ballot));
                Stage::Decided(round.me)
            }
        };
    }

    /// `None` while it must wait, and then no ballot if the sender has failed.
    fn receive(&mut self, engine: &mut Engine, from: u32, way: Way) -> Option<Option<Ballot>> {
        let peer = self.round.peer(from);
        if self.inbound.is_none() {
            engine.pml.watch(peer);
            let Some((claimed, probed)) = engine.pml.claim(Pattern::exact(self.round.envelope(from, way)))
            else {
                return engine.pml.has_failed(peer).then_some(None);
            };
            let mut bytes = vec![0; probed.len];
            // SAFETY: the vote keeps the bytes, which do not move with their vector, until the receive has ended.
            let id = unsafe {
                let buffer = Buffer::bytes(bytes.as_mut_ptr(), probed.len);
                engine.pml.receive_claimed(claimed, buffer, Default::default())
            };
            self.inbound = Some((id, bytes));
        }
        let status = engine.take_transfer(self.inbound.as_ref()?.0)?;
        let (_, bytes) = self.inbound.take()?;
        let ballot = status.checked().ok().and_then(|_| Ballot::decode(&mut &bytes[..]));
        if ballot.is_none() {
            engine.pml.declare_failed(peer, "its part of an agreement did not arrive");
        }
        Some(ballot)
    }

    /// Acts on the decision, and keeps it for those who may lack it. Returns it, and the members that it calls failed.
    pub fn conclude(self, engine: &mut Engine) -> (Ballot, Group) {
        let Self { round, ballot: decision, stage: Stage::Decided(leader), .. } = self else {
            unreachable!("only a decided vote is concluded")
        };
        let failed: Group = decision.failed.iter().map(|&member| round.peer(member)).collect();
        for peer in failed.peers().filter(|&peer| peer != round.peer(round.me)) {
            engine.pml.declare_failed(peer, "other ranks have lost it");
        }
        let decisions = &mut engine.recovery.decisions;
        decisions.retain(|earlier| earlier.round.context != round.context);
        decisions.truncate(KEPT_DECISIONS - 1);
        decisions.push_front(Decided { round, decision: decision.clone(), leader });
        engine.relay_decisions();
        (decision, failed)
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
        self.recovery.outbox.pending(&mut self.pml);
    }
}
