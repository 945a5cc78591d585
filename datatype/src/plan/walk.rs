//! Visiting the memory behind a range of packed bytes.

use std::mem::replace;

use super::{Plan, Shape};

/// Receives runs of memory in packed order.
pub(crate) trait Visitor {
    fn run(&mut self, at: *mut u8, len: usize);

    /// `count` runs of `len` bytes each; `at` gives the address of the nth.
    #[inline(always)]
    fn equal_runs(&mut self, count: usize, len: usize, at: impl Fn(usize) -> *mut u8) {
        (0..count).for_each(|index| self.run(at(index), len));
    }

    /// `count` records of `size` packed bytes that lie `stride` apart, each with the same
    /// `(offset, len)` fields.
    fn records(&mut self, origin: *mut u8, stride: isize, count: usize, _size: usize, fields: impl Fields) {
        for index in 0..count {
            fields
                .clone()
                .for_each(|(at, len)| self.run(nth(origin, stride, index).wrapping_offset(at), len));
        }
    }
}

/// The `(offset, len)` runs of a record.
pub(crate) trait Fields: Iterator<Item = (isize, usize)> + Clone {}

impl<I: Iterator<Item = (isize, usize)> + Clone> Fields for I {}

/// Whether `copies` of so many `runs` are better seen as an array of records.
fn are_records(copies: usize, runs: usize) -> bool {
    copies >= 8 && runs <= 16
}

/// Hands each run to a closure.
pub(crate) struct Runs<'a>(pub(crate) &'a mut dyn FnMut(*mut u8, usize));

impl Visitor for Runs<'_> {
    fn run(&mut self, at: *mut u8, len: usize) {
        (self.0)(at, len);
    }
}

/// Counts runs.
pub(crate) struct Count(pub(crate) usize);

impl Visitor for Count {
    fn run(&mut self, _: *mut u8, _: usize) {
        self.0 += 1;
    }

    fn equal_runs(&mut self, count: usize, _: usize, _: impl Fn(usize) -> *mut u8) {
        self.0 += count;
    }

    fn records(&mut self, _: *mut u8, _: isize, count: usize, _: usize, fields: impl Fields) {
        self.0 += count * fields.count();
    }
}

/// A range of bytes over units of equal size: the end of one unit, whole units, the start of another.
struct Cut {
    /// The unit that the range starts in, and the bytes of it to skip and to take.
    head: (usize, usize, usize),
    first_whole: usize,
    whole: usize,
    tail: usize,
}

impl Cut {
    #[inline(always)]
    fn new(unit: usize, from: usize, len: usize) -> Self {
        let (index, skip) = (from / unit, from % unit);
        let take = if skip == 0 { 0 } else { len.min(unit - skip) };
        let first_whole = index + usize::from(skip > 0);
        Self { head: (index, skip, take), first_whole, whole: (len - take) / unit, tail: (len - take) % unit }
    }
}

#[inline(always)]
pub(super) fn nth(origin: *mut u8, stride: isize, index: usize) -> *mut u8 {
    origin.wrapping_offset(stride.wrapping_mul(index as isize))
}

impl Plan {
    /// Visits packed bytes `from..from + len` of copies of this plan that lie `stride` apart.
    pub(crate) fn walk_copies<V: Visitor>(
        &self,
        origin: *mut u8,
        stride: isize,
        from: usize,
        len: usize,
        visitor: &mut V,
    ) {
        let Cut { head: (index, skip, take), first_whole, whole, tail } = Cut::new(self.size, from, len);
        if take > 0 {
            self.walk_part(nth(origin, stride, index), skip, take, visitor);
        }
        if whole > 0 {
            self.walk_whole(nth(origin, stride, first_whole), stride, whole, visitor);
        }
        if tail > 0 {
            self.walk_part(nth(origin, stride, first_whole + whole), 0, tail, visitor);
        }
    }

    /// Visits `copies` whole copies. Nearly all bytes come this way, which neither divides nor searches.
    fn walk_whole<V: Visitor>(&self, origin: *mut u8, stride: isize, copies: usize, visitor: &mut V) {
        let origin = origin.wrapping_offset(self.offset);
        let origins = (0..copies).map(|index| nth(origin, stride, index));
        match &self.shape {
            Shape::Run => visitor.equal_runs(copies, self.size, move |index| nth(origin, stride, index)),
            Shape::Strided { count, stride: step, inner } => match inner.as_run() {
                Some(_) if are_records(copies, *count) => {
                    let fields = (0..*count as isize).map(|index| (index * step, inner.size));
                    visitor.records(origin, stride, copies, self.size, fields);
                }
                _ => origins.for_each(|origin| inner.walk_whole(origin, *step, *count, visitor)),
            },
            Shape::Scattered { offsets, len } if are_records(copies, offsets.len()) => {
                visitor.records(origin, stride, copies, self.size, offsets.iter().map(|&at| (at, *len)));
            }
            Shape::Scattered { offsets, len } => {
                origins.for_each(|origin| scattered(origin, offsets, *len, visitor))
            }
            Shape::Runs(runs) => {
                let fields =
                    runs.iter().scan(0, |start, run| Some((run.offset, run.end - replace(start, run.end))));
                if are_records(copies, runs.len()) {
                    return visitor.records(origin, stride, copies, self.size, fields);
                }
                for origin in origins {
                    fields.clone().for_each(|(at, len)| visitor.run(origin.wrapping_offset(at), len));
                }
            }
            Shape::Sequence(parts) => origins.for_each(|origin| {
                for (part, _) in parts.iter() {
                    match part.as_run() {
                        Some(offset) => visitor.run(origin.wrapping_offset(offset), part.size),
                        None => part.walk_whole(origin, 0, 1, visitor),
                    }
                }
            }),
        }
    }

    /// Visits packed bytes `from..from + len` of one copy; `len` is not zero.
    fn walk_part<V: Visitor>(&self, origin: *mut u8, mut from: usize, len: usize, visitor: &mut V) {
        let origin = origin.wrapping_offset(self.offset);
        let to = from + len;
        match &self.shape {
            Shape::Run => visitor.run(origin.wrapping_add(from), len),
            Shape::Strided { stride, inner, .. } => inner.walk_copies(origin, *stride, from, len, visitor),
            Shape::Scattered { offsets, len: unit } => {
                let Cut { head: (index, skip, take), first_whole, whole, tail } = Cut::new(*unit, from, len);
                if take > 0 {
                    visitor.run(origin.wrapping_offset(offsets[index]).wrapping_add(skip), take);
                }
                scattered(origin, &offsets[first_whole..][..whole], *unit, visitor);
                if tail > 0 {
                    visitor.run(origin.wrapping_offset(offsets[first_whole + whole]), tail);
                }
            }
            Shape::Runs(runs) => {
                let first = runs.partition_point(|run| run.end <= from);
                let mut skip = from - first.checked_sub(1).map_or(0, |before| runs[before].end);
                for run in &runs[first..] {
                    visitor
                        .run(origin.wrapping_offset(run.offset).wrapping_add(skip), run.end.min(to) - from);
                    if run.end >= to {
                        break;
                    }
                    (from, skip) = (run.end, 0);
                }
            }
            Shape::Sequence(parts) => {
                for (part, end) in &parts[parts.partition_point(|&(_, end)| end <= from)..] {
                    match to.min(*end) - from {
                        take if take == part.size => part.walk_whole(origin, 0, 1, visitor),
                        take => part.walk_part(origin, from - (end - part.size), take, visitor),
                    }
                    if *end >= to {
                        break;
                    }
                    from = *end;
                }
            }
        }
    }
}

fn scattered(origin: *mut u8, offsets: &[isize], len: usize, visitor: &mut impl Visitor) {
    visitor.equal_runs(offsets.len(), len, move |index| origin.wrapping_offset(offsets[index]));
}
