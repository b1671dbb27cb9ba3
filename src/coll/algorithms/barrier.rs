//! Barrier.

use super::bcast;
use crate::coll::peers::Peers;
use crate::coll::select::{Module, Table};
use crate::datatype::Buffer;
use crate::error::Result;

pub async fn run(table: &Table, peers: Peers<'_>) -> Result<()> {
    match peers.counting(table.barrier()) {
        Module::Direct | Module::DirectBulk => direct(peers).await,
        Module::Star => star(peers).await,
        Module::Tree | Module::TreeBulk | Module::Hosts => doubling(peers).await,
    }
}

async fn direct(peers: Peers<'_>) -> Result<()> {
    let mut round = peers.round();
    peers.others().for_each(|dest| round.send(dest, &Buffer::empty()));
    peers.others().for_each(|source| round.recv(source, &Buffer::empty()));
    round.finish().await
}

async fn star(peers: Peers<'_>) -> Result<()> {
    let mut round = peers.round();
    match peers.rank() {
        0 => peers.others().for_each(|source| round.recv(source, &Buffer::empty())),
        _ => round.send(0, &Buffer::empty()),
    }
    round.finish().await?;
    bcast::direct(peers, &Buffer::empty(), 0).await
}

async fn doubling(peers: Peers<'_>) -> Result<()> {
    let mut round = peers.round();
    for swap in peers.tree().swaps(peers.rank()) {
        swap.dests.for_each(|dest| round.send(dest, &Buffer::empty()));
        round.recv(swap.source, &Buffer::empty());
        round.finish().await?;
    }
    Ok(())
}

/// Half a barrier: rank 0 returns once all ranks have called.
pub async fn report_to_first(peers: Peers<'_>) -> Result<()> {
    let family = peers.tree().family(peers.rank(), 0);
    for child in &family.children {
        peers.recv(child.rank, Buffer::empty()).await?;
    }
    if let Some(parent) = family.parent {
        peers.send(parent, Buffer::empty()).await?;
    }
    Ok(())
}
