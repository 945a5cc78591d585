//! The messages that constructors need, as plain data.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Comm, Plane};
use crate::{Rank, Result, ensure};

impl Comm {
    fn require_alone(&self) -> Result {
        ensure!(self.size() == 1, UnsupportedOperation, "this constructor works for one process only");
        Ok(())
    }

    /// Every member's value, by rank.
    pub(super) fn gather_from_all<T: FromBytes + IntoBytes + Immutable>(&self, mine: T) -> Result<Vec<T>> {
        self.require_alone().map(|()| vec![mine])
    }

    /// Gives each member its list, and returns the lists that were dealt to this one, joined by rank.
    pub(crate) fn deal<T: Copy + FromBytes + IntoBytes + Immutable>(
        &self,
        lists: &[Vec<T>],
    ) -> Result<Vec<T>> {
        self.require_alone().map(|()| lists.concat())
    }

    pub(super) fn announce(&self, _root: Rank, _bytes: &mut Vec<u8>) -> Result {
        self.require_alone()
    }

    pub(super) fn swap_bytes(&self, _: Plane, _other: Rank, _tag: i32, bytes: &[u8]) -> Result<Vec<u8>> {
        self.require_alone().map(|()| bytes.into())
    }
}
