//! Reduction operations.

use halyard_runtime::datatype::Predefined;
use halyard_runtime::op::{Op, UserFunction};

use super::buffer;
use super::datatypes::predefined_type;
use crate::objects::handled_as;
use crate::prelude::*;

impl Object for Operator {
    handled_as!(kind::Op, Operator);

    fn predefined<A: Abi>(handle: u32) -> Option<Arc<Self>> {
        let op = Op::ALL.into_iter().find(|op| A::OPS.contains(&(op.name(), handle)))?;
        Some(Arc::new(Self::Predefined(op)))
    }
}

/// The type that `op` takes `datatype` for. A lenient interface does arithmetic and logic on `MPI_BYTE`.
#[inline]
pub fn operand_type<'a, A: Abi>(datatype: &'a Type, op: &Operator) -> &'a Type {
    let is_number = A::IS_LENIENT
        && datatype.datatype().as_predefined() == Some(Predefined::Byte)
        && matches!(op, Operator::Predefined(op) if ![Op::Band, Op::Bor, Op::Bxor].contains(op));
    is_number.then(|| predefined_type::<A>(A::UINT8_T).ok()).flatten().unwrap_or(datatype)
}

/// The program's function, whose count is an `N`. The last argument points at a datatype's handle.
type Function<N> = unsafe extern "C" fn(*const u8, *mut u8, *mut N, *mut c_void);

/// Wraps `callback`, which is given at most `most` instances at a time.
fn user_function<A: Abi, N: TryFrom<usize> + 'static>(
    Procedure { callback, handles }: Procedure,
    most: usize,
) -> Result<UserFunction> {
    // SAFETY: this is the type that the standard gives the function.
    let function = unsafe { callback.function::<Function<N>>() };
    let function = function.ok_or_else(|| error!(Arg, "user_fn is a null pointer"))?;
    Ok(Arc::new(move |input, inout, count, datatype| {
        Handle::<A, _>::lend(datatype, |handle| {
            for done in (0..count).step_by(most) {
                let Ok(mut len) = N::try_from(most.min(count - done)) else { unreachable!("`most` fits") };
                let offset = datatype.datatype().extent().wrapping_mul(done as isize);
                let (input, inout) = (input.wrapping_offset(offset), inout.wrapping_offset(offset));
                // SAFETY: the caller of `Reducer::apply` vouches for the arrays, and the program for its function.
                handles.lend(handle, |handle| unsafe { function(input, inout, &mut len, handle) });
            }
        });
    }))
}

/// `MPI_Op_create`
pub fn op_create<A: Abi>(procedure: Procedure, commutes: bool, op: HandleOut<A, kind::Op>) -> Result {
    let function = user_function::<A, c_int>(procedure, c_int::MAX as usize)?;
    op.issue(Arc::new(Operator::User { function, commutes }))
}

/// `MPI_Op_create_c`
pub fn op_create_c<A: Abi>(procedure: Procedure, commutes: bool, op: HandleOut<A, kind::Op>) -> Result {
    let function = user_function::<A, i64>(procedure, i64::MAX as usize)?;
    op.issue(Arc::new(Operator::User { function, commutes }))
}

/// `MPI_Op_free`
pub fn op_free<A: Abi>(op: HandleOut<A, kind::Op>) -> Result {
    op.free::<Operator>()
}

/// `MPI_Op_commutative`
pub fn op_commutative<A: Abi>(op: &Operator, commutes: IntOut) -> Result {
    commutes.set(op.is_commutative())
}

/// `MPI_Reduce_local`
#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "only the export calls it, for the program")]
pub fn reduce_local<A: Abi>(
    input: *mut u8,
    inout: *mut u8,
    count: usize,
    datatype: &Type,
    op: &Operator,
) -> Result {
    let reducer = op.bind(operand_type::<A>(datatype, op))?;
    buffer(input, count, datatype)?;
    buffer(inout, count, datatype)?;
    // SAFETY: MPI obliges the program to pass two arrays of `count` instances.
    unsafe { reducer.apply(input, inout, count) };
    Ok(())
}
