//! One decision that all survivors share, whoever fails while it is made.
//!
//! The *leader* is the first member that has not failed. Each member sends it a ballot and accepts a
//! decision from it alone. The leader waits for every member's ballot or failure, and tells all. If it fails
//! halfway through that, a member that has the decision gives it to the next leader in place of a ballot,
//! even though its call has returned. So no leader decides anew while a survivor holds a decision.

use std::collections::BTreeSet;

use halyard_pmi::codec::Wire;
use halyard_pml::{Buffer, Envelope, Pattern, Pml, RequestId, Tag};

use crate::watch::Awaited;
use crate::{ContextId, Group, PeerId, Rank};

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
    pub round: Round,
    pub decision: Ballot,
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

    fn send(&self, pml: &mut Pml, outbox: &mut Outbox, to: u32, way: Way, ballot: &Ballot) {
        let mut bytes = Vec::new();
        ballot.encode(&mut bytes);
        // SAFETY: the outbox keeps the bytes, which do not move with their vector, until the send has ended.
        let send = unsafe {
            let buffer = Buffer::bytes(bytes.as_mut_ptr(), bytes.len());
            pml.send(self.peer(to), self.envelope(self.me, way), buffer, Default::default())
        };
        outbox.0.extend(send.map(|id| (id, bytes)));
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
    pub fn step(&mut self, pml: &mut Pml, outbox: &mut Outbox) -> Option<()> {
        match self.stage {
            Stage::Unbegun => self.follow_or_lead(pml, outbox),
            Stage::Waiting(leader, Way::FromLeader) => match self.receive(pml, leader, Way::FromLeader)? {
                Some(decision) => (self.ballot, self.stage) = (decision, Stage::Decided(leader)),
                None => self.follow_or_lead(pml, outbox),
            },
            Stage::Waiting(member, Way::ToLeader) => {
                let theirs = self.receive(pml, member, Way::ToLeader)?;
                let absent = || Ballot { is_decision: false, failed: vec![member], ..self.ballot.clone() };
                self.ballot.merge(theirs.unwrap_or_else(absent));
                self.lead(pml, outbox, member + 1);
            }
            Stage::Decided(_) => return None,
        }
        Some(())
    }

    fn follow_or_lead(&mut self, pml: &mut Pml, outbox: &mut Outbox) {
        let leader = self.round.leader(pml);
        if leader == self.round.me {
            return self.lead(pml, outbox, 0);
        }
        self.round.send(pml, outbox, leader, Way::ToLeader, &self.ballot);
        self.stage = Stage::Waiting(leader, Way::FromLeader);
    }

    /// Turns to the members from `first` on, and decides if there are none.
    fn lead(&mut self, pml: &mut Pml, outbox: &mut Outbox, first: u32) {
        let Self { round, ballot, stage, .. } = self;
        *stage = match (first..round.members.size()).find(|&member| member != round.me) {
            Some(member) => Stage::Waiting(member, Way::ToLeader),
            None => {
                ballot.is_decision = true;
                round.others().for_each(|member| round.send(pml, outbox, member, Way::FromLeader, ballot));
                Stage::Decided(round.me)
            }
        };
    }

    /// `None` while it must wait, and then no ballot if the sender has failed.
    fn receive(&mut self, pml: &mut Pml, from: u32, way: Way) -> Option<Option<Ballot>> {
        let peer = self.round.peer(from);
        if self.inbound.is_none() {
            pml.watch(peer);
            let Some((claimed, probed)) = pml.claim(Pattern::exact(self.round.envelope(from, way))) else {
                return pml.has_failed(peer).then_some(None);
            };
            let mut bytes = vec![0; probed.len];
            // SAFETY: the vote keeps the bytes, which do not move with their vector, until the receive has ended.
            let id = unsafe {
                let buffer = Buffer::bytes(bytes.as_mut_ptr(), probed.len);
                pml.receive_claimed(claimed, buffer, Default::default())
            };
            self.inbound = Some((id, bytes));
        }
        let completion = pml.take(self.inbound.as_ref()?.0)?;
        let (_, bytes) = self.inbound.take()?;
        let ballot = completion.error.is_none().then(|| Ballot::decode(&mut &bytes[..])).flatten();
        if ballot.is_none() {
            pml.declare_failed(peer, "its part of an agreement did not arrive");
        }
        Some(ballot)
    }

    /// Declares lost the members that the decision calls failed. Returns the decision, and those members.
    pub fn conclude(self, pml: &mut Pml) -> (Decided, Group) {
        let Self { round, ballot: decision, stage: Stage::Decided(leader), .. } = self else {
            unreachable!("only a decided vote is concluded")
        };
        let failed: Group = decision.failed.iter().map(|&member| round.peer(member)).collect();
        for peer in failed.peers().filter(|&peer| peer != round.peer(round.me)) {
            pml.declare_failed(peer, "other ranks have lost it");
        }
        (Decided { round, decision, leader }, failed)
    }
}

impl Decided {
    /// Passes the decision on if its leader has failed. Unless the launcher `reports_deaths`, keep-alive has to
    /// find that out.
    pub fn relay(&mut self, pml: &mut Pml, outbox: &mut Outbox, reports_deaths: bool) {
        let Self { round, decision, leader: known } = self;
        let leader = round.leader(pml);
        if std::mem::replace(known, leader) == leader {
            if !reports_deaths {
                pml.watch(round.peer(leader));
            }
        } else if leader == round.me {
            round.others().for_each(|member| round.send(pml, outbox, member, Way::FromLeader, decision));
        } else {
            round.send(pml, outbox, leader, Way::ToLeader, decision);
        }
    }
}
