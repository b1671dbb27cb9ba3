//! Barrier.

use super::bcast;
use super::hosts::Hosts;
use super::peers::Peers;
use super::table::Module;
use super::team::Team;
use crate::datatype::Buffer;

pub async fn run(team: &Team, peers: Peers<'_>) {
    match team.table().barrier() {
        Module::Direct | Module::DirectBulk => direct(peers).await,
        Module::Star => match team.meeting(peers).await {
            Some(meeting) => meeting.attend(0, || ()).await,
            None => star(peers).await,
        },
        Module::Tree | Module::TreeBulk => doubling(peers).await,
        Module::Hosts => by_hosts(team.hosts(), peers).await,
    }
}

async fn direct(peers: Peers<'_>) {
    let mut round = peers.round();
    peers.others().for_each(|dest| round.send(dest, Buffer::empty()));
    peers.others().for_each(|source| round.recv(source, Buffer::empty()));
    round.finish().await;
}

async fn star(peers: Peers<'_>) {
    if peers.rank() == 0 {
        let mut round = peers.round();
        peers.others().for_each(|source| round.recv(source, Buffer::empty()));
        round.finish().await;
    } else {
        peers.send(0, Buffer::empty()).await;
    }
    bcast::direct(peers, &Buffer::empty(), 0).await;
}

async fn doubling(peers: Peers<'_>) {
    let mut round = peers.round();
    for swap in peers.tree().swaps(peers.rank()) {
        swap.dests.for_each(|dest| round.send(dest, Buffer::empty()));
        round.recv(swap.source, Buffer::empty());
        round.finish().await;
    }
}

async fn by_hosts(hosts: &Hosts, peers: Peers<'_>) {
    let here = hosts.here(peers);
    report_to_first(here).await;
    if let Some(leaders) = hosts.leaders(peers) {
        doubling(leaders).await;
    }
    bcast::tree(here, &Buffer::empty(), 0).await;
}

/// Half a barrier: rank 0 returns once all ranks have called.
pub async fn report_to_first(peers: Peers<'_>) {
    let family = peers.tree().family(peers.rank(), 0);
    for child in &family.children {
        peers.recv(child.rank, Buffer::empty()).await;
    }
    if let Some(parent) = family.parent {
        peers.send(parent, Buffer::empty()).await;
    }
}
