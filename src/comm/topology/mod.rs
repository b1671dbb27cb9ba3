//! Process topologies. Ranks are never reordered.

mod cart;
mod dims;
mod graph;

pub use cart::Cart;
pub use dims::fill_dims;
pub use graph::{DistGraph, Edge, Graph};

pub enum Topology {
    Cart(Cart),
    Graph(Graph),
    DistGraph(DistGraph),
}
