//! Reduction operations: MPI's own and the program's.

use std::sync::Arc;

use halyard_datatype::Datatype;
pub use halyard_datatype::{Kernel, Op};

use crate::datatype::Type;
use crate::{Error, Result, error};

/// The program's function: `inout = input op inout` for a count of instances of a type.
pub type UserFunction = Arc<dyn Fn(*const u8, *mut u8, usize, &Arc<Type>) + Send + Sync>;

/// What an operation handle stands for.
pub enum Operator {
    /// One of MPI's.
    Predefined(Op),
    /// One of the program's.
    User {
        /// What it does.
        function: UserFunction,
        /// Whether ranks may be combined out of order.
        commutes: bool,
    },
}

/// An operation bound to a datatype. It keeps working after the program has freed either.
#[derive(Clone)]
pub enum Reducer {
    /// A predefined operation and its kernel.
    Predefined(Op, Kernel),
    /// A function of the program, which may call MPI and so must run outside the engine's lock.
    User(UserReducer),
}

/// A function of the program, and the type to call it with.
#[derive(Clone)]
pub struct UserReducer {
    function: UserFunction,
    datatype: Arc<Type>,
    /// Whether ranks may be combined out of order.
    pub commutes: bool,
}

impl Operator {
    /// Whether ranks may be combined out of order.
    pub fn is_commutative(&self) -> bool {
        match self {
            Self::Predefined(op) => op.is_commutative(),
            Self::User { commutes, .. } => *commutes,
        }
    }

    /// Prepares a reduction of `datatype`, or says why the operation does not apply to it.
    #[inline(always)]
    pub fn bind(&self, datatype: &Type) -> Result<Reducer> {
        match self {
            Self::Predefined(op @ (Op::Replace | Op::NoOp)) => Err(one_sided_only(*op)),
            Self::Predefined(op) if !datatype.is_predefined() => Err(derived(*op)),
            Self::Predefined(op) => Ok(Reducer::Predefined(*op, kernel(*op, datatype.datatype())?)),
            Self::User { function, commutes } => Ok(Reducer::User(UserReducer {
                function: function.clone(),
                datatype: datatype.share(),
                commutes: *commutes,
            })),
        }
    }

    /// The operation of a one-sided accumulate, which cannot be one of the program's.
    #[inline]
    pub fn predefined(&self) -> Result<Op> {
        match self {
            Self::Predefined(op) => Ok(*op),
            Self::User { .. } => Err(error!(Op, "one-sided calls take only predefined operations")),
        }
    }
}

impl Reducer {
    /// `inout = input op inout` for `count` instances.
    ///
    /// # Safety
    ///
    /// Both pointers must be the origins of so many instances, laid out as the datatype says.
    pub unsafe fn apply(&self, input: *const u8, inout: *mut u8, count: usize) {
        match self {
            _ if count == 0 => {}
            // SAFETY: the caller's promise is the same.
            Self::Predefined(_, kernel) => unsafe { kernel.apply(input, inout, count) },
            Self::User(user) => (user.function)(input, inout, count, &user.datatype),
        }
    }
}

/// The kernel for `op` on `datatype`, or the reason why there is none.
#[inline]
pub fn kernel(op: Op, datatype: &Datatype) -> Result<Kernel> {
    Kernel::find(op, datatype).ok_or_else(|| undefined(op, datatype))
}

#[cold]
#[inline(never)]
fn undefined(op: Op, datatype: &Datatype) -> Error {
    let what = datatype.basic().map_or("a datatype that mixes basic types", |basic| basic.name());
    error!(Op, "{} is not defined on {what}; choose another type, or use MPI_Op_create", op.name())
}

#[cold]
#[inline(never)]
fn one_sided_only(op: Op) -> Error {
    error!(Op, "{} is for one-sided accumulates, not for reductions", op.name())
}

#[cold]
#[inline(never)]
fn derived(op: Op) -> Error {
    let name = op.name();
    error!(Op, "{name} reduces only predefined datatypes; pass the element type, or use MPI_Op_create")
}
