//! Put, get and the atomic operations.

use halyard_runtime::op::Op;
use halyard_runtime::request::Request;
use halyard_runtime::window::{Data, Target, Window};

use crate::prelude::*;

#[inline(always)]
fn data(base: *mut u8, count: usize, datatype: &Type) -> Data<'_> {
    Data { base, count, datatype }
}

#[inline(always)]
fn target<A: Abi>(rank: c_int, displacement: i64, count: usize, datatype: &Type) -> Target<'_> {
    Target { rank: (rank != A::PROC_NULL).then_some(rank), displacement, count, datatype }
}

/// `MPI_Put`
#[inline(always)]
pub unsafe fn put<A: Abi>(
    origin: *mut u8,
    origin_count: usize,
    origin_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    win: &Window,
) -> Result {
    // SAFETY: the program vouches for its buffers.
    unsafe {
        win.put(data(origin, origin_count, origin_type), target::<A>(rank, displacement, count, datatype))
    }
}

/// `MPI_Get`
#[inline(always)]
pub unsafe fn get<A: Abi>(
    origin: *mut u8,
    origin_count: usize,
    origin_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    win: &Window,
) -> Result {
    // SAFETY: the program vouches for its buffers.
    unsafe {
        win.get(data(origin, origin_count, origin_type), target::<A>(rank, displacement, count, datatype))
    }
}

/// `MPI_Accumulate`
#[inline(always)]
pub unsafe fn accumulate<A: Abi>(
    origin: *mut u8,
    origin_count: usize,
    origin_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    op: &Operator,
    win: &Window,
) -> Result {
    // SAFETY: the program vouches for its buffers.
    unsafe {
        win.accumulate(
            data(origin, origin_count, origin_type),
            None,
            target::<A>(rank, displacement, count, datatype),
            op.predefined()?,
        )
    }
}

/// `MPI_Get_accumulate`
///
/// With `MPI_NO_OP` the origin's arguments may be anything.
pub unsafe fn get_accumulate<A: Abi>(
    origin: *mut u8,
    origin_count: i64,
    origin_type: Handle<A, kind::Datatype>,
    result: *mut u8,
    result_count: usize,
    result_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    op: &Operator,
    win: &Window,
) -> Result {
    let (op, result) = (op.predefined()?, data(result, result_count, result_type));
    ensure!(
        op == Op::NoOp || origin_count >= 0,
        Count,
        "origin_count is {origin_count}, and must not be negative"
    );
    let origin =
        if op == Op::NoOp { result } else { data(origin, origin_count as usize, origin_type.get()?) };
    // SAFETY: the program vouches for its buffers.
    unsafe { win.accumulate(origin, Some(result), target::<A>(rank, displacement, count, datatype), op) }
}

/// `MPI_Fetch_and_op`
#[inline(always)]
pub unsafe fn fetch_and_op<A: Abi>(
    origin: *mut u8,
    result: *mut u8,
    datatype: &Type,
    rank: c_int,
    displacement: i64,
    op: &Operator,
    win: &Window,
) -> Result {
    let target = target::<A>(rank, displacement, 1, datatype);
    // SAFETY: the program vouches for its buffers.
    unsafe { win.fetch_and_op(origin, result, target, op.predefined()?) }
}

/// `MPI_Compare_and_swap`
pub unsafe fn compare_and_swap<A: Abi>(
    origin: *mut u8,
    compare: *mut u8,
    result: *mut u8,
    datatype: &Type,
    rank: c_int,
    displacement: i64,
    win: &Window,
) -> Result {
    let target = target::<A>(rank, displacement, 1, datatype);
    // SAFETY: the program vouches for its buffers.
    unsafe { win.compare_and_swap(origin, compare, result, target) }
}

/// `MPI_Rput`
pub unsafe fn rput<A: Abi>(
    origin: *mut u8,
    origin_count: usize,
    origin_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    win: &Window,
    request: RequestOut<A>,
) -> Result {
    // SAFETY: the program vouches for its buffers.
    unsafe { put::<A>(origin, origin_count, origin_type, rank, displacement, count, datatype, win) }?;
    request.give(win.request((rank != A::PROC_NULL).then_some(rank))?)
}

/// `MPI_Rget`
pub unsafe fn rget<A: Abi>(
    origin: *mut u8,
    origin_count: usize,
    origin_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    win: &Window,
    request: RequestOut<A>,
) -> Result {
    // SAFETY: the program vouches for its buffers.
    unsafe { get::<A>(origin, origin_count, origin_type, rank, displacement, count, datatype, win) }?;
    request.give(win.request((rank != A::PROC_NULL).then_some(rank))?)
}

/// `MPI_Raccumulate`
///
/// An accumulate has done with its buffers when it returns.
pub unsafe fn raccumulate<A: Abi>(
    origin: *mut u8,
    origin_count: usize,
    origin_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    op: &Operator,
    win: &Window,
    request: RequestOut<A>,
) -> Result {
    // SAFETY: the program vouches for its buffers.
    unsafe {
        accumulate::<A>(origin, origin_count, origin_type, rank, displacement, count, datatype, op, win)
    }?;
    request.give(Request::DONE)
}

/// `MPI_Rget_accumulate`
pub unsafe fn rget_accumulate<A: Abi>(
    origin: *mut u8,
    origin_count: i64,
    origin_type: Handle<A, kind::Datatype>,
    result: *mut u8,
    result_count: usize,
    result_type: &Type,
    rank: c_int,
    displacement: i64,
    count: usize,
    datatype: &Type,
    op: &Operator,
    win: &Window,
    request: RequestOut<A>,
) -> Result {
    // SAFETY: the program vouches for its buffers.
    unsafe {
        get_accumulate::<A>(
            origin,
            origin_count,
            origin_type,
            result,
            result_count,
            result_type,
            rank,
            displacement,
            count,
            datatype,
            op,
            win,
        )
    }?;
    request.give(Request::DONE)
}
