//! Gives every rank of a node group a segment, or none of them.
//!
//! The leader creates it and broadcasts its handle. Each rank maps it, and then all vote.

use std::time::Duration;

use halyard_host::shared_memory::{SharedHandle, SharedMemory};
use halyard_host::tuning::Tuning;
use halyard_pml::PeerId;

use super::segment::Segment;
use crate::config::Permit;
use crate::members::Team;
use crate::{Config, Form, Members};

/// How long a blocking call, and any other, waits for a leader that has to hand the memory over itself.
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_millis(2)];

pub const VOTES: usize = 3;

/// What the messages of a set-up carry.
pub struct SetUpMessage {
    pub handle: SharedHandle,
    /// Combined with a bitwise or: a refusal, oversubscription, and the index of the leader's tuning.
    pub votes: [u8; VOTES],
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

    pub(super) fn create(&mut self) -> SetUpMessage {
        if self.me == 0 {
            let len = Segment::len(self.ranks.len());
            self.map(|| SharedMemory::create(len).ok());
        }
        let handle = self.segment.as_ref().map(|it| it.memory.handle()).unwrap_or_default();
        SetUpMessage { handle, votes: [0; VOTES] }
    }

    pub(super) fn attach(&mut self, message: &mut SetUpMessage) {
        let patience = PATIENCE[usize::from(self.form != Form::Blocking)];
        if self.me != 0 && message.handle != SharedHandle::default() {
            self.map(|| SharedMemory::attach_within(&message.handle, patience));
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
