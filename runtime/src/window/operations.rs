//! Put, get and the atomic operations: MPI's rules for their arguments.
//!
//! Each call first tries the case that needs no more than loads and stores: dense data, a mapped target and
//! an open epoch. Anything else, errors included, is left to a general function. That takes its arguments as
//! a tuple, which is built only on the way there, so that they can otherwise stay in registers.

use std::mem::MaybeUninit;

use halyard_osc::{Action, TargetBuffer, Update};

use super::Window;
use super::direct::{combine, copy};
use super::driver::InFlight;
use crate::datatype::{Buffer, Datatype, Type};
use crate::op::{self, Op};
use crate::request::Request;
use crate::{Result, engine, ensure, error};

/// The origin's side of an operation.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Data<'a> {
    pub base: *mut u8,
    pub count: usize,
    pub datatype: &'a Type,
}

/// The target's side of an operation, unchecked.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Target<'a> {
    /// `None` for `MPI_PROC_NULL`.
    pub rank: Option<i32>,
    pub displacement: i64,
    pub count: usize,
    pub datatype: &'a Type,
}

impl Data<'_> {
    unsafe fn buffer(&self) -> Result<Buffer> {
        // SAFETY: the caller vouches for the data.
        unsafe { self.datatype.buffer(self.base, self.count) }
    }

    #[inline(always)]
    fn dense_len(&self) -> Option<usize> {
        self.datatype.dense_len(self.count).filter(|_| Type::is_address(self.base))
    }

    #[inline(always)]
    fn matches(&self, target: Target<'_>) -> bool {
        std::ptr::eq(self.datatype, target.datatype)
            && self.count == target.count
            && Type::is_address(self.base)
    }
}

impl Target<'_> {
    fn len(&self) -> usize {
        self.datatype.datatype().size().saturating_mul(self.count)
    }
}

/// The buffers of these calls must stay valid until MPI says that the operation is complete.
#[allow(clippy::missing_safety_doc)]
impl Window {
    /// The target's address and the length, if both sides are the same run of bytes in this process.
    #[inline(always)]
    fn direct_address(&self, data: Data<'_>, target: Target<'_>) -> Option<(*mut u8, usize)> {
        let len = data.dense_len().filter(|&len| Some(len) == target.datatype.dense_len(target.count))?;
        Some((self.osc.direct_address(target.rank? as usize, target.displacement as usize, len)?, len))
    }

    /// `None` for `MPI_PROC_NULL`.
    #[inline]
    fn check_target<'a>(&self, target: Target<'a>) -> Result<Option<TargetBuffer<'a>>> {
        let Target { rank, displacement, count, datatype } = target;
        let datatype = datatype.committed()?;
        let Some(rank) = rank.map(|rank| self.check_rank(rank)).transpose()? else { return Ok(None) };
        ensure!(displacement >= 0, Disp, "target_disp is {displacement}, and must not be negative");
        Ok(Some(TargetBuffer { rank, displacement: displacement as usize, count, datatype }))
    }

    /// `MPI_Put`.
    #[inline(always)]
    pub unsafe fn put(&self, origin: Data<'_>, target: Target<'_>) -> Result {
        // SAFETY: the window vouches for the target, and the caller for the origin.
        unsafe {
            match self.direct_address(origin, target) {
                Some((to, len)) => copy(origin.base, to, len),
                None => return self.put_general((origin, target)),
            }
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    unsafe fn put_general(&self, (origin, target): (Data<'_>, Target<'_>)) -> Result {
        // SAFETY: the caller vouches for the origin.
        let origin = unsafe { origin.buffer() }?;
        let Some(checked) = self.check_target(target)? else { return Ok(()) };
        require_room(("origin", origin.len()), ("target", target.len()))?;
        // SAFETY: as above, and it fits.
        Ok(unsafe { self.osc.put(&origin, checked) }?)
    }

    /// `MPI_Get`.
    #[inline(always)]
    pub unsafe fn get(&self, origin: Data<'_>, target: Target<'_>) -> Result {
        // SAFETY: the window vouches for the target, and the caller for the origin.
        unsafe {
            match self.direct_address(origin, target) {
                Some((from, len)) => copy(from, origin.base, len),
                None => return self.get_general((origin, target)),
            }
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    unsafe fn get_general(&self, (origin, target): (Data<'_>, Target<'_>)) -> Result {
        // SAFETY: the caller vouches for the origin.
        let origin = unsafe { origin.buffer() }?;
        let Some(checked) = self.check_target(target)? else { return Ok(()) };
        require_room(("target", target.len()), ("origin", origin.len()))?;
        // SAFETY: as above, and the data fits.
        Ok(unsafe { self.osc.get(&origin, checked) }?)
    }

    /// `MPI_Accumulate`, or with a `result`, `MPI_Get_accumulate`. With `MPI_NO_OP` the origin is ignored.
    #[inline(always)]
    pub unsafe fn accumulate(
        &self,
        origin: Data<'_>,
        result: Option<Data<'_>>,
        target: Target<'_>,
        op: Op,
    ) -> Result {
        // SAFETY: the caller vouches for the buffers.
        unsafe {
            match self.accumulate_direct(origin, result, target, op) {
                Some(()) => Ok(()),
                None => self.accumulate_general((origin, result, target), op),
            }
        }
    }

    #[inline(always)]
    unsafe fn accumulate_direct(
        &self,
        origin: Data<'_>,
        result: Option<Data<'_>>,
        target: Target<'_>,
        op: Op,
    ) -> Option<()> {
        let len = target.datatype.dense_len(target.count)?;
        let is_plain = match result {
            Some(result) => {
                result.matches(target)
                    && len <= size_of::<u64>()
                    && (op == Op::NoOp || origin.matches(target))
            }
            None => op != Op::NoOp && origin.matches(target),
        };
        if !is_plain {
            return None;
        }
        let (rank, mut old) = (target.rank? as usize, MaybeUninit::<u64>::uninit());
        let at = self.osc.direct_address(rank, target.displacement as usize, len)?;
        let _guard = self.osc.try_accumulate_lock(rank)?;
        // SAFETY: the window vouches for the target, and the caller for the rest, which have its type and count.
        unsafe {
            if result.is_some() {
                copy(at, old.as_mut_ptr().cast(), len);
            }
            combine(op, target.datatype.datatype(), target.count, origin.base, at, len)?;
            if let Some(result) = result {
                copy(old.as_ptr().cast(), result.base, len);
            }
        }
        Some(())
    }

    #[cold]
    #[inline(never)]
    unsafe fn accumulate_general(
        &self,
        (origin, result, target): (Data<'_>, Option<Data<'_>>, Target<'_>),
        op: Op,
    ) -> Result {
        ensure!(op != Op::NoOp || result.is_some(), Op, "MPI_NO_OP is only for the calls that fetch");
        let origin = (op != Op::NoOp).then_some(origin);
        // SAFETY: the caller vouches for the buffers.
        let [operand, fetched] =
            [origin, result].map(|data| data.map(|it| unsafe { it.buffer() }).transpose());
        let (operand, fetched) = (operand?.unwrap_or(Buffer::empty()), fetched?);
        let Some(checked) = self.check_target(target)? else { return Ok(()) };
        let action = match op {
            Op::Replace | Op::NoOp => Action::Replace,
            // Programs pass any type with a count of 0, and the other MPIs let them.
            _ if target.len() == 0 => Action::Replace,
            _ => Action::Combine(op, op::kernel(op, checked.datatype)?),
        };
        for data in origin.into_iter().chain(result).filter(|data| data.count > 0 && target.count > 0) {
            require_same_values(data.datatype.datatype(), checked.datatype, &action)?;
        }
        require_room(("origin", operand.len()), ("target", target.len()))?;
        fetched.as_ref().map_or(Ok(()), |it| require_room(("target", target.len()), ("result", it.len())))?;
        let mut packed = Vec::<u8>::new();
        let len = operand.len();
        if operand.as_contiguous().is_none() {
            packed.try_reserve_exact(len).map_err(|_| error!(NoMem, "no memory to pack {len} bytes"))?;
            // SAFETY: the room was just reserved.
            unsafe { operand.pack(0, packed.as_mut_ptr(), len) };
        }
        let operand = operand.as_contiguous().unwrap_or(packed.as_mut_ptr());
        let value_len = checked.datatype.basic().map_or(1, |basic| basic.size().max(1));
        // SAFETY: the caller vouches for the buffers, whose lengths have been checked.
        Ok(unsafe {
            self.osc.accumulate(
                Update { action: &action, operand, len, value_len },
                fetched.as_ref(),
                checked,
            )
        }?)
    }

    /// `MPI_Fetch_and_op`.
    #[inline(always)]
    pub unsafe fn fetch_and_op(
        &self,
        operand: *mut u8,
        result: *mut u8,
        target: Target<'_>,
        op: Op,
    ) -> Result {
        let one = |base| Data { base, count: 1, datatype: target.datatype };
        if !target.datatype.is_predefined() {
            return Err(not_predefined());
        }
        // SAFETY: the caller vouches for the buffers.
        unsafe { self.accumulate(one(operand), Some(one(result)), target, op) }
    }

    /// `MPI_Compare_and_swap`.
    pub unsafe fn compare_and_swap(
        &self,
        new: *mut u8,
        expected: *mut u8,
        result: *mut u8,
        target: Target<'_>,
    ) -> Result {
        let datatype = target.datatype;
        let basic =
            datatype.datatype().basic().filter(|basic| datatype.is_predefined() && basic.is_discrete());
        let len = basic
            .ok_or_else(|| error!(Type, "the datatype must be a predefined integer, logical or byte"))?
            .size();
        let mut values = [0u8; 2 * size_of::<u128>()];
        // SAFETY: the caller vouches for one value at each address, and two of any integer fit the array.
        unsafe {
            if ![new, expected, result].into_iter().all(Type::is_address) {
                return Err(error!(Buffer, "origin_addr, compare_addr or result_addr is a null pointer"));
            }
            copy(new, values.as_mut_ptr(), len);
            copy(expected, values.as_mut_ptr().add(len), len);
            let Some(checked) = self.check_target(target)? else { return Ok(()) };
            if let Some(at) = self.osc.direct_address(checked.rank, checked.displacement, len)
                && let Some(_guard) = self.osc.try_accumulate_lock(checked.rank)
            {
                let mut old = [0u8; size_of::<u128>()];
                copy(at, old.as_mut_ptr(), len);
                if old[..len] == values[len..2 * len] {
                    copy(values.as_ptr(), at, len);
                }
                copy(old.as_ptr(), result, len);
                return Ok(());
            }
            let update =
                Update { action: &Action::CompareSwap, operand: values.as_ptr(), len, value_len: len };
            Ok(self.osc.accumulate(update, Some(&Buffer::bytes(result, len)), checked)?)
        }
    }

    /// A request that is complete once the buffers of the puts and gets to `rank` so far are free.
    #[inline]
    pub fn request(&self, rank: Option<i32>) -> Result<Request> {
        rank.map_or(Ok(()), |rank| self.osc.send_bundle(rank as usize))?;
        Ok(rank.and_then(|rank| self.osc.pending(rank as usize)).map_or(Request::DONE, |batch| {
            engine::lock().submit(Box::new(InFlight {
                window: self.osc.clone(),
                batch,
                context: self.comm.context(),
            }))
        }))
    }
}

#[cold]
#[inline(never)]
fn not_predefined() -> crate::Error {
    error!(Type, "the datatype must be predefined; use MPI_Get_accumulate for others")
}

fn require_room((source, len): (&str, usize), (destination, room): (&str, usize)) -> Result {
    ensure!(len <= room, Type, "the {source} has {len} bytes, but the {destination} has room for {room}");
    Ok(())
}

/// Like the other MPIs this lets types of one size stand for each other, such as `MPI_LONG` and `MPI_INT64_T`.
fn require_same_values(origin: &Datatype, target: &Datatype, action: &Action) -> Result {
    let size = |datatype: &Datatype| datatype.basic().map(|basic| basic.size());
    let is_exempt = matches!(action, Action::Replace) || origin.size() == 0 || target.size() == 0;
    let name = |datatype: &Datatype| datatype.basic().map_or("several types", |basic| basic.name());
    ensure!(
        is_exempt || size(origin) == size(target),
        Type,
        "a buffer of {} cannot be combined with a target of {}",
        name(origin),
        name(target)
    );
    Ok(())
}
