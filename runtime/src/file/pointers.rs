//! The individual and the shared file pointer. Both count etypes.
//!
//! The shared pointer is one of two counters. To set it, the first rank sets the idle one, and all switch when they
//! next meet. So a rank that has yet to arrive still uses the old value, and one meeting is enough.

use halyard_io::Team;

use super::team::Members;
use super::{File, State};
use crate::{Result, error, locked};

/// What a seek counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Whence {
    Start,
    Current,
    End,
}

impl State {
    pub(super) fn switch_shared_pointer(&mut self) {
        self.shared_pointer ^= 1;
    }
}

impl File {
    /// `MPI_File_get_position`.
    pub fn position(&self) -> Result<u64> {
        self.require_random_access()?;
        Ok(locked(&self.state).pointer)
    }

    /// `MPI_File_seek`.
    pub fn seek(&self, offset: i64, whence: Whence) -> Result {
        let target = self.target(offset, whence, Self::position)?;
        locked(&self.state).pointer = target;
        Ok(())
    }

    /// `MPI_File_get_position_shared`.
    pub fn shared_position(&self) -> Result<u64> {
        self.advance_shared(0)
    }

    /// `MPI_File_seek_shared`.
    pub fn seek_shared(&self, offset: i64, whence: Result<Whence>) -> Result {
        let members = self.members();
        let both = (offset as u64).wrapping_mul(3).wrapping_add(whence.as_ref().map_or(0, |&it| it as u64));
        let whence = members.agree_on("offset or whence", both, whence)?;
        members.agree(members.at_first(|| {
            self.prepare_shared_pointer(&members, self.target(offset, whence, Self::shared_position)?)
        }))?;
        locked(&self.state).switch_shared_pointer();
        Ok(())
    }

    fn target(&self, offset: i64, whence: Whence, current: fn(&Self) -> Result<u64>) -> Result<u64> {
        self.require_random_access()?;
        let origin = match whence {
            Whence::Start => 0,
            Whence::Current => current(self)?,
            Whence::End => {
                let view = self.view();
                view.layout.len_below(self.size()?).div_ceil(view.unit)
            }
        };
        let target = origin.checked_add_signed(offset).filter(|&target| i64::try_from(target).is_ok());
        target.ok_or_else(|| error!(Arg, "offset {offset} from position {origin} is outside the view"))
    }

    /// Moves the shared pointer on, and returns where it was.
    pub(super) fn advance_shared(&self, etypes: u64) -> Result<u64> {
        let counter = locked(&self.state).shared_pointer;
        self.counters.add(counter, etypes)
    }

    /// Collective. Moves the shared pointer past every rank's `etypes`, and returns where this rank's start.
    pub(super) fn advance_in_order(&self, etypes: u64) -> Result<u64> {
        let members = self.members();
        let all = members.gather(etypes)?;
        let sum = |ranks: &[u64]| ranks.iter().fold(0, |sum: u64, &etypes| sum.saturating_add(etypes));
        let start = if members.rank() == 0 { self.advance_shared(sum(&all)) } else { Ok(0) };
        let (_, [start, ..]) = members.agree_with(("", 0), [*start.as_ref().unwrap_or(&0), 0, 0], start)?;
        Ok(start.saturating_add(sum(&all[..members.rank()])))
    }

    /// Sets what the shared pointer will be after the next switch.
    pub(super) fn prepare_shared_pointer(&self, members: &Members<'_>, position: u64) -> Result {
        let idle = locked(&self.state).shared_pointer ^ 1;
        members.at_first(|| self.counters.set(idle, position))
    }
}
