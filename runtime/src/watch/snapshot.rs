//! The queue dump that answers a survey: what this rank waits for, and what else might end the wait.

use std::collections::BTreeSet;

use halyard_coll::{Form, Kind};
use halyard_host::activity::{self, ThreadId};
use halyard_pmi::watch::{MAX_LISTED, Name, Role, Transfer, Wait};
use halyard_pml::{Outstanding, Pattern, Pml, Probed};

use super::file_calls::{self, FileCall};
use super::waiter::{Awaited, Waiter};
use crate::comm::{self, Lineage, Plane};
use crate::engine::{Guard, Operations};
use crate::p2p::partitioned;
use crate::{ContextId, PeerId, call, collective, file, lifecycle};

pub(super) fn name(peer: PeerId) -> Name {
    let name = lifecycle::process().directory.name(peer);
    Name { job: name.job, rank: name.rank }
}

/// An unnamed communicator goes by a number that all its ranks share.
pub(super) fn comm_name(context: ContextId) -> String {
    let number = context.0 >> 48;
    match comm::find(context).map(|comm| (comm.name.get(), comm.size())) {
        Some((name, _)) if !name.is_empty() => name.escape_debug().to_string().replace("\\\"", "\""),
        Some((_, size)) => format!("communicator {number:04x} (size {size})"),
        None => format!("communicator {number:04x}"),
    }
}

/// `call` names the part that a message of the runtime's own plays.
fn transfer(role: Role, peer: Option<PeerId>, pattern: Pattern, len: usize, call: &str) -> Transfer {
    let context = pattern.context();
    let collective = pattern.tag().and_then(Kind::of_tag).filter(|_| Plane::Collective.holds(context));
    let role = match collective {
        _ if Plane::User.holds(context) => role,
        Some(kind) => Role::Part { of: kind.function(Form::Blocking) },
        None => Role::Part { of: call.into() },
    };
    let (peer, tag, comm) = (peer.map(name), pattern.tag().map(|tag| tag.0), comm_name(context));
    Transfer { role, peer, tag, context: Lineage(context.0).context().0, comm, bytes: len as u64 }
}

fn on_file(role: Role, context: ContextId) -> Transfer {
    Transfer { role, peer: None, tag: None, context: context.0, comm: comm_name(context), bytes: 0 }
}

/// The parts of the engine that hold what is under way.
pub(crate) struct Queues<'a> {
    pub pml: &'a mut Pml,
    pub operations: &'a Operations,
    pub collectives: &'a collective::Shared,
    pub file_waits: &'a file::Waits,
}

impl Queues<'_> {
    /// The long waits of the `waiters` and of file calls, or else what the latest call has left pending.
    pub(super) fn waits(&self, waiters: &[Waiter], is_retrying: bool) -> Vec<Wait> {
        let listed = waiters.iter().take(MAX_LISTED);
        let mut waits: Vec<_> = listed.map(|it| self.wait(it.call, it.awaited, true)).collect();
        waits.extend(self.file_calls(waiters).take(MAX_LISTED - waits.len()));
        if waits.is_empty() {
            waits.push(self.wait(call::current(), Awaited::Unknown, is_retrying));
        }
        waits
    }

    /// Whether nothing will happen here until a frame arrives.
    pub(super) fn is_at_rest(&self) -> bool {
        self.pml.is_at_rest() && self.file_waits.are_all_stalled(self.pml.activity())
    }

    fn wait(&self, call: &str, awaited: Awaited, is_blocking: bool) -> Wait {
        let describe = |it: Outstanding| {
            let role = if it.is_receive { Role::Receive } else { Role::Send };
            let transfer = transfer(role, it.peer, it.pattern, it.len, call);
            match self.file_waits.call_in(ContextId(transfer.context)) {
                Some(&call) => Transfer { role: Role::Part { of: call.into() }, ..transfer },
                None => transfer,
            }
        };
        let takes_lists = !is_blocking || ["MPI_Wait", "MPI_Sendrecv"].iter().any(|it| call.starts_with(it));
        let empties_buffer = call.starts_with("MPI_Buffer_") || call.ends_with("_buffer");
        let (mut transfers, mut unlisted) = (Vec::new(), 0);
        match awaited {
            Awaited::Everyone => {}
            Awaited::Probe(pattern, from) => transfers.push(transfer(Role::Receive, from, pattern, 0, call)),
            // `MPI_Waitall` waits for one request at a time, and the user wants to see them all.
            Awaited::Transfer(id) if call != "MPI_Waitall" => transfers.push(describe(self.pml.describe(id))),
            Awaited::Transfer(_) | Awaited::Unknown => {
                let is_relevant = |it: &Outstanding| {
                    let context = it.pattern.context();
                    let is_shown = if Plane::User.holds(context) {
                        takes_lists || (empties_buffer && !it.is_receive)
                    } else {
                        // Partitions are shown as the one transfer that they make up.
                        it.peer.is_some() && !Plane::Partitioned.holds(context)
                    };
                    is_shown && !self.pml.is_complete(it.id)
                };
                let mut pending = self.pml.outstanding().filter(is_relevant);
                transfers.extend(pending.by_ref().take(MAX_LISTED).map(describe));
                unlisted = pending.count() as u32;
                transfers.extend(self.segment_waits(!takes_lists).take(MAX_LISTED));
                transfers.extend(self.partitioned_waits().filter(|_| takes_lists).take(MAX_LISTED));
                transfers.extend(self.disk_waits().take(MAX_LISTED));
            }
        }
        Wait { call: call.into(), is_blocking, transfers, unlisted }
    }

    fn partitioned_waits(&self) -> impl Iterator<Item = Transfer> {
        self.operations.pending().filter_map(partitioned::describe).map(|it| {
            let role = if it.is_receive { Role::Receive } else { Role::Send };
            transfer(role, Some(it.peer), it.pattern, it.len, "")
        })
    }

    /// Blocking file calls that are in no wait of the engine's.
    fn file_calls(&self, waiters: &[Waiter]) -> impl Iterator<Item = Wait> {
        let is_waiter = move |name| waiters.iter().any(|waiter| waiter.call == name);
        let is_shown = move |it: &FileCall| !self.file_waits.has(it.context, it.name) && !is_waiter(it.name);
        file_calls::all().into_iter().filter(is_shown).map(
            |FileCall { name: &name, context, awaits_lock }| {
                let role =
                    if awaits_lock { Role::Lock { of: name.into() } } else { Role::Disk { of: name.into() } };
                Wait {
                    call: name.into(),
                    is_blocking: true,
                    transfers: vec![on_file(role, context)],
                    unlisted: 0,
                }
            },
        )
    }

    /// Nonblocking file calls that wait for no other rank.
    fn disk_waits(&self) -> impl Iterator<Item = Transfer> {
        let pending = self.operations.pending().filter_map(file::describe);
        let at_disk = pending.filter(|&(context, call)| !self.file_waits.has(context, call));
        at_disk.map(|(context, &call)| on_file(Role::Disk { of: call.into() }, context))
    }

    fn segment_waits(&self, with_blocking: bool) -> impl Iterator<Item = Transfer> {
        let blocking = self.collectives.segment_waits.iter().copied().filter(move |_| with_blocking);
        blocking.chain(self.operations.pending().filter_map(collective::segment_wait)).map(|wait| Transfer {
            role: Role::Part { of: wait.kind.function(Form::Blocking) },
            peer: Some(name(wait.peer)),
            tag: None,
            context: wait.context.0,
            comm: comm_name(wait.context),
            bytes: 0,
        })
    }

    /// The oldest message for each envelope, since a thousand alike would crowd out the one that matters.
    pub(super) fn unreceived(&self) -> Vec<Transfer> {
        let mut seen = hashbrown::HashSet::new();
        let is_shown = |&Probed { envelope, .. }: &Probed| {
            let is_data = Plane::Collective.holds(envelope.context) && Kind::of_tag(envelope.tag).is_some();
            // Which collectives make up a file's call would mean nothing to the user.
            let is_data = is_data && self.file_waits.call_in(Lineage(envelope.context.0).context()).is_none();
            (is_data || Plane::User.holds(envelope.context)) && seen.insert(envelope)
        };
        let describe =
            |it: Probed| transfer(Role::Send, Some(it.peer), Pattern::exact(it.envelope), it.len, "");
        self.pml.unexpected().filter(is_shown).take(MAX_LISTED).map(describe).collect()
    }

    /// This rank's frames sent minus those received, and the other jobs that it talks to. The balances of a job add
    /// up to zero if no frame is in flight.
    ///
    /// Each direction of each pair weighs a hash of the two names, so that errors do not cancel out.
    pub(super) fn account(&self) -> (u64, Vec<u64>) {
        let directory = &lifecycle::process().directory;
        let me = name(directory.my_id());
        let weight = |from: Name, to: Name| {
            Lineage(from.job).with(from.rank.into()).with(to.job).with(to.rank.into()).0 | 1
        };
        let balance = self.pml.frames().filter(|&(peer, _)| !self.pml.is_gone(peer)).map(|(peer, frames)| {
            let (out, back) = (weight(me, name(peer)), weight(name(peer), me));
            frames.sent.wrapping_mul(out).wrapping_sub(frames.received.wrapping_mul(back))
        });
        let foreign = comm::all().into_iter().flat_map(|comm| comm.members());
        let foreign = foreign.filter(|&peer| peer.0 >= directory.job_size() && !self.pml.is_gone(peer));
        let other_jobs: BTreeSet<_> = foreign.map(|peer| name(peer).job).collect();
        (balance.fold(0, u64::wrapping_add), other_jobs.into_iter().collect())
    }

    /// Other jobs are known by the live communicators, which a request may have outlived.
    fn may_involve_other_jobs(&self, request: Outstanding) -> bool {
        let (context, size) = (request.pattern.context(), lifecycle::process().size);
        request.peer.is_none_or(|peer| peer.0 >= size)
            && !self.pml.is_complete(request.id)
            && comm::find(context).is_none()
    }

    /// Why this rank might go on although it looks stuck.
    pub(super) fn doubt(&self, waiters: &[Waiter], is_retrying: bool) -> Option<String> {
        let waiting = waiters.iter().map(|waiter| waiter.thread);
        let known: Vec<_> = waiting.chain([ThreadId::current()]).flatten().collect();
        // Timers come first: one that expires in between leaves a thread running.
        let doubt = if is_retrying {
            "keeps asking for a window's lock, which another rank holds"
        } else if self.pml.outstanding().any(|it| self.may_involve_other_jobs(it)) {
            "has a request on a communicator that it has freed"
        } else if self.operations.has_generalized() {
            "has a generalized request, which a thread or a signal handler may complete"
        } else if activity::has_timer() {
            "has a timer that has yet to expire"
        } else if activity::has_active_thread(&known) || Guard::is_wanted_by_program() {
            "has other threads that may still call MPI"
        } else {
            return None;
        };
        Some(doubt.into())
    }
}
