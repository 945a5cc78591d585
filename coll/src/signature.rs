//! What all ranks must agree on in one collective call.

use std::fmt;

use halyard_datatype::Op;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Call, Collective, Form, Kind, Operator};

/// The arguments of a call that must be equal on all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Signature {
    kind: u8,
    form: u8,
    operator: u16,
    root: u32,
    pub(crate) len: u64,
}

const NO_OPERATOR: u16 = u16::MAX;
const USER_OPERATOR: u16 = u16::MAX - 1;
const NO_ROOT: u32 = u32::MAX;
const NO_LEN: u64 = u64::MAX;

impl Signature {
    #[inline]
    pub(crate) fn new(
        kind: Kind,
        form: Form,
        root: Option<usize>,
        operator: Option<Operator<'_>>,
        len: usize,
    ) -> Self {
        let operator = match operator {
            Some(Operator::Predefined(op, _)) => op as u16,
            Some(Operator::User { .. }) => USER_OPERATOR,
            None => NO_OPERATOR,
        };
        let root = root.map_or(NO_ROOT, |root| root as u32);
        Self { kind: kind as u8, form: form as u8, operator, root, len: len as u64 }
    }

    /// The two groups of an intercommunicator name the root differently, and may differ in length.
    pub(crate) fn of(call: &Call<'_>, is_inter: bool) -> Self {
        let (root, operator, len) = match call.collective {
            Collective::Bcast { data, root } => (Some(root), None, Some(data.len())),
            Collective::Gather { own, all, root } | Collective::Scatter { own, all, root } => {
                let len = all.regular_len().or(own.map(|own| own.len()));
                (Some(root), None, len.filter(|_| !call.kind.is_pairwise()))
            }
            Collective::Allgather { all, .. } => {
                (None, None, Some(all.regular_len().unwrap_or(all.irregular_len())))
            }
            Collective::Alltoall { receive, .. } => (None, None, receive.regular_len()),
            Collective::Reduce(reduction, root) => {
                (Some(root), Some(reduction.operator), Some(reduction.len()))
            }
            Collective::Allreduce(reduction)
            | Collective::ReduceScatter(reduction, _)
            | Collective::Scan(reduction) => (None, Some(reduction.operator), Some(reduction.len())),
            Collective::Barrier
            | Collective::Neighbors { .. }
            | Collective::Idle
            | Collective::Withdrawn { .. } => (None, None, None),
        };
        let operator = operator.filter(|_| !(is_inter && call.kind == Kind::Reduce));
        Self {
            len: len.filter(|_| !is_inter).map_or(NO_LEN, |len| len as u64),
            ..Self::new(call.kind, call.form, root.filter(|_| !is_inter), operator, 0)
        }
    }

    #[inline]
    pub(crate) fn to_words(self) -> [u64; 2] {
        zerocopy::transmute!(self)
    }

    pub(crate) fn from_words(words: [u64; 2]) -> Self {
        zerocopy::transmute!(words)
    }

    pub(crate) fn differs_only_in_len(self, other: Self) -> bool {
        Self { len: other.len, ..self } == other
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = [Form::Blocking, Form::Nonblocking, Form::Persistent].get(usize::from(self.form));
        let Some((kind, form)) = Kind::ALL.get(usize::from(self.kind)).zip(form) else {
            return f.write_str("an unknown collective");
        };
        let operator = match Op::ALL.iter().find(|op| **op as u16 == self.operator) {
            Some(op) => Some(op.name().to_owned()),
            None => (self.operator == USER_OPERATOR).then(|| "a user operation".to_owned()),
        };
        let len = (self.len != NO_LEN && *kind != Kind::Barrier).then(|| format!("{} bytes", self.len));
        let root = (self.root != NO_ROOT).then(|| format!("root {}", self.root));
        let details: Vec<_> = [len, operator, root].into_iter().flatten().collect();
        f.write_str(&kind.function(*form))?;
        if details.is_empty() { Ok(()) } else { write!(f, " ({})", details.join(", ")) }
    }
}

/// The least and the greatest signature seen so far, each with a rank that has it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Spread([(Signature, usize); 2]);

impl Spread {
    pub fn new(signature: Signature, rank: usize) -> Self {
        Self([(signature, rank); 2])
    }

    pub fn widen(&mut self, Self([least, greatest]): Self) {
        self.0 = [self.0[0].min(least), self.0[1].max(greatest)];
    }

    /// Two ranks with different signatures, the lower first.
    pub fn disagreement(mut self) -> Option<[(usize, Signature); 2]> {
        self.0.sort_by_key(|(_, rank)| *rank);
        (self.0[0].0 != self.0[1].0).then(|| self.0.map(|(signature, rank)| (rank, signature)))
    }
}
