//! A communicator's ranks, grouped by host.

use super::peers::Peers;
use super::tags::Level;
use crate::group::Group;
use crate::pml::Channel;
use std::collections::HashMap;
use std::ops::Range;

/// Hosts are numbered in the order of their lowest ranks, which are their leaders.
pub struct Hosts {
    /// All ranks, host after host.
    by_host: Vec<u32>,
    /// Where each host starts in `by_host`, and where the last one ends.
    starts: Vec<u32>,
    host_of: Vec<u32>,
    here: Channel,
    leaders: Option<Channel>,
}

impl Hosts {
    pub fn new(all: &Channel) -> Hosts {
        let mut numbers = HashMap::new();
        let number = |proc| {
            let next = numbers.len() as u32;
            *numbers.entry(all.pml.process.host_of(proc)).or_insert(next)
        };
        let host_of: Vec<u32> = all.peers.iter().map(number).collect();
        let mut by_host: Vec<u32> = (0..all.peers.size()).collect();
        by_host.sort_by_key(|&rank| host_of[rank as usize]);
        let start = |host| by_host.partition_point(|&rank| host_of[rank as usize] < host) as u32;
        let starts: Vec<u32> = (0..=numbers.len() as u32).map(start).collect();

        let among = |ranks: &[u32]| {
            let rank = ranks.binary_search(&all.rank).ok()? as u32;
            let peers = Group::from_procs(ranks.iter().map(|&rank| all.peers.proc(rank)));
            Some(Channel { pml: all.pml, context: all.context, rank, peers })
        };
        let ours = host_of[all.rank as usize] as usize;
        let here =
            among(&by_host[starts[ours] as usize..starts[ours + 1] as usize]).expect("a rank is on its own host");
        let leaders =
            among(&starts[..numbers.len()].iter().map(|&position| by_host[position as usize]).collect::<Vec<_>>());
        Hosts { by_host, starts, host_of, here, leaders }
    }

    pub fn host_of(&self, rank: u32) -> u32 {
        self.host_of[rank as usize]
    }

    pub fn positions_of(&self, hosts: Range<u32>) -> Range<u32> {
        self.starts[hosts.start as usize]..self.starts[hosts.end as usize]
    }

    pub fn rank_in(&self, position: u32) -> u32 {
        self.by_host[position as usize]
    }

    /// The number that `rank` has among the ranks of this host, if it is one of them.
    pub fn rank_here(&self, all: Peers<'_>, rank: u32) -> Option<u32> {
        self.here.peers.rank_of(all.channel.peers.proc(rank))
    }

    /// The ranks of this host. The leader is rank 0.
    pub fn here<'a>(&'a self, all: Peers<'a>) -> Peers<'a> {
        Peers { channel: &self.here, tag: all.tag | Level::Host as i32, ..all }
    }

    /// The leaders, if this rank is one. A leader's rank is its host's number.
    pub fn leaders<'a>(&'a self, all: Peers<'a>) -> Option<Peers<'a>> {
        Some(Peers { channel: self.leaders.as_ref()?, tag: all.tag | Level::Leaders as i32, ..all })
    }
}
