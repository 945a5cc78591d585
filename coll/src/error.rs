//! Why a collective ended without its result.

use std::fmt;

use crate::Signature;

/// Why a collective ended without its result. Ranks are those of the communicator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// This [member](crate::Members) died.
    Lost(usize),
    /// A rank contributed another number of bytes than was expected of it.
    Length {
        /// Who sent them.
        rank: usize,
        /// What it sent.
        sent: usize,
        /// What the caller's arguments describe.
        expected: usize,
    },
    /// Two ranks made different calls.
    Disagreement(Box<[(usize, Signature); 2]>),
    /// This rank gave up for a reason of its own.
    Abandoned(usize),
    /// The caller [withdrew](crate::Collective::Withdrawn).
    Withdrawn,
    /// A temporary buffer of this size could not be had.
    OutOfMemory(usize),
    /// The communicator was revoked.
    Revoked,
    /// A transfer failed while its peer lives.
    Transport(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost(member) => write!(f, "member {member} of the communicator has failed"),
            Self::Length { rank, sent, expected } => write!(
                f,
                "rank {rank} sent {sent} bytes where {expected} were expected; \
                 make the counts and datatypes agree on all ranks"
            ),
            Self::Disagreement(calls) => {
                let [(one, first), (other, second)] = &**calls;
                write!(
                    f,
                    "rank {one} called {first} but rank {other} called {second}; to avoid a deadlock or \
                     wrong data, all ranks must make the same collective calls in the same order"
                )
            }
            Self::Abandoned(rank) => write!(
                f,
                "rank {rank} gave up on this collective, because its arguments are bad or disagree with \
                 another's; run with HALYARD_STRICT=1 to compare the ranks' arguments"
            ),
            Self::OutOfMemory(len) => {
                write!(
                    f,
                    "out of memory for a temporary buffer of {len} bytes; split the call into smaller ones"
                )
            }
            Self::Withdrawn => f.write_str("this rank's arguments are bad"),
            Self::Revoked => f.write_str("the communicator has been revoked"),
            Self::Transport(cause) => f.write_str(cause),
        }
    }
}

impl std::error::Error for Error {}
