//! Where the bytes of a type are, in packed order.
//!
//! A plan is a tree as large as the type's description. Every node knows its packed size, so any
//! byte is found by division or binary search. Building one merges what it can: adjacent runs,
//! loops that continue each other, and lists that turn out to be regular.
//!
//! Offsets wrap, because a type used with `MPI_BOTTOM` holds addresses. `bounds` has already
//! checked that the final ones fit.

mod copy;
mod walk;

use std::mem::replace;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use copy::{Pack, Unpack};
pub(crate) use walk::{Count, Runs, Visitor};

/// The places of `size` packed bytes, relative to an origin.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    offset: isize,
    size: usize,
    shape: Shape,
}

#[derive(Clone, Debug, Default)]
enum Shape {
    /// One run of bytes.
    #[default]
    Run,
    /// Copies of `inner`, evenly spaced.
    Strided { count: usize, stride: isize, inner: Arc<Plan> },
    /// Runs of one length, anywhere.
    Scattered { offsets: Arc<[isize]>, len: usize },
    /// Runs of any length, anywhere.
    Runs(Arc<[Run]>),
    /// Anything else: plans, each with the packed position at which it ends.
    Sequence(Arc<[(Plan, usize)]>),
}

#[derive(Clone, Copy, Debug)]
struct Run {
    offset: isize,
    /// The packed position at which it ends.
    end: usize,
}

impl Plan {
    pub(crate) fn run(size: usize) -> Self {
        Self { offset: 0, size, shape: Shape::Run }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The offset of the data, if it is one run.
    #[inline]
    pub(crate) fn as_run(&self) -> Option<isize> {
        matches!(self.shape, Shape::Run).then_some(self.offset)
    }

    #[inline(always)]
    pub(crate) fn shifted(self, by: isize) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self }
    }

    /// `count` copies, `stride` bytes apart. The caller has checked that their size fits.
    #[inline(always)]
    pub(crate) fn repeated(&self, count: usize, stride: isize) -> Self {
        let size = self.size * count;
        let shape = match &self.shape {
            _ if size == 0 => return Self::default(),
            _ if count == 1 => self.shape.clone(),
            Shape::Run if stride == self.size as isize => Shape::Run,
            Shape::Strided { count: steps, stride: step, inner }
                if step.checked_mul(*steps as isize) == Some(stride) =>
            {
                Shape::Strided { count: count * steps, stride: *step, inner: Arc::clone(inner) }
            }
            _ => Shape::Strided { count, stride, inner: Arc::new(Self { offset: 0, ..self.clone() }) },
        };
        Self { offset: self.offset, size, shape }
    }

    /// One plan after another. The caller has checked that their size fits.
    pub(crate) fn sequence(plans: impl Iterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = Vec::with_capacity(plans.size_hint().1.unwrap_or(0));
        for plan in plans.filter(|plan| plan.size > 0) {
            match parts.last_mut() {
                Some(last) if last.is_continued_by(&plan) => last.size += plan.size,
                _ => parts.push(plan),
            }
        }
        let [first, second, ..] = &parts[..] else { return parts.pop().unwrap_or_default() };

        let alike = parts.iter().all(|part| part.has_shape_of(first));
        let stride = second.offset.wrapping_sub(first.offset);
        if alike && parts.windows(2).all(|pair| pair[1].offset.wrapping_sub(pair[0].offset) == stride) {
            return first.repeated(parts.len(), stride);
        }
        let size = parts.iter().map(|part| part.size).sum();
        let mut end = 0;
        let mut end_of = |part: &Self| {
            end += part.size;
            end
        };
        let shape = if parts.iter().any(|part| part.as_run().is_none()) {
            Shape::Sequence(parts.iter().map(|part| (part.clone(), end_of(part))).collect())
        } else if alike {
            Shape::Scattered { offsets: parts.iter().map(|part| part.offset).collect(), len: first.size }
        } else {
            Shape::Runs(parts.iter().map(|part| Run { offset: part.offset, end: end_of(part) }).collect())
        };
        Self { offset: 0, size, shape }
    }

    /// From the first byte to just past the last, if each lies above the one before.
    pub(crate) fn ascent(&self) -> Option<Range<isize>> {
        let run = |offset: isize, len: usize| Some(offset..offset.wrapping_add_unsigned(len));
        let within = match &self.shape {
            Shape::Run => run(0, self.size)?,
            Shape::Strided { count, stride, inner } => {
                let first = inner.ascent().filter(|first| first.len() as isize <= *stride)?;
                first.start..first.end.wrapping_add(stride.wrapping_mul(*count as isize - 1))
            }
            Shape::Scattered { offsets, len } => chain(offsets.iter().map(|&at| run(at, *len)))?,
            Shape::Runs(runs) => {
                chain(runs.iter().scan(0, |start, it| Some(run(it.offset, it.end - replace(start, it.end)))))?
            }
            Shape::Sequence(parts) => chain(parts.iter().map(|(part, _)| part.ascent()))?,
        };
        Some(within.start.wrapping_add(self.offset)..within.end.wrapping_add(self.offset))
    }

    /// A number whose trailing zero bits every start and length of a run has too.
    pub(crate) fn boundary_bits(&self) -> usize {
        let join = |bits: usize, more: usize| bits | more;
        self.offset as usize
            | match &self.shape {
                Shape::Run => self.size,
                Shape::Strided { stride, inner, .. } => *stride as usize | inner.boundary_bits(),
                Shape::Scattered { offsets, len } => offsets.iter().map(|&at| at as usize).fold(*len, join),
                Shape::Runs(runs) => runs.iter().map(|run| run.offset as usize | run.end).fold(0, join),
                Shape::Sequence(parts) => parts.iter().map(|(part, _)| part.boundary_bits()).fold(0, join),
            }
    }

    fn is_continued_by(&self, next: &Self) -> bool {
        self.as_run().is_some_and(|start| next.as_run() == Some(start.wrapping_add_unsigned(self.size)))
    }

    /// A quick test that may miss equal shapes built apart.
    fn has_shape_of(&self, other: &Self) -> bool {
        self.size == other.size
            && match (&self.shape, &other.shape) {
                (Shape::Run, Shape::Run) => true,
                (Shape::Strided { stride: s, inner: a, .. }, Shape::Strided { stride: t, inner: b, .. }) => {
                    s == t && a.has_shape_of(b)
                }
                (Shape::Scattered { offsets: a, .. }, Shape::Scattered { offsets: b, .. }) => {
                    Arc::ptr_eq(a, b)
                }
                (Shape::Runs(a), Shape::Runs(b)) => Arc::ptr_eq(a, b),
                (Shape::Sequence(a), Shape::Sequence(b)) => Arc::ptr_eq(a, b),
                _ => false,
            }
    }
}

/// The whole of `parts`, if all ascend and each starts no lower than the one before ends.
fn chain(mut parts: impl Iterator<Item = Option<Range<isize>>>) -> Option<Range<isize>> {
    let first = parts.next()??;
    parts.try_fold(first, |whole, part| part.filter(|it| it.start >= whole.end).map(|it| whole.start..it.end))
}
