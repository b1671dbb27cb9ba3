//! Reductions that span hosts.
//!
//! A long one combines each host first, if its operation commutes, so that one vector leaves a host. Its value is the
//! tree over the hosts of the trees over their ranks. A short one keeps to the one tree over all ranks.

use super::forest::Forest;
use super::pipeline::{Levels, pipeline};
use crate::coll::algorithms::{self, scatter};
use crate::coll::blocks::{Blocks, Joined, Pieces};
use crate::coll::context::CollContext;
use crate::coll::fold::Operands;
use crate::coll::intra;
use crate::coll::peers::Peers;
use crate::coll::select::Module;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::op::Reducer;
use crate::tuning::HOST_SEGMENT;

/// The stages of the pipeline, each of which works on a segment.
const IN_FLIGHT: usize = 3;

/// To `root`, or without one to all ranks.
pub async fn reduce(coll: &CollContext, peers: Peers<'_>, operands: &Operands<'_>, root: Option<u32>) -> Result<()> {
    let (table, len) = (coll.table(), operands.mine.len());
    if table.combines_hosts(len, operands.reducer) {
        Box::pin(hosts_first(Levels::of(coll, peers), peers, operands, root)).await
    } else if root.is_none() && len > 0 && table.allreduce(len) == Module::Hosts {
        Box::pin(in_rank_order(Levels::of(coll, peers), peers, operands)).await
    } else {
        intra::reduce(coll, peers, operands, root).await
    }
}

async fn hosts_first(levels: Levels<'_>, peers: Peers<'_>, operands: &Operands<'_>, root: Option<u32>) -> Result<()> {
    let Levels { hosts, here: (host, here), leaders } = levels;
    let segments: Vec<Operands<'_>> = operands.segments(HOST_SEGMENT).collect();
    let (step, needs_scratch) = (segments[0].mine.len(), leaders.is_some() && operands.out.is_empty());
    let scratch = Buffer::scratch(if needs_scratch { IN_FLIGHT.min(segments.len()) * step } else { 0 })?;
    // Where the leader keeps its host's sum.
    let sum = |index: usize| match &segments[index] {
        segment if needs_scratch => scratch.slice(index % IN_FLIGHT * step, segment.mine.len()),
        segment if leaders.is_some() => segment.out.clone(),
        _ => Buffer::empty(),
    };
    let is_wanted_here = root.is_none_or(|root| hosts.host_of(root) == hosts.host_of(peers.rank()));
    pipeline(
        segments.len(),
        async |index| {
            intra::reduce(host, here, &Operands { out: sum(index), ..segments[index].clone() }, Some(0)).await
        },
        async |index| {
            let Some((coll, leaders)) = leaders else { return Ok(()) };
            let out = if is_wanted_here { sum(index) } else { Buffer::empty() };
            let operands = Operands { reducer: operands.reducer, mine: sum(index), out };
            intra::reduce(coll, leaders, &operands, root.map(|root| hosts.host_of(root))).await
        },
        async |index| match (root, &segments[index].out) {
            (None, out) => intra::bcast(host, here, out, 0).await,
            (Some(root), out) if is_wanted_here => {
                levels.hand_over(0, hosts.local_rank(root), sum(index), out.clone()).await
            }
            (Some(_), _) => Ok(()),
        },
    )
    .await
}

/// Each host combines what the tree lets it; only the leaders talk across hosts.
async fn in_rank_order(levels: Levels<'_>, peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let Levels { here: (host, here), leaders, .. } = levels;
    let mut forest = Forest::new(peers, operands.reducer, operands.mine.to_scratch()?);
    let family = here.tree().family(here.rank(), 0);
    for child in &family.children {
        peers.tolerate(forest.merge(&here.recv_vec(child.rank).await?))?;
    }
    if let Some(parent) = family.parent {
        here.send(parent, forest.encode()).await?;
    }
    if let Some((_, leaders)) = leaders {
        let mut round = leaders.round();
        for swap in leaders.tree().swaps(leaders.rank()) {
            swap.dests.for_each(|dest| round.send(dest, &forest.encode()));
            peers.tolerate(forest.merge(&leaders.recv_vec(swap.source).await?))?;
        }
        round.finish().await?;
        if let Some(result) = forest.root() {
            operands.out.copy_from(result);
        }
    }
    intra::bcast(host, here, &operands.out, 0).await
}

/// `mine` has a piece for each rank, and `out` is apart from it.
pub async fn reduce_scatter(
    coll: &CollContext,
    peers: Peers<'_>,
    reducer: &Reducer,
    mine: &Pieces,
    out: &Buffer,
) -> Result<()> {
    if !coll.table().combines_hosts(mine.whole.len(), reducer) {
        return algorithms::reduce_scatter::run(coll.table(), peers, reducer, mine, out).await;
    }
    Box::pin(async {
        let Levels { hosts, here: (host, here), leaders } = Levels::of(coll, peers);
        let sum = Buffer::scratch(if leaders.is_some() { mine.whole.len() } else { 0 })?;
        intra::reduce(host, here, &Operands { reducer, mine: mine.whole.clone(), out: sum.clone() }, Some(0)).await?;
        let Some((coll, leaders)) = leaders else {
            return scatter::direct(here, Blocks(&|_| out.clone()), out, 0).await;
        };

        let by_rank = mine.over(sum);
        let by_position = |position| by_rank.get(hosts.rank_in(position));
        let joined = Joined::new(Blocks(&by_position), peers.size())?;
        joined.load(0..peers.size());
        let lengths = (0..hosts.count()).map(|host| joined.pieces.span(hosts.positions_of(host..host + 1)).len());
        let by_host = Pieces::with_lengths(joined.pieces.whole.clone(), lengths);
        algorithms::reduce_scatter::run(coll.table(), leaders, reducer, &by_host, &by_host.get(leaders.rank())).await?;

        let first = hosts.position_of(peers.rank());
        out.copy_from(&joined.pieces.get(first));
        scatter::direct(here, Blocks(&|rank| joined.pieces.get(first + rank)), out, 0).await
    })
    .await
}
