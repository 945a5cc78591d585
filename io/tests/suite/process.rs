//! What the runtime does for one rank of a [job](crate::job). As there, a rank that fails revokes the contexts.

use std::collections::BTreeMap;

use halyard_btl::sim::Network;
use halyard_btl::{Btl, PeerId};
use halyard_coll::{self as coll, Array, Blocks, Call, Collectives, Form, Kind, Members, Schedule, Status};
use halyard_datatype::{Buffer, Datatype, Kernel, Op, Predefined};
use halyard_pml::{ContextId, Envelope, Pattern, Pml, Rank, RequestId, Tag};
use zerocopy::IntoBytes;

use crate::baton::{Giver, Taker};
use crate::job::Report;
use crate::team::{Answer, Lost, Start, Wait};

const COLLECTIVES: ContextId = ContextId(9);
const MESSAGES: ContextId = ContextId(1);

/// The request of a transfer, unless it ended as it started.
type Request = Result<Option<RequestId>, Lost>;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub rank: usize,
    pub hosts: &'a [u64],
}

impl Members for Place<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.hosts.len()
    }

    fn remote_size(&self) -> usize {
        0
    }

    fn peer(&self, member: usize) -> PeerId {
        PeerId(member as u32)
    }

    fn host(&self, rank: usize) -> u64 {
        self.hosts[rank]
    }

    fn context(&self) -> ContextId {
        COLLECTIVES
    }
}

pub struct Process<'a> {
    place: Place<'a>,
    pub pml: Pml,
    collectives: Collectives,
    schedule: Schedule,
    /// It has the buffer of a collective.
    wait: Wait,
    /// The unfinished ones, by number.
    transfers: BTreeMap<usize, (Request, Vec<u8>)>,
    started: usize,
    held: usize,
    pub report: Report,
    to_thread: Giver<Answer>,
    from_thread: Taker<(Vec<Start>, Wait)>,
}

impl<'a> Process<'a> {
    pub fn new(
        place: Place<'a>,
        network: &Network,
        to_thread: Giver<Answer>,
        from_thread: Taker<(Vec<Start>, Wait)>,
    ) -> Self {
        let module: Box<dyn Btl> = Box::new(network.module(place.rank as u32));
        let pml = Pml::new(network.directory(place.rank as u32), vec![module.into()], Default::default());
        let (collectives, schedule, transfers, started, held, report) = Default::default();
        let wait = Wait::Exit;
        let mut process = Self {
            place,
            pml,
            collectives,
            schedule,
            wait,
            transfers,
            started,
            held,
            report,
            to_thread,
            from_thread,
        };
        process.let_run();
        process
    }

    pub fn is_clean(&self) -> bool {
        self.pml.unexpected().count() == 0 && !self.pml.is_revoked(MESSAGES)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.wait, Wait::Exit) && self.transfers.is_empty() && !self.pml.has_backlog()
    }

    /// Polls, and ends as many waits as it can before the `last`. True if anything moved.
    pub fn step(&mut self, last: usize) -> bool {
        let mut moved = self.pml.progress();
        if !self.pml.take_revocations().is_empty() {
            self.pml.revoke(COLLECTIVES);
            self.pml.revoke(MESSAGES);
        }
        while let Some(answer) = self.answer(last) {
            if answer.is_err() && self.pml.revoke(MESSAGES) {
                self.pml.revoke(COLLECTIVES);
                let others = (0..self.place.size()).filter(|&rank| rank != self.place.rank);
                others.for_each(|rank| self.pml.ask_to_revoke(PeerId(rank as u32), COLLECTIVES));
            }
            self.to_thread.give(answer);
            self.let_run();
            moved = true;
        }
        moved
    }

    fn answer(&mut self, last: usize) -> Option<Answer> {
        if let Wait::Exit = self.wait {
            let dropped = *self.transfers.first_key_value()?.0;
            assert!(self.pml.is_revoked(MESSAGES), "a transfer was dropped with no error");
            self.finish(dropped);
            return None;
        }
        if let Wait::Transfer(number) = self.wait {
            return (self.report.waits < last).then(|| self.finish(number))?;
        }
        if self.pml.is_revoked(COLLECTIVES) {
            self.schedule.fail(coll::Error::Revoked);
        }
        match (self.schedule.advance(&mut self.pml, &self.place), &mut self.wait) {
            _ if self.report.waits >= last => None,
            (Status::Done(Err(_)), _) => Some(Err(Lost)),
            (Status::Done(Ok(())), Wait::Gather(all)) => Some(Ok(std::mem::take(all))),
            (Status::Done(Ok(())), Wait::Least(words)) => Some(Ok(words.as_bytes().into())),
            _ => None,
        }
    }

    fn finish(&mut self, number: usize) -> Option<Answer> {
        let completion = match self.transfers[&number].0 {
            Ok(Some(request)) => Some(self.pml.take(request)?),
            _ => None,
        };
        let (request, bytes) = self.transfers.remove(&number).unwrap();
        self.held -= bytes.len();
        if request.is_err() || completion.is_some_and(|it| it.error.is_some()) {
            return Some(Err(Lost));
        }
        assert!(completion.is_none_or(|it| it.message_len == bytes.len()), "a message was short");
        Some(Ok(bytes))
    }

    /// Stands still until the thread waits, and starts what it waits for.
    fn let_run(&mut self) {
        let (starts, mut wait) = self.from_thread.take().expect("the rank does not panic");
        starts.into_iter().for_each(|start| self.start(start));
        self.report.waits += 1;
        match &mut wait {
            Wait::Gather(bytes) => {
                let (len, byte) = (bytes.len(), Datatype::BYTE);
                *bytes = bytes.repeat(self.place.size());
                // SAFETY: the wait keeps the bytes until the collective has ended.
                let all = unsafe { Array::new(bytes.as_mut_ptr(), bytes.len(), &byte) }.unwrap();
                self.plan(
                    Kind::Allgather,
                    coll::Collective::Allgather { own: None, all: Blocks::Regular(all, len) },
                );
            }
            Wait::Least(words) => {
                let (datatype, output) = (Datatype::from(Predefined::Uint64), words.as_mut_ptr().cast());
                let kernel = Kernel::find(Op::Min, &datatype).unwrap();
                // SAFETY: as above.
                let input = unsafe { Array::new(output, words.len(), &datatype) }.unwrap();
                let operator = coll::Operator::Predefined(Op::Min, &kernel);
                self.plan(
                    Kind::Allreduce,
                    coll::Collective::Allreduce(&coll::Reduction { input, output, operator }),
                );
                self.report.meetings += 1;
            }
            Wait::Transfer(_) | Wait::Exit => {}
        }
        self.wait = wait;
    }

    fn plan(&mut self, kind: Kind, collective: coll::Collective<'_>) {
        let call = Call { kind, form: Form::Nonblocking, collective };
        self.schedule.clear();
        // SAFETY: the buffers are those of the wait.
        unsafe { self.collectives.plan(&self.place, &Default::default(), &call, &mut self.schedule) };
    }

    fn start(&mut self, Start { is_send, peer, tag, mut bytes }: Start) {
        let source = Rank(if is_send { self.place.rank } else { peer } as u32);
        let (envelope, peer) =
            (Envelope { context: MESSAGES, source, tag: Tag(tag as i32) }, PeerId(peer as u32));
        // SAFETY: the bytes are kept until the request has ended, or else outlive the PML.
        let request = unsafe {
            let buffer = Buffer::bytes(bytes.as_mut_ptr(), bytes.len());
            match is_send {
                true if self.pml.is_revoked(MESSAGES) => Err(Lost),
                true => Ok(self.pml.send(peer, envelope, buffer, Default::default())),
                false => Ok(Some(self.pml.receive(
                    Pattern::exact(envelope),
                    Some(peer),
                    buffer,
                    Default::default(),
                ))),
            }
        };
        self.held += bytes.len();
        self.report.messages += usize::from(is_send);
        self.report.largest_message = self.report.largest_message.max(bytes.len());
        self.report.most_held = self.report.most_held.max(self.held);
        self.transfers.insert(self.started, (request, bytes));
        self.started += 1;
    }
}
