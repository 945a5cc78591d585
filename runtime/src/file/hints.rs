//! Info hints. The first rank's count for all.

use halyard_io::collective::Aggregation;
use halyard_io::{Hints, Team};

use super::File;
use super::team::Members;
use crate::info::MEMORY_KINDS;
use crate::{Info, Result, locked};

const KEYS: [&str; 3] = ["cb_nodes", "cb_buffer_size", "striping_unit"];

pub(super) fn to_words(hints: Hints) -> [u64; 3] {
    [hints.nodes, hints.buffer_size, hints.striping_unit]
}

pub(super) fn from_words([nodes, buffer_size, striping_unit]: [u64; 3]) -> Hints {
    Hints { nodes, buffer_size, striping_unit }
}

/// `hints` with those that `info` sets. A value that is no positive number is ignored, as the standard allows.
pub(super) fn updated(hints: Hints, info: &Info) -> Hints {
    let given = |key| info.get(key)?.trim().parse().ok().filter(|&value: &u64| value > 0);
    let old = to_words(hints);
    from_words(std::array::from_fn(|index| given(KEYS[index]).unwrap_or(old[index])))
}

impl File {
    /// `MPI_File_get_info`: the hints in force.
    pub fn info(&self) -> Info {
        let (hosts, hints) = (Members::in_foreground(&self.comm).hosts(), locked(&self.state).hints);
        let in_force = Aggregation::new(&hosts, hints, self.geometry).hints();
        let mut info: Info = KEYS.into_iter().zip(to_words(in_force)).collect();
        info.set("mpi_memory_alloc_kinds", MEMORY_KINDS);
        info
    }

    /// `MPI_File_set_info`.
    pub fn set_info(&self, info: Result<Info>) -> Result {
        self.agree_on_hints(&self.members(), ("hints", 0), info.map(|info| ((), info)))
    }

    /// As [`Members::agree_on`], and then takes the hints of the first rank.
    pub(super) fn agree_on_hints<T>(
        &self,
        members: &Members<'_>,
        same: (&str, u64),
        outcome: Result<(T, Info)>,
    ) -> Result<T> {
        let old = locked(&self.state).hints;
        let wish = to_words(outcome.as_ref().map_or(old, |(_, info)| updated(old, info)));
        let ((value, _), words) = members.agree_with(same, wish, outcome)?;
        locked(&self.state).hints = from_words(words);
        locked(&self.collective).set_hints(from_words(words));
        Ok(value)
    }
}
