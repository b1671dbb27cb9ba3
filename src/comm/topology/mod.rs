//! Process topologies. Ranks are never reordered.

mod cart;
mod dims;
mod graph;

pub use cart::Cart;
pub use dims::fill_dims;
pub use graph::{DistGraph, Edge, Graph};

use crate::coll::Neighbours;
use std::rc::Rc;

pub enum Topology {
    Cart(Cart),
    Graph(Graph),
    DistGraph(DistGraph),
}

impl Topology {
    pub fn neighbours(&self, rank: u32) -> Neighbours {
        let both = |ranks: Vec<Option<u32>>| (ranks.clone(), ranks);
        let ranks = |edges: &[Edge]| edges.iter().map(|edge| edge.rank).collect();
        let (sources, destinations) = match self {
            Topology::Cart(cart) => both(cart.neighbours(rank).collect()),
            Topology::Graph(graph) => both(graph.neighbours(rank).iter().copied().map(Some).collect()),
            Topology::DistGraph(graph) => (ranks(&graph.sources), ranks(&graph.destinations)),
        };
        Neighbours { sources, destinations, cartesian: matches!(self, Topology::Cart(_)) }
    }
}

/// A topology, and this rank's place in it.
pub(super) struct Placed {
    pub topology: Topology,
    pub neighbours: Rc<Neighbours>,
}

impl Placed {
    pub fn new(topology: Topology, rank: u32) -> Rc<Placed> {
        Rc::new(Placed { neighbours: Rc::new(topology.neighbours(rank)), topology })
    }
}
