//! Inclusive and exclusive scans.

use super::Planner;
use crate::choose::{Messages, Profile, SCAN_CHUNK};
use crate::data::share;
use crate::{Kind, Reduction};

impl Planner<'_> {
    pub(super) fn scan(&mut self, reduction: &Reduction<'_>, is_inclusive: bool) {
        match self.choose(Profile::reduction(Kind::Scan, reduction)) {
            Messages::Pipeline => self.scan_by_pipeline(reduction, is_inclusive),
            Messages::RecursiveDoubling => self.scan_by_doubling(reduction, is_inclusive),
            other => unreachable!("{other:?} is no algorithm for a scan"),
        }
    }

    /// After the round at distance `d`, a rank has combined the `2 * d` ranks that end with itself.
    fn scan_by_doubling(&mut self, reduction: &Reduction<'_>, is_inclusive: bool) {
        let Reduction { input, output, operator } = *reduction;
        let (group, result) = (self.group, input.at(output));
        let (mut held, mut spare, mut running) = (input, None, is_inclusive.then_some(result));
        for distance in group.doublings() {
            if group.me + distance < group.size {
                self.send(group.me + distance, held);
            }
            let Some(from) = group.me.checked_sub(distance) else { continue };
            let is_first_prefix = !is_inclusive && distance == 1;
            let lands_in_result = is_first_prefix && output != input.base;
            let before =
                if lands_in_result { result } else { *spare.get_or_insert_with(|| self.scratch_like(input)) };
            self.receive(from, before);
            self.wait();
            if is_inclusive || group.me + 2 * distance < group.size {
                let out = *running.get_or_insert_with(|| self.scratch_like(input));
                self.combine(operator, before, held, out);
                held = out;
            }
            if is_first_prefix {
                self.place(before, result);
            } else if !is_inclusive {
                self.combine(operator, before, result, result);
            }
        }
        if is_inclusive {
            self.place(held, result);
        }
    }

    fn scan_by_pipeline(&mut self, reduction: &Reduction<'_>, is_inclusive: bool) {
        let chunks = (reduction.len() / SCAN_CHUNK).min(reduction.input.count);
        let Reduction { input, output, operator } = *reduction;
        let (group, result) = (self.group, input.at(output));
        let chunk = |index: usize| share(input.count, chunks, index..index + 1);
        let [before, running] = [(); 2].map(|()| self.scratch_like(input.slice(chunk(0))));
        for elements in (0..chunks).map(chunk) {
            let (own, result) = (input.slice(elements.clone()), result.slice(elements));
            let (before, mut onward) = (before.slice(0..own.count), own);
            if group.me > 0 {
                self.receive(group.me - 1, before);
            }
            self.wait();
            if group.me > 0 {
                onward = if is_inclusive { result } else { running.slice(0..own.count) };
                self.combine(operator, before, own, onward);
            }
            if group.me + 1 < group.size {
                self.send(group.me + 1, onward);
            }
            match (is_inclusive, group.me) {
                (true, _) => self.place(onward, result),
                (false, 0) => {}
                (false, _) => self.copy(before, result),
            }
        }
    }
}
