//! Allreduce.

use super::blocks::{Blocks, Pieces};
use super::board::{Meeting, ROW};
use super::fold::{Operands, fold_in_place, receive_and_fold};
use super::forest::Forest;
use super::halving::Slots;
use super::hosts::Hosts;
use super::peers::Peers;
use super::table::Module;
use super::team::Team;
use super::{allgather, bcast, pair, reduce, reduce_scatter, staged};
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;
use crate::pml::Fold;

pub async fn run(team: &Team, peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    if operands.mine.is_empty() || peers.size() == 1 {
        operands.pass_through();
        return Ok(());
    }
    match team.table().allreduce(operands.mine.len()) {
        Module::Direct => direct(peers, operands).await?,
        Module::Star
            if operands.mine.len() <= ROW
                && let Some(meeting) = team.meeting(peers).await =>
        {
            at_board(&meeting, peers, operands).await?
        }
        Module::Star => star(peers, operands).await?,
        Module::Tree => doubling(peers, operands).await?,
        Module::Hosts => by_hosts(team.hosts(), peers, operands).await?,
        Module::DirectBulk
            if team.table().is_staged(operands.mine.len())
                && Box::pin(staged::reduce(team, peers, operands)).await? => {}
        Module::DirectBulk
            if team.table().is_staged_in_pair(operands.mine.len())
                && Box::pin(pair::allreduce(team, peers, operands)).await? => {}
        Module::DirectBulk
            if let Some(step) = team.table().pair_segment().filter(|_| Fold::suits(operands.reducer)) =>
        {
            for segment in operands.segments_of(step) {
                direct(peers, &segment).await?;
            }
        }
        Module::DirectBulk => {
            for segment in operands.segments() {
                in_pieces(peers, &segment).await?;
            }
        }
        Module::TreeBulk => {
            for segment in operands.segments() {
                halving(peers, &segment).await?;
            }
        }
    }
    Ok(())
}

async fn direct(peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let mut round = peers.round();
    peers.others().for_each(|dest| round.send(dest, operands.mine.clone()));
    receive_and_fold(peers, &mut round, operands, peers.size()).await
}

async fn star(peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    reduce::direct(peers, operands, 0).await?;
    bcast::direct(peers, &operands.out, 0).await;
    Ok(())
}

async fn at_board(meeting: &Meeting<'_>, peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let len = operands.mine.len();
    let term = |rank: u32| meeting.sheet.slice(rank as usize * len.next_multiple_of(align_of::<u128>()), len);
    let lengths_agree = || meeting.notes().all(|other| other as usize == len);
    term(peers.rank()).copy_from(&operands.mine);
    let conclude = || {
        if lengths_agree() {
            fold_in_place(peers.tree(), operands.reducer, &term);
        }
    };
    meeting.attend(len as u32, conclude).await;
    ensure!(lengths_agree(), Truncate, "this rank's vector has {len} bytes, but another rank's has not");
    operands.out.copy_from(&term(0));
    Ok(())
}

/// Every rank evaluates the nodes above it.
async fn doubling(peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let theirs = Buffer::scratch(operands.mine.len())?;
    let mut ours = &operands.mine;
    let mut round = peers.round();
    for swap in peers.tree().swaps(peers.rank()) {
        swap.dests.for_each(|dest| round.send(dest, ours.clone()));
        round.recv(swap.source, theirs.clone());
        round.finish().await;
        operands.combine(peers.rank() < swap.source, ours, &theirs, &operands.out);
        ours = &operands.out;
    }
    Ok(())
}

/// Each rank reduces one piece, and sends it to all.
async fn in_pieces(peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let mine = Pieces::even(operands.mine.clone(), peers.size(), operands.reducer.element_size());
    let out = mine.over(operands.out.clone());
    let piece = out.get(peers.rank());
    reduce_scatter::direct(peers, operands.reducer, &mine, &piece).await?;
    allgather::direct(peers, &piece, Blocks::varying(&|rank| out.get(rank))).await;
    Ok(())
}

/// Rabenseifner's algorithm.
async fn halving(peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let slots = Slots::new(peers, 0);
    let out = Pieces::even(operands.out.clone(), slots.count(), operands.reducer.element_size());
    slots.reduce(operands, &out).await?;
    if slots.is_speaker() {
        slots.collect(&out, false).await;
    }
    match slots.mate() {
        Some(mate) if slots.is_speaker() => peers.send(mate, out.whole).await,
        Some(mate) => peers.recv(mate, out.whole).await,
        None => {}
    }
    Ok(())
}

/// Each host combines what the tree lets it; only the leaders talk across hosts.
async fn by_hosts(hosts: &Hosts, peers: Peers<'_>, operands: &Operands<'_>) -> Result<()> {
    let mut forest = Forest::new(peers, operands.reducer, operands.mine.to_scratch()?);
    let here = hosts.here(peers);
    let family = here.tree().family(here.rank(), 0);
    for child in &family.children {
        peers.settle(forest.merge(&here.recv_vec(child.rank).await?));
    }
    if let Some(parent) = family.parent {
        here.send(parent, forest.encode()).await;
    }
    if let Some(leaders) = hosts.leaders(peers) {
        let mut round = leaders.round();
        for swap in leaders.tree().swaps(leaders.rank()) {
            swap.dests.for_each(|dest| round.send(dest, forest.encode()));
            peers.settle(forest.merge(&leaders.recv_vec(swap.source).await?));
        }
        round.finish().await;
        if let Some(result) = forest.root() {
            operands.out.copy_from(result);
        }
    }
    bcast::tree(here, &operands.out, 0).await;
    Ok(())
}
