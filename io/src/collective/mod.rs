//! Accesses that ranks make together.
//!
//! Each rank tells the others its [`Pattern`]. Those whose small runs interleave go through two phases, in which
//! a few *aggregators* join them into large ones. The rest go straight to the file.
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | Who goes through two phases, and who aggregates what |
//! | `two_phase` | The rounds |
//! | `buffers`, `coverage` | The aggregators' memory, and which of its bytes are written |
//! | `team` | What the caller provides |

mod buffers;
mod coverage;
mod plan;
mod team;
mod two_phase;

pub use plan::{Aggregation, Hints, Pattern, Plan};
pub use team::{Tag, Team};

use self::buffers::Buffers;
use self::two_phase::TwoPhase;
use crate::{Access, Geometry, Outcome, Storage};

/// One rank's state for the collective accesses to one file. It allocates nothing until it is used.
pub struct Collective {
    geometry: Geometry,
    hints: Hints,
    aggregation: Option<Aggregation>,
    buffers: Option<Buffers>,
}

impl Collective {
    /// Every rank must pass the same, whatever its own host says of the file.
    pub fn new(geometry: Geometry, hints: Hints) -> Self {
        Self { geometry, hints, aggregation: None, buffers: None }
    }

    /// Takes new hints, which must be the same at every rank.
    pub fn set_hints(&mut self, hints: Hints) {
        if hints != self.hints {
            *self = Self::new(self.geometry, hints);
        }
    }

    /// Makes this rank's `access`, which may be empty. An aggregator's error is every rank's.
    pub fn access<T: Team>(
        &mut self,
        team: &T,
        storage: &Storage,
        access: Access<'_>,
    ) -> Result<Outcome, T::Error> {
        let choose = || Aggregation::new(&team.hosts(), self.hints, self.geometry);
        let aggregation = self.aggregation.get_or_insert_with(choose);
        let offered =
            Some(Pattern::of(&access)).filter(|it| !aggregation.is_better_alone(it, access.direction));
        let patterns = team.gather(offered.unwrap_or_default())?;
        let Some(plan) = Plan::new(&patterns, aggregation, access.direction) else {
            return Ok(storage.access(access));
        };
        let buffers = self.buffers.take().map_or_else(|| Buffers::new(team, aggregation), Ok)?;
        let outcome = TwoPhase::new(team, storage, aggregation, &plan, &buffers, access).run()?;
        if outcome.error.is_some() {
            // Marks may be left in the buffers.
            return Ok(outcome);
        }
        self.buffers = Some(buffers);
        Ok(if plan.spans[team.rank()].is_empty() { storage.access(access) } else { outcome })
    }
}
