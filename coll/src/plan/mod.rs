//! The algorithms that send messages. Each writes one rank's steps into a schedule, and `choose` picks among them.

mod allgather;
mod alltoall;
mod barrier;
mod bcast;
mod inter;
mod reduce;
mod rooted;
mod scan;
mod segment;

use halyard_datatype::Buffer;
use halyard_pml::Tag;

use crate::choose::{Messages, Profile, Topology, by_messages};
use crate::data::Packed;
use crate::kind::Serial;
use crate::members::{Levels, NodeGroups, Team};
use crate::schedule::Step;
use crate::scratch::ALIGN;
use crate::shm::Access;
use crate::{Array, Call, Collective, Error, Form, Kind, Members, Operator, Schedule, UserCall};

/// Linear algorithms talk to this many ranks at a time, which bounds requests and unexpected messages.
const BATCH: usize = 32;

pub(crate) struct Planner<'a> {
    schedule: &'a mut Schedule,
    members: &'a dyn Members,
    groups: Option<&'a NodeGroups>,
    group: Team<'a>,
    tag: Tag,
    form: Form,
    access: Access,
    /// Whether empty messages are sent, so that their lengths are checked too.
    sends_empty: bool,
    /// Whether every message is one rank's block.
    is_pairwise: bool,
}

/// The algorithm for so many `ranks` with no hierarchy among them, such as one level of a larger collective.
fn choose_among(ranks: usize, call: Profile) -> Messages {
    by_messages(&call, &Topology::flat(ranks))
}

impl<'a> Planner<'a> {
    pub fn new(
        schedule: &'a mut Schedule,
        members: &'a dyn Members,
        groups: Option<&'a NodeGroups>,
        serial: Serial,
        tag: Tag,
    ) -> Self {
        schedule.clear();
        (schedule.serial, schedule.is_strict) = (serial, false);
        let group = Team::group(members);
        Self {
            schedule,
            members,
            groups,
            group,
            tag,
            form: Form::Blocking,
            access: Access::None,
            sends_empty: false,
            is_pairwise: false,
        }
    }

    pub fn plan(mut self, call: &Call<'_>, strict: bool, access: Access) {
        (self.form, self.access) = (call.form, access);
        if self.groups.is_some() {
            return self.plan_messages(call, strict);
        }
        self.in_node(call.kind, call.collective, |planner| planner.plan_messages(call, strict));
    }

    /// Across node groups, the parts within the caller's may still use its segment.
    fn plan_messages(&mut self, call: &Call<'_>, strict: bool) {
        (self.schedule.is_strict, self.is_pairwise) = (strict, call.kind.is_pairwise());
        if let Collective::Withdrawn { .. } = call.collective {
            return self.schedule.fail(Error::Withdrawn);
        }
        if strict {
            self.compare_calls(call);
            self.sends_empty = self.is_pairwise;
        }
        if self.members.remote_size() > 0 {
            return self.plan_across(call);
        }
        match call.collective {
            Collective::Barrier => self.barrier(),
            Collective::Bcast { data, root } => self.bcast(data, root),
            Collective::Gather { own, all, root } => self.gather(call.kind, own, all, root),
            Collective::Scatter { own, all, root } => self.scatter(call.kind, own, all, root),
            Collective::Allgather { own, all } => self.allgather(own, all),
            Collective::Alltoall { send, receive } => self.alltoall(call.kind, send, receive),
            Collective::Reduce(reduction, root) => self.reduce(reduction, root),
            Collective::Allreduce(reduction) => self.allreduce(reduction),
            Collective::ReduceScatter(reduction, bounds) => self.reduce_scatter(reduction, bounds),
            Collective::Scan(reduction) => self.scan(reduction, call.kind == Kind::Scan),
            Collective::Neighbors { sends, receives } => {
                receives.iter().for_each(|(from, data)| self.receive_block(*from, data.clone()));
                sends.iter().for_each(|(to, data)| self.send(*to, data.clone()));
            }
            Collective::Idle | Collective::Withdrawn { .. } => {}
        }
    }

    /// The algorithm for the whole group.
    fn choose(&self, call: Profile) -> Messages {
        by_messages(&call, &self.groups.map_or(Topology::flat(self.group.size), NodeGroups::topology))
    }

    /// The two levels of [`Messages::Leaders`].
    fn levels(&self, root: usize) -> Levels<'a> {
        self.groups.expect("only node groups have leaders").levels(root)
    }

    /// The group with each host's ranks side by side, and the index of `rank` in it.
    fn by_host(&self, rank: usize) -> (Team<'a>, usize) {
        self.groups.map_or((self.group, rank), |groups| (groups.by_host(), groups.place(rank)))
    }

    #[inline]
    fn push(&mut self, step: Step) {
        self.schedule.steps.push(step);
    }

    #[inline]
    fn send(&mut self, to: usize, data: impl Into<Buffer>) {
        let data = data.into();
        if !data.is_empty() || self.sends_empty {
            self.push(Step::Send { to, tag: self.tag, data });
        }
    }

    #[inline]
    fn receive(&mut self, from: usize, data: impl Into<Buffer>) {
        self.push_receive(from, data.into(), self.is_pairwise);
    }

    /// Receives one rank's block, for which other MPIs let a program offer more room than it needs.
    #[inline]
    fn receive_block(&mut self, from: usize, data: Buffer) {
        self.push_receive(from, data, true);
    }

    #[inline]
    fn push_receive(&mut self, from: usize, data: Buffer, is_block: bool) {
        if !data.is_empty() || self.sends_empty {
            self.push(Step::Receive { from, tag: self.tag, data, is_block });
        }
    }

    #[inline]
    fn wait(&mut self) {
        if !matches!(self.schedule.steps.last(), None | Some(Step::Wait)) {
            self.push(Step::Wait);
        }
    }

    /// Ends a batch of a linear algorithm after every so many of its `steps`.
    fn pace(&mut self, step: usize) {
        if step % BATCH == BATCH - 1 {
            self.wait();
        }
    }

    #[inline]
    fn copy(&mut self, from: impl Into<Buffer>, to: impl Into<Buffer>) {
        let (from, to) = (from.into(), to.into());
        let is_same =
            from.len() == to.len() && from.as_contiguous().is_some_and(|at| to.as_contiguous() == Some(at));
        if !from.is_empty() && !is_same {
            self.push(Step::Copy { from, to });
        }
    }

    /// Copies unless the data is there already.
    fn place(&mut self, from: Array<'_>, to: Array<'_>) {
        if from.base != to.base {
            self.copy(from, to);
        }
    }

    /// Computes `out = low op high`. `out` may be either; if it is `low`, then `high` may be overwritten.
    fn combine(&mut self, operator: Operator<'_>, low: Array<'_>, high: Array<'_>, out: Array<'_>) {
        let count = out.count;
        match operator {
            _ if out.len() == 0 => {}
            Operator::Predefined(_, kernel) => {
                self.schedule.kernel.get_or_insert_with(|| kernel.clone());
                self.push(Step::Combine { low: low.base, high: high.base, out: out.base, count });
            }
            Operator::User { .. } => {
                let inout = if out.base == low.base { high } else { out };
                self.place(high, inout);
                self.push(Step::Call(UserCall { input: low.base, inout: inout.base, count }));
                self.place(inout, out);
            }
        }
    }

    /// Temporary bytes. If there are none to be had, the schedule fails before its first step.
    fn scratch(&mut self, len: usize) -> Packed {
        let base = self.schedule.scratch.take(len).unwrap_or_else(|| {
            self.schedule.fail(Error::OutOfMemory(len));
            std::ptr::dangling_mut()
        });
        Packed { base, len }
    }

    /// A temporary array with the same count and layout.
    fn scratch_like<'d>(&mut self, array: Array<'d>) -> Array<'d> {
        let (lowest, len) = array.footprint();
        let lead = lowest.rem_euclid(ALIGN as isize) as usize;
        array.at(self
            .scratch(len.saturating_add(lead))
            .base
            .wrapping_add(lead)
            .wrapping_offset(lowest.wrapping_neg()))
    }
}
