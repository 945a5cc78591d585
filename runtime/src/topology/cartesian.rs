//! Grids, with ranks in row-major order.

use std::sync::Arc;

use super::Topology;
use crate::{Comm, Rank, Result, ensure};

/// One dimension of a grid.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The number of processes along it.
    pub len: u32,
    /// Whether its ends meet.
    pub periodic: bool,
}

impl Axis {
    fn wrap(self, coordinate: i64) -> Option<u32> {
        let wrapped = coordinate.rem_euclid(self.len.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as u32)
    }
}

/// A grid of at most as many processes as its communicator.
#[derive(Clone, Debug)]
pub struct Cartesian(Vec<Axis>);

impl Cartesian {
    /// The grid of `lens` and `periods`, which must fit in `comm`. With a length of 0 it has no process.
    pub fn new(comm: &Comm, lens: &[i32], periods: &[i32]) -> Result<Self> {
        comm.require_intra()?;
        ensure!(lens.iter().all(|&len| len >= 0), Dims, "the dimensions {lens:?} must not be negative");
        let size = lens.iter().fold(1u32, |size, &len| size.saturating_mul(len as u32));
        ensure!(size <= comm.size(), Arg, "a grid of {lens:?} does not fit in {comm} (size {})", comm.size());
        let axis = |(&len, &period): (&i32, &i32)| Axis { len: len as u32, periodic: period != 0 };
        Ok(Self(lens.iter().zip(periods).map(axis).collect()))
    }

    /// Its dimensions.
    pub fn axes(&self) -> &[Axis] {
        &self.0
    }

    /// The number of its processes.
    pub fn size(&self) -> u32 {
        self.0.iter().fold(1, |size, axis| size.saturating_mul(axis.len))
    }

    /// Where `rank` lies.
    pub fn coordinates(&self, rank: Rank) -> Vec<u32> {
        let mut stride = self.size();
        let coordinate = |axis: &Axis| {
            stride /= axis.len;
            rank.0 / stride % axis.len
        };
        self.0.iter().map(coordinate).collect()
    }

    /// Who lies at `coordinates`, one for each axis.
    pub fn rank_at(&self, coordinates: &[i32]) -> Result<Rank> {
        let mut rank = 0;
        for (index, (axis, &coordinate)) in self.0.iter().zip(coordinates).enumerate() {
            let Some(wrapped) = axis.wrap(coordinate.into()) else {
                let len = axis.len;
                return Err(crate::error!(
                    Arg,
                    "coordinate {coordinate} is outside dimension {index} (size {len})"
                ));
            };
            rank = rank * axis.len + wrapped;
        }
        Ok(Rank(rank))
    }

    /// Who lies `steps` from `rank` along the axis `direction`, which must exist.
    pub fn step(&self, rank: Rank, direction: usize, steps: i64) -> Option<Rank> {
        let axis = self.0[direction];
        let stride: u32 = self.0[direction + 1..].iter().map(|axis| axis.len).product();
        let from = rank.0 / stride % axis.len;
        Some(Rank(rank.0 - from * stride + axis.wrap(i64::from(from) + steps)? * stride))
    }

    pub(super) fn neighbours(&self, rank: Rank) -> impl Iterator<Item = Option<Rank>> {
        (0..self.0.len()).flat_map(move |direction| [-1, 1].map(|steps| self.step(rank, direction, steps)))
    }
}

impl Comm {
    /// The first ranks as `grid`; `None` for the rest.
    pub fn with_grid(&self, grid: Cartesian) -> Result<Option<Arc<Self>>> {
        let members = self.group().derive(self.group().peers().take(grid.size() as usize));
        self.shaped(members, Topology::Cartesian(grid))
    }

    /// The slice of the grid through this process, along the axes for which `keep` is not 0.
    pub fn subgrid(&self, keep: &[i32]) -> Result<Option<Arc<Self>>> {
        let grid = self.cartesian()?;
        let mine = grid.coordinates(self.rank());
        let mut ranks = vec![0];
        for ((axis, &keep), mine) in grid.0.iter().zip(keep).zip(mine) {
            let along = if keep != 0 { 0..axis.len } else { mine..mine + 1 };
            ranks = ranks.iter().flat_map(|rank| along.clone().map(move |at| rank * axis.len + at)).collect();
        }
        let kept = grid.0.iter().zip(keep).filter(|(_, keep)| **keep != 0).map(|(axis, _)| *axis);
        let members = self.group().derive(ranks.into_iter().map(|rank| self.peer(Rank(rank))));
        self.shaped(members, Topology::Cartesian(Cartesian(kept.collect())))
    }
}
