//! The predefined reduction operations.
//!
//! `table` says which operation applies to which type, `loops` runs it over arrays with the widest
//! vectors the processor has, and `number` and `wide` do the arithmetic.

mod loops;
mod number;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod wide;

use std::mem::MaybeUninit;

use crate::buffer::STAGE;
use crate::{Buffer, Datatype, Predefined};
use loops::{Isa, Loop};

/// A predefined reduction operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[expect(missing_docs, reason = "the names are MPI's")]
pub enum Op {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Band,
    Lor,
    Bor,
    Lxor,
    Bxor,
    Minloc,
    Maxloc,
    /// Takes the input; for one-sided calls only.
    Replace,
    /// Keeps the target; for one-sided calls only.
    NoOp,
}

impl Op {
    /// Every operation, indexed by its discriminant.
    pub const ALL: [Self; 14] = {
        use Op::*;
        [Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace, NoOp]
    };

    /// The name MPI gives it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Max => "MPI_MAX",
            Self::Min => "MPI_MIN",
            Self::Sum => "MPI_SUM",
            Self::Prod => "MPI_PROD",
            Self::Land => "MPI_LAND",
            Self::Band => "MPI_BAND",
            Self::Lor => "MPI_LOR",
            Self::Bor => "MPI_BOR",
            Self::Lxor => "MPI_LXOR",
            Self::Bxor => "MPI_BXOR",
            Self::Minloc => "MPI_MINLOC",
            Self::Maxloc => "MPI_MAXLOC",
            Self::Replace => "MPI_REPLACE",
            Self::NoOp => "MPI_NO_OP",
        }
    }

    /// Whether the order of its operands is of no account.
    pub const fn is_commutative(self) -> bool {
        !matches!(self, Self::Replace | Self::NoOp)
    }
}

/// One operation on one datatype. No pointer given to it needs to be aligned.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Works on packed values of `basic`.
    run: Loop,
    basic: Predefined,
    layout: Layout,
}

#[derive(Clone, Debug)]
enum Layout {
    /// An instance is this many values in a row.
    Dense(usize),
    /// Instances have gaps or an offset, so their values are packed on the way.
    Mapped(Datatype),
}

/// The part of a [`Kernel`] that works on packed values. It is two words, and needs no datatype.
#[derive(Clone, Copy, Debug)]
pub struct PackedKernel {
    run: Loop,
    unit: usize,
}

impl PackedKernel {
    /// The bytes in one value.
    #[inline]
    pub fn unit(self) -> usize {
        self.unit
    }

    /// `out = a op b` for the values in `len` bytes.
    ///
    /// # Safety
    /// As for [`Kernel::combine_packed`].
    #[inline]
    pub unsafe fn combine(self, a: *const u8, b: *const u8, out: *mut u8, len: usize) {
        // SAFETY: the caller's promise is the loop's.
        unsafe { (self.run)(a, b, out, len / self.unit) }
    }
}

impl Kernel {
    /// The kernel, if all data in `datatype` is of one named type and `op` is defined on that.
    #[inline]
    pub fn find(op: Op, datatype: &Datatype) -> Option<Self> {
        Self::find_for(Isa::best(), op, datatype)
    }

    #[inline]
    fn find_for(isa: Isa, op: Op, datatype: &Datatype) -> Option<Self> {
        let (basic, layout) = match datatype.as_predefined() {
            Some(basic) if basic.dense_size().is_some() => (basic, Layout::Dense(1)),
            _ => Self::layout_of(datatype)?,
        };
        let run = if datatype.size() == 0 { loops::nothing } else { table::find(isa, op, basic)? };
        Some(Self { run, basic, layout })
    }

    fn layout_of(datatype: &Datatype) -> Option<(Predefined, Layout)> {
        if datatype.size() == 0 {
            return Some((Predefined::Byte, Layout::Dense(0)));
        }
        let basic = datatype.basic()?;
        if datatype.is_dense() {
            Some((basic, Layout::Dense(datatype.size() / basic.size())))
        } else {
            Some((basic, Layout::Mapped(datatype.clone())))
        }
    }

    /// The named type of the values it combines.
    #[inline]
    pub fn basic(&self) -> Predefined {
        self.basic
    }

    /// The same operation on packed values of [`basic`](Self::basic).
    #[inline]
    pub fn packed(&self) -> PackedKernel {
        PackedKernel { run: self.run, unit: self.basic.size() }
    }

    /// `inout = input op inout` for `count` instances, laid out as the datatype says.
    ///
    /// # Safety
    /// As for [`combine`](Self::combine).
    #[inline]
    pub unsafe fn apply(&self, input: *const u8, inout: *mut u8, count: usize) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.combine(input, inout, inout, count) }
    }

    /// `out = a op b` for `count` instances, laid out as the datatype says. Gaps are left alone.
    ///
    /// # Safety
    /// Each pointer must be the origin of `count` instances. `out` may equal `a` or `b`, but not
    /// overlap them otherwise.
    #[inline]
    pub unsafe fn combine(&self, a: *const u8, b: *const u8, out: *mut u8, count: usize) {
        // SAFETY: the caller vouches for `count` instances at each pointer.
        unsafe {
            match &self.layout {
                Layout::Dense(values) => (self.run)(a, b, out, count * values),
                Layout::Mapped(datatype) => {
                    self.combine_mapped(datatype, [a.cast_mut(), b.cast_mut(), out], count)
                }
            }
        }
    }

    /// `out = a op b` for `values` values of [`basic`](Self::basic) in packed form.
    ///
    /// # Safety
    /// Each pointer must be valid for so many. `out` may equal `a` or `b`, but not overlap them otherwise.
    #[inline]
    pub unsafe fn combine_packed(&self, a: *const u8, b: *const u8, out: *mut u8, values: usize) {
        // SAFETY: the caller's promise is the loop's.
        unsafe { (self.run)(a, b, out, values) }
    }

    /// `target = input op target` for bytes `offset..offset + len` of the target's packed form.
    ///
    /// # Safety
    /// `input` must hold `len` bytes of packed values. The range must lie within `target`, whose
    /// data must all be of type [`basic`](Self::basic), and start and end between values.
    pub unsafe fn accumulate(&self, input: *const u8, target: &Buffer, offset: usize, len: usize) {
        let size = self.basic.size();
        if let Some(base) = target.as_contiguous() {
            let inout = base.wrapping_add(offset);
            // SAFETY: the caller vouches for both ranges.
            return unsafe { (self.run)(input, inout, inout, len / size) };
        }
        let mut stage = MaybeUninit::<[u8; STAGE]>::uninit();
        let stage = stage.as_mut_ptr().cast();
        for (done, piece) in self.pieces(len) {
            // SAFETY: the piece fits the stage and lies within both ranges.
            unsafe {
                target.pack(offset + done, stage, piece);
                (self.run)(input.add(done), stage, stage, piece / size);
                target.unpack(offset + done, stage, piece);
            }
        }
    }

    unsafe fn combine_mapped(&self, datatype: &Datatype, origins: [*mut u8; 3], count: usize) {
        let [a, b, out] = origins.map(|origin| {
            // SAFETY: the caller of `combine` vouches for the instances.
            unsafe { Buffer::typed(origin, count, datatype) }.expect("instances in memory fit in an address")
        });
        let mut stages = [MaybeUninit::<[u8; STAGE]>::uninit(); 2];
        let [left, right] = stages.each_mut().map(|stage| stage.as_mut_ptr().cast());
        for (offset, piece) in self.pieces(out.len()) {
            // SAFETY: the piece fits the stages and lies within all three buffers.
            unsafe {
                a.pack(offset, left, piece);
                b.pack(offset, right, piece);
                (self.run)(left, right, right, piece / self.basic.size());
                out.unpack(offset, right, piece);
            }
        }
    }

    /// Cuts `len` packed bytes into `(offset, len)` pieces of whole values that fit a stage.
    fn pieces(&self, len: usize) -> impl Iterator<Item = (usize, usize)> {
        let step = STAGE - STAGE % self.basic.size();
        (0..len).step_by(step).map(move |offset| (offset, step.min(len - offset)))
    }
}
