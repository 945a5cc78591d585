//! Barriers, and the strict mode's barrier that compares the ranks' calls.

use halyard_datatype::Buffer;

use super::Planner;
use crate::choose::{Messages, Profile};
use crate::kind::Service;
use crate::members::{Levels, Team};
use crate::schedule::Step;
use crate::signature::Spread;
use crate::{Call, Collective, Kind, Signature};

impl Planner<'_> {
    pub(super) fn signal(&mut self, to: usize) {
        self.push(Step::Send { to, tag: self.tag, data: Buffer::empty() });
    }

    pub(super) fn await_signal(&mut self, from: usize) {
        self.push(Step::Receive { from, tag: self.tag, data: Buffer::empty(), is_block: false });
    }

    pub(super) fn barrier(&mut self) {
        if self.choose(Profile::new(Kind::Barrier, 0)) != Messages::Leaders {
            return self.disseminate(self.group);
        }
        let Levels { node, leaders, .. } = self.levels(0);
        let followers = || (1..node.size).map(|index| node.member(index));
        self.in_node(Kind::Barrier, Collective::Barrier, |planner| match leaders {
            Some(_) => followers().for_each(|member| planner.await_signal(member)),
            None => planner.signal(node.member(0)),
        });
        if let Some(leaders) = leaders {
            self.wait();
            self.disseminate(leaders);
        }
        self.in_node(Kind::Barrier, Collective::Barrier, |planner| match leaders {
            Some(_) => followers().for_each(|member| planner.signal(member)),
            None => planner.await_signal(node.member(0)),
        });
    }

    /// Each round doubles the number of ranks that the caller has heard from.
    fn disseminate(&mut self, team: Team<'_>) {
        for distance in team.doublings() {
            self.signal(team.member(team.ahead(distance)));
            self.await_signal(team.member(team.behind(distance)));
            self.wait();
        }
    }

    /// Spreads the extremes of all signatures to all ranks, so that each can name two that differ.
    pub(super) fn compare_calls(&mut self, call: &Call<'_>) {
        let (group, is_inter) = (self.group, self.members.remote_size() > 0);
        let [own, other] = [(); 2].map(|()| self.scratch(size_of::<Spread>()));
        if self.schedule.failure.is_some() {
            return;
        }
        // SAFETY: scratch memory is aligned, and this has the size of a spread.
        unsafe { own.base.cast::<Spread>().write(Spread::new(Signature::of(call, is_inter), group.me)) };
        let tag = self.schedule.serial.service_tag(Service::Comparison);
        let rounds = || group.doublings().map(|distance| (group.ahead(distance), group.behind(distance)));
        let mut partners: Vec<_> = rounds().collect();
        if is_inter {
            partners.extend((group.me == 0).then_some((group.size, group.size)).into_iter().chain(rounds()));
        }
        for (to, from) in partners {
            self.push(Step::Send { to, tag, data: own.into() });
            self.push(Step::Receive { from, tag, data: other.into(), is_block: false });
            self.wait();
            self.push(Step::Widen { own: own.base.cast(), other: other.base.cast() });
        }
        self.push(Step::Agree(own.base.cast()));
    }
}
