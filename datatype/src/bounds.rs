//! Where a type starts and ends.

use crate::error::{Error, narrow};

/// One end of a type.
#[derive(Clone, Copy, Debug)]
struct Edge {
    at: isize,
    /// Set by a resize, `MPI_LB` or `MPI_UB`. Such an edge overrules those of mere data.
    marked: bool,
}

impl Edge {
    fn outermost(self, other: Self, pick: fn(isize, isize) -> isize) -> Self {
        match (self.marked, other.marked) {
            (true, false) => self,
            (false, true) => other,
            _ => Self { at: pick(self.at, other.at), ..self },
        }
    }
}

/// The bounds of a type map. The default is that of an empty one, which moves no other's bounds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    edges: Option<(Edge, Edge)>,
    /// The first byte of data and the one after the last.
    data: Option<(isize, isize)>,
    alignment: usize,
}

impl Bounds {
    pub(crate) fn of_value(size: usize, alignment: usize) -> Self {
        let edge = |at| Edge { at, marked: false };
        Self { edges: Some((edge(0), edge(size as isize))), data: Some((0, size as isize)), alignment }
    }

    pub(crate) fn of_marker(lower: bool) -> Self {
        let edge = |marked| Edge { at: 0, marked };
        Self { edges: Some((edge(lower), edge(!lower))), ..Self::default() }
    }

    pub(crate) fn lower(&self) -> isize {
        self.edges.map_or(0, |(lower, _)| lower.at)
    }

    pub(crate) fn extent(&self) -> isize {
        self.edges.map_or(0, |(lower, upper)| upper.at - lower.at)
    }

    pub(crate) fn true_lower(&self) -> isize {
        self.data.map_or(0, |(start, _)| start)
    }

    pub(crate) fn true_extent(&self) -> isize {
        self.data.map_or(0, |(start, end)| end - start)
    }

    /// The bounds of `count` copies, the first at `offset` and each `stride` after the last.
    pub(crate) fn repeated(self, offset: isize, count: usize, stride: isize) -> Result<Self, Error> {
        if count == 0 {
            return Ok(Self::default());
        }
        let reach = (count - 1) as i128 * stride as i128;
        let down = |at: isize| narrow((at as i128 + offset as i128).saturating_add(reach.min(0)));
        let up = |at: isize| narrow((at as i128 + offset as i128).saturating_add(reach.max(0)));
        let mut copies = self;
        if let Some((lower, upper)) = &mut copies.edges {
            (lower.at, upper.at) = (down(lower.at)?, up(upper.at)?);
        }
        if let Some((start, end)) = &mut copies.data {
            (*start, *end) = (down(*start)?, up(*end)?);
        }
        copies.checked()
    }

    pub(crate) fn union(self, other: Self) -> Result<Self, Error> {
        let edges = merge(self.edges, other.edges, |a, b| {
            (a.0.outermost(b.0, isize::min), a.1.outermost(b.1, isize::max))
        });
        let data = merge(self.data, other.data, |a, b| (a.0.min(b.0), a.1.max(b.1)));
        Self { edges, data, alignment: self.alignment.max(other.alignment) }.checked()
    }

    pub(crate) fn resized(self, lower: isize, extent: isize) -> Result<Self, Error> {
        let upper = lower.checked_add(extent).ok_or(Error::Overflow)?;
        let edge = |at| Edge { at, marked: true };
        Ok(Self { edges: Some((edge(lower), edge(upper))), ..self })
    }

    /// Rounds an unmarked extent up to the alignment, as C pads a struct.
    pub(crate) fn padded(mut self) -> Result<Self, Error> {
        let padding = self.extent().wrapping_neg().rem_euclid(self.alignment.max(1) as isize);
        if let Some((_, upper @ Edge { marked: false, .. })) = &mut self.edges {
            upper.at = upper.at.checked_add(padding).ok_or(Error::Overflow)?;
        }
        self.checked()
    }

    /// Makes sure that both extents can be computed.
    fn checked(self) -> Result<Self, Error> {
        let fits = self.edges.is_none_or(|(lower, upper)| upper.at.checked_sub(lower.at).is_some())
            && self.data.is_none_or(|(start, end)| end.checked_sub(start).is_some());
        if fits { Ok(self) } else { Err(Error::Overflow) }
    }
}

fn merge<T: Copy>(a: Option<T>, b: Option<T>, both: impl Fn(T, T) -> T) -> Option<T> {
    a.zip(b).map(|(a, b)| both(a, b)).or(a).or(b)
}
