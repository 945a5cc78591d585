//! Datatypes as MPI objects: a type map with a name, attributes, and whether it is committed.

mod contents;
mod pack;
mod staged;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

pub use contents::{Argument, Combiner, Contents};
pub use halyard_datatype::{
    Buffer, Constructor, Datatype, Dimension, Distribution, Field, Order, Predefined, Section, Slice,
};
pub use pack::{Packed, Representation};
pub use staged::Staged;

use crate::attribute::Attributes;
use crate::{Error, ErrorClass, Name, Result, ensure, error, locked};

/// No data lives this close to address zero. `MPI_BOTTOM` and `MPI_IN_PLACE` do, in every ABI.
const NULL_PAGE: isize = 4096;

/// What a datatype handle stands for.
pub struct Type {
    /// The size of a committed, dense type below 4 GiB, and otherwise zero: all that most calls read.
    dense_size: AtomicU32,
    committed: AtomicBool,
    datatype: Datatype,
    this: Weak<Self>,
    /// What the program has cached on it.
    pub attributes: Attributes,
    /// What the program calls it.
    pub name: Name,
}

impl Type {
    /// The type that `constructor` describes, not yet committed.
    pub fn new(constructor: Constructor, large_counts: bool) -> Result<Arc<Self>> {
        let build = if large_counts { Datatype::with_large_counts } else { Datatype::new };
        Ok(Self::holding(build(constructor)?))
    }

    /// A committed object for `datatype`. Each Fortran kind has only one, which lives for ever.
    pub fn of(datatype: &Datatype) -> Arc<Self> {
        static KINDS: Mutex<BTreeMap<(u8, i32, i32), Arc<Type>>> = Mutex::new(BTreeMap::new());
        let committed = || {
            let object = Self::holding(datatype.clone());
            object.commit();
            object
        };
        match fortran_kind(datatype) {
            Some(kind) => locked(&KINDS).entry(kind).or_insert_with(committed).clone(),
            None => committed(),
        }
    }

    fn holding(datatype: Datatype) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            dense_size: AtomicU32::new(0),
            committed: AtomicBool::new(false),
            name: Name::new(datatype.as_predefined().map_or("", Predefined::name)),
            attributes: Attributes::default(),
            this: this.clone(),
            datatype,
        })
    }

    /// A type with the same map and state, and no name or attributes.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let duplicate = Self::new(Constructor::Dup { inner: self.datatype.clone() }, false)?;
        if self.committed.load(Relaxed) {
            duplicate.commit();
        }
        Ok(duplicate)
    }

    /// Another reference, to keep past the call.
    pub fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("a borrowed type is alive")
    }

    /// Allows the type to be used for communication.
    pub fn commit(&self) {
        self.committed.store(true, Relaxed);
        if self.datatype.is_dense() {
            self.dense_size.store(self.datatype.size().try_into().unwrap_or(0), Relaxed);
        }
    }

    /// Whether it is a named type or a Fortran kind.
    #[inline]
    pub fn is_predefined(&self) -> bool {
        self.datatype.as_predefined().is_some() || fortran_kind(&self.datatype).is_some()
    }

    /// Its type map, for inquiries and for building other types.
    #[inline]
    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// Its type map, for moving data.
    #[inline]
    pub fn committed(&self) -> Result<&Datatype> {
        if self.committed.load(Relaxed) { Ok(&self.datatype) } else { Err(uncommitted()) }
    }

    /// `count` instances at `base`. The type must be committed and the data not at a null address.
    ///
    /// # Safety
    ///
    /// As for [`Buffer::typed`].
    #[inline(always)]
    pub unsafe fn buffer(&self, base: *mut u8, count: usize) -> Result<Buffer> {
        let size = self.dense_size.load(Relaxed) as usize;
        // SAFETY: the caller vouches for the instances, which in a dense type are bytes in a row.
        unsafe {
            if size != 0 && count <= i32::MAX as usize && Self::is_address(base) {
                Ok(Buffer::bytes(base, size * count))
            } else {
                self.any_buffer(base, count)
            }
        }
    }

    /// The bytes in `count` instances, if that is known at a glance and they are one run.
    #[inline]
    pub fn dense_len(&self, count: usize) -> Option<usize> {
        let size = self.dense_size.load(Relaxed) as usize;
        (size != 0 && count <= i32::MAX as usize).then(|| size * count)
    }

    /// Whether data can start at `base`.
    #[inline]
    pub fn is_address(base: *mut u8) -> bool {
        base.addr() as isize >= NULL_PAGE
    }

    #[cold]
    #[inline(never)]
    unsafe fn any_buffer(&self, base: *mut u8, count: usize) -> Result<Buffer> {
        let datatype = self.committed()?;
        // SAFETY: the caller's promise is the same.
        let buffer = unsafe { Buffer::typed(base, count, datatype) }
            .map_err(|_| error!(Count, "{count} items of this datatype do not fit in the address space"))?;
        let first = (base.addr() as isize).wrapping_add(datatype.true_lower_bound());
        ensure!(
            buffer.is_empty() || !(-1..NULL_PAGE).contains(&first),
            Buffer,
            "the buffer is {}, but is to hold {} bytes",
            if base.is_null() { "a null pointer" } else { "MPI_IN_PLACE or another invalid address" },
            buffer.len()
        );
        Ok(buffer)
    }

    /// How many instances fill `bytes` of a message. `None` if that ends inside one.
    #[inline]
    pub fn count_in(&self, bytes: usize) -> Option<usize> {
        match self.datatype.size() {
            0 => Some(0),
            size => bytes.is_multiple_of(size).then(|| bytes / size),
        }
    }
}

fn fortran_kind(datatype: &Datatype) -> Option<(u8, i32, i32)> {
    match *datatype.constructor()? {
        Constructor::F90Integer { range } => Some((0, 0, range)),
        Constructor::F90Real { precision, range } => Some((1, precision, range)),
        Constructor::F90Complex { precision, range } => Some((2, precision, range)),
        _ => None,
    }
}

#[cold]
#[inline(never)]
fn uncommitted() -> Error {
    error!(Type, "the datatype is not committed; call MPI_Type_commit first")
}

impl From<halyard_datatype::Error> for Error {
    #[cold]
    fn from(error: halyard_datatype::Error) -> Self {
        let class =
            if error == halyard_datatype::Error::TooDeep { ErrorClass::Type } else { ErrorClass::Arg };
        Self::new(class, error)
    }
}
