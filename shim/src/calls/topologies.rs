//! Process topologies.

use halyard_runtime::topology::{self, Cartesian, DistributedGraph, Edge, Graph, Topology};

use super::communicators::{CommOut, issue_with_hints};
use crate::prelude::*;

fn require_room(room: usize, needed: usize, name: &str) -> Result {
    ensure!(room >= needed, Arg, "{name} is {room}, and must be at least {needed}");
    Ok(())
}

fn dimensions(ndims: c_int) -> Result<usize> {
    usize::try_from(ndims).map_err(|_| error!(Dims, "ndims is {ndims}, and must not be negative"))
}

fn grid(comm: &Comm, ndims: c_int, dims: Array<c_int>, periods: Array<c_int>) -> Result<Cartesian> {
    let ndims = dimensions(ndims)?;
    Cartesian::new(comm, dims.first(ndims)?, periods.first(ndims)?)
}

fn graph(comm: &Comm, nodes: usize, index: Ints, edges: Array<c_int>) -> Result<Graph> {
    ensure!(nodes <= comm.size() as usize, Arg, "{nodes} nodes do not fit in {comm} (size {})", comm.size());
    let ends = index.counts(nodes)?;
    let edges = edges.first(ends.last().copied().unwrap_or(0))?;
    Graph::new(comm, ends, edges)
}

/// `MPI_Topo_test`
pub fn topo_test<A: Abi>(comm: &Comm, kind: IntOut) -> Result {
    kind.set(match comm.topology() {
        Some(Topology::Cartesian(_)) => A::CART,
        Some(Topology::Graph(_)) => A::GRAPH,
        Some(Topology::Distributed(_)) => A::DIST_GRAPH,
        None => A::UNDEFINED,
    })
}

/// `MPI_Dims_create`
pub fn dims_create<A: Abi>(nodes: c_int, ndims: c_int, dims: ArrayOut<c_int>) -> Result {
    topology::balance(nodes, dims.first(dimensions(ndims)?)?)
}

/// `MPI_Cart_create`
pub fn cart_create<A: Abi>(
    comm: &Comm,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    _reorder: bool,
    new: CommOut<A>,
) -> Result {
    new.issue_or_null(comm.with_grid(grid(comm, ndims, dims, periods)?)?)
}

/// `MPI_Cart_map`
pub fn cart_map<A: Abi>(
    comm: &Comm,
    ndims: c_int,
    dims: Array<c_int>,
    periods: Array<c_int>,
    rank: IntOut,
) -> Result {
    let size = grid(comm, ndims, dims, periods)?.size();
    rank.set_or_undefined::<A>(Some(comm.rank().0).filter(|&rank| rank < size))
}

/// `MPI_Cart_sub`
pub fn cart_sub<A: Abi>(comm: &Comm, keep: Array<c_int>, new: CommOut<A>) -> Result {
    new.issue_or_null(comm.subgrid(keep.first(comm.cartesian()?.axes().len())?)?)
}

/// `MPI_Cartdim_get`
pub fn cartdim_get<A: Abi>(comm: &Comm, ndims: IntOut) -> Result {
    ndims.set(comm.cartesian()?.axes().len())
}

/// `MPI_Cart_get`
pub fn cart_get<A: Abi>(
    comm: &Comm,
    room: usize,
    dims: IntsOut,
    periods: IntsOut,
    coords: IntsOut,
) -> Result {
    // Other MPIs raise no error for too little room.
    let grid = comm.cartesian()?;
    let axes = &grid.axes()[..room.min(grid.axes().len())];
    coords.fill(grid.coordinates(comm.rank()).into_iter().take(room))?;
    dims.fill(axes.iter().map(|axis| axis.len))?;
    periods.fill(axes.iter().map(|axis| axis.periodic))
}

/// `MPI_Cart_coords`
pub fn cart_coords<A: Abi>(comm: &Comm, rank: c_int, room: usize, coords: IntsOut) -> Result {
    let grid = comm.cartesian()?;
    require_room(room, grid.axes().len(), "maxdims")?;
    coords.fill(grid.coordinates(comm.check_rank(rank, "rank")?))
}

/// `MPI_Cart_rank`
pub fn cart_rank<A: Abi>(comm: &Comm, coords: Array<c_int>, rank: IntOut) -> Result {
    let grid = comm.cartesian()?;
    rank.set(grid.rank_at(coords.first(grid.axes().len())?)?.0)
}

/// `MPI_Cart_shift`
pub fn cart_shift<A: Abi>(
    comm: &Comm,
    direction: usize,
    steps: i64,
    source: IntOut,
    destination: IntOut,
) -> Result {
    let grid = comm.cartesian()?;
    let ndims = grid.axes().len();
    ensure!(direction < ndims, Arg, "direction is {direction}, and the grid has {ndims} dimensions");
    let rank = |steps| grid.step(comm.rank(), direction, steps).map_or(A::PROC_NULL, |rank| rank.0 as c_int);
    source.set(rank(-steps))?;
    destination.set(rank(steps))
}

/// `MPI_Graph_create`
pub fn graph_create<A: Abi>(
    comm: &Comm,
    nodes: usize,
    index: Ints,
    edges: Array<c_int>,
    _reorder: bool,
    new: CommOut<A>,
) -> Result {
    new.issue_or_null(comm.with_graph(graph(comm, nodes, index, edges)?)?)
}

/// `MPI_Graph_map`
pub fn graph_map<A: Abi>(
    comm: &Comm,
    nodes: usize,
    index: Ints,
    edges: Array<c_int>,
    rank: IntOut,
) -> Result {
    graph(comm, nodes, index, edges)?;
    rank.set_or_undefined::<A>(Some(comm.rank().0).filter(|&rank| (rank as usize) < nodes))
}

/// `MPI_Graphdims_get`
pub fn graphdims_get<A: Abi>(comm: &Comm, nodes: IntOut, edges: IntOut) -> Result {
    nodes.set(comm.graph()?.ends.len())?;
    edges.set(comm.graph()?.edges.len())
}

/// `MPI_Graph_get`
pub fn graph_get<A: Abi>(
    comm: &Comm,
    index_room: usize,
    edge_room: usize,
    index: IntsOut,
    edges: IntsOut,
) -> Result {
    index.fill(comm.graph()?.ends.iter().copied().take(index_room))?;
    edges.fill(comm.graph()?.edges.iter().map(|rank| rank.0).take(edge_room))
}

/// `MPI_Graph_neighbors_count`
pub fn graph_neighbors_count<A: Abi>(comm: &Comm, rank: c_int, count: IntOut) -> Result {
    count.set(comm.graph()?.neighbours(comm.check_rank(rank, "rank")?).len())
}

/// `MPI_Graph_neighbors`
pub fn graph_neighbors<A: Abi>(comm: &Comm, rank: c_int, room: usize, neighbours: IntsOut) -> Result {
    neighbours
        .fill(comm.graph()?.neighbours(comm.check_rank(rank, "rank")?).iter().map(|rank| rank.0).take(room))
}

fn edges<A: Abi>(
    comm: &Comm,
    count: usize,
    neighbours: Array<c_int>,
    weights: Array<c_int>,
) -> Result<Vec<Edge>> {
    ensure!(count == 0 || !weights.is(A::WEIGHTS_EMPTY), Arg, "{count} edges have MPI_WEIGHTS_EMPTY");
    let weights = if weights.is(A::UNWEIGHTED) { &[] } else { weights.first(count)? };
    let edge = |(&neighbour, &weight): (&c_int, &c_int)| {
        let weight = weight.try_into().map_err(|_| error!(Arg, "the weight {weight} is negative"))?;
        // Other MPIs take it, so programs pass on what `MPI_Cart_shift` gave them.
        let is_nobody = neighbour == A::PROC_NULL;
        let neighbour = if is_nobody { None } else { Some(comm.check_rank(neighbour, "neighbour")?) };
        Ok(Edge { neighbour, weight })
    };
    neighbours.first(count)?.iter().zip(weights.iter().chain(std::iter::repeat(&1))).map(edge).collect()
}

/// `MPI_Dist_graph_create_adjacent`
pub fn dist_graph_create_adjacent<A: Abi>(
    comm: &Comm,
    indegree: usize,
    sources: Array<c_int>,
    source_weights: Array<c_int>,
    outdegree: usize,
    destinations: Array<c_int>,
    destination_weights: Array<c_int>,
    info: Info,
    _reorder: bool,
    new: CommOut<A>,
) -> Result {
    let graph = DistributedGraph {
        sources: edges::<A>(comm, indegree, sources, source_weights)?,
        destinations: edges::<A>(comm, outdegree, destinations, destination_weights)?,
        weighted: !source_weights.is(A::UNWEIGHTED) && !destination_weights.is(A::UNWEIGHTED),
    };
    issue_with_hints(comm.with_own_edges(graph)?, &info, new)
}

/// `MPI_Dist_graph_create`
pub fn dist_graph_create<A: Abi>(
    comm: &Comm,
    n: usize,
    sources: Array<c_int>,
    degrees: Ints,
    destinations: Array<c_int>,
    weights: Array<c_int>,
    info: Info,
    _reorder: bool,
    new: CommOut<A>,
) -> Result {
    let degrees = degrees.counts(n)?;
    let mut ends = edges::<A>(comm, degrees.iter().sum(), destinations, weights)?.into_iter();
    let mut known = Vec::new();
    for (&source, degree) in sources.first(n)?.iter().zip(degrees) {
        let source = comm.check_rank(source, "source")?;
        known.extend(ends.by_ref().take(degree).map(|edge| (source, edge)));
    }
    issue_with_hints(comm.with_any_edges(&known, !weights.is(A::UNWEIGHTED))?, &info, new)
}

/// `MPI_Dist_graph_neighbors_count`
pub fn dist_graph_neighbors_count<A: Abi>(
    comm: &Comm,
    indegree: IntOut,
    outdegree: IntOut,
    weighted: IntOut,
) -> Result {
    let graph = comm.distributed_graph()?;
    indegree.set(graph.sources.len())?;
    outdegree.set(graph.destinations.len())?;
    weighted.set(graph.weighted)
}

/// `MPI_Dist_graph_neighbors`
pub fn dist_graph_neighbors<A: Abi>(
    comm: &Comm,
    source_room: usize,
    sources: IntsOut,
    source_weights: ArrayOut<c_int>,
    destination_room: usize,
    destinations: IntsOut,
    destination_weights: ArrayOut<c_int>,
) -> Result {
    let graph = comm.distributed_graph()?;
    let store = |edges: &[Edge], room: usize, ranks: IntsOut, weights: ArrayOut<c_int>| {
        let edges = &edges[..room.min(edges.len())];
        if graph.weighted && !weights.is(A::UNWEIGHTED) && !weights.is(A::WEIGHTS_EMPTY) {
            weights.fill(edges.iter().map(|edge| edge.weight as c_int))?;
        }
        ranks.fill(edges.iter().map(|edge| edge.neighbour.map_or(A::PROC_NULL, |rank| rank.0 as c_int)))
    };
    store(&graph.sources, source_room, sources, source_weights)?;
    store(&graph.destinations, destination_room, destinations, destination_weights)
}
