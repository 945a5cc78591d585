//! One communicator's collectives: their numbering, and their channels to shared memory.

use std::sync::Arc;

use crate::blocking::{run_pairwise, run_step};
use crate::choose::{Algorithm, Topology, choose, wants_segment};
use crate::kind::{Serial, Service};
use crate::members::{Layout, Team};
use crate::plan::Planner;
use crate::schedule::Step;
use crate::shm::{Access, Arguments, Channel, Outcome, Pairwise, PendingSegment, Segment, Tickets};
use crate::{Call, Collective, Config, Driver, Error, Form, Kind, Members, Schedule};

/// Blocking calls that never wait long still let other traffic move, once in this many.
const PROGRESS_EVERY: u64 = 16;

/// One rank's state for the collectives of one communicator. It allocates nothing until it is used.
#[derive(Default)]
pub struct Collectives {
    /// The collectives so far, by form.
    counts: [u64; 3],
    layout: Option<Layout>,
    /// The blocking calls' segment, if it holds the whole communicator. From then on they bypass its channel.
    /// It is dropped first, so that the channel can pass the segment on.
    whole_segment: Option<Arc<Segment>>,
    /// Those of the blocking and the nonblocking calls.
    channels: [Option<Arc<Channel>>; 2],
}

impl Collectives {
    /// Plans `call` as the communicator's next collective. Unless it is persistent, it must then be advanced to
    /// its end, since later ones may wait for it.
    ///
    /// # Safety
    /// The call's buffers must stay valid, and otherwise unused, whenever the schedule runs.
    pub unsafe fn plan(
        &mut self,
        members: &dyn Members,
        config: &Config,
        call: &Call<'_>,
        schedule: &mut Schedule,
    ) {
        // Ranks may start a nonblocking collective on different sides of a blocking one. The standard forbids
        // it, but other MPIs let them and mpi4py's tests do. With one count for both, strict mode notices.
        let counts_as_blocking = config.strict && call.form == Form::Nonblocking;
        let form = if counts_as_blocking { Form::Blocking } else { call.form };
        let serial = Serial::new(self.counts[form as usize], form);
        self.counts[form as usize] += 1;
        let layout = self.layout.get_or_insert_with(|| Layout::of(members));
        let has_met = form == Form::Blocking && self.whole_segment.is_some();
        let node = if has_met { None } else { node_for_segment(layout, members, config, call) };
        let (channel, set_up, access) = match (node, self.channels.get_mut(form as usize)) {
            (None, _) => (None, None, Access::None),
            (Some(_), None) => (Some(Arc::default()), None, Access::Undecided),
            (Some(node), Some(channel)) => {
                let channel = channel.get_or_insert_default();
                let set_up = channel
                    .count_call()
                    .then(|| plan_set_up(channel, call.kind, form, node, members, config, serial));
                match channel.access() {
                    Access::None => (None, None, Access::None),
                    access => (Some(Arc::clone(channel)), set_up, access),
                }
            }
        };
        Planner::new(schedule, members, layout.node_groups(), serial, serial.data_tag(call.kind)).plan(
            call,
            config.strict,
            access,
        );
        (schedule.set_up, schedule.tickets) =
            (set_up, channel.map(|channel| Tickets::new(channel, call.kind, form)));
        if form != Form::Persistent {
            schedule.take_tickets();
        }
    }

    /// Begins a run of a persistent collective, its first included. It must not be running.
    pub fn start(members: &dyn Members, config: &Config, schedule: &mut Schedule) {
        schedule.restart();
        if let Some(Tickets { channel, kind, form, .. }) = &schedule.tickets
            && channel.count_call()
        {
            let layout = Layout::of(members);
            let node = layout.node(members).expect("only a rank in a node group has a channel");
            schedule.set_up =
                Some(plan_set_up(channel, *kind, *form, node, members, config, schedule.serial));
        }
        schedule.take_tickets();
    }

    /// Runs a blocking `call`.
    ///
    /// # Safety
    /// The call's buffers must be valid.
    #[inline(always)]
    pub unsafe fn run(
        &mut self,
        members: &dyn Members,
        driver: &impl Driver,
        call: &Call<'_>,
    ) -> Result<(), Error> {
        if let Some(segment) = &self.whole_segment
            && let Some(arguments) = Arguments::of(call)
        {
            // SAFETY: the caller vouches for the buffers, and `self` is the segment's only user.
            let outcome = unsafe { run_step(segment, &arguments, driver) };
            if !matches!(outcome, Ok(Outcome::NeedsMessages)) {
                self.count_step(driver);
                return outcome.map(drop).map_err(|error| *error);
            }
        }
        // SAFETY: the caller's promise.
        unsafe {
            match call.kind.is_pairwise_on_segment() && self.whole_segment.is_some() {
                true => self.run_pairwise(members, driver, call),
                false => self.run_schedule(members, driver, call),
            }
        }
    }

    /// Counts a blocking call that needed no schedule.
    #[inline(always)]
    fn count_step(&mut self, driver: &impl Driver) {
        self.counts[Form::Blocking as usize] += 1;
        if self.counts[Form::Blocking as usize].is_multiple_of(PROGRESS_EVERY) {
            driver.progress();
        }
    }

    /// Takes a step on the segment, and then sends the blocks that were too long for it.
    #[inline(never)]
    unsafe fn run_pairwise(
        &mut self,
        members: &dyn Members,
        driver: &impl Driver,
        call: &Call<'_>,
    ) -> Result<(), Error> {
        let me = members.rank();
        let (Some(segment), Some(pairwise)) = (&self.whole_segment, Pairwise::of(call, me)) else {
            // SAFETY: the caller's promise.
            return unsafe { self.run_schedule(members, driver, call) };
        };
        // SAFETY: the caller vouches for the buffers, and `self` is the segment's only user.
        let stepped = unsafe { run_pairwise(segment, &pairwise, driver) };
        let mut failure = match call.collective {
            Collective::Withdrawn { .. } => Some(Error::Withdrawn),
            _ => stepped.err().map(|error| *error),
        };
        let own = pairwise.own_block().filter(|[block, _]| !block.is_empty());
        if let Some([block, room]) = own.as_ref().filter(|[block, room]| block.len() > room.len()) {
            failure.get_or_insert(Error::Length { rank: me, sent: block.len(), expected: room.len() });
        }
        if failure.is_none() && !pairwise.needs_messages() {
            // SAFETY: the caller vouches for both, and the block fits.
            own.inspect(|[block, room]| unsafe { room.copy_from(block, block.len()) });
            self.count_step(driver);
            return Ok(());
        }
        let [sends, receives] = &pairwise.messages(members.size());
        let rest = Call { collective: Collective::Neighbors { sends, receives }, ..*call };
        driver.execute(|schedule| {
            // SAFETY: the caller's promise, which lasts until `execute` has run the schedule.
            unsafe { self.plan(members, &driver.config(), &rest, schedule) };
            // The copy overlaps with the messages. A schedule that fails tells the ranks that wait for those.
            schedule.steps.extend(own.map(|[from, to]| Step::Copy { from, to }));
            failure.into_iter().for_each(|error| schedule.fail(error));
        })
    }

    #[inline(never)]
    unsafe fn run_schedule(
        &mut self,
        members: &dyn Members,
        driver: &impl Driver,
        call: &Call<'_>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise, which lasts until `execute` has run the schedule.
        let result =
            driver.execute(|schedule| unsafe { self.plan(members, &driver.config(), call, schedule) });
        if let (None, Some(Layout::OneNode), Some(channel)) =
            (&self.whole_segment, &self.layout, &self.channels[0])
            && let Access::Open(segment) = channel.access()
        {
            self.whole_segment = Some(segment);
        }
        result
    }
}

/// The caller's node group, if `call` would use a segment there.
///
/// Each group decides for itself whether it has one: the messages between groups are the same either way.
fn node_for_segment<'a>(
    layout: &'a Layout,
    members: &dyn Members,
    config: &Config,
    call: &Call<'_>,
) -> Option<Team<'a>> {
    if config.segments.is_none() || config.strict || members.remote_size() > 0 {
        return None;
    }
    if call.kind.is_pairwise_on_segment() {
        return layout
            .node(members)
            .filter(|_| call.form == Form::Blocking && layout.node_groups().is_none());
    }
    let (node, profile) = (layout.node(members)?, Arguments::of(call)?.profile);
    (config.shm_requests || wants_segment(&profile)).then_some(())?;
    let Some(groups) = layout.node_groups() else { return Some(node) };
    let topology = Topology { has_segment: true, ..groups.topology() };
    (choose(&profile, &topology, &config.tuning) == Algorithm::ShmAndLeaders).then_some(node)
}

/// The schedule that tries to give `channel` a segment, ahead of the collective with this `serial`.
#[cold]
fn plan_set_up(
    channel: &Arc<Channel>,
    kind: Kind,
    form: Form,
    node: Team<'_>,
    members: &dyn Members,
    config: &Config,
    serial: Serial,
) -> Box<Schedule> {
    let (mut schedule, serial) = (Box::<Schedule>::default(), serial.for_set_up());
    // A deadlock report names a request by its tags. Blocking calls that differ get through, and find out in the segment.
    let tag = if form == Form::Blocking { serial.service_tag(Service::SetUp) } else { serial.data_tag(kind) };
    Planner::new(&mut schedule, members, None, serial, tag).set_up(node);
    let tickets = schedule.tickets.insert(Tickets::new(Arc::clone(channel), kind, form));
    tickets.pending_segment = Some(Box::new(PendingSegment::new(config, form, node, members)));
    tickets.take(1);
    schedule
}
