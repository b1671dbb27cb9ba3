//! Graphs: one that every rank knows whole, and one of which each knows its own edges.

use crate::ensure;
use crate::error::Result;

pub struct Graph {
    /// For each node, where its neighbours end in `edges`.
    index: Vec<u32>,
    edges: Vec<u32>,
}

impl Graph {
    /// How many edges `index` announces.
    pub fn edge_count(index: &[i32]) -> Result<usize> {
        let mut count = 0;
        for (i, &end) in index.iter().enumerate() {
            ensure!(end >= count, Arg, "index[{i}] is {end}; it must be at least {count}");
            count = end;
        }
        Ok(count as usize)
    }

    /// `edges` has [`edge_count`](Self::edge_count) entries.
    pub fn new(index: &[i32], edges: &[i32]) -> Result<Graph> {
        let nodes = index.len() as u32;
        for (i, &node) in edges.iter().enumerate() {
            ensure!((node as u32) < nodes, Arg, "edges[{i}] is {node}; the graph has {nodes} nodes");
        }
        let unsigned = |numbers: &[i32]| numbers.iter().map(|&number| number as u32).collect();
        Ok(Graph { index: unsigned(index), edges: unsigned(edges) })
    }

    pub fn size(&self) -> u32 {
        self.index.len() as u32
    }

    pub fn index(&self) -> &[u32] {
        &self.index
    }

    pub fn edges(&self) -> &[u32] {
        &self.edges
    }

    pub fn neighbours(&self, rank: u32) -> &[u32] {
        let start = rank.checked_sub(1).map_or(0, |before| self.index[before as usize]);
        &self.edges[start as usize..self.index[rank as usize] as usize]
    }
}

/// The far end of an edge.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Edge {
    /// `None` stands for `MPI_PROC_NULL`.
    pub rank: Option<u32>,
    pub weight: u32,
}

#[derive(Default)]
pub struct DistGraph {
    pub sources: Vec<Edge>,
    pub destinations: Vec<Edge>,
    pub is_weighted: bool,
}
