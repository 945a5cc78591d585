//! Graphs of processes.

use std::sync::Arc;

use super::Topology;
use crate::{Comm, Rank, Result, ensure};

/// A graph that every process knows whole.
#[derive(Clone, Debug)]
pub struct Graph {
    /// For each node, where its edges end in `edges`.
    pub ends: Vec<usize>,
    /// The neighbours of each node in turn.
    pub edges: Vec<Rank>,
}

impl Graph {
    /// The graph of `ends` and `edges`, which must fit in `comm`. The last end is the number of edges.
    pub fn new(comm: &Comm, ends: Vec<usize>, edges: &[i32]) -> Result<Self> {
        comm.require_intra()?;
        let (nodes, size) = (ends.len(), comm.size() as usize);
        ensure!(nodes <= size, Arg, "a graph of {nodes} nodes does not fit in {comm} (size {size})");
        ensure!(ends.is_sorted(), Arg, "the index counts the edges so far, and must not fall");
        let node = |&edge: &i32| {
            ensure!(
                (edge as usize) < nodes,
                Arg,
                "an edge leads to {edge}, outside the graph of {nodes} nodes"
            );
            Ok(Rank(edge as u32))
        };
        Ok(Self { edges: edges.iter().map(node).collect::<Result<_>>()?, ends })
    }

    /// The neighbours of `rank`, which must be a node.
    pub fn neighbours(&self, rank: Rank) -> &[Rank] {
        let node = rank.0 as usize;
        &self.edges[node.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[node]]
    }
}

/// One end's view of an edge.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The other end, or `None` for `MPI_PROC_NULL`.
    pub neighbour: Option<Rank>,
    /// Its weight, or 1.
    pub weight: u32,
}

/// One process's edges in a graph that no process knows whole.
#[derive(Clone, Debug)]
pub struct DistributedGraph {
    /// The edges that end here.
    pub sources: Vec<Edge>,
    /// The edges that start here.
    pub destinations: Vec<Edge>,
    /// Whether the program gave weights.
    pub weighted: bool,
}

impl Comm {
    /// The first ranks as `graph`; `None` for the rest.
    pub fn with_graph(&self, graph: Graph) -> Result<Option<Arc<Self>>> {
        self.shaped(self.group().derive(self.group().peers().take(graph.ends.len())), Topology::Graph(graph))
    }

    /// The same ranks, where each knows its own edges.
    pub fn with_own_edges(&self, graph: DistributedGraph) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        self.shaped(self.group().clone(), Topology::Distributed(graph))
    }

    /// The same ranks, where each knows some `edges` with their sources, and tells both ends.
    pub fn with_any_edges(&self, edges: &[(Rank, Edge)], weighted: bool) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        let mut notes = vec![Vec::new(); self.size() as usize];
        for &(source, Edge { neighbour: destination, weight }) in edges {
            // Only a process that lists its own edges has a block to keep for one that leads nowhere.
            let Some(destination) = destination else { continue };
            notes[source.0 as usize].push([1, destination.0, weight]);
            notes[destination.0 as usize].push([0, source.0, weight]);
        }
        let mut graph = DistributedGraph { sources: Vec::new(), destinations: Vec::new(), weighted };
        for [starts_here, neighbour, weight] in self.deal(&notes)? {
            let list = if starts_here == 1 { &mut graph.destinations } else { &mut graph.sources };
            list.push(Edge { neighbour: Some(Rank(neighbour)), weight });
        }
        self.with_own_edges(graph)
    }
}
