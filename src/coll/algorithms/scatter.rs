//! Scatter. At the root, `mine` is `None` if its block stays in place; elsewhere `all` is not looked into.

use super::bcast::down_the_tree;
use super::gather::{is_forwarded, room_for_subtree};
use crate::coll::blocks::{Blocks, Joined};
use crate::coll::peers::Peers;
use crate::coll::select::Table;
use crate::datatype::Buffer;
use crate::error::Result;

pub async fn run(table: &Table, peers: Peers<'_>, all: Blocks<'_>, mine: Option<&Buffer>, root: u32) -> Result<()> {
    let block = if peers.rank() == root { all.get(root) } else { mine.cloned().unwrap_or_else(Buffer::empty) };
    if is_forwarded(table, peers, all, &block) {
        Box::pin(tree(peers, all, &block, root)).await?;
    } else {
        direct(peers, all, &block, root).await?;
    }
    if let Some(mine) = mine.filter(|_| peers.rank() == root) {
        peers.copy(&block, mine);
    }
    Ok(())
}

async fn direct(peers: Peers<'_>, all: Blocks<'_>, mine: &Buffer, root: u32) -> Result<()> {
    let mut round = peers.round();
    if peers.rank() == root {
        peers.others().for_each(|dest| round.send_block(dest, &all.get(dest)));
    } else {
        round.recv_block(root, mine);
    }
    round.finish().await
}

async fn tree(peers: Peers<'_>, all: Blocks<'_>, mine: &Buffer, root: u32) -> Result<()> {
    if peers.rank() == root {
        let joined = Joined::new(all, peers.size())?;
        joined.load(0..peers.size());
        down_the_tree(peers, root, |ranks| joined.pieces.span(ranks)).await?;
    } else {
        let part = room_for_subtree(peers, root, mine.len())?;
        down_the_tree(peers, root, &part).await?;
        mine.copy_from(&part(peers.rank()..peers.rank() + 1));
    }
    Ok(())
}
