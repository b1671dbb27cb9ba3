//! Prefix reductions. A rank's result is the value of the tree without the ranks above it.

use super::fold::{Operands, receive_and_fold};
use super::peers::Peers;
use super::table::Module;
use super::team::Team;
use crate::datatype::Buffer;
use crate::error::Result;

/// Whether a rank's own term is part of its result. If not, rank 0 has none, and its `out` is not written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefix {
    Inclusive,
    Exclusive,
}

pub async fn run(team: &Team, peers: Peers<'_>, operands: &Operands<'_>, prefix: Prefix) -> Result<()> {
    if operands.mine.is_empty() {
        return Ok(());
    }
    match team.table().scan(operands.mine.len()) {
        Module::Direct | Module::DirectBulk | Module::Star => direct(peers, operands, prefix).await,
        Module::Tree | Module::TreeBulk | Module::Hosts => {
            for segment in operands.segments() {
                doubling(peers, &segment, prefix).await?;
            }
            Ok(())
        }
    }
}

async fn direct(peers: Peers<'_>, operands: &Operands<'_>, prefix: Prefix) -> Result<()> {
    let mut round = peers.round();
    (peers.rank() + 1..peers.size()).for_each(|dest| round.send(dest, operands.mine.clone()));
    match peers.rank() + u32::from(prefix == Prefix::Inclusive) {
        0 => round.finish().await,
        terms => receive_and_fold(peers, &mut round, operands, terms).await?,
    }
    Ok(())
}

async fn doubling(peers: Peers<'_>, operands: &Operands<'_>, prefix: Prefix) -> Result<()> {
    let (subtree, theirs) = (operands.mine.to_scratch()?, Buffer::scratch(operands.mine.len())?);
    let mut has_result = prefix == Prefix::Inclusive;
    if has_result {
        operands.pass_through();
    }
    let mut round = peers.round();
    for swap in peers.tree().swaps(peers.rank()) {
        swap.dests.for_each(|dest| round.send(dest, subtree.clone()));
        round.recv(swap.source, theirs.clone());
        round.finish().await;
        if swap.source < peers.rank() {
            if std::mem::replace(&mut has_result, true) {
                operands.reducer.apply(&theirs, &operands.out, &operands.out);
            } else {
                operands.out.copy_from(&theirs);
            }
        }
        operands.combine(peers.rank() < swap.source, &subtree, &theirs, &subtree);
    }
    Ok(())
}
