//! How a file's ranks talk, and agree on an outcome.
//!
//! A lost rank fails a collective at some ranks only. Those revoke the file's communicator, so that the rest do
//! not wait for them.

use halyard_coll::{Array, Collective, Form, Kind, Operator, Reduction, Status};
use halyard_io::Team;
use halyard_io::collective::Tag;
use halyard_pml::{Envelope, Pattern, RequestId};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::background;
use crate::call::{self, CallName};
use crate::comm::Plane;
use crate::comm::exchange::{one_each, sink, source, zeroed};
use crate::datatype::{Datatype, Predefined};
use crate::engine::{self, Engine};
use crate::op::{Kernel, Op};
use crate::watch::BlockingFileCall;
use crate::{Comm, Error, ErrorClass, Rank, Result, collective, ensure, error, lifecycle, recovery};

/// What a rank that has nothing to say puts into a minimum.
const SILENT: u64 = u64::MAX;

/// The ranks of a file, for the length of one call.
pub(super) struct Members<'a> {
    comm: &'a Comm,
    call: CallName,
    /// `None` in a worker's thread.
    blocking_call: Option<BlockingFileCall>,
}

/// A message on its way.
pub(super) struct Message<'a> {
    comm: &'a Comm,
    call: CallName,
    /// `None` once it is complete.
    request: Result<Option<RequestId>>,
    bytes: Vec<u8>,
}

impl<'a> Members<'a> {
    /// For a thread of the program.
    pub fn in_foreground(comm: &'a Comm) -> Self {
        Self::for_job(comm, call::current())
    }

    /// For whichever thread runs the nonblocking `call`.
    pub fn for_job(comm: &'a Comm, call: CallName) -> Self {
        Self {
            comm,
            call,
            blocking_call: (!background::is_this_thread())
                .then(|| BlockingFileCall::begin(call, comm.context())),
        }
    }

    pub fn size(&self) -> usize {
        self.comm.size() as usize
    }

    pub fn host(&self, rank: usize) -> u64 {
        halyard_coll::Members::host(self.comm, rank)
    }

    /// Whether they can no longer talk.
    pub fn has_failed(&self) -> bool {
        recovery::is_revoked(self.comm.context())
    }

    /// Runs `wait`, which the hang report shows as one for the atomic mode's lock.
    pub fn await_lock<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.blocking_call.iter().for_each(|blocking_call| blocking_call.set_awaits_lock(true));
        let outcome = wait();
        self.blocking_call.iter().for_each(|blocking_call| blocking_call.set_awaits_lock(false));
        outcome
    }

    /// For a wait that any rank may have to end.
    pub fn require_all_alive(&self) -> Result {
        let pml = &mut engine::lock().pml;
        let me = lifecycle::process().directory.my_id();
        self.comm.group().peers().filter(|&peer| peer != me).for_each(|peer| pml.watch(peer));
        let lost = pml.failures().iter().find(|&&peer| self.comm.group().rank_of(peer).is_some());
        lost.map_or(Ok(()), |&peer| Err(Error::of_transfer(halyard_pml::Error::PeerFailed(peer), pml)))
    }

    /// Does `work` at the first rank only.
    pub fn at_first(&self, work: impl FnOnce() -> Result) -> Result {
        if self.rank() == 0 { work() } else { Ok(()) }
    }

    /// The first rank's `value`.
    pub fn broadcast<T: FromBytes + IntoBytes>(&self, mut value: T) -> Result<T> {
        self.spread(0, value.as_mut_bytes()).map(|()| value)
    }

    /// Waits for all. If any has failed, all get the error of the lowest that has.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.agree_on("", 0, outcome)
    }

    /// As [`agree`](Self::agree), and fails unless all have the same `value` for the argument with this `name`.
    pub fn agree_on<T>(&self, name: &str, value: u64, outcome: Result<T>) -> Result<T> {
        self.agree_with((name, value), [0; 3], outcome).map(|(outcome, _)| outcome)
    }

    /// As [`agree_on`](Self::agree_on), and also returns the first rank's `words`.
    pub fn agree_with<T>(
        &self,
        (name, value): (&str, u64),
        words: [u64; 3],
        outcome: Result<T>,
    ) -> Result<(T, [u64; 3])> {
        let culprit = if outcome.is_err() { self.rank() as u64 } else { SILENT };
        let [a, b, c] = if self.rank() == 0 { words } else { [SILENT; 3] };
        let [culprit, least, inverse_of_most, words @ ..] = self.least([culprit, value, !value, a, b, c])?;
        if culprit != SILENT {
            return Err(self.error_of(culprit as usize, outcome.err())?);
        }
        ensure!(least == !inverse_of_most, NotSame, "the ranks of {} differ in {name}", self.comm);
        Ok((outcome?, words))
    }

    #[cold]
    fn error_of(&self, culprit: usize, own: Option<Error>) -> Result<Error> {
        let own = own.filter(|_| culprit == self.rank());
        let mut text =
            own.as_ref().map(|it| format!("{} {it}", it.class().name())).unwrap_or_default().into_bytes();
        let mut len = text.len();
        self.spread(culprit, len.as_mut_bytes())?;
        text.resize(len, 0);
        self.spread(culprit, &mut text)?;
        let text = String::from_utf8_lossy(&text);
        let (class, message) = text.split_once(' ').unwrap_or_default();
        let class = ErrorClass::named(class).unwrap_or(ErrorClass::Other);
        Ok(own.unwrap_or_else(|| {
            Error::new(class, format_args!("at rank {culprit} of the file's group, {message}"))
        }))
    }

    fn spread(&self, root: usize, bytes: &mut [u8]) -> Result {
        self.run(Kind::Bcast, Collective::Bcast { data: &sink(bytes), root })
    }

    fn run(&self, kind: Kind, collective: Collective<'_>) -> Result {
        // SAFETY: this waits for its end, and its buffers are the caller's locals.
        let mut schedule = unsafe { self.comm.plan(kind, Form::Nonblocking, collective) }?;
        let outcome = self.wait(|engine| match self.comm.advance(&mut schedule, &mut engine.pml) {
            Status::Done(outcome) => {
                Some(outcome.map_err(|it| collective::explain(it, self.comm, &engine.pml)))
            }
            _ => None,
        });
        engine::lock().collectives.take_back(schedule);
        outcome.map_err(|error| self.give_up(error))
    }

    fn wait<T>(&self, check: impl FnMut(&mut Engine) -> Option<T>) -> T {
        background::wait(self.comm.context(), self.call, check)
    }

    #[cold]
    fn give_up(&self, error: Error) -> Error {
        engine::lock().revoke(self.comm);
        self.wait(|engine| (!engine.pml.has_backlog()).then_some(()));
        match error.class() {
            ErrorClass::Revoked | ErrorClass::Other => {
                error!(
                    ProcFailed,
                    "a rank that has opened {} is lost, or has made another call; close it", self.comm
                )
            }
            _ => error,
        }
    }

    fn envelope(&self, source: usize, tag: Tag) -> Envelope {
        let context = self.comm.context_of(Plane::Internal);
        Envelope { context, source: Rank(source as u32), tag: halyard_pml::Tag(tag as i32) }
    }
}

impl<'a> Team for Members<'a> {
    type Error = Error;
    type Transfer = Message<'a>;

    fn rank(&self) -> usize {
        self.comm.rank().0 as usize
    }

    fn hosts(&self) -> Vec<u64> {
        (0..self.size()).map(|rank| self.host(rank)).collect()
    }

    fn shares_memory(&self) -> bool {
        engine::lock().shares_memory()
    }

    fn gather<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>> {
        let mut values = zeroed(self.size())?;
        let (own, all) = (source(mine.as_bytes()), one_each(&mut values)?);
        self.run(Kind::Allgather, Collective::Allgather { own: Some(&own), all }).map(|()| values)
    }

    fn least<const N: usize>(&self, mut words: [u64; N]) -> Result<[u64; N]> {
        let (datatype, output) = (Datatype::from(Predefined::Uint64), words.as_mut_ptr().cast());
        let kernel = Kernel::find(Op::Min, &datatype).expect("integers have a minimum");
        // SAFETY: the words outlive the collective.
        let input = unsafe { Array::new(output, N, &datatype) }?;
        let reduction = Reduction { input, output, operator: Operator::Predefined(Op::Min, &kernel) };
        self.run(Kind::Allreduce, Collective::Allreduce(&reduction)).map(|()| words)
    }

    fn send(&self, to: usize, tag: Tag, bytes: Vec<u8>) -> Message<'a> {
        let (peer, envelope, pml) =
            (self.comm.peer(Rank(to as u32)), self.envelope(self.rank(), tag), &mut engine::lock().pml);
        let request = if pml.is_revoked(envelope.context) {
            Err(recovery::revoked())
        } else {
            // SAFETY: the message keeps its bytes until the request has ended.
            Ok(unsafe { pml.send(peer, envelope, source(&bytes), Default::default()) })
        };
        Message { comm: self.comm, call: self.call, request, bytes }
    }

    fn receive(&self, from: usize, tag: Tag, len: usize) -> Message<'a> {
        let (peer, pattern, mut bytes) =
            (self.comm.peer(Rank(from as u32)), Pattern::exact(self.envelope(from, tag)), vec![0; len]);
        // SAFETY: as in `send`.
        let request =
            unsafe { engine::lock().pml.receive(pattern, Some(peer), sink(&mut bytes), Default::default()) };
        Message { comm: self.comm, call: self.call, request: Ok(Some(request)), bytes }
    }

    fn finish(&self, mut message: Message<'a>) -> Result<Vec<u8>> {
        message.settle().map_err(|error| self.give_up(error))?;
        Ok(std::mem::take(&mut message.bytes))
    }
}

impl Message<'_> {
    fn settle(&mut self) -> Result {
        let Some(request) = std::mem::replace(&mut self.request, Ok(None))? else { return Ok(()) };
        background::wait(self.comm.context(), self.call, |engine| engine.take_transfer(request))
            .checked()
            .map(drop)
    }
}

impl Drop for Message<'_> {
    /// Only a failure leaves it unfinished, and then the revocation has ended it.
    fn drop(&mut self) {
        let _failed = self.settle();
    }
}
