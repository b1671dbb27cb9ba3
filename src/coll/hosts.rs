//! A communicator's ranks, grouped by host.

use super::tree::{Branch, Family, Tree};
use crate::group::Group;
use crate::pml::Channel;
use std::collections::HashMap;
use std::ops::Range;

/// Hosts are numbered in the order of their lowest ranks, which are their leaders. A rank's *position* is its place
/// when all are listed host after host.
pub struct Hosts {
    by_position: Vec<u32>,
    /// The position at which each host starts, and at which the last one ends.
    starts: Vec<u32>,
    host_of: Vec<u32>,
}

impl Hosts {
    pub fn new(all: &Channel) -> Hosts {
        let mut numbers = HashMap::new();
        let number = |proc| {
            let next = numbers.len() as u32;
            *numbers.entry(all.pml.process.host_of(proc)).or_insert(next)
        };
        let host_of: Vec<u32> = all.peers.iter().map(number).collect();
        let mut by_position: Vec<u32> = (0..all.peers.size()).collect();
        by_position.sort_by_key(|&rank| host_of[rank as usize]);
        let start = |host| by_position.partition_point(|&rank| host_of[rank as usize] < host) as u32;
        Hosts { starts: (0..=numbers.len() as u32).map(start).collect(), by_position, host_of }
    }

    pub fn count(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    pub fn host_of(&self, rank: u32) -> u32 {
        self.host_of[rank as usize]
    }

    pub fn positions_of(&self, hosts: Range<u32>) -> Range<u32> {
        self.starts[hosts.start as usize]..self.starts[hosts.end as usize]
    }

    /// Ascending.
    pub fn ranks_on(&self, host: u32) -> &[u32] {
        let Range { start, end } = self.positions_of(host..host + 1);
        &self.by_position[start as usize..end as usize]
    }

    pub fn rank_in(&self, position: u32) -> u32 {
        self.by_position[position as usize]
    }

    /// The number that `rank` has among the ranks of its host.
    pub fn local_rank(&self, rank: u32) -> u32 {
        self.ranks_on(self.host_of(rank)).partition_point(|&other| other < rank) as u32
    }

    pub fn position_of(&self, rank: u32) -> u32 {
        self.starts[self.host_of(rank) as usize] + self.local_rank(rank)
    }

    /// The ranks of this host, and the leaders if this rank is one. A leader's rank is its host's number.
    pub fn channels(&self, all: &Channel) -> (Channel, Option<Channel>) {
        let among = |ranks: &[u32]| {
            let rank = ranks.binary_search(&all.rank).ok()? as u32;
            let peers = Group::from_procs(ranks.iter().map(|&rank| all.peers.proc(rank)));
            Some(Channel { pml: all.pml, context: all.context, rank, peers })
        };
        let leaders: Vec<u32> = (0..self.count()).map(|host| self.ranks_on(host)[0]).collect();
        (among(self.ranks_on(self.host_of(all.rank))).expect("a rank is on its own host"), among(&leaders))
    }

    /// A rank's place in a tree that has one edge into each host but the root's. Its subtrees are ranges of positions.
    pub fn family(&self, rank: u32, root: u32) -> Family {
        let (host, roots_host) = (self.host_of(rank), self.host_of(root));
        let speaker = |host| if host == roots_host { root } else { self.ranks_on(host)[0] };
        let (ranks, first) = (self.ranks_on(host), self.starts[host as usize]);
        let local = Tree::new(ranks.len() as u32).family(self.local_rank(rank), self.local_rank(speaker(host)));
        let shift = |local: Range<u32>| first + local.start..first + local.end;
        let here = |child: Branch| Branch { rank: ranks[child.rank as usize], ranks: shift(child.ranks) };
        let children = local.children.into_iter().map(here);
        if let Some(parent) = local.parent {
            return Family {
                parent: Some(ranks[parent as usize]),
                ranks: shift(local.ranks),
                children: children.collect(),
            };
        }
        let hosts = Tree::new(self.count()).family(host, roots_host);
        let away = |child: Branch| Branch { rank: speaker(child.rank), ranks: self.positions_of(child.ranks) };
        let children = children.chain(hosts.children.into_iter().map(away)).collect();
        Family { parent: hosts.parent.map(speaker), ranks: self.positions_of(hosts.ranks), children }
    }
}
