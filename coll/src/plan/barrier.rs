//! Barriers, and the strict mode's barrier that compares the ranks' calls.

use halyard_datatype::Buffer;

use super::Planner;
use crate::kind::Service;
use crate::members::Team;
use crate::schedule::Step;
use crate::signature::Spread;
use crate::{Call, Signature};

impl Planner<'_> {
    pub(super) fn signal(&mut self, to: usize) {
        self.push(Step::Send { to, tag: self.tag, data: Buffer::empty() });
    }

    pub(super) fn await_signal(&mut self, from: usize) {
        self.push(Step::Receive { from, tag: self.tag, data: Buffer::empty(), is_block: false });
    }

    pub(super) fn barrier(&mut self) {
        let Some(levels) = self.levels(0) else { return self.disseminate(self.group) };
        let cell = levels.cell;
        let Some(leaders) = levels.speakers else {
            self.signal(cell.member(0));
            return self.await_signal(cell.member(0));
        };
        (1..cell.size).for_each(|index| self.await_signal(cell.member(index)));
        self.wait();
        self.disseminate(leaders);
        (1..cell.size).for_each(|index| self.signal(cell.member(index)));
    }

    /// Each round doubles the number of ranks that the caller has heard from.
    pub(crate) fn disseminate(&mut self, team: Team<'_>) {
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
