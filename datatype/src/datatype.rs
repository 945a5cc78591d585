//! [`Datatype`] and what can be asked of it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::error::MAX_NESTING;
use crate::signature::Signature;
use crate::type_map::TypeMap;
use crate::{Constructor, Error, Predefined};

/// An immutable type map, compiled for packing. Clones share it.
///
/// ```
/// use halyard_datatype::{Constructor, Datatype, Predefined};
///
/// let inner = Predefined::Double.into();
/// let column = Datatype::new(Constructor::Vector { count: 3, block_len: 1, stride: 4, inner })?;
/// assert_eq!((column.size(), column.extent()), (24, 72));
/// # Ok::<(), halyard_datatype::Error>(())
/// ```
#[derive(Clone)]
pub struct Datatype(Kind);

/// A tag of one byte would have each move copy the padding in odd pieces, which stalls the loads that follow.
#[derive(Clone)]
#[repr(usize)]
enum Kind {
    Predefined(Predefined),
    Derived(Arc<Derived>),
}

struct Derived {
    map: Arc<TypeMap>,
    constructor: Constructor,
    large_counts: bool,
    depth: usize,
}

impl Datatype {
    /// `MPI_BYTE`.
    pub const BYTE: Self = Self::predefined(Predefined::Byte);

    /// A named type.
    pub const fn predefined(predefined: Predefined) -> Self {
        Self(Kind::Predefined(predefined))
    }

    /// Compiles a description, in time and memory that follow its length and not its counts.
    pub fn new(constructor: Constructor) -> Result<Self, Error> {
        Self::derive(constructor, false)
    }

    /// As [`new`](Self::new), remembering that a large-count (`_c`) call gave the description.
    pub fn with_large_counts(constructor: Constructor) -> Result<Self, Error> {
        Self::derive(constructor, true)
    }

    fn derive(constructor: Constructor, large_counts: bool) -> Result<Self, Error> {
        let depth =
            1 + constructor.parts().filter_map(Self::derived).map(|part| part.depth).max().unwrap_or(0);
        if depth > MAX_NESTING {
            return Err(Error::TooDeep);
        }
        let map = Arc::new(constructor.compile()?);
        Ok(Self(Kind::Derived(Arc::new(Derived { map, constructor, large_counts, depth }))))
    }

    /// Which named type this is, if any.
    #[inline(always)]
    pub const fn as_predefined(&self) -> Option<Predefined> {
        match self.0 {
            Kind::Predefined(predefined) => Some(predefined),
            Kind::Derived(_) => None,
        }
    }

    /// The description of a derived type.
    pub fn constructor(&self) -> Option<&Constructor> {
        self.derived().map(|derived| &derived.constructor)
    }

    /// Whether [`with_large_counts`](Self::with_large_counts) made it.
    pub fn has_large_counts(&self) -> bool {
        self.derived().is_some_and(|derived| derived.large_counts)
    }

    /// Bytes of data in one instance.
    #[inline]
    pub fn size(&self) -> usize {
        self.dense_predefined_size().unwrap_or_else(|| self.map().size())
    }

    /// Bytes from one instance to the next; it may be zero or negative.
    #[inline]
    pub fn extent(&self) -> isize {
        self.dense_predefined_size().map_or_else(|| self.map().extent(), |size| size as isize)
    }

    /// Where an instance starts, relative to its origin.
    pub fn lower_bound(&self) -> isize {
        self.map().bounds.lower()
    }

    /// Where the data starts, whatever the type was resized to.
    pub fn true_lower_bound(&self) -> isize {
        self.map().bounds.true_lower()
    }

    /// Bytes from the lowest byte of data to just past the highest.
    pub fn true_extent(&self) -> isize {
        self.map().bounds.true_extent()
    }

    /// The offsets from the origin between which `count` instances keep their data.
    #[inline]
    pub fn span(&self, count: usize) -> Result<Range<isize>, Error> {
        match self.dense_predefined_size() {
            Some(size) => Ok(0..packed_len(size, count)? as isize),
            None => {
                let bounds = self.map().bounds.repeated(0, count, self.extent())?;
                Ok(bounds.true_lower()..bounds.true_lower() + bounds.true_extent())
            }
        }
    }

    /// Whether any number of instances form one run of bytes, in order, from the origin.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.dense_predefined_size().is_some()
            || (self.map().plan.as_run() == Some(0) && self.extent() == self.size() as isize)
    }

    /// Whether each byte of one instance lies above the one before, as in a file's view.
    pub fn is_ascending(&self) -> bool {
        self.map().plan.ascent().is_some()
    }

    /// Every run of any number of instances starts and ends on a multiple of two to this power.
    pub fn run_alignment(&self) -> u32 {
        (self.map().plan.boundary_bits() | self.extent() as usize).trailing_zeros()
    }

    /// Calls `visit` with the type and length of each stretch of like elements in `len` packed bytes of whole
    /// instances. Pairs are taken apart.
    pub fn for_each_stretch(&self, len: usize, mut visit: impl FnMut(Predefined, usize)) {
        self.map().signature.iter().for_each(|signature| signature.for_each_stretch(len, &mut visit));
    }

    /// The one named type that all the data has. `None` if there is no data, or of several types.
    #[inline]
    pub fn basic(&self) -> Option<Predefined> {
        self.as_predefined().filter(|named| named.dense_size().is_some()).or_else(|| {
            match self.map().signature {
                Some(Signature::Uniform(basic)) => Some(basic),
                _ => None,
            }
        })
    }

    /// How many basic elements fill `bytes` of packed data. `None` if that ends inside one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        match &self.map().signature {
            Some(signature) => Some(signature.prefix(bytes, |amount| amount.bytes)?.elements),
            None => (bytes == 0).then_some(0),
        }
    }

    /// The packed length of the first `elements` basic elements. `None` if there cannot be so many.
    pub fn bytes_of(&self, elements: usize) -> Option<usize> {
        match &self.map().signature {
            Some(signature) => Some(signature.prefix(elements, |amount| amount.elements)?.bytes),
            None => (elements == 0).then_some(0),
        }
    }

    #[inline(always)]
    pub(crate) fn dense_predefined_size(&self) -> Option<usize> {
        self.as_predefined()?.dense_size()
    }

    pub(crate) fn map(&self) -> &TypeMap {
        self.shared_map()
    }

    pub(crate) fn shared_map(&self) -> &Arc<TypeMap> {
        match &self.0 {
            Kind::Predefined(predefined) => TypeMap::of(*predefined),
            Kind::Derived(derived) => &derived.map,
        }
    }

    fn derived(&self) -> Option<&Derived> {
        match &self.0 {
            Kind::Predefined(_) => None,
            Kind::Derived(derived) => Some(derived),
        }
    }
}

/// The length of `count` instances of `size` bytes, which must fit in an `isize`.
#[inline(always)]
pub(crate) fn packed_len(size: usize, count: usize) -> Result<usize, Error> {
    match size.checked_mul(count) {
        Some(len) if len <= isize::MAX as usize => Ok(len),
        _ => Err(Error::Overflow),
    }
}

impl From<Predefined> for Datatype {
    fn from(predefined: Predefined) -> Self {
        Self::predefined(predefined)
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Predefined(predefined) => f.write_str(predefined.name()),
            Kind::Derived(derived) => derived.constructor.fmt(f),
        }
    }
}
