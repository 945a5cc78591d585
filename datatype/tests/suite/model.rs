//! A type map written out in full, as the standard defines it, and random types to compare with it.

use halyard_datatype::{
    Constructor, Datatype, Dimension, Distribution, Field, Order, Predefined as P, Slice,
};
use quickcheck::{Arbitrary, Gen};

/// One end of a type or of a part of it, and whether a marker put it there.
type Edge = (isize, bool);
/// The size of each basic type in another representation.
type Sizes = Option<fn(P) -> usize>;

#[derive(Default)]
pub struct Model {
    pub elements: Vec<(isize, P)>,
    lowers: Vec<Edge>,
    uppers: Vec<Edge>,
}

fn outermost(edges: &[Edge], pick: fn(isize, isize) -> isize) -> Option<Edge> {
    let marked = edges.iter().any(|edge| edge.1);
    edges.iter().filter(|edge| edge.1 == marked).map(|edge| edge.0).reduce(pick).map(|at| (at, marked))
}

impl Model {
    pub fn of(datatype: &Datatype) -> Self {
        Self::scaled(datatype, None)
    }

    /// With `size_of`, each element is that many bytes, and needs no alignment.
    pub fn scaled(datatype: &Datatype, size_of: Sizes) -> Self {
        let mut model = match datatype.constructor() {
            None => Self::named(datatype.as_predefined().unwrap(), size_of),
            Some(constructor) => Self::derived(constructor, size_of),
        };
        let (lower, mut upper) = (outermost(&model.lowers, isize::min), outermost(&model.uppers, isize::max));
        let alignment = model.elements.iter().map(|element| element.1.size()).max().unwrap_or(1) as isize;
        if let (Some((lower, _)), Some((upper, false))) = (lower, &mut upper) {
            while (*upper - lower) % alignment != 0 {
                *upper += 1;
            }
        }
        (model.lowers, model.uppers) = (Vec::from_iter(lower), Vec::from_iter(upper));
        model
    }

    pub fn lower_bound(&self) -> isize {
        self.lowers.first().map_or(0, |edge| edge.0)
    }

    pub fn extent(&self) -> isize {
        self.uppers.first().map_or(0, |edge| edge.0) - self.lower_bound()
    }

    /// The offset of every packed byte of `count` instances.
    pub fn bytes(&self, count: usize) -> Vec<isize> {
        let mut copies = Self::default();
        copies.add(self, 0, count);
        copies.elements.iter().flat_map(|&(at, basic)| at..at + basic.size() as isize).collect()
    }

    fn named(named: P, size_of: Sizes) -> Self {
        let mut elements = match (named, named.pair()) {
            (P::Lb | P::Ub, _) => vec![],
            (_, Some((value, index))) => vec![(0, value), (value.size().max(index.size()) as isize, index)],
            _ => vec![(0, named)],
        };
        if let Some(size_of) = size_of {
            let len: usize = elements.iter().map(|element| size_of(element.1)).sum();
            elements = (0..len as isize).map(|at| (at, P::Byte)).collect();
        }
        let end = elements.last().map_or(0, |&(at, basic)| at + basic.size() as isize);
        Self { elements, lowers: vec![(0, named == P::Lb)], uppers: vec![(end, named == P::Ub)] }
    }

    fn derived(constructor: &Constructor, size_of: Sizes) -> Self {
        let (mut model, of) = (Self::default(), |datatype| Self::scaled(datatype, size_of));
        let inner = &constructor.parts().next().map(of).unwrap_or_default();
        let unit = inner.extent();
        let mut add = |at, len| model.add(inner, at, len);
        match constructor {
            Constructor::Dup { .. } => add(0, 1),
            Constructor::Contiguous { count, .. } => add(0, *count),
            Constructor::Vector { count, block_len, stride, .. } => {
                (0..*count as isize).for_each(|i| add(i * stride * unit, *block_len));
            }
            Constructor::Hvector { count, block_len, stride, .. } => {
                (0..*count as isize).for_each(|i| add(i * stride, *block_len));
            }
            Constructor::Indexed { blocks, .. } => blocks.iter().for_each(|&(len, at)| add(at * unit, len)),
            Constructor::Hindexed { blocks, .. } => blocks.iter().for_each(|&(len, at)| add(at, len)),
            Constructor::IndexedBlock { block_len, displacements, .. } => {
                displacements.iter().for_each(|at| add(at * unit, *block_len));
            }
            Constructor::HindexedBlock { block_len, displacements, .. } => {
                displacements.iter().for_each(|&at| add(at, *block_len));
            }
            Constructor::Struct { fields } => {
                fields.iter().for_each(|field| model.add(&of(&field.datatype), field.offset, field.len));
            }
            Constructor::Resized { lower_bound, extent, .. } => {
                add(0, 1);
                model.resize(*lower_bound, *extent);
            }
            Constructor::Subarray { slices, order, .. } => {
                let masks = slices
                    .iter()
                    .map(|s| (0..s.size).map(|i| (s.start..s.start + s.len).contains(&i)).collect());
                model.add_array(inner, masks.collect(), *order);
            }
            Constructor::Darray { rank, dimensions, order, .. } => {
                let masks = dimensions.iter().enumerate().map(|(axis, d)| {
                    let faster: usize = dimensions[axis + 1..].iter().map(|d| d.processes).product();
                    (0..d.size).map(|i| owner(d, i) == rank / faster % d.processes).collect()
                });
                model.add_array(inner, masks.collect(), *order);
            }
            other => panic!("the model has no rule for {other:?}"),
        }
        model
    }

    fn add(&mut self, other: &Self, at: isize, len: usize) {
        for by in (0..len as isize).map(|i| at + i * other.extent()) {
            self.elements.extend(other.elements.iter().map(|&(at, basic)| (at + by, basic)));
            self.lowers.extend(other.lowers.iter().map(|&(at, marked)| (at + by, marked)));
            self.uppers.extend(other.uppers.iter().map(|&(at, marked)| (at + by, marked)));
        }
    }

    /// Adds the cells of an array whose every index is taken by the mask of its axis.
    fn add_array(&mut self, cell: &Self, mut masks: Vec<Vec<bool>>, order: Order) {
        if order == Order::Fortran {
            masks.reverse();
        }
        let taken = masks.iter().fold(vec![true], |outer, mask| {
            outer.iter().flat_map(|&row| mask.iter().map(move |&taken| row && taken)).collect()
        });
        (0..)
            .zip(&taken)
            .filter(|(_, taken)| **taken)
            .for_each(|(i, _)| self.add(cell, i * cell.extent(), 1));
        self.resize(0, taken.len() as isize * cell.extent());
    }

    fn resize(&mut self, lower: isize, extent: isize) {
        (self.lowers, self.uppers) = (vec![(lower, true)], vec![(lower + extent, true)]);
    }
}

fn owner(dimension: &Dimension, index: usize) -> usize {
    match dimension.distribution {
        Distribution::Whole(_) => 0,
        Distribution::Block(len) => index / len.unwrap_or(dimension.size.div_ceil(dimension.processes)),
        Distribution::Cyclic(len) => index / len.unwrap_or(1) % dimension.processes,
    }
}

/// A number in `0..bound`.
pub fn below(g: &mut Gen, bound: usize) -> usize {
    // Quickcheck favours the extremes of a type, which the division spreads over the middle.
    usize::arbitrary(g) / 7 % bound
}

fn around_zero(g: &mut Gen, reach: usize) -> isize {
    below(g, 3 * reach) as isize - reach as isize
}

/// Mostly a small number, sometimes zero, now and then one large enough for the unrolled loops.
fn count(g: &mut Gen) -> usize {
    *g.choose(&[0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 9, 17]).unwrap()
}

fn list<T>(g: &mut Gen, mut item: impl FnMut(&mut Gen) -> T) -> Vec<T> {
    (0..count(g).min(6)).map(|_| item(g)).collect()
}

pub fn random_type(g: &mut Gen, depth: usize) -> Datatype {
    if depth == 0 {
        use P::*;
        let named =
            [Char, Char, Short, Int, Int, Long, Double, Double, Real16, DoubleInt, ShortInt, TwoInt, Lb, Ub];
        return (*g.choose(&named).unwrap()).into();
    }
    let inner = random_type(g, depth - 1);
    let order = *g.choose(&[Order::C, Order::Fortran]).unwrap();
    let constructor = match below(g, 14) {
        0 => Constructor::Dup { inner },
        1 => Constructor::Contiguous { count: count(g), inner },
        2 => Constructor::Vector { count: count(g), block_len: count(g), stride: around_zero(g, 4), inner },
        3 => Constructor::Hvector { count: count(g), block_len: count(g), stride: around_zero(g, 30), inner },
        4 => Constructor::Indexed { blocks: list(g, |g| (count(g), around_zero(g, 4))), inner },
        5 => Constructor::Hindexed { blocks: list(g, |g| (count(g), around_zero(g, 50))), inner },
        6 => Constructor::IndexedBlock {
            block_len: count(g),
            displacements: list(g, |g| around_zero(g, 3)),
            inner,
        },
        7 => Constructor::HindexedBlock {
            block_len: count(g),
            displacements: list(g, |g| around_zero(g, 50)),
            inner,
        },
        8 => Constructor::Resized { lower_bound: around_zero(g, 8), extent: around_zero(g, 20), inner },
        9 => Constructor::Subarray {
            slices: (0..=below(g, 3)).map(|_| random_slice(g)).collect(),
            order,
            inner,
        },
        10 => {
            let dimensions: Vec<_> = (0..=below(g, 2)).map(|_| random_dimension(g)).collect();
            let size = dimensions.iter().map(|d| d.processes).product();
            Constructor::Darray { size, rank: below(g, size), dimensions, order, inner }
        }
        _ => Constructor::Struct {
            fields: list(g, |g| {
                let depth = below(g, depth);
                Field { offset: 4 * around_zero(g, 8), len: count(g), datatype: random_type(g, depth) }
            }),
        },
    };
    let datatype = Datatype::new(constructor).expect("a small type is valid");
    if datatype.size() > 3000 || datatype.true_extent().max(datatype.extent().abs()) > 30_000 {
        return random_type(g, depth);
    }
    datatype
}

fn random_slice(g: &mut Gen) -> Slice {
    let size = 1 + below(g, 4);
    let start = below(g, size);
    Slice { size, start, len: size - start - below(g, 2) }
}

fn random_dimension(g: &mut Gen) -> Dimension {
    let (size, processes) = (1 + below(g, 11), 1 + below(g, 3));
    let (distribution, processes) = match below(g, 5) {
        0 => (Distribution::Whole(0), 1),
        1 => (Distribution::Block(None), processes),
        2 => (Distribution::Block(Some(size.div_ceil(processes) + below(g, 4))), processes),
        3 => (Distribution::Cyclic(None), processes),
        _ => (Distribution::Cyclic(Some(1 + below(g, 4))), processes),
    };
    Dimension { size, distribution, processes }
}
