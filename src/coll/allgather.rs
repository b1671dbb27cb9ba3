//! Allgather. Every rank knows the length of every block, so equal and varying blocks are treated alike.

use super::bcast::{self, disseminate};
use super::blocks::{Blocks, Joined};
use super::board::{Meeting, ROW};
use super::gather::{self, up_the_tree};
use super::hosts::Hosts;
use super::peers::Peers;
use super::staged::Stage;
use super::table::{LARGEST_STAGE, Module};
use super::team::Team;
use crate::datatype::Buffer;
use crate::ensure;
use crate::error::Result;

/// `mine` is `None` if this rank's block is in place.
pub async fn run(team: &Team, peers: Peers<'_>, mine: Option<&Buffer>, all: Blocks<'_>) -> Result<()> {
    let own = all.get(peers.rank());
    if let Some(mine) = mine {
        peers.copy(mine, &own);
    }
    let total = all.total(peers.size());
    match team.table().allgather(total) {
        Module::Direct | Module::DirectBulk
            if team.table().is_staged(own.len())
                && own.len() <= LARGEST_STAGE
                && let Ok(stage) = Stage::new(peers, own.len()) =>
        {
            stage.fill(&own);
            direct(peers, &stage.bytes, all).await;
        }
        Module::Direct | Module::DirectBulk => direct(peers, &own, all).await,
        Module::Star
            if total <= peers.size() as usize * ROW
                && let Some(meeting) = team.meeting(peers).await =>
        {
            at_board(&meeting, peers, all).await?
        }
        Module::Star => star(peers, &own, all).await?,
        Module::Tree => doubling(peers, all).await?,
        Module::TreeBulk => ring(peers, all).await,
        Module::Hosts => by_hosts(team.hosts(), peers, all).await?,
    }
    Ok(())
}

pub async fn direct(peers: Peers<'_>, mine: &Buffer, all: Blocks<'_>) {
    let mut round = peers.round();
    peers.others().for_each(|dest| round.send_block(dest, mine.clone()));
    peers.others().for_each(|source| round.recv_block(source, all.get(source)));
    round.finish().await;
}

async fn star(peers: Peers<'_>, mine: &Buffer, all: Blocks<'_>) -> Result<()> {
    gather::direct(peers, mine, all, 0).await;
    let joined = Joined::new(all, peers.size())?;
    if peers.rank() == 0 {
        joined.load(0..peers.size());
    }
    bcast::direct(peers, &joined.pieces.whole, 0).await;
    if peers.rank() != 0 {
        joined.store(0..peers.size());
    }
    Ok(())
}

async fn at_board(meeting: &Meeting<'_>, peers: Peers<'_>, all: Blocks<'_>) -> Result<()> {
    let joined = Joined::new(all, peers.size())?;
    let len = joined.pieces.whole.len();
    let pieces = joined.pieces.over(meeting.sheet.slice(0, len));
    pieces.get(peers.rank()).copy_from(&all.get(peers.rank()));
    meeting.attend(len as u32, || ()).await;
    let totals_agree = meeting.notes().all(|other| other as usize == len);
    ensure!(totals_agree, Truncate, "this rank expects {len} bytes in all, but another rank does not");
    joined.pieces.whole.copy_from(&pieces.whole);
    joined.store(0..peers.size());
    Ok(())
}

async fn doubling(peers: Peers<'_>, all: Blocks<'_>) -> Result<()> {
    let joined = Joined::new(all, peers.size())?;
    joined.load(peers.rank()..peers.rank() + 1);
    disseminate(peers, |ranks| joined.pieces.span(ranks), None).await;
    joined.store(0..peers.size());
    Ok(())
}

/// For large blocks: each enters a host of consecutive ranks once, and nothing is staged.
async fn ring(peers: Peers<'_>, all: Blocks<'_>) {
    let mut round = peers.round();
    for step in 1..peers.size() {
        round.send_block(peers.after(1), all.get(peers.before(step - 1)));
        round.recv_block(peers.before(1), all.get(peers.before(step)));
        round.finish().await;
    }
}

async fn by_hosts(hosts: &Hosts, peers: Peers<'_>, all: Blocks<'_>) -> Result<()> {
    let by_seat = |seat| all.get(hosts.rank_in(seat));
    let joined = Joined::new(Blocks::varying(&by_seat), peers.size())?;
    let (here, pieces) = (hosts.here(peers), &joined.pieces);
    let first = hosts.seats_of(0..hosts.host_of(peers.rank())).end;
    joined.load(first + here.rank()..first + here.rank() + 1);
    up_the_tree(here, 0, |ranks| pieces.span(first + ranks.start..first + ranks.end)).await;
    if let Some(leaders) = hosts.leaders(peers) {
        disseminate(leaders, |run| pieces.span(hosts.seats_of(run)), None).await;
    }
    bcast::tree(here, &pieces.whole, 0).await;
    joined.store(0..peers.size());
    Ok(())
}
