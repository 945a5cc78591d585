//! A type's description in the flat arrays of `MPI_Type_get_contents`.

use super::{Constructor, Datatype, Distribution, Order};

/// Which call made a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are MPI's")]
pub enum Combiner {
    #[default]
    Named,
    Dup,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    Resized,
    F90Integer,
    F90Real,
    F90Complex,
}

/// An `int` that a constructor was given. The value of a constant depends on the ABI.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// A number as it was given.
    Number(i32),
    /// `MPI_ORDER_*`
    Order(Order),
    /// `MPI_DISTRIBUTE_*`
    Distribution(Distribution),
    /// `MPI_DISTRIBUTE_DFLT_DARG`
    DefaultBlock,
}

/// The arguments of the call that made a type, sorted by their C types.
#[derive(Debug, Default)]
#[expect(missing_docs, reason = "the names are MPI's")]
pub struct Contents {
    pub combiner: Combiner,
    pub integers: Vec<Argument>,
    pub addresses: Vec<i64>,
    pub large_counts: Vec<i64>,
    pub datatypes: Vec<Datatype>,
    large: bool,
}

impl Contents {
    /// The contents of `datatype`; a named type has none.
    pub fn of(datatype: &Datatype) -> Self {
        let mut contents = Self { large: datatype.has_large_counts(), ..Self::default() };
        if let Some(constructor) = datatype.constructor() {
            contents.datatypes.extend(constructor.parts().cloned());
            contents.combiner = contents.add_arguments(constructor);
        }
        contents
    }

    fn add_arguments(&mut self, constructor: &Constructor) -> Combiner {
        match constructor {
            Constructor::Dup { .. } => Combiner::Dup,
            Constructor::Contiguous { count, .. } => {
                self.counts([*count]);
                Combiner::Contiguous
            }
            Constructor::Vector { count, block_len, stride, .. } => {
                self.counts([*count, *block_len]).strides([*stride]);
                Combiner::Vector
            }
            Constructor::Hvector { count, block_len, stride, .. } => {
                self.counts([*count, *block_len]).bytes([*stride]);
                Combiner::Hvector
            }
            Constructor::Indexed { blocks, .. } => {
                self.counts([blocks.len()])
                    .counts(blocks.iter().map(|b| b.0))
                    .strides(blocks.iter().map(|b| b.1));
                Combiner::Indexed
            }
            Constructor::Hindexed { blocks, .. } => {
                self.counts([blocks.len()])
                    .counts(blocks.iter().map(|b| b.0))
                    .bytes(blocks.iter().map(|b| b.1));
                Combiner::Hindexed
            }
            Constructor::IndexedBlock { block_len, displacements, .. } => {
                self.counts([displacements.len(), *block_len]).strides(displacements.iter().copied());
                Combiner::IndexedBlock
            }
            Constructor::HindexedBlock { block_len, displacements, .. } => {
                self.counts([displacements.len(), *block_len]).bytes(displacements.iter().copied());
                Combiner::HindexedBlock
            }
            Constructor::Struct { fields } => {
                self.counts([fields.len()]).counts(fields.iter().map(|f| f.len));
                self.bytes(fields.iter().map(|f| f.offset));
                Combiner::Struct
            }
            Constructor::Subarray { slices, order, .. } => {
                self.numbers([slices.len() as i32]).counts(slices.iter().map(|s| s.size));
                self.counts(slices.iter().map(|s| s.len)).counts(slices.iter().map(|s| s.start));
                self.integers.push(Argument::Order(*order));
                Combiner::Subarray
            }
            Constructor::Darray { size, rank, dimensions, order, .. } => {
                self.numbers([*size, *rank, dimensions.len()].map(|number| number as i32));
                self.counts(dimensions.iter().map(|d| d.size));
                self.integers.extend(dimensions.iter().map(|d| Argument::Distribution(d.distribution)));
                self.integers.extend(dimensions.iter().map(|d| block_argument(d.distribution)));
                self.numbers(dimensions.iter().map(|d| d.processes as i32));
                self.integers.push(Argument::Order(*order));
                Combiner::Darray
            }
            Constructor::Resized { lower_bound, extent, .. } => {
                self.bytes([*lower_bound, *extent]);
                Combiner::Resized
            }
            Constructor::F90Integer { range } => {
                self.numbers([*range]);
                Combiner::F90Integer
            }
            Constructor::F90Real { precision, range } => {
                self.numbers([*precision, *range]);
                Combiner::F90Real
            }
            Constructor::F90Complex { precision, range } => {
                self.numbers([*precision, *range]);
                Combiner::F90Complex
            }
            _ => unreachable!("no call makes {constructor:?}"),
        }
    }

    /// Adds arguments that are `int` in both forms of the call.
    fn numbers(&mut self, values: impl IntoIterator<Item = i32>) -> &mut Self {
        self.integers.extend(values.into_iter().map(Argument::Number));
        self
    }

    fn counts(&mut self, values: impl IntoIterator<Item = usize>) -> &mut Self {
        self.strides(values.into_iter().map(usize::cast_signed))
    }

    /// Adds arguments that are `int`, or `MPI_Count` in the large-count form.
    fn strides(&mut self, values: impl IntoIterator<Item = isize>) -> &mut Self {
        if self.large {
            self.bytes(values)
        } else {
            self.numbers(values.into_iter().map(|value| value as i32))
        }
    }

    /// Adds arguments that are `MPI_Aint`, or `MPI_Count` in the large-count form.
    fn bytes(&mut self, values: impl IntoIterator<Item = isize>) -> &mut Self {
        let array = if self.large { &mut self.large_counts } else { &mut self.addresses };
        array.extend(values.into_iter().map(|value| value as i64));
        self
    }
}

fn block_argument(distribution: Distribution) -> Argument {
    match distribution {
        Distribution::Whole(given) => Argument::Number(given),
        Distribution::Block(len) | Distribution::Cyclic(len) => {
            len.map_or(Argument::DefaultBlock, |len| Argument::Number(len as i32))
        }
    }
}
