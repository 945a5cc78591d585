//! Gives every rank of a node group a segment, or none of them.
//!
//! The leader creates it and broadcasts its handle. Each rank maps it, and then all vote. That takes as long as hundreds
//! of small collectives, so the leader offers its spare segment instead if that has the same ranks.

use std::time::Duration;

use halyard_host::shared_memory::{SharedHandle, SharedMemory};
use halyard_host::tuning::Tuning;
use halyard_pml::PeerId;

use super::segment::{ROUNDS_PER_OPERATION, Segment};
use crate::config::Permit;
use crate::members::Team;
use crate::{Config, Form, Members};

/// How long a blocking call, and any other, waits for a leader that has to hand the memory over itself.
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_millis(2)];

pub const VOTES: usize = 3;

/// What the messages of a set-up carry.
pub struct SetUpMessage {
    pub offer: Offer,
    /// Combined with a bitwise or: a refusal, oversubscription, and the index of the leader's tuning.
    pub votes: [u8; VOTES],
}

/// What the leader broadcasts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Offer {
    handle: SharedHandle,
    /// The round with which the next operation begins.
    first: u64,
}

impl Offer {
    fn of(segment: &Segment) -> Self {
        Self { handle: segment.memory.handle(), first: segment.first.get() }
    }
}

/// One rank's state during a set-up.
pub struct PendingSegment {
    config: Config,
    form: Form,
    me: usize,
    ranks: Vec<(usize, PeerId)>,
    pub(super) segment: Option<Segment>,
}

impl PendingSegment {
    pub fn new(config: &Config, form: Form, node: Team<'_>, members: &dyn Members) -> Self {
        let ranks =
            (0..node.size).map(|index| node.member(index)).map(|member| (member, members.peer(member)));
        Self { config: *config, form, me: node.me, ranks: ranks.collect(), segment: None }
    }

    fn map(&mut self, memory: impl FnOnce() -> Option<SharedMemory>) {
        let permit = Permit::take(&self.config, self.form);
        self.segment = permit.and_then(|permit| Segment::new(memory()?, permit, self.me, &self.ranks));
    }

    /// The process's spare segment, if it suits these ranks. Any other is unmapped, which frees its permit.
    fn take_spare(&self) -> Option<Segment> {
        let spare = self.config.segments?.replace_spare(None)?;
        (self.form == Form::Blocking && *spare.ranks == *self.ranks && spare.me == self.me).then_some(spare)
    }

    pub(super) fn create(&mut self) -> SetUpMessage {
        self.segment = self.take_spare();
        if self.me == 0 && self.segment.is_none() {
            let len = Segment::len(self.ranks.len());
            self.map(|| SharedMemory::create(len).ok());
        }
        SetUpMessage { offer: self.segment.as_ref().map(Offer::of).unwrap_or_default(), votes: [0; VOTES] }
    }

    pub(super) fn attach(&mut self, message: &mut SetUpMessage) {
        let (offer, patience) = (message.offer, PATIENCE[usize::from(self.form != Form::Blocking)]);
        self.segment.take_if(|spare| Offer::of(spare) != offer);
        // A rank cannot join a segment that has been used.
        if self.segment.is_none() && offer.first == ROUNDS_PER_OPERATION {
            self.map(|| SharedMemory::attach_within(&offer.handle, patience));
        }
        let tuning = Tuning::ALL.iter().position(|&it| self.me == 0 && it == self.config.tuning).unwrap_or(0);
        message.votes = [self.segment.is_none().into(), self.config.is_oversubscribed.into(), tuning as u8];
    }

    /// The segment, if every rank has mapped it.
    pub(super) fn open(&mut self, message: &SetUpMessage) -> Option<Segment> {
        let [refusal, oversubscribed, tuning] = message.votes;
        let mut segment = self.segment.take().filter(|_| refusal == 0)?;
        segment.memory.seal();
        segment.is_persistent = self.form == Form::Persistent;
        (segment.topology.is_oversubscribed, segment.tuning) =
            (oversubscribed != 0, Tuning::ALL[usize::from(tuning)]);
        Some(segment)
    }
}
