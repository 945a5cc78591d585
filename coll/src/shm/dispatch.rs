//! The function that runs each algorithm.

use std::pin::Pin;
use std::task::{Context, Waker};

use super::arguments::{Arguments, SHORT_BLOCK};
use super::operation::Operation;
use super::segment::{Awaited, Segment};
use super::{combining, movement, reduction};
use crate::choose::{Algorithm, Shm};
use crate::{Error, Kind};

/// What takes an operation's future: a blocking call runs it, and a schedule boxes it.
pub trait Runner<'a> {
    type Output;

    fn run<F: Future<Output = ()> + 'a>(self, start: impl FnOnce() -> F + 'a) -> Self::Output;
}

/// Gives `runner` the next operation on `segment`. If `algorithm` uses messages the ranks only meet, so that those who
/// disagree on sizes, and so on the algorithm, find out.
///
/// # Safety
/// The buffers must be valid, and nothing else of this rank may use `segment` from the operation's start to its end.
#[inline(always)]
pub unsafe fn dispatch<'a, R: Runner<'a>>(
    segment: &'a Segment,
    call: &'a Arguments,
    algorithm: Algorithm,
    runner: R,
) -> R::Output {
    // SAFETY: the caller's promise.
    unsafe {
        let op = move || Operation::new(segment, &call.signature);
        match algorithm {
            _ if call.profile.kind == Kind::Reduce && call.kernel.is_none() => {
                runner.run(move || async move { op().fail(Error::Withdrawn).await })
            }
            Algorithm::Shm(Shm::Bcast) => runner.run(move || movement::bcast(op(), call)),
            Algorithm::Shm(Shm::Allgather) => {
                runner.run(move || movement::exchange::<false>(op(), call, false))
            }
            Algorithm::Shm(it @ (Shm::Alltoall | Shm::NonTemporalAlltoall)) => {
                runner.run(move || movement::exchange::<true>(op(), call, it != Shm::Alltoall))
            }
            Algorithm::Shm(Shm::Reduce) => runner.run(move || reduction::flat(op(), call)),
            Algorithm::Shm(Shm::SplitReduce) => runner.run(move || reduction::split(op(), call)),
            Algorithm::Shm(Shm::ReduceScatter) => runner.run(move || reduction::scatter(op(), call)),
            Algorithm::Shm(Shm::Scan) => runner.run(move || reduction::scan(op(), call)),
            Algorithm::Shm(Shm::Pairwise) => unreachable!("such a call has no `Arguments`"),
            Algorithm::Shm(Shm::CombiningTree) => runner.run(move || combining::reduce(op(), call)),
            Algorithm::Shm(Shm::Barrier) | Algorithm::Messages(_) | Algorithm::ShmAndLeaders => {
                runner.run(move || op().meet())
            }
        }
    }
}

/// Takes an `operation` as far as it goes without waiting. Returns what it waits for, or `None` at its end.
///
/// # Safety
/// It must be the one that was [dispatched](dispatch) on `segment`.
#[inline(always)]
pub unsafe fn resume(
    segment: &Segment,
    operation: Pin<&mut (impl Future<Output = ()> + ?Sized)>,
) -> Result<Option<Awaited>, Box<Error>> {
    if operation.poll(&mut Context::from_waker(Waker::noop())).is_ready() {
        return Ok(None);
    }
    let (rank, round, is_piece) = &segment.awaited;
    segment
        .failure
        .take()
        .map_or(Ok(Some(Awaited { rank: rank.get(), round: round.get(), is_piece: is_piece.get() })), Err)
}

/// How an operation has ended, if not with an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    /// The work is left to messages, on all ranks.
    NeedsMessages,
}

impl Outcome {
    /// What it means that an operation with this `algorithm` has had this `result`.
    #[inline(always)]
    pub fn of(algorithm: Algorithm, result: Result<(), Box<Error>>) -> Result<Self, Box<Error>> {
        match result.as_ref().map_err(Box::as_ref) {
            Ok(()) if matches!(algorithm, Algorithm::Shm(_)) => Ok(Self::Complete),
            // Only messages let blocks differ in length. Every rank reads every signature, so all turn to them.
            Err(Error::Length { sent: SHORT_BLOCK, .. } | Error::Length { expected: SHORT_BLOCK, .. }) => {
                Ok(Self::NeedsMessages)
            }
            _ => result.map(|()| Self::NeedsMessages),
        }
    }
}
