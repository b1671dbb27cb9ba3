//! Cartesian, graph and distributed graph topologies.

use super::arg::*;
use crate::abi;
use starling::comm::topology::{self, Cart, DistGraph, Edge, Graph, Topology};
use starling::comm::{Comm, Link};
use starling::ensure;
use starling::error::Result;
use starling::object::Info;
use std::rc::Rc;

pub fn topo_test(comm: Rc<Comm>, status: Out<Option<i32>>) -> Result<()> {
    status.set(comm.topology().map(|topology| match topology {
        Topology::Cart(_) => abi::MPI_CART,
        Topology::Graph(_) => abi::MPI_GRAPH,
        Topology::DistGraph(_) => abi::MPI_DIST_GRAPH,
    }));
    Ok(())
}

pub fn dims_create(nnodes: i32, ndims: i32, dims: InOutArray<i32>) -> Result<()> {
    let mut extents = dims.read(dimensions(ndims)?)?;
    topology::fill_dims(nnodes, &mut extents)?;
    dims.write(extents)
}

fn dimensions(ndims: i32) -> Result<usize> {
    ensure!(ndims >= 0, Dims, "ndims is {ndims}; it cannot be negative");
    Ok(ndims as usize)
}

fn cart_in(comm: &Comm, ndims: i32, dims: Array<i32>, periods: Array<bool>) -> Result<Cart> {
    comm.require_intra()?;
    let ndims = dimensions(ndims)?;
    Cart::new(&dims.read(ndims)?, periods.read(ndims)?, comm.size())
}

fn create(comm: &Comm, topology: Topology, info: &Info, made: Out<Option<Rc<Comm>>>) -> Result<()> {
    made.set(comm.pml().block_on(comm.with_topology(topology))?.inspect(|made| made.set_hints(info)));
    Ok(())
}

pub fn cart_create(
    comm_old: Rc<Comm>,
    ndims: i32,
    dims: Array<i32>,
    periods: Array<bool>,
    _reorder: bool,
    comm_cart: Out<Option<Rc<Comm>>>,
) -> Result<()> {
    create(&comm_old, Topology::Cart(cart_in(&comm_old, ndims, dims, periods)?), &Info::new(), comm_cart)
}

pub fn cart_map(
    comm: Rc<Comm>,
    ndims: i32,
    dims: Array<i32>,
    periods: Array<bool>,
    newrank: Out<Option<u32>>,
) -> Result<()> {
    newrank.set((comm.rank() < cart_in(&comm, ndims, dims, periods)?.size()).then_some(comm.rank()));
    Ok(())
}

pub fn cart_sub(comm: Rc<Comm>, remain_dims: Array<bool>, newcomm: Out<Option<Rc<Comm>>>) -> Result<()> {
    let keep = remain_dims.read(comm.cart()?.ndims())?;
    newcomm.set(comm.pml().block_on(comm.subgrid(&keep))?);
    Ok(())
}

pub fn cartdim_get(comm: Rc<Comm>, ndims: Out<u32>) -> Result<()> {
    ndims.set(comm.cart()?.ndims() as u32);
    Ok(())
}

fn cart_within(comm: &Comm, maxdims: u32) -> Result<&Cart> {
    let cart = comm.cart()?;
    ensure!(cart.ndims() <= maxdims as usize, Arg, "maxdims is {maxdims}; the grid has {} dimensions", cart.ndims());
    Ok(cart)
}

pub fn cart_get(
    comm: Rc<Comm>,
    maxdims: u32,
    dims: OutArray<u32>,
    periods: OutArray<bool>,
    coords: OutArray<u32>,
) -> Result<()> {
    let cart = cart_within(&comm, maxdims)?;
    dims.write(cart.dims())?;
    periods.write(cart.periods())?;
    coords.write(cart.coords(comm.rank()))
}

pub fn cart_coords(comm: Rc<Comm>, rank: Rank, maxdims: u32, coords: OutArray<u32>) -> Result<()> {
    coords.write(cart_within(&comm, maxdims)?.coords(rank.check(comm.size())?))
}

pub fn cart_rank(comm: Rc<Comm>, coords: Array<i32>, rank: Out<u32>) -> Result<()> {
    let cart = comm.cart()?;
    rank.set(cart.rank_at(&coords.read(cart.ndims())?)?);
    Ok(())
}

pub fn cart_shift(
    comm: Rc<Comm>,
    direction: u32,
    disp: i32,
    rank_source: Out<Peer>,
    rank_dest: Out<Peer>,
) -> Result<()> {
    let (cart, dimension) = (comm.cart()?, direction as usize);
    ensure!(cart.ndims() > 0, Topology, "the grid has no dimension to shift along");
    ensure!(dimension < cart.ndims(), Arg, "direction is {direction}; the grid has {} dimensions", cart.ndims());
    rank_source.set(Peer(cart.shifted(comm.rank(), dimension, -i64::from(disp))));
    rank_dest.set(Peer(cart.shifted(comm.rank(), dimension, disp.into())));
    Ok(())
}

fn graph_in(comm: &Comm, nnodes: u32, index: Array<i32>, edges: Array<i32>) -> Result<Graph> {
    comm.require_intra()?;
    ensure!(nnodes <= comm.size(), Arg, "nnodes is {nnodes}; the communicator has {} ranks", comm.size());
    let index = index.read(nnodes as usize)?;
    Graph::new(&index, &edges.read(Graph::edge_count(&index)?)?)
}

pub fn graph_create(
    comm_old: Rc<Comm>,
    nnodes: u32,
    index: Array<i32>,
    edges: Array<i32>,
    _reorder: bool,
    comm_graph: Out<Option<Rc<Comm>>>,
) -> Result<()> {
    create(&comm_old, Topology::Graph(graph_in(&comm_old, nnodes, index, edges)?), &Info::new(), comm_graph)
}

pub fn graph_map(
    comm: Rc<Comm>,
    nnodes: u32,
    index: Array<i32>,
    edges: Array<i32>,
    newrank: Out<Option<u32>>,
) -> Result<()> {
    newrank.set((comm.rank() < graph_in(&comm, nnodes, index, edges)?.size()).then_some(comm.rank()));
    Ok(())
}

pub fn graphdims_get(comm: Rc<Comm>, nnodes: Out<u32>, nedges: Out<u32>) -> Result<()> {
    let graph = comm.graph()?;
    nnodes.set(graph.size());
    nedges.set(graph.edges().len() as u32);
    Ok(())
}

fn at_most<T: Copy>(most: u32, items: &[T]) -> impl Iterator<Item = T> + Clone {
    items.iter().copied().take(most as usize)
}

pub fn graph_get(
    comm: Rc<Comm>,
    maxindex: u32,
    maxedges: u32,
    index: OutArray<u32>,
    edges: OutArray<u32>,
) -> Result<()> {
    let graph = comm.graph()?;
    index.write(at_most(maxindex, graph.index()))?;
    edges.write(at_most(maxedges, graph.edges()))
}

pub fn graph_neighbors_count(comm: Rc<Comm>, rank: Rank, nneighbors: Out<u32>) -> Result<()> {
    nneighbors.set(comm.graph()?.neighbours(rank.check(comm.size())?).len() as u32);
    Ok(())
}

pub fn graph_neighbors(comm: Rc<Comm>, rank: Rank, maxneighbors: u32, neighbors: OutArray<u32>) -> Result<()> {
    neighbors.write(at_most(maxneighbors, comm.graph()?.neighbours(rank.check(comm.size())?)))
}

/// The edges, and whether they have weights.
fn read_edges(comm: &Comm, count: usize, ranks: Array<Rank>, weights: Weights) -> Result<(Vec<Edge>, bool)> {
    let weights = weights.read(count)?;
    let edge = |i| {
        let weight = weights.as_ref().map_or(1, |weights| weights[i]);
        Ok(Edge { rank: ranks.get(i)?.check_or_null(comm.size())?, weight })
    };
    Ok(((0..count).map(edge).collect::<Result<_>>()?, weights.is_some()))
}

pub fn dist_graph_create_adjacent(
    comm_old: Rc<Comm>,
    indegree: u32,
    sources: Array<Rank>,
    sourceweights: Weights,
    outdegree: u32,
    destinations: Array<Rank>,
    destweights: Weights,
    info: Info,
    _reorder: bool,
    comm_dist_graph: Out<Option<Rc<Comm>>>,
) -> Result<()> {
    let (sources, has_in_weights) = read_edges(&comm_old, indegree as usize, sources, sourceweights)?;
    let (destinations, has_out_weights) = read_edges(&comm_old, outdegree as usize, destinations, destweights)?;
    let graph = DistGraph { sources, destinations, is_weighted: has_in_weights || has_out_weights };
    create(&comm_old, Topology::DistGraph(graph), &info, comm_dist_graph)
}

pub fn dist_graph_create(
    comm_old: Rc<Comm>,
    n: u32,
    sources: Array<Rank>,
    degrees: Array<u32>,
    destinations: Array<Rank>,
    weights: Weights,
    info: Info,
    _reorder: bool,
    comm_dist_graph: Out<Option<Rc<Comm>>>,
) -> Result<()> {
    comm_old.require_intra()?;
    let degrees: Vec<usize> = degrees.read(n as usize)?.into_iter().map(|degree| degree as usize).collect();
    let (edges, is_weighted) = read_edges(&comm_old, degrees.iter().sum(), destinations, weights)?;
    let (mut edges, mut links) = (edges.into_iter(), Vec::new());
    for (i, degree) in degrees.into_iter().enumerate() {
        let source = sources.get(i)?.check(comm_old.size())?;
        links.extend(edges.by_ref().take(degree).map(|to| Link { source, to }));
    }
    let graph = comm_old.pml().block_on(comm_old.distribute(&links, is_weighted))?;
    create(&comm_old, Topology::DistGraph(graph), &info, comm_dist_graph)
}

pub fn dist_graph_neighbors_count(
    comm: Rc<Comm>,
    indegree: Out<u32>,
    outdegree: Out<u32>,
    weighted: Out<bool>,
) -> Result<()> {
    let graph = comm.dist_graph()?;
    indegree.set(graph.sources.len() as u32);
    outdegree.set(graph.destinations.len() as u32);
    weighted.set(graph.is_weighted);
    Ok(())
}

pub fn dist_graph_neighbors(
    comm: Rc<Comm>,
    maxindegree: u32,
    sources: OutArray<Peer>,
    sourceweights: WeightsOut,
    maxoutdegree: u32,
    destinations: OutArray<Peer>,
    destweights: WeightsOut,
) -> Result<()> {
    let graph = comm.dist_graph()?;
    let write = |most, edges, ranks: OutArray<Peer>, weights: WeightsOut| {
        let edges = at_most::<Edge>(most, edges);
        ranks.write(edges.clone().map(|edge| Peer(edge.rank)))?;
        if graph.is_weighted { weights.write(edges.map(|edge| edge.weight)) } else { Ok(()) }
    };
    write(maxindegree, &graph.sources, sources, sourceweights)?;
    write(maxoutdegree, &graph.destinations, destinations, destweights)
}
