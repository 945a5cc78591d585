//! Partitioned transfers.
//!
//! The n-th send and the n-th receive that two ranks set up with one tag share a context of their own. The send
//! draws a number for it, and tells the receive in an empty *introduction*, whose envelope holds the number. In
//! that context each partition is a message, tagged with its number, and leaves as soon as it is ready. The receiver
//! places it by that number and its length, so the two sides may cut the buffer differently.
//! An empty buffer travels as one empty message, once all its partitions are ready.
//!
//! The last message of a run has the bits of its tag inverted, so runs stay apart even if the sizes differ.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use halyard_pml::{Buffer, Envelope, Pattern, Pml, RequestId, Retention, SendOptions, Waker};

use super::persistent::Pinned;
use super::{Destination, PackedCopy, Selector, Source, Tag};
use crate::comm::{Lineage, Plane};
use crate::engine::{self, Engine};
use crate::request::{List, Manner, Operation, Request, Status, Step, complete_all};
use crate::{Comm, ContextId, Error, ErrorClass, PeerId, Rank, Result, error};

/// The bits of a send's number that go in the tag of its introduction. The others go in the source.
const TAG_BITS: u32 = 31;

/// The context that follows from `parent` and two words.
fn derive(parent: ContextId, Rank(source): Rank, Tag(tag): Tag) -> ContextId {
    let context =
        Lineage(parent.0 | Plane::Partitioned as u64).with(source.into()).with(tag as u64).context();
    ContextId(context.0 | Plane::Partitioned as u64)
}

/// What both sides keep.
struct Channel {
    /// `None` for `MPI_PROC_NULL`.
    peer: Option<PeerId>,
    /// That of the introduction, and from then on that of the partitions.
    context: ContextId,
    comm: ContextId,
    tag: Tag,
    buffer: Pinned,
    partitions: usize,
    transfers: VecDeque<Transfer>,
    error: Option<Error>,
}

struct Transfer {
    id: RequestId,
    offset: usize,
    len: usize,
    /// The packed bytes, if the buffer has gaps.
    staged: Option<PackedCopy>,
}

impl Channel {
    fn open(
        comm: &Comm,
        partner: Option<Rank>,
        sender: Rank,
        tag: Tag,
        buffer: Buffer,
        partitions: usize,
    ) -> Self {
        Self {
            peer: partner.map(|rank| comm.peer(rank)),
            context: derive(comm.context(), sender, tag),
            comm: comm.context(),
            tag,
            buffer: Pinned::new(buffer),
            partitions,
            transfers: VecDeque::new(),
            error: None,
        }
    }

    fn partition_len(&self) -> usize {
        self.buffer.0.len().checked_div(self.partitions).unwrap_or(0)
    }

    fn check(&self, partition: i32) -> Result<usize> {
        let outside = || error!(Arg, "partition {partition} is not one of the request's {}", self.partitions);
        let index = usize::try_from(partition).ok().filter(|&index| index < self.partitions);
        index.ok_or_else(|| outside().in_context(self.comm))
    }

    /// Room for the packed bytes `offset..offset + len`, which must be within the buffer.
    fn part(&self, offset: usize, len: usize) -> Result<(Buffer, Option<PackedCopy>)> {
        // SAFETY: the part lies within the buffer or the copy, and the transfer that uses it keeps either.
        unsafe {
            match self.buffer.0.as_contiguous() {
                Some(base) => Ok((Buffer::bytes(base.wrapping_add(offset), len), None)),
                None => PackedCopy::with_room(len).map(|mut copy| (copy.buffer(len), Some(copy))),
            }
        }
    }

    /// Gives `ended` each transfer that has succeeded, oldest first, so a poll's cost does not grow with the rest.
    fn reap(&mut self, engine: &mut Engine, mut ended: impl FnMut(&Buffer, &Transfer)) {
        while let Some(transfer) = self.transfers.front()
            && let Some(status) = engine.take_transfer(transfer.id)
        {
            match status.error {
                None => ended(&self.buffer.0, transfer),
                Some(error) => _ = self.error.get_or_insert(error),
            }
            self.transfers.pop_front();
        }
    }

    fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        self.transfers.front().into_iter().for_each(|oldest| pml.wake_on_completion(oldest.id, waker));
    }

    fn conclude(&mut self, status: Status) -> Step {
        Step::Done(Status { error: self.error.take().map(|error| error.in_context(self.comm)), ..status })
    }
}

struct Sender {
    channel: Channel,
    rank: Rank,
    is_ready: Vec<bool>,
    unready: usize,
}

impl Sender {
    fn introduce(&mut self, pml: &mut Pml) {
        static DRAWN: AtomicU64 = AtomicU64::new(0);
        let (Channel { peer: Some(peer), context, .. }, number) =
            (&mut self.channel, DRAWN.fetch_add(1, Relaxed))
        else {
            return;
        };
        let (source, tag) = (Rank((number >> TAG_BITS) as u32), Tag((number % (1 << TAG_BITS)) as i32));
        let envelope =
            Envelope { context: std::mem::replace(context, derive(*context, source, tag)), source, tag };
        // SAFETY: an empty buffer names no memory.
        let id = unsafe { pml.send(*peer, envelope, Buffer::empty(), SendOptions::default()) };
        id.into_iter().for_each(|id| pml.release(id));
    }

    fn send(&mut self, engine: &mut Engine, partition: i32) -> Result {
        let channel = &mut self.channel;
        let (index, len) = (channel.check(partition)?, channel.partition_len());
        if self.is_ready[index] {
            return Err(error!(Request, "partition {partition} is ready already").in_context(channel.comm));
        }
        if let (Some(peer), 1..) = (channel.peer, len) {
            let (offset, (part, mut staged)) = (index * len, channel.part(index * len, len)?);
            let tag = Tag(if self.unready == 1 { !partition } else { partition });
            let envelope = Envelope { context: channel.context, source: self.rank, tag };
            // SAFETY: the partition is within the buffer, and a copy has room for it.
            let id = unsafe {
                staged.iter_mut().for_each(|copy| channel.buffer.0.pack(offset, copy.0.as_mut_ptr(), len));
                engine.pml.send(peer, envelope, part, SendOptions::default())
            };
            channel.transfers.extend(id.map(|id| Transfer { id, offset, len, staged }));
        }
        (self.is_ready[index], self.unready) = (true, self.unready - 1);
        self.announce_if_empty(engine);
        Ok(())
    }

    fn announce_if_empty(&mut self, engine: &mut Engine) {
        let channel = &mut self.channel;
        if let (Some(peer), 0, 0) = (channel.peer, channel.buffer.0.len(), self.unready) {
            let envelope = Envelope { context: channel.context, source: self.rank, tag: Tag(!0) };
            // SAFETY: an empty buffer names no memory.
            let id = unsafe { engine.pml.send(peer, envelope, Buffer::empty(), SendOptions::default()) };
            channel.transfers.extend(id.map(|id| Transfer { id, offset: 0, len: 0, staged: None }));
        }
    }
}

impl Operation for Sender {
    fn start(&mut self, engine: &mut Engine) -> Result {
        self.is_ready.fill(false);
        self.unready = self.channel.partitions;
        self.announce_if_empty(engine);
        Ok(())
    }

    fn advance(&mut self, engine: &mut Engine) -> Step {
        self.channel.reap(engine, |_, _| {});
        if self.unready > 0 || !self.channel.transfers.is_empty() {
            return Step::Waiting;
        }
        self.channel.conclude(Status::EMPTY)
    }

    fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        self.channel.wake_on(pml, waker);
    }

    fn is_driven(&self) -> bool {
        false
    }
}

struct Receiver {
    channel: Channel,
    status: Status,
    /// The receive of the introduction, until that has succeeded.
    introduction: Option<RequestId>,
    /// The bytes in the messages of this run so far, until the last has shown up.
    claimed: Option<usize>,
    /// The bytes that have arrived, by partition.
    arrived: Vec<usize>,
}

impl Receiver {
    fn claim(&mut self, engine: &mut Engine, peer: PeerId, source: Rank) -> Result {
        let (channel, pml) = (&mut self.channel, &mut engine.pml);
        if let Some(id) = self.introduction {
            let Some(done) = pml.peek(id) else { return Ok(()) };
            if let Some(error) = done.error {
                return Err(Error::of_transfer(error, pml));
            }
            pml.release(id);
            (channel.context, self.introduction) = (derive(channel.context, done.source, done.tag), None);
        }
        let (pattern, total) = (Pattern::new(channel.context, Some(source), None), channel.buffer.0.len());
        while let Some(claimed) = self.claimed {
            let Some(probed) = pml.probe(pattern) else {
                pml.watch(peer);
                let lost = || Error::of_transfer(halyard_pml::Error::PeerFailed(peer), pml);
                return if pml.has_failed(peer) { Err(lost()) } else { Ok(()) };
            };
            let (Tag(tag), claimed) = (probed.envelope.tag, claimed + probed.len);
            let (is_last, offset) = (tag < 0, (tag.max(!tag) as usize).saturating_mul(probed.len));
            // One that does not fit is received all the same, which completes its sender.
            let fits = offset.saturating_add(probed.len) <= total;
            let (offset, len) = if fits { (offset, probed.len) } else { (0, 0) };
            let (part, staged) = channel.part(offset, len)?;
            // SAFETY: the part is within the buffer, or in a copy that the transfer keeps.
            let id = unsafe { pml.receive(pattern, Some(peer), part, Retention::default()) };
            channel.transfers.push_back(Transfer { id, offset, len, staged });
            self.claimed = (!is_last).then_some(claimed);
            if is_last && claimed != total {
                let class = if claimed > total { ErrorClass::Truncate } else { ErrorClass::Count };
                let sizes = format!("the partitioned send has {claimed} bytes and its receive {total}");
                return Err(Error::new(class, format_args!("{sizes}; give both the same size")));
            }
        }
        Ok(())
    }
}

impl Operation for Receiver {
    fn start(&mut self, _: &mut Engine) -> Result {
        self.arrived.fill(0);
        self.claimed = self.channel.peer.map(|_| 0);
        Ok(())
    }

    fn advance(&mut self, engine: &mut Engine) -> Step {
        if let (Some(peer), Source::Rank(source)) = (self.channel.peer, self.status.source)
            && let Err(error) = self.claim(engine, peer, source)
        {
            (self.channel.error, self.claimed) = (Some(error), None);
        }
        let (size, arrived) = (self.channel.partition_len().max(1), &mut self.arrived);
        self.channel.reap(engine, |buffer, &Transfer { offset, len, ref staged, .. }| {
            // SAFETY: the range was checked against the buffer, and the copy has been filled.
            staged.iter().for_each(|copy| unsafe { buffer.unpack(offset, copy.0.as_ptr(), len) });
            for (index, count) in
                arrived.iter_mut().enumerate().take((offset + len).div_ceil(size)).skip(offset / size)
            {
                *count += (offset + len).min((index + 1) * size) - offset.max(index * size);
            }
        });
        if self.claimed.is_some() || !self.channel.transfers.is_empty() {
            return Step::Waiting;
        }
        engine.pml.ignore_arrivals(self.channel.context);
        self.channel.conclude(self.status.clone())
    }

    fn wake_on(&self, pml: &mut Pml, waker: Waker) {
        match self.introduction {
            Some(id) => pml.wake_on_completion(id, waker),
            None => pml.wake_on_arrival(self.channel.context, waker),
        }
        self.channel.wake_on(pml, waker);
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        // It is not withdrawn, since it still stands for the send that was set up to match it.
        self.introduction.into_iter().for_each(|id| engine::lock().pml.release(id));
    }
}

/// A partitioned transfer as the program set it up, for a report.
pub(crate) struct Description {
    pub is_receive: bool,
    pub peer: PeerId,
    pub pattern: Pattern,
    pub len: usize,
}

/// What `operation` is, if it is a partitioned transfer with a peer.
pub(crate) fn describe(operation: &(dyn Operation + 'static)) -> Option<Description> {
    let operation: &dyn Any = operation;
    let (channel, is_receive) = match operation.downcast_ref::<Receiver>() {
        Some(receiver) => (&receiver.channel, true),
        None => (&operation.downcast_ref::<Sender>()?.channel, false),
    };
    let pattern = Pattern::new(channel.comm, None, Some(channel.tag));
    Some(Description { is_receive, peer: channel.peer?, pattern, len: channel.buffer.0.len() })
}

/// `MPI_Psend_init`. The buffer is `partitions` equal parts.
pub fn prepare_send(to: Destination, buffer: Buffer, partitions: usize) -> Request {
    let channel = Channel::open(to.comm, to.rank, to.comm.rank(), to.tag, buffer, partitions);
    let mut sender = Sender { channel, rank: to.comm.rank(), is_ready: vec![false; partitions], unready: 0 };
    let mut engine = engine::lock();
    sender.introduce(&mut engine.pml);
    engine.add_persistent(Box::new(sender))
}

/// `MPI_Precv_init`. The buffer is `partitions` equal parts.
pub fn prepare_receive(from: Selector, buffer: Buffer, partitions: usize) -> Result<Request> {
    let Selector { comm, source, tag } = from;
    let (rank, status) = match source {
        Source::Rank(rank) => (Some(rank), Status { source, tag, len: buffer.len(), ..Status::EMPTY }),
        Source::Nobody => (None, Status::FROM_NOBODY),
        Source::Any => return Err(error!(Rank, "a partitioned receive cannot take MPI_ANY_SOURCE")),
    };
    let tag = tag.or(rank.is_none().then_some(Tag(0)));
    let tag = tag.ok_or_else(|| error!(Tag, "a partitioned receive cannot take MPI_ANY_TAG"))?;
    let channel = Channel::open(comm, rank, rank.unwrap_or_default(), tag, buffer, partitions);
    let (mut engine, pattern) = (engine::lock(), Pattern::new(channel.context, None, None));
    let introduction = channel.peer.map(|peer| {
        // SAFETY: an empty buffer names no memory.
        unsafe { engine.pml.receive(pattern, Some(peer), Buffer::empty(), Retention::default()) }
    });
    let receiver = Receiver { channel, status, introduction, claimed: None, arrived: vec![0; partitions] };
    Ok(engine.add_persistent(Box::new(receiver)))
}

/// `MPI_Pready`, for each of `partitions`.
pub fn mark_ready(request: Request, mut partitions: impl Iterator<Item = i32>) -> Result {
    let send =
        |sender: &mut Sender, engine: &mut Engine| partitions.try_for_each(|it| sender.send(engine, it));
    let sent = engine::lock().with_pending(request, "a partitioned send", send)?;
    sent.ok_or_else(|| error!(Request, "the request is not active; call MPI_Start first"))
}

/// `MPI_Parrived`. If the receive has failed, that is its error, since the partition may never have come.
pub fn has_arrived(request: Request, partition: i32) -> Result<bool> {
    let mut engine = engine::lock();
    engine.poll();
    let look = |Receiver { channel, arrived, .. }: &mut Receiver, _: &mut Engine| {
        // An empty partition has arrived once the receive is complete, and so no longer pending.
        Ok(arrived[channel.check(partition)?] == channel.partition_len().max(1))
    };
    if let Some(answer) = engine.with_pending(request, "a partitioned receive", look)? {
        return Ok(answer);
    }
    drop(engine);
    let mut ended = Ended { request, error: None };
    complete_all(&mut ended, Manner::Inspect)?;
    ended.error.map_or(Ok(true), Err)
}

/// A receive that is not pending, as a list of one to inspect.
struct Ended {
    request: Request,
    error: Option<Error>,
}

impl List for Ended {
    fn count(&self) -> usize {
        1
    }

    fn get(&self, _: usize) -> Result<Option<Request>> {
        Ok(Some(self.request))
    }

    fn report(&mut self, _: usize, status: Option<Status>, _: bool) {
        self.error = status.and_then(|status| status.error);
    }

    fn report_run(&mut self, start: usize, _: impl FnMut(Request) -> Option<Status>) -> usize {
        start
    }
}
