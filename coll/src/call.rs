//! One rank's arguments to one collective.

use halyard_datatype::{Buffer, Kernel, Op};

use crate::{Array, Blocks, Form, Kind};

/// One rank's call of a collective.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Which function was called.
    pub kind: Kind,
    /// In which form.
    pub form: Form,
    /// Its arguments.
    pub collective: Collective<'a>,
}

/// What a collective moves. A root is a [member](crate::Members), and a buffer is `None` where the
/// call is in place or does not use it.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Collective<'a> {
    /// Nobody leaves before everybody has come.
    Barrier,
    /// The root's `data` overwrites everybody else's.
    Bcast { data: &'a Buffer, root: usize },
    /// Each rank's `own` goes to its block of the root's `all`.
    Gather { own: Option<&'a Buffer>, all: Blocks<'a>, root: usize },
    /// Each rank's `own` comes from its block of the root's `all`.
    Scatter { own: Option<&'a Buffer>, all: Blocks<'a>, root: usize },
    /// Each rank's `own` goes to its block of everybody's `all`.
    Allgather { own: Option<&'a Buffer>, all: Blocks<'a> },
    /// Block `j` of rank `i`'s `send` goes to block `i` of rank `j`'s `receive`.
    Alltoall { send: Option<Blocks<'a>>, receive: Blocks<'a> },
    /// The result goes to this root.
    Reduce(&'a Reduction<'a>, usize),
    /// The result goes to everybody.
    Allreduce(&'a Reduction<'a>),
    /// Rank `i` gets the result's elements from the `i`th of these bounds to the next.
    ReduceScatter(&'a Reduction<'a>, &'a [usize]),
    /// Each rank gets the result over the ranks before it, and for [`Kind::Scan`] itself too.
    Scan(&'a Reduction<'a>),
    /// Messages to and from the given ranks. Those between one pair match in order.
    Neighbors { sends: &'a [(usize, Buffer)], receives: &'a [(usize, Buffer)] },
    /// The part of those in a root's group of an intercommunicator that are not the root.
    Idle,
    /// The caller found its arguments bad where the others cannot, and tells whoever waits for it.
    Withdrawn { has_user_operation: bool },
}

/// The arguments of a reduction.
#[derive(Clone, Copy)]
pub struct Reduction<'a> {
    /// The caller's elements.
    pub input: Array<'a>,
    /// Where its result goes: `input`'s base if the call is in place.
    pub output: *mut u8,
    /// What combines two arrays.
    pub operator: Operator<'a>,
}

impl Reduction<'_> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.input.len()
    }
}

/// What combines two arrays.
#[derive(Clone, Copy)]
pub enum Operator<'a> {
    /// A predefined operation and its kernel for the datatype.
    Predefined(Op, &'a Kernel),
    /// A function that the schedule's driver [calls](crate::Status::Call).
    User {
        /// Whether ranks may be combined out of order.
        commutes: bool,
    },
}

impl Operator<'_> {
    pub(crate) fn commutes(&self) -> bool {
        !matches!(self, Self::User { commutes: false })
    }
}
