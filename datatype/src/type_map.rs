//! What a description compiles to: bounds, signature and plan.

use std::sync::{Arc, LazyLock};

use crate::bounds::Bounds;
use crate::error::{Error, narrow};
use crate::plan::Plan;
use crate::predefined::{Class, Predefined};
use crate::signature::Signature;

/// A type map in compressed form.
#[derive(Clone, Debug, Default)]
pub(crate) struct TypeMap {
    pub(crate) bounds: Bounds,
    /// `None` if the type holds no data.
    pub(crate) signature: Option<Signature>,
    pub(crate) plan: Plan,
}

/// `len` consecutive copies of `map`, starting `offset` bytes from the origin.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub(crate) offset: isize,
    pub(crate) len: usize,
    pub(crate) map: &'a TypeMap,
}

impl TypeMap {
    pub(crate) fn of(predefined: Predefined) -> &'static Arc<Self> {
        static MAPS: LazyLock<Vec<Arc<TypeMap>>> =
            LazyLock::new(|| Predefined::ALL.iter().map(|&p| Arc::new(TypeMap::describe(p))).collect());
        &MAPS[predefined as usize]
    }

    fn describe(predefined: Predefined) -> Self {
        let signature = Some(Signature::Uniform(predefined));
        let (size, alignment) = (predefined.size(), predefined.alignment());
        match predefined.class() {
            Class::Marker => {
                Self { bounds: Bounds::of_marker(predefined == Predefined::Lb), ..Self::default() }
            }
            Class::Pair(value, index) => {
                let (value, index) = (Self::describe(value), Self::describe(index));
                let halves = [(0, &value), (alignment as isize, &index)];
                let blocks = halves.into_iter().map(|(offset, map)| Block { offset, len: 1, map });
                Self { signature, ..Self::join(blocks).and_then(Self::padded).expect("a pair is small") }
            }
            _ => Self { bounds: Bounds::of_value(size, alignment), signature, plan: Plan::run(size) },
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.plan.size()
    }

    pub(crate) fn extent(&self) -> isize {
        self.bounds.extent()
    }

    /// The length in bytes of `n` extents.
    pub(crate) fn extents(&self, n: isize) -> Result<isize, Error> {
        self.extent().checked_mul(n).ok_or(Error::Overflow)
    }

    /// `count` copies, the first at `offset` and each `stride` bytes after the last.
    pub(crate) fn repeated(&self, offset: isize, count: usize, stride: isize) -> Result<Self, Error> {
        narrow(self.size() as i128 * count as i128)?;
        Ok(Self {
            bounds: self.bounds.repeated(offset, count, stride)?,
            signature: self.signature.clone().filter(|_| count > 0),
            plan: self.plan.repeated(count, stride).shifted(offset),
        })
    }

    pub(crate) fn contiguous(&self, count: usize) -> Result<Self, Error> {
        self.repeated(0, count, self.extent())
    }

    pub(crate) fn join<'a>(blocks: impl Iterator<Item = Block<'a>> + Clone) -> Result<Self, Error> {
        let (mut bounds, mut size) = (Bounds::default(), 0);
        for Block { offset, len, map } in blocks.clone() {
            bounds = bounds.union(map.bounds.repeated(offset, len, map.extent())?)?;
            size = narrow(size as i128 + map.size() as i128 * len as i128)?;
        }
        let stretches =
            blocks.clone().filter_map(|b| Some((b.map.signature.as_ref()?, b.len * b.map.size())));
        let plans = blocks.map(|b| b.map.plan.repeated(b.len, b.map.extent()).shifted(b.offset));
        Ok(Self { bounds, signature: Signature::concatenate(stretches), plan: Plan::sequence(plans) })
    }

    /// [`join`](Self::join) for blocks of this map alone, each a length that is not zero and an offset.
    pub(crate) fn scattered(
        &self,
        blocks: impl Iterator<Item = (usize, isize)> + Clone,
    ) -> Result<Self, Error> {
        // The lowest copy and the highest have the bounds of all.
        let (mut lowest, mut highest, mut copies) = (i128::MAX, i128::MIN, 0_i128);
        for (len, offset) in blocks.clone() {
            let (first, last) = (offset as i128, offset as i128 + (len - 1) as i128 * self.extent() as i128);
            (lowest, highest, copies) =
                (lowest.min(first).min(last), highest.max(first).max(last), copies + len as i128);
        }
        if copies == 0 {
            return Ok(Self::default());
        }
        narrow(copies.saturating_mul(self.size() as i128))?;
        let at = |offset| self.bounds.repeated(narrow(offset)?, 1, 0);
        let plans = blocks.map(|(len, offset)| self.plan.repeated(len, self.extent()).shifted(offset));
        Ok(Self {
            bounds: at(lowest)?.union(at(highest)?)?,
            signature: self.signature.clone(),
            plan: Plan::sequence(plans),
        })
    }

    pub(crate) fn resized(self, lower: isize, extent: isize) -> Result<Self, Error> {
        Ok(Self { bounds: self.bounds.resized(lower, extent)?, ..self })
    }

    pub(crate) fn padded(self) -> Result<Self, Error> {
        Ok(Self { bounds: self.bounds.padded()?, ..self })
    }
}
