//! Collectives along the edges of a topology.

use halyard_coll::{Collective, Kind};

use super::movement::launch;
use super::{Divided, Launcher, Whole};
use crate::Result;
use crate::datatype::Buffer;
use crate::topology::Neighbours;

/// The messages of one process in every such collective: each a rank, and the index of its block.
pub(super) struct Routes {
    sends: Box<[(usize, usize)]>,
    receives: Box<[(usize, usize)]>,
}

impl From<Neighbours> for Routes {
    fn from(Neighbours { sources, destinations, is_grid }: Neighbours) -> Self {
        let routes = |ends: Vec<Option<crate::Rank>>, flip: usize| {
            let blocks = (0..ends.len()).map(|index| index ^ flip);
            blocks.filter_map(|block| Some((ends[block]?.0 as usize, block))).collect()
        };
        // Messages between one pair match in order, so a grid receives from the far side first.
        Self { sends: routes(destinations, 0), receives: routes(sources, is_grid.into()) }
    }
}

fn messages(routes: &[(usize, usize)], argument: &impl Divided) -> Result<Vec<(usize, Buffer)>> {
    let Some(last) = routes.iter().map(|&(_, block)| block).max() else { return Ok(Vec::new()) };
    let mut room = Vec::new();
    let blocks = argument.blocks(last + 1, &mut room)?;
    Ok(routes.iter().map(|&(rank, block)| (rank, blocks.get(block))).collect())
}

/// `MPI_Neighbor_allgather` and `MPI_Neighbor_allgatherv`.
pub fn neighbour_allgather<L: Launcher>(
    launcher: L,
    kind: Kind,
    own: impl Whole,
    all: impl Divided,
) -> Result<L::Output> {
    let routes = launcher.comm().routes()?;
    let sends: Vec<_> = routes.sends.iter().map(|&(to, _)| Ok((to, own.buffer()?))).collect::<Result<_>>()?;
    let receives = messages(&routes.receives, &all)?;
    launch(launcher, kind, Collective::Neighbors { sends: &sends, receives: &receives })
}

/// `MPI_Neighbor_alltoall` and its `v` and `w` forms.
pub fn neighbour_alltoall<L: Launcher>(
    launcher: L,
    kind: Kind,
    send: impl Divided,
    receive: impl Divided,
) -> Result<L::Output> {
    let routes = launcher.comm().routes()?;
    let (sends, receives) = (messages(&routes.sends, &send)?, messages(&routes.receives, &receive)?);
    launch(launcher, kind, Collective::Neighbors { sends: &sends, receives: &receives })
}
