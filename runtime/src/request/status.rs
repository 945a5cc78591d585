//! The result of a request.

use halyard_pml::{Completion, Flags, Pml, Probed, RequestId, Tag};

use crate::{Error, PeerId, Rank, Result, error, lifecycle};

/// Where a message comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// This rank.
    Rank(Rank),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Nobody,
}

/// What `MPI_Status` holds.
#[derive(Clone, Debug)]
pub struct Status {
    /// The sender.
    pub source: Source,
    /// The tag, or `None` for `MPI_ANY_TAG`.
    pub tag: Option<Tag>,
    /// The bytes that were received.
    pub len: usize,
    /// Whether the request was withdrawn.
    pub is_cancelled: bool,
    /// Why it did not succeed, if so.
    pub error: Option<Error>,
}

impl Status {
    /// The status of anything that received no message.
    pub const EMPTY: Self = Self { source: Source::Any, tag: None, len: 0, is_cancelled: false, error: None };
    /// The status of a receive from `MPI_PROC_NULL`.
    pub const FROM_NOBODY: Self =
        Self { source: Source::Nobody, tag: None, len: 0, is_cancelled: false, error: None };

    #[inline(always)]
    pub(crate) fn of(completion: Completion, pml: &Pml) -> Self {
        let Completion { source, tag, len, flags, error, .. } = completion;
        if error.is_none() && !flags.contains(Flags::CANCELLED) {
            Self { source: Source::Rank(source), tag: Some(tag), len, is_cancelled: false, error: None }
        } else {
            Self::of_error_or_cancellation(completion, pml)
        }
    }

    #[cold]
    #[inline(never)]
    fn of_error_or_cancellation(completion: Completion, pml: &Pml) -> Self {
        let Completion { context, source, tag, message_len, len, flags, .. } = completion;
        let error = completion.error.map(|error| match error {
            halyard_pml::Error::Truncated => error!(
                Truncate,
                "the message from rank {} with tag {} has {message_len} bytes, and the buffer only {len}",
                source.0,
                tag.0
            ),
            other => Error::of_transfer(other, pml),
        });
        let (error, is_cancelled) =
            (error.map(|it| it.in_context(context)), flags.contains(Flags::CANCELLED));
        if flags.contains(Flags::RECEIVE) {
            Self { source: Source::Rank(source), tag: Some(tag), len, is_cancelled, error }
        } else {
            Self { is_cancelled, error, ..Self::EMPTY }
        }
    }

    /// The status of the PML's request `id`, which is freed, if it has succeeded and its buffer has no gaps.
    #[inline(always)]
    pub(super) fn take_plain(pml: &mut Pml, id: RequestId) -> Option<Self> {
        let Completion { source, tag, len, .. } = pml.take_plain(id)?;
        Some(Self { source: Source::Rank(source), tag: Some(tag), len, is_cancelled: false, error: None })
    }

    /// The status, unless it holds an error.
    #[inline]
    pub fn checked(mut self) -> Result<Self> {
        self.error.take().map_or(Ok(self), Err)
    }
}

impl From<Result> for Status {
    fn from(outcome: Result) -> Self {
        Self { error: outcome.err(), ..Self::EMPTY }
    }
}

impl From<Probed> for Status {
    fn from(Probed { envelope, len, .. }: Probed) -> Self {
        Self { source: Source::Rank(envelope.source), tag: Some(envelope.tag), len, ..Self::EMPTY }
    }
}

impl Error {
    /// MPI's error for one of the PML.
    #[cold]
    pub fn of_transfer(error: halyard_pml::Error, pml: &Pml) -> Self {
        let cause = |peer| pml.cause(peer).unwrap_or("it has left");
        match error {
            halyard_pml::Error::PeerFailed(peer) => {
                error!(ProcFailed, "{} is lost: {}", peer_name(peer), cause(peer))
            }
            halyard_pml::Error::Transport(peer) => {
                error!(Other, "the transfer with {} failed: {}", peer_name(peer), cause(peer))
            }
            halyard_pml::Error::Truncated => error!(Truncate, "{error}"),
            halyard_pml::Error::Revoked => crate::recovery::revoked(),
            _ => error!(Other, "{error}"),
        }
    }
}

/// A process as its launcher would call it.
fn peer_name(peer: PeerId) -> String {
    let directory = &lifecycle::process().directory;
    let rank = directory.name(peer).rank;
    if peer.0 < directory.job_size() { format!("rank {rank}") } else { format!("rank {rank} of another job") }
}
