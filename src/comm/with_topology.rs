//! Communicators that have a topology.

use super::Comm;
use super::topology::{Cart, DistGraph, Edge, Graph, Topology};
use super::wire::{decode, encode};
use crate::coll::Neighbours;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::group::Group;
use crate::{bail, error};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// An edge of a distributed graph, which any rank may name.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Link {
    pub source: u32,
    pub to: Edge,
}

impl Comm {
    /// Ranks for which the topology has no place get no communicator.
    pub async fn with_topology(&self, topology: Topology) -> Result<Option<Rc<Comm>>> {
        self.require_intra()?;
        let size = match &topology {
            Topology::Cart(cart) => cart.size(),
            Topology::Graph(graph) => graph.size(),
            Topology::DistGraph(_) => self.size(),
        };
        let group = match size == self.size() {
            true => self.group.clone(),
            false => Group::from_procs(self.group.iter().take(size as usize)),
        };
        self.subset(group, Some(topology)).await
    }

    /// `MPI_Cart_sub`.
    pub async fn subgrid(&self, keep: &[bool]) -> Result<Option<Rc<Comm>>> {
        let (cart, ranks) = self.cart()?.subgrid(self.rank, keep);
        let group = Group::from_procs(ranks.into_iter().map(|rank| self.group.proc(rank)));
        self.subset(group, Some(Topology::Cart(cart))).await
    }

    /// Collective: takes each link to the ranks at its two ends.
    pub async fn distribute(&self, links: &[Link], is_weighted: bool) -> Result<DistGraph> {
        let mut outgoing = vec![Vec::new(); self.size() as usize];
        for &link in links {
            outgoing[link.source as usize].push(link);
            if let Some(destination) = link.to.rank.filter(|&destination| destination != link.source) {
                outgoing[destination as usize].push(link);
            }
        }
        // A duplicate's point-to-point traffic is out of the program's reach.
        let private = self.dup().await?;
        let channel = private.channel();
        let sends: Vec<_> = (0..)
            .zip(&outgoing)
            .filter(|(_, links)| !links.is_empty())
            .map(|(rank, links)| channel.isend(rank, 0, Buffer::from_slice(&encode(links))))
            .collect();
        let has_links: Vec<u8> = outgoing.iter().map(|links| u8::from(!links.is_empty())).collect();
        let senders = Buffer::scratch(has_links.len())?;
        private.coll().begin().alltoall(Buffer::from_slice(&has_links), senders.clone()).await?;

        let mut graph = DistGraph { is_weighted, ..DistGraph::default() };
        for (sender, _) in (0..).zip(senders.to_vec()).filter(|&(_, has_links)| has_links != 0) {
            let (bytes, _) = channel.recv_vec(sender, 0).await?;
            for Link { source, to } in decode::<Vec<Link>>(&bytes)? {
                if to.rank == Some(self.rank) {
                    graph.sources.push(Edge { rank: Some(source), ..to });
                }
                if source == self.rank {
                    graph.destinations.push(to);
                }
            }
        }
        for send in sends {
            send.await?;
        }
        Ok(graph)
    }

    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_ref().map(|placed| &placed.topology)
    }

    /// For the neighbourhood collectives.
    pub fn neighbours(&self) -> Result<&Rc<Neighbours>> {
        let placed = self.topology.as_ref().ok_or_else(|| error!(Topology, "the communicator has no topology"))?;
        Ok(&placed.neighbours)
    }

    pub fn cart(&self) -> Result<&Cart> {
        match self.topology() {
            Some(Topology::Cart(cart)) => Ok(cart),
            _ => bail!(Topology, "the communicator has no Cartesian topology"),
        }
    }

    pub fn graph(&self) -> Result<&Graph> {
        match self.topology() {
            Some(Topology::Graph(graph)) => Ok(graph),
            _ => bail!(Topology, "the communicator has no graph topology"),
        }
    }

    pub fn dist_graph(&self) -> Result<&DistGraph> {
        match self.topology() {
            Some(Topology::DistGraph(graph)) => Ok(graph),
            _ => bail!(Topology, "the communicator has no distributed graph topology"),
        }
    }
}
