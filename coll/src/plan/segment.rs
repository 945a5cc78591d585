//! Steps on a collective segment, and the messages that set one up.

use halyard_datatype::{Buffer, Datatype, Kernel, Op};

use super::Planner;
use crate::choose::{Algorithm, Shm};
use crate::members::Team;
use crate::schedule::Step;
use crate::shm::{self, Access, Arguments, Offer, SetUpMessage, VOTES};
use crate::{Array, Call, Collective, Kind, Operator, Reduction};

impl Planner<'_> {
    /// Plans a collective of the caller's node group on its segment, and `by_messages` for where that will not do.
    pub(super) fn in_node(
        &mut self,
        kind: Kind,
        collective: Collective<'_>,
        by_messages: impl FnOnce(&mut Self),
    ) {
        // The messages have no further use for the segment.
        let access = std::mem::replace(&mut self.access, Access::None);
        let call = Call { kind, form: self.form, collective };
        let Some(arguments) = (if let Access::None = access { None } else { Arguments::of(&call) }) else {
            by_messages(self);
            return self.access = access;
        };
        let may_need_messages = match &access {
            // In an allgather, another rank may turn out to have a short block.
            Access::Open(segment) => {
                !matches!(arguments.algorithm(segment), Algorithm::Shm(it) if it != Shm::Allgather)
            }
            _ => true,
        };
        self.wait();
        self.unless_complete(shm::Step::Operation(Box::new(arguments)), |planner| {
            if may_need_messages {
                by_messages(planner);
            }
        });
        self.access = access;
    }

    /// Plans `step`, and then the steps that are skipped if it does all the work.
    fn unless_complete(&mut self, step: shm::Step, rest: impl FnOnce(&mut Self)) {
        let at = self.schedule.steps.len();
        self.push(Step::Shm { step, skip: 0 });
        rest(self);
        let planned = self.schedule.steps.len() - at - 1;
        if let Step::Shm { skip, .. } = &mut self.schedule.steps[at] {
            *skip = planned;
        }
    }

    /// The leader of `node` offers a segment, and all vote on whether they could map it.
    pub fn set_up(mut self, node: Team<'_>) {
        let message = self.scratch(size_of::<SetUpMessage>()).base.cast::<SetUpMessage>();
        if self.schedule.failure.is_some() {
            return;
        }
        let datatype = Datatype::BYTE;
        // SAFETY: scratch memory is aligned and stays with the schedule, and the first step writes the message.
        let (offer, votes) = unsafe {
            let offer = Buffer::bytes((&raw mut (*message).offer).cast(), size_of::<Offer>());
            (offer, &raw mut (*message).votes)
        };
        let kernel = Kernel::find(Op::Bor, &datatype).expect("bytes have a bitwise or");
        let input = Array { base: votes.cast(), count: VOTES, datatype: &datatype };
        let any = Reduction { input, output: input.base, operator: Operator::Predefined(Op::Bor, &kernel) };
        // An earlier set-up may succeed after this one is planned.
        self.unless_complete(shm::Step::Create(message), |planner| {
            planner.bcast_in(node, &offer, 0);
            planner.wait();
            planner.push(Step::Shm { step: shm::Step::Attach(message), skip: 0 });
            planner.allreduce_in(node, &any);
            planner.wait();
            planner.push(Step::Shm { step: shm::Step::Open(message), skip: 0 });
        });
    }
}
