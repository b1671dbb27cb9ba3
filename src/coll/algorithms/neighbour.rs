//! Neighbourhood collectives.

use crate::coll::blocks::Blocks;
use crate::coll::peers::Peers;
use crate::error::Result;

/// A rank's neighbours in a topology, in the order of its blocks. `None` is `MPI_PROC_NULL`.
#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    pub sources: Vec<Option<u32>>,
    pub destinations: Vec<Option<u32>>,
    /// Both lists are, for each dimension, the neighbour below and then the one above.
    pub cartesian: bool,
}

/// Several edges between two ranks match in order, except in a periodic dimension of size 1 or 2, where the neighbours
/// below and above are one rank: what it sends downwards arrives from above.
pub async fn exchange(peers: Peers<'_>, neighbours: &Neighbours, send: Blocks<'_>, recv: Blocks<'_>) -> Result<()> {
    let mut round = peers.round();
    for (index, dest) in (0..).zip(&neighbours.destinations) {
        if let Some(dest) = *dest {
            round.send_block(dest, &send.get(index));
        }
    }
    for index in (0..neighbours.sources.len() as u32).map(|index| index ^ u32::from(neighbours.cartesian)) {
        if let Some(source) = neighbours.sources[index as usize] {
            round.recv_block(source, &recv.get(index));
        }
    }
    round.finish().await
}
