//! Process topologies. Ranks are never reordered: a launcher already places neighbouring ranks together.
//!
//! | Module | Job |
//! |---|---|
//! | `cartesian` | Grids |
//! | `graph` | Graphs that every process knows whole, and distributed ones |
//! | `dims` | Balanced grid shapes |

mod cartesian;
mod dims;
mod graph;

pub use cartesian::{Axis, Cartesian};
pub use dims::balance;
pub use graph::{DistributedGraph, Edge, Graph};

use crate::{Comm, Error, Rank, Result, error};

/// The shape that a communicator gives its processes.
#[allow(missing_docs)]
pub enum Topology {
    Cartesian(Cartesian),
    Graph(Graph),
    Distributed(DistributedGraph),
}

/// Whom a neighbourhood collective reaches, in the order of its buffers. `None` is `MPI_PROC_NULL`.
pub struct Neighbours {
    /// Who sends to this process.
    pub sources: Vec<Option<Rank>>,
    /// Whom it sends to.
    pub destinations: Vec<Option<Rank>>,
    /// In a grid, what goes to destination `i` arrives as source `i ^ 1`, even where both are one process.
    pub is_grid: bool,
}

impl Comm {
    /// Its grid.
    pub fn cartesian(&self) -> Result<&Cartesian> {
        match self.topology() {
            Some(Topology::Cartesian(grid)) => Ok(grid),
            _ => Err(self.lacks("Cartesian topology", "MPI_Cart_create")),
        }
    }

    /// Its graph.
    pub fn graph(&self) -> Result<&Graph> {
        match self.topology() {
            Some(Topology::Graph(graph)) => Ok(graph),
            _ => Err(self.lacks("graph topology", "MPI_Graph_create")),
        }
    }

    /// This process's part of its distributed graph.
    pub fn distributed_graph(&self) -> Result<&DistributedGraph> {
        match self.topology() {
            Some(Topology::Distributed(graph)) => Ok(graph),
            _ => Err(self.lacks("distributed graph topology", "MPI_Dist_graph_create")),
        }
    }

    /// This process's neighbours in any topology.
    pub fn neighbours(&self) -> Result<Neighbours> {
        let mutual =
            |ranks: Vec<_>, is_grid| Neighbours { sources: ranks.clone(), destinations: ranks, is_grid };
        let ends = |edges: &[Edge]| edges.iter().map(|edge| edge.neighbour).collect();
        Ok(match self.topology() {
            Some(Topology::Cartesian(grid)) => mutual(grid.neighbours(self.rank()).collect(), true),
            Some(Topology::Graph(graph)) => {
                mutual(graph.neighbours(self.rank()).iter().copied().map(Some).collect(), false)
            }
            Some(Topology::Distributed(graph)) => Neighbours {
                sources: ends(&graph.sources),
                destinations: ends(&graph.destinations),
                is_grid: false,
            },
            None => return Err(self.lacks("topology", "MPI_Cart_create or MPI_Dist_graph_create")),
        })
    }

    fn lacks(&self, what: &str, constructor: &str) -> Error {
        error!(Topology, "{self} has no {what}; use a communicator from {constructor}")
    }
}
